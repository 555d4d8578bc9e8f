"""bench/gpu.py, with tiny shapes. It runs without PyTorch here."""

import subprocess
import sys
from pathlib import Path

import gpus
import pytest

SCRIPT = Path(__file__).resolve().parents[2] / "bench" / "gpu.py"
TINY = (
    "--op sgd --shapes tiny-llama --tokens 2 --sequences 1 --steps 1 --generation-shape tiny-llama --generated 1 "
    "--no-peer --bandwidth 0.001"
)


def run_script(gpu, *more):
    command = [sys.executable, SCRIPT, "cuda", *TINY.split(), *more]
    env = gpu.env | {"HONE": str(gpu.program)}
    result = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in result.stdout.splitlines()[2:]]
    return result.returncode, {(what, who): rest for what, who, *rest in rows}


def test_it_checks_and_times_both_paths_and_holds_generation_against_the_bandwidth(hone):
    status, rows = run_script(gpus.on(hone, "sm_90", blas=1))
    assert status == 0
    for route in ("cuda", "cuda, own GEMM"):
        assert rows["hone check", route][2] == "met"
        assert rows["LoRA, tiny-llama", route][0].endswith("tokens/s")
    share, target, verdict = rows["its share of the bandwidth", "cuda"]
    rate = float(rows["generation, tiny-llama", "cuda"][0].split()[0].replace(",", ""))
    megabytes = 8.6  # of tiny-llama as Q4_K_M, against a bandwidth of 1 MB/s
    assert float(share[:-1]) / 100 / megabytes == pytest.approx(rate, rel=0.01, abs=0.06)
    assert (target, verdict) == ("60%", "met" if float(share[:-1]) >= 60 else "missed")


@pytest.mark.parametrize("card, minutes, words", [("sm_61", "5", "FAILED"), ("sm_90", "0", "out of time")])
def test_what_fails_or_runs_out_of_time_meets_no_target(hone, card, minutes, words):
    status, rows = run_script(gpus.on(hone, card), "--minutes", minutes)
    assert status == 1
    assert rows["hone check", "cuda"] == [words, "all pass", "missed"]
    assert rows["LoRA, tiny-llama", "cuda"] == [words, "", "not measured"]


def test_a_path_that_steps_aside_is_a_failure_though_the_check_passes(hone):
    status, rows = run_script(gpus.on(hone, "sm_90", blas=1, wrong_blas=1))
    assert status == 1
    assert rows["hone check", "cuda"][2] == "met"
    message, _, verdict = rows["a fallback in the next row", "cuda"]
    assert "without the vendor's matrix product" in message and verdict == "missed"
    assert ("a fallback in the next row", "cuda, own GEMM") not in rows


def test_it_lends_hone_the_cublaslt_that_came_with_pytorch(hone):
    gpu = gpus.on(hone, "sm_90", blas=1)
    standins = Path(gpu.env["LD_LIBRARY_PATH"])
    folders = {"libcuda.so.1": hone.folder / "driver", "libcublasLt.so.13": hone.folder / "nvidia/cu13/lib"}
    for name, folder in folders.items():
        folder.mkdir(parents=True)
        (folder / name).symlink_to(standins / name)
    gpu.env |= {"LD_LIBRARY_PATH": str(folders["libcuda.so.1"]), "PYTHONPATH": str(hone.folder)}
    gpu.env["STANDIN_WRONG_BLAS"] = "1"  # by which that library is known
    assert "self-test" in run_script(gpu)[1]["a fallback in the next row", "cuda"][0]
