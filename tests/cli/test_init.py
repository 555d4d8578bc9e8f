"""hone init: vocabularies, sizes and first weights."""

import json
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
import tiny_models

SMALL = ("--width", 64, "--layers", 2)


@pytest.fixture
def words(tmp_path):
    """Writes text.txt, in which each word is a space and some of a few letters, so that many pairs overlap."""
    random = np.random.default_rng(0)
    drawn = [" " + "".join(random.choice(list("aaabcd"), random.integers(1, 9))) for _ in range(1500)]
    (tmp_path / "text.txt").write_text("".join(drawn))
    return drawn


def create(hone, *options):
    hone("init", "-o", "new.gguf", *options)
    return tiny_models.read_gguf(hone.folder / "new.gguf")


def merged(word, left, right):
    parts = []
    for part in word:
        parts[-1:] = [left + right] if parts[-1:] == [left] and part == right else [*parts[-1:], part]
    return tuple(parts)


def test_each_merge_joins_the_commonest_pair(hone, words):
    keys, _ = create(hone, "-f", "text.txt", "--vocab-size", 400, *SMALL)
    assert len(set(keys["tokenizer.ggml.tokens"])) == 400
    split = Counter(tuple(word.replace(" ", "Ġ")) for word in words)
    for merge in keys["tokenizer.ggml.merges"]:
        pairs = Counter()
        for word, count in split.items():
            for pair in pairwise(word):
                pairs[pair] += count
        assert pairs[tuple(merge.split())] == max(pairs.values())
        split = Counter({merged(word, *merge.split()): count for word, count in split.items()})


def test_a_vocabulary_is_learned_from_the_strings_of_rows(hone, tmp_path):
    row = {"messages": [{"role": "user", "content": "été"}, {"role": "assistant", "content": "zebra"}]}
    (tmp_path / "rows.jsonl").write_text((json.dumps(row) + "\n") * 3)
    keys, _ = create(hone, "-f", "rows.jsonl", *SMALL)
    tokens = set(keys["tokenizer.ggml.tokens"])
    assert {"zebra", "Ã©tÃ©", "<|im_end|>"} <= tokens and "content" not in tokens
    assert "<|im_start|>" in keys["tokenizer.chat_template"]


def test_a_new_model_guesses_about_evenly(hone, words):
    done = hone("init", "-f", "text.txt", "-o", "new.gguf", "--json", *SMALL).done
    loss = hone("eval", "-m", "new.gguf", "-f", "text.txt", "--json").done["loss"]
    assert loss == pytest.approx(np.log(done["vocabulary"]), abs=0.2)


def test_weights_follow_the_seed_and_not_the_threads(hone, words):
    first, again, other = (
        create(hone, "-f", "text.txt", "-s", seed, "-t", threads, *SMALL)[1]
        for seed, threads in ((1, 1), (1, 3), (2, 1))
    )
    assert all(np.array_equal(first[name], again[name]) for name in first)
    matrices = [tensor for model in (first, other) for tensor in model.values() if tensor.ndim == 2]
    rows = [row[:8].tobytes() for matrix in matrices for row in matrix]
    assert len(set(rows)) == len(rows)
    assert first["blk.0.attn_q.weight"].std() == pytest.approx(np.sqrt(2 / (5 * 64)), rel=0.05)
    assert (first["output_norm.weight"] == 1).all()


def test_a_preset_takes_another_models_tokenizer(hone, tmp_path):
    donor, _ = tiny_models.read_gguf(tiny_models.write_model(tmp_path / "donor.gguf"))
    keys, tensors = create(hone, "--preset", "tiny-qwen2", "--layers", 1, "--tokenizer", "donor.gguf")
    assert all(keys[key] == value for key, value in donor.items() if key.startswith("tokenizer."))
    assert tensors["token_embd.weight"].shape == (tiny_models.VOCABULARY, 96)
    assert keys["qwen2.block_count"] == 1 and not tensors["blk.0.attn_q.bias"].any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("-f", "text.txt", "--tokenizer", "text.txt"), "give either -f"),
        (("-f", "short.txt"), "too little text"),
        (("-f", "text.txt", "--preset", "huge"), "smollm2-135m"),
        (("-f", "text.txt", "--kv-heads", 3), "multiple of the 3 KV heads"),
        (("-f", "text.txt", "--arch", "qwen2", "--heads", 2, "--head-size", 8), "must be --width"),
        (("-f", "text.txt", "--arch", "gemma3"), "at least 6"),
        (("-f", "text.txt", "--chat-template", "chatm"), "chatml"),
    ],
)
def test_wrong_choices_are_explained_and_write_nothing(hone, words, tmp_path, options, message):
    (tmp_path / "short.txt").write_text("abc")
    assert message in hone.fails("init", "-o", "new.gguf", *options)
    assert not list(tmp_path.glob("new*"))


def test_an_input_is_never_replaced(hone, words, tmp_path):
    assert "is an input" in hone.fails("init", "-f", "text.txt", "-o", "./text.txt")
    assert (tmp_path / "text.txt").read_text() == "".join(words)
