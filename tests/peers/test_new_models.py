"""llama.cpp runs what hone init writes."""

import json
from pathlib import Path

import numpy as np
import pytest
from tiny_models import FAMILIES

TEXT = Path(__file__).parents[2] / "LICENSE"
CONTEXT = 64


@pytest.mark.parametrize("family", FAMILIES)
def test_llama_cpp_finds_the_loss_that_hone_does(hone, llama, family):
    sizes = ("--arch", family, "--width", 64, "--heads", 2, "--layers", 6)
    vocabulary = hone("init", "-f", TEXT, "-o", "new.gguf", "--json", *sizes).done["vocabulary"]
    saved = hone.folder / "logits"
    chunk = ("-c", CONTEXT, "-b", CONTEXT, "--chunks", 1, "-t", 1)
    llama("perplexity", "-m", hone.folder / "new.gguf", "-f", TEXT, *chunk, "--kl-divergence-base", saved)
    # After a header come the ids, and then rounded log-probabilities for the second half of them.
    ids = np.fromfile(saved, "i4", CONTEXT, offset=20).tolist()
    layout = np.dtype([("scale", "f4"), ("least", "f4"), ("steps", "u2", vocabulary + vocabulary % 2)])
    rows = np.fromfile(saved, layout, offset=20 + 4 * CONTEXT)
    scored = ids[-len(rows) :]
    theirs = -np.mean([row["least"] + row["scale"] * row["steps"][token] for row, token in zip(rows, scored)])

    labels = [-100] * (CONTEXT - len(scored)) + scored
    (hone.folder / "ids.jsonl").write_text(json.dumps({"input_ids": ids, "labels": labels}))
    ours = hone("eval", "-m", "new.gguf", "-f", "ids.jsonl", "--precision", "f32", "--json").done["loss"]
    assert ours == pytest.approx(theirs, abs=1e-3)


def test_llama_cpp_tokenizes_alike_with_a_learned_vocabulary(hone, llama):
    hone("init", "-f", TEXT, "-o", "new.gguf", "--width", 64, "--layers", 1)
    (hone.folder / "text.txt").write_text(TEXT.read_text() + "<|im_start|>été 2025 😀<|im_end|>")
    common = ("-m", hone.folder / "new.gguf", "-f", hone.folder / "text.txt")
    (ours,) = hone("tokenize", *common, "--json").lines
    assert ours["ids"] == json.loads(llama("tokenize", *common, "--ids", "--log-disable").stdout)
