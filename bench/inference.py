"""Prompt and generation speed: hone beside llama.cpp on the same files and threads, as a Markdown table.

Give it the llama-bench of a build made for this machine. Run it on an idle machine.
"""

import argparse
import json
import os
import subprocess
from pathlib import Path
from typing import Any

from training import HONE


def run_json(*command: object) -> Any:
    return json.loads(
        subprocess.run([str(word) for word in command], stdout=subprocess.PIPE, check=True).stdout
    )


def compare(options: argparse.Namespace, model: Path, depth: int, test: str) -> None:
    prompt, generated = (512, 0) if test == "prompt" else (0, 64)
    common = ("-m", model, "-t", options.threads)
    sizes = ("-c", prompt) if prompt else ("-n", generated)
    hone = run_json(
        HONE, "bench", "--json", "-ngl", 0, "--test", test, "--depth", depth, "--steps", 2, *sizes, *common
    )
    # llama.cpp is faster with flash attention in some cases and without it in others; it gets the better.
    runs = run_json(
        *(options.llama_bench, "-o", "json", "-fa", "0,1", "-r", 2),
        *("-p", prompt, "-n", generated, "-d", depth, *common),
    )
    ours, theirs = hone["tokens_per_second"], max(run["avg_ts"] for run in runs)
    print(
        f"| {model.name} | {test} | {depth} | {ours:,.1f} | {theirs:,.1f} | {ours / theirs:.2f} |", flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("llama_bench", type=Path)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--depths", nargs="+", type=int, default=[0], help="tokens already in the cache")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    options = parser.parse_args()
    print("| model | test | after tokens | hone tokens/s | llama.cpp tokens/s | ratio |")
    print("| --- " * 6 + "|")
    for model in options.models:
        for depth in options.depths:
            for test in ("prompt", "generate"):
                compare(options, model, depth, test)


if __name__ == "__main__":
    main()
