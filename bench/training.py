"""Training speed and peak memory: hone beside PyTorch + PEFT, one after the other, as a Markdown table.

Both train on made-up weights of the same shape, with one sequence a step. With no options it times the
headline case. Run it on an idle machine.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
HONE = os.environ.get("HONE", str(HERE.parent / "build" / "cli" / "hone"))
PEER = [sys.executable, str(HERE / "torch_peer.py")]
HELD_TO_AVX2 = {
    "HONE_CPU_ISA": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}
# A step this long is steady from the second one on, and takes the peer up to a minute.
LONG_STEP_TOKENS = 2048


@dataclass
class Timing:
    tokens_per_second: float
    peak_bytes: int

    def __str__(self) -> str:
        return f"{self.tokens_per_second:,.0f} | {self.peak_bytes / 1e9:.2f}"


def time_command(*command: object) -> Timing:
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command[0]} failed")
    return Timing(json.loads(output)["tokens_per_second"], usage.ru_maxrss * 1024)


def compare(options: argparse.Namespace, shape: str, folder: str, tokens: int) -> None:
    warmup, steps = (1, 1) if tokens >= LONG_STEP_TOKENS else (2, 3)
    peer = time_command(
        *PEER,
        folder,
        *("--tokens", tokens, "--warmup", warmup, "--steps", steps, "--rank", 0 if options.full else 16),
        *("--dtype", "float32" if options.avx2 else "bfloat16"),
    )
    for base in options.types:
        hone = time_command(
            *(HONE, "bench", "--json", "--test", "train", "--shape", shape, "--type", base),
            *("-c", tokens, "--steps", steps, *["--full"] * options.full),
        )
        speed, memory = hone.tokens_per_second / peer.tokens_per_second, hone.peak_bytes / peer.peak_bytes
        print(f"| {shape} | {tokens} | {base} | {hone} | {peer} | {speed:.2f} | {memory:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", default=["qwen3-0.6b"])
    parser.add_argument("--types", nargs="+", default=["Q4_K_M"], help="of hone's base; the peer's is bf16")
    parser.add_argument("--tokens", nargs="+", type=int, default=[512])
    parser.add_argument("--avx2", action="store_true", help="hold both to AVX2, with the peer in f32")
    parser.add_argument("--full", action="store_true", help="train every weight, in place of rank 16 LoRA")
    options = parser.parse_args()
    if options.avx2:
        os.environ.update(HELD_TO_AVX2)
    print("| shape | tokens | base | hone tokens/s | GB | PyTorch tokens/s | GB | speed | memory |")
    print("| --- " * 9 + "|")
    for shape in options.shapes:
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run([*PEER, folder, "--write", shape], check=True)
            os.sync()  # or the disk would still be busy during the timing
            for tokens in options.tokens:
                compare(options, shape, folder, tokens)


if __name__ == "__main__":
    main()
