"""Training speed and peak memory: hone beside PyTorch + PEFT, one after the other, as a Markdown table.

Both train on made-up weights of the same shape, with one sequence a step. With no options it times the
headline case, and with --all every case of docs/performance.md, in about 13 minutes. Run it on an idle
machine.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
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
# A step this long is steady from the second one on, and takes the peer up to half a minute.
LONG_STEP_TOKENS = 2048
LONG_AVX2_STEP_TOKENS = 512


@dataclass
class Case:
    shape: str
    tokens: int
    types: Sequence[str] = ("Q4_K_M",)
    avx2: bool = False
    full: bool = False


MAIN_SHAPES = ["smollm2-135m", "qwen3-0.6b", "llama3.2-1b"]
ALL_CASES = [
    *(
        Case(shape, tokens, ["Q4_K_M", "Q8_0", "BF16"])
        for shape in MAIN_SHAPES
        for tokens in (128, 512, 2048)
    ),
    *(Case(shape, 512, avx2=True) for shape in MAIN_SHAPES),
    Case("smollm2-135m", 128, ["Q8_0"], avx2=True),
    Case("qwen3-0.6b", 128, ["BF16"], avx2=True),
    Case("smollm2-135m", 512, ["F32"], full=True),
    Case("one-head-17m", 512, ["F32"], full=True),
    # Nothing was tuned to these.
    Case("smollm2-135m", 1111, ["Q4_0"]),
    Case("qwen2.5-0.5b", 333),
    Case("qwen2.5-0.5b", 700, ["F16"]),
    Case("qwen3-1.7b", 200, ["Q6_K"]),
]


@dataclass
class Timing:
    tokens_per_second: float
    peak_bytes: int

    def __str__(self) -> str:
        return f"{self.tokens_per_second:,.0f} | {self.peak_bytes / 1e9:.2f}"


def time_command(case: Case, *command: object) -> Timing:
    environment = os.environ | (HELD_TO_AVX2 if case.avx2 else {})
    with subprocess.Popen(
        [str(word) for word in command], stdout=subprocess.PIPE, env=environment
    ) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command[0]} failed")
    return Timing(json.loads(output)["tokens_per_second"], usage.ru_maxrss * 1024)


def compare(case: Case, folder: str) -> None:
    long_step = case.tokens >= (LONG_AVX2_STEP_TOKENS if case.avx2 else LONG_STEP_TOKENS)
    warmup, steps = (1, 1) if long_step else (2, 3)
    peer = time_command(
        case,
        *PEER,
        folder,
        *("--tokens", case.tokens, "--warmup", warmup, "--steps", steps, "--rank", 0 if case.full else 16),
        *("--dtype", "float32" if case.avx2 else "bfloat16"),
    )
    for base in case.types:
        hone = time_command(
            case,
            *(HONE, "bench", "--device", "cpu", "--json", "--test", "train", "--shape", case.shape),
            *("--type", base),
            *("-c", case.tokens, "--steps", steps, *["--full"] * case.full),
        )
        speed, memory = hone.tokens_per_second / peer.tokens_per_second, hone.peak_bytes / peer.peak_bytes
        work = ("full" if case.full else "LoRA") + ", AVX2" * case.avx2
        cells = [work, case.shape, case.tokens, base, hone, peer, f"{speed:.2f}", f"{memory:.2f}"]
        print("".join(f"| {cell} " for cell in cells) + "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", default=["qwen3-0.6b"])
    parser.add_argument("--types", nargs="+", default=["Q4_K_M"], help="of hone's base; the peer's is bf16")
    parser.add_argument("--tokens", nargs="+", type=int, default=[512])
    parser.add_argument("--avx2", action="store_true", help="hold both to AVX2, with the peer in f32")
    parser.add_argument("--full", action="store_true", help="train every weight, in place of rank 16 LoRA")
    parser.add_argument("--all", action="store_true", help="time every case, in place of those above")
    options = parser.parse_args()
    chosen = [
        Case(shape, tokens, options.types, options.avx2, options.full)
        for shape in options.shapes
        for tokens in options.tokens
    ]
    cases = ALL_CASES if options.all else chosen
    print("| work | shape | tokens | base | hone tokens/s | GB | PyTorch tokens/s | GB | speed | memory |")
    print("| --- " * 10 + "|")
    for shape in dict.fromkeys(case.shape for case in cases):
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run([*PEER, folder, "--write", shape], check=True)
            os.sync()  # or the disk would still be busy during the timing
            for case in cases:
                if case.shape == shape:
                    compare(case, folder)


if __name__ == "__main__":
    main()
