"""Fixtures for the cross-checks. They need PyTorch, transformers, PEFT and gguf, and llama.cpp on PATH."""

import functools
import os
import runpy
import subprocess
from pathlib import Path

import pytest

REAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

# The fixtures of the command-line tests serve here too. This also puts tests/support on the path.
_cli = runpy.run_path(str(Path(__file__).resolve().parents[1] / "cli" / "conftest.py"))
hone, module_hone, shared = _cli["hone"], _cli["module_hone"], _cli["shared"]

# The models are so small that more threads only wait for each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """tiny("qwen3") is that one of reference.VARIANTS, with its .model, .folder and .gguf."""
    from reference import Reference

    parent = tmp_path_factory.mktemp("tiny")
    return functools.cache(lambda variant: Reference.write(variant, parent))


@pytest.fixture(scope="session")
def real_model():
    """The folder of SmolLM2-135M-Instruct: $HONE_REAL_MODEL, or a download."""
    if "HONE_REAL_MODEL" in os.environ:
        return Path(os.environ["HONE_REAL_MODEL"])
    from huggingface_hub import snapshot_download

    names = ["config.json", "generation_config.json", "model.safetensors", "tokenizer*.json"]
    return Path(snapshot_download(REAL_MODEL, allow_patterns=names))


@pytest.fixture(scope="session")
def llama():
    """llama("quantize", ...) runs llama-quantize, which must succeed, and returns the finished process."""

    def run(tool, *arguments):
        command = [f"llama-{tool}", *map(str, arguments)]
        process = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", check=False
        )
        assert process.returncode == 0, process.stderr[-2000:]
        return process

    return run
