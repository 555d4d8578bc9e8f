"""hone tokenize, on llama.cpp's vocabulary tests and on folders that are wrong."""

import json

import pytest
import tiny_models

BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": True}
SMALL = {
    "pre_tokenizer": BYTE_LEVEL,
    "model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2, "Ġ": 3, "Ċ": 4, "ě": 5}, "merges": ["a b"]},
    "added_tokens": [{"id": 6, "content": "<s>", "special": True}],
}


@pytest.fixture
def folder(tmp_path):
    def write(config=None, **changes):
        (tmp_path / "tokenizer.json").write_text(json.dumps(SMALL | changes))
        (tmp_path / "tokenizer_config.json").write_text(json.dumps(config or {}))
        return tmp_path

    return write


def sentencepiece_ids(hone, text, keys):
    """In a GGUF of five tokens, none of them marked as special."""
    vocabulary = {
        "tokenizer.ggml.model": "llama",
        "tokenizer.ggml.tokens": ["a", "▁", "▁a", "<start_of_turn>", "<|end|>"],
    }
    model = tiny_models.write_gguf(hone.folder / "words.gguf", vocabulary | keys, {})
    return hone("tokenize", "-m", model, "-p", text, "--json").lines[0]["ids"]


def test_an_unmarked_start_of_a_turn_is_one_token(hone):
    assert sentencepiece_ids(hone, "<start_of_turn>", {"general.architecture": "gemma3"}) == [3]


@pytest.mark.parametrize("architecture, ids", [("llama", [2]), ("gemma2", [0]), ("gemma3", [0])])
def test_without_the_key_only_gemma_has_no_space_prefix(hone, architecture, ids):
    assert sentencepiece_ids(hone, "a", {"general.architecture": architecture}) == ids


@pytest.mark.parametrize("name", ["gpt-2", "llama-spm", "phi-3"])
def test_ids_are_those_of_llama_cpps_tests(hone, shared, tmp_path, name):
    vocabulary = shared / "data" / "vocab" / f"ggml-vocab-{name}.gguf"
    texts = vocabulary.with_suffix(".gguf.inp").read_bytes().split(b"\n__ggml_vocab_test__\n")
    for text, line in zip(texts, vocabulary.with_suffix(".gguf.out").read_text().splitlines()):
        (tmp_path / "text").write_bytes(text)
        result = hone("tokenize", "-m", vocabulary, "-f", "text", "--no-bos", "--json")
        assert result.lines == [{"ids": [int(word) for word in line.split()]}], text


def test_a_known_vocabulary_stands_in_for_a_missing_pre_tokenizer_and_says_so(hone, shared):
    vocabulary = shared / "data" / "vocab" / "ggml-vocab-gpt-2.gguf"
    unnamed = ["--override-kv", "tokenizer.ggml.pre=str:default"]
    result = hone("tokenize", "-m", vocabulary, "-p", "Hello world", "--json", *unnamed)
    assert result.lines == [{"ids": [15496, 995]}]
    assert "using gpt-2" in result.err


def test_bos_comes_as_the_model_says_unless_refused(hone, folder):
    model = folder({"bos_token": {"content": "<s>"}, "add_bos_token": True})
    assert hone("tokenize", "-m", model, "-p", "ab a", "--json").lines == [{"ids": [6, 2, 3, 0]}]
    assert hone("tokenize", "-m", model, "-f", "-", "--json", "--no-bos", input="ab\n").lines == [
        {"ids": [2, 4]}
    ]


def test_tokens_are_listed_one_a_line_with_controls_escaped(hone, folder):
    lines = hone("tokenize", "-m", folder(), "-p", "ab\n\x1b").out.splitlines()
    assert [line.split() for line in lines] == [["2", '"ab"'], ["4", r'"\n"'], ["5", r'"\x1b"']]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"normalizer": {"type": "Lowercase"}}, "Lowercase"),
        ({"pre_tokenizer": {"type": "Whitespace"}}, "Whitespace"),
        ({"pre_tokenizer": None}, "neither byte-level"),
        ({"model": {"type": "Unigram", "vocab": [["a", 0]]}}, "not plain BPE"),
        ({"model": {"type": "BPE", "vocab": {"a": 1e15}}}, "id"),
        ({"model": {"type": "BPE", "vocab": {"a": 0}, "merges": [["a"]]}}, "merge"),
        ({"added_tokens": [{"id": -3, "content": "x"}]}, "id"),
    ],
)
def test_a_tokenizer_that_would_give_wrong_ids_is_refused(hone, folder, changes, cause):
    message = hone.fails("tokenize", "-m", folder(**changes), "-p", "a")
    assert "tokenizer.json" in message and cause in message


def test_a_missing_or_cut_off_tokenizer_is_named(hone, tmp_path):
    assert "no tokenizer" in hone.fails("tokenize", "-m", tmp_path, "-p", "a")
    (tmp_path / "tokenizer.model").write_bytes(b"\x0a\x7f\x0a\x01a")
    assert "tokenizer.model: it is cut off" in hone.fails("tokenize", "-m", tmp_path, "-p", "a")


def test_the_name_phi3_changes_the_ids_of_a_gguf_but_not_of_a_tokenizer_json(hone, folder):
    keys = {"general.architecture": "llama", "general.name": "phi3", "tokenizer.ggml.add_space_prefix": False}
    assert sentencepiece_ids(hone, "<|end|> a", keys) == [4, 0]
    model = folder(
        pre_tokenizer={"type": "Metaspace", "replacement": "▁", "prepend_scheme": "never", "split": False},
        model={"type": "BPE", "vocab": {"a": 0, "▁": 1}, "merges": []},
        added_tokens=[{"id": 2, "content": "<|end|>", "special": True}],
    )
    result = hone(
        "tokenize", "-m", model, "-p", "<|end|> a", "--json", "--override-kv", "general.name=str:phi3"
    )
    assert result.lines == [{"ids": [2, 1, 0]}]
