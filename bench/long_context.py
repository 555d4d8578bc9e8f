#!/usr/bin/env python3
"""Perplexity and pass-key retrieval past a model's trained length, with Self-Extend and without.

    bench/long_context.py MODEL TEXT --trained 8192 --length 12288

TEXT is any long prose. Perplexity is that of the tokens from --trained to --length. For retrieval, a key is
hidden at each of --depths in a prompt of about --length tokens, and asked for at its end.
"""

import argparse
import json
import random
import subprocess
from pathlib import Path
from typing import Any

FILLER = "The river runs down to the sea. The wind moves over the hills. Night follows day. "
ROOM = 256  # for the question and its answer


def hone(options: argparse.Namespace, command: str, *arguments: object, text: str) -> list[dict[str, Any]]:
    line = [options.hone, command, "-m", options.model, "--json", *map(str, arguments)]
    result = subprocess.run(line, input=text, capture_output=True, text=True, check=False)
    if result.returncode:
        raise SystemExit(result.stderr)
    return [json.loads(row) for row in result.stdout.splitlines()]


def tokenize(options: argparse.Namespace, text: str) -> list[int]:
    return list(hone(options, "tokenize", "-f", "-", text=text)[0]["ids"])


def perplexity(options: argparse.Namespace, settings: list[object]) -> float:
    ids = tokenize(options, options.text.read_text())[: options.length]
    if len(ids) < options.length:
        raise SystemExit(f"{options.text} has only {len(ids)} tokens")
    row = {"input_ids": ids, "labels": [-100] * options.trained + ids[options.trained :]}
    return float(hone(options, "eval", "-f", "-", *settings, text=json.dumps(row))[-1]["perplexity"])


def finds_key(options: argparse.Namespace, settings: list[object], depth: float) -> bool:
    key = random.Random(depth).randrange(10000, 100000)
    repeats = options.length * 10 // len(tokenize(options, FILLER * 10))
    before = round(repeats * depth)
    prompt = (
        f"A pass key is hidden in this text. Find it and remember it.\n{FILLER * before}\n"
        f"The pass key is {key}. Remember it. {key} is the pass key.\n{FILLER * (repeats - before)}\n"
        "What is the pass key? The pass key is"
    )
    (done,) = hone(options, "run", "--raw", "--temp", 0, "-n", 8, *settings, text=prompt)
    return str(key) in done["text"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("text", type=Path)
    parser.add_argument("--trained", type=int, required=True, help="the model's trained length")
    parser.add_argument("--length", type=int, required=True)
    parser.add_argument("--depths", type=float, nargs="+", default=[0.05, 0.5, 0.95], help="0 is the start")
    parser.add_argument("--group", type=int, default=4)
    parser.add_argument("--window", type=int, default=1024)
    parser.add_argument("--threads", type=int, default=-1)
    parser.add_argument("--hone", default=Path(__file__).resolve().parents[1] / "build" / "cli" / "hone")
    options = parser.parse_args()

    print(f"{'':20} perplexity   key found at depths {options.depths}")
    for extend in ([], ["-gan", options.group, "-gaw", options.window]):
        settings = ["-c", options.length + ROOM, "-t", options.threads, *extend]
        found = " ".join("yes" if finds_key(options, settings, depth) else "no" for depth in options.depths)
        name = " ".join(map(str, extend)) or "without"
        print(f"{name:20} {perplexity(options, settings):10.2f}   {found}", flush=True)


if __name__ == "__main__":
    main()
