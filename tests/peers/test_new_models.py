"""llama.cpp runs what hone init writes."""

import json
from pathlib import Path

import pytest
from tiny_models import FAMILIES

TEXT = Path(__file__).parents[2] / "LICENSE"


@pytest.mark.parametrize("family", FAMILIES)
def test_llama_cpp_continues_a_prompt_as_hone_does(hone, llama, family):
    hone("init", "-f", TEXT, "-o", "new.gguf", "--arch", family, "--width", 64, "--heads", 2, "--layers", 6)
    common = ("-m", hone.folder / "new.gguf", "-p", "the Software", "-n", 4, "--temp", 0, "-t", 1)
    ours = hone("run", *common, "--raw", "--precision", "f32").stdout.decode(errors="replace")
    theirs = llama("completion", *common, "-no-cnv", "--no-display-prompt", "--no-warmup").stdout
    assert ours.strip() == theirs.strip() != ""


def test_llama_cpp_tokenizes_alike_with_a_learned_vocabulary(hone, llama):
    hone("init", "-f", TEXT, "-o", "new.gguf", "--width", 64, "--layers", 1)
    (hone.folder / "text.txt").write_text(TEXT.read_text() + "<|im_start|>été 2025 😀<|im_end|>")
    common = ("-m", hone.folder / "new.gguf", "-f", hone.folder / "text.txt")
    (ours,) = hone("tokenize", *common, "--json").lines
    assert ours["ids"] == json.loads(llama("tokenize", *common, "--ids", "--log-disable").stdout)
