#!/usr/bin/env python3
"""Perplexity and pass-key retrieval past a model's trained length, with Self-Extend and without.

    bench/long_context.py MODEL TEXT --trained 8192 --length 10240

TEXT is any long prose. Perplexity is that of the tokens from --trained to --length. For retrieval, keys are
hidden at even depths in a prompt of --length tokens, and asked for one after another in the same context.
"""

import argparse
import json
import random
import subprocess
from pathlib import Path
from typing import Any

NAMES = ["red", "green", "blue", "yellow", "black"]
FILLER = "The river runs down to the sea. The wind moves over the hills. Night follows day. "
ROOM = 256  # for the questions and their answers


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


def keys_found(options: argparse.Namespace, settings: list[object]) -> list[bool]:
    keys = random.Random(0).sample(range(10000, 100000), len(NAMES))
    repeats = options.length * 10 // len(tokenize(options, FILLER * 10)) // len(NAMES) - 2
    haystack = "".join(
        f"The {name} pass key is {key}. Remember it: {key} is the {name} pass key. {FILLER * repeats}"
        for name, key in zip(NAMES, keys, strict=True)
    )
    opening = f"Some pass keys are hidden in this text. Find them and remember them. {haystack}"
    questions = [f"What is the {name} pass key? The {name} pass key is" for name in NAMES]
    # A transcript keeps the haystack in the cache from one question to the next.
    plain = ["--raw", "-if", "-p", opening, "--temp", 0, "-n", 12]
    answers = hone(options, "chat", *plain, *settings, text="\n".join(questions))
    return [str(key) in answer["text"] for key, answer in zip(keys, answers, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("text", type=Path)
    parser.add_argument("--trained", type=int, required=True, help="the model's trained length")
    parser.add_argument("--length", type=int, required=True)
    parser.add_argument("--group", type=int, default=4)
    parser.add_argument("--window", type=int, default=1024)
    parser.add_argument("--threads", type=int, default=-1)
    parser.add_argument("--hone", default=Path(__file__).resolve().parents[1] / "build" / "cli" / "hone")
    options = parser.parse_args()

    print(f"{'':20} perplexity   keys found, from the furthest back")
    for extend in ([], ["-gan", options.group, "-gaw", options.window]):
        settings = ["-c", options.length + ROOM, "-t", options.threads, *extend]
        found = " ".join("yes" if hit else "no" for hit in keys_found(options, settings))
        name = " ".join(map(str, extend)) or "without"
        print(f"{name:20} {perplexity(options, settings):10.2f}   {found}", flush=True)


if __name__ == "__main__":
    main()
