"""Tokenizing a large text: `hone inspect` beside Hugging Face's tokenizers, both on every core.

hone's time is the whole command's, with the model opened and the ids written to an empty cache. The peer's
is that of encoding alone, of the same text in pieces.
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

import tokenizers
from training import HONE

PIECE = 1 << 14
BATCH = 256 * PIECE


def time_hone(model: Path, text: Path) -> float:
    with tempfile.TemporaryDirectory() as cache:
        began = time.perf_counter()
        command = [HONE, "inspect", "-m", str(model), "-f", str(text), "--samples", "0"]
        subprocess.run(command, check=True, capture_output=True, env=os.environ | {"XDG_CACHE_HOME": cache})
        return time.perf_counter() - began


def time_peer(model: Path, text: Path) -> float:
    tokenizer = tokenizers.Tokenizer.from_file(str(model / "tokenizer.json"))
    with text.open() as file:
        began = time.perf_counter()
        while batch := file.read(BATCH):
            tokenizer.encode_batch_fast([batch[at : at + PIECE] for at in range(0, len(batch), PIECE)])
        return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a Hugging Face folder")
    parser.add_argument("text", type=Path)
    options = parser.parse_args()
    megabytes = options.text.stat().st_size / 1e6
    ours, theirs = time_hone(options.model, options.text), time_peer(options.model, options.text)
    print(f"{megabytes:.0f} MB: hone {megabytes / ours:.1f} MB/s, tokenizers {megabytes / theirs:.1f} MB/s")


if __name__ == "__main__":
    main()
