"""Token ids against Hugging Face's tokenizers, SentencePiece and llama.cpp."""

import json
import shutil

import pytest
import sentencepiece
import transformers
from awkward_text import PROSE, awkward_text
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, processors, trainers
from tokenizers import pre_tokenizers as pre

SUFFIX = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
REST = r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
QWEN = SUFFIX + r"|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}" + REST
LLAMA3 = SUFFIX + r"|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}" + REST
MARKERS = ["<s>", "<|end|>", "<think>", "<mask>"]
MARK_SPACES = normalizers.Replace(" ", "▁")


def by_pattern(pattern, behavior="isolated", invert=False):
    split = pre.Split(Regex(pattern), behavior, invert)
    return pre.Sequence([split, pre.ByteLevel(add_prefix_space=False, use_regex=False)])


GPT2 = pre.ByteLevel(add_prefix_space=False)
BYTE_LEVEL = {
    "gpt2": (None, GPT2),
    "smollm": (None, pre.Sequence([pre.Digits(individual_digits=True), GPT2])),
    "qwen": (normalizers.NFC(), by_pattern(QWEN)),
    "llama3": (None, by_pattern(LLAMA3)),
    "phi4": (None, by_pattern(LLAMA3, "removed", invert=True)),
    "unlisted": (None, by_pattern(r"\p{Lu}\p{Ll}*|\d{2}")),
}
SENTENCEPIECE = {
    "llama2": (normalizers.Sequence([normalizers.Prepend("▁"), MARK_SPACES]), None),
    "mistral": (None, pre.Metaspace(prepend_scheme="first", split=False)),
    "always": (None, pre.Metaspace(prepend_scheme="always", split=False)),
    "gemma": (MARK_SPACES, pre.Split(" ", "merged_with_previous")),
}


def learn(family):
    """A small tokenizer with a family's pipeline."""
    byte_level = family in BYTE_LEVEL
    tokenizer = Tokenizer(models.BPE(byte_fallback=not byte_level, ignore_merges=family == "llama3"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = (BYTE_LEVEL | SENTENCEPIECE)[family]
    alphabet = {"initial_alphabet": pre.ByteLevel.alphabet()} if byte_level else {"limit_alphabet": 70}
    trainer = trainers.BpeTrainer(vocab_size=1200, max_token_length=12, show_progress=False, **alphabet)
    tokenizer.train_from_iterator([awkward_text(50, seed=seed) for seed in range(200)], trainer)
    described = json.loads(tokenizer.to_str())
    vocabulary = described["model"]["vocab"]
    for token in ["Permission"] if byte_level else [f"<0x{byte:02X}>" for byte in range(256)]:
        vocabulary.setdefault(token, len(vocabulary))
    tokenizer = Tokenizer.from_str(json.dumps(described))
    tokenizer.add_special_tokens(
        ["<s>", AddedToken("<|end|>", rstrip=True), AddedToken("<mask>", lstrip=True)]
    )
    tokenizer.add_tokens([AddedToken("<think>", normalized=False)])
    if family.startswith("llama"):
        bos = [("<s>", tokenizer.token_to_id("<s>"))]
        tokenizer.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=bos)
    return tokenizer


def our_ids(hone, model, text, *options):
    return hone("tokenize", "-m", model, "-f", "-", "--json", *options, input=text).lines[0]["ids"]


@pytest.mark.parametrize("family", BYTE_LEVEL | SENTENCEPIECE)
def test_each_pipeline_gives_hugging_faces_ids(hone, tmp_path, family):
    tokenizer = learn(family)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"bos_token": "<s>"}))
    for text in [
        PROSE,
        "",
        " ",
        " a",
        "▁a",
        "<think>a<think> b",
        "a" + awkward_text(20000, MARKERS, seed=-1),
    ]:
        assert our_ids(hone, tmp_path, text) == tokenizer.encode(text).ids


def learn_sentencepiece(folder):
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(awkward_text(50, seed=seed) for seed in range(200)),
        model_prefix=folder / "tokenizer",
        model_type="bpe",
        vocab_size=800,
        byte_fallback=True,
        character_coverage=0.98,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        allow_whitespace_only_pieces=True,
        minloglevel=2,
    )
    return sentencepiece.SentencePieceProcessor(str(folder / "tokenizer.model"))


def test_a_folder_with_only_tokenizer_model_gives_sentencepieces_ids(hone, tmp_path):
    peer = learn_sentencepiece(tmp_path)
    text = PROSE + awkward_text(20000)
    assert our_ids(hone, tmp_path, text) == peer.encode(text, add_bos=True)


def llama_ids(llama, model, text, folder):
    (folder / "text").write_text(text, newline="")
    return json.loads(llama("tokenize", "-m", model, "-f", folder / "text", "--ids", "--no-escape").stdout)


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    """The folder of a tiny model with room for these vocabularies."""
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 1, "num_hidden_layers": 1}
    folder = tmp_path_factory.mktemp("weights")
    transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=1500, **sizes)).save_pretrained(folder)
    return folder


@pytest.mark.parametrize("family", [*BYTE_LEVEL, *SENTENCEPIECE, "tokenizer.model"])
def test_ids_survive_conversion_to_gguf_and_back(hone, llama, weights, tmp_path, family):
    folder = shutil.copytree(weights, tmp_path / "before")
    if family == "tokenizer.model":
        learn_sentencepiece(folder)
    else:
        learn(family).save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps({"bos_token": "<s>"}))
    text = "a" + awkward_text(5000, MARKERS)
    expected = our_ids(hone, folder, text)
    hone("convert", "-m", folder, "-o", "model.gguf")
    assert our_ids(hone, "model.gguf", text) == expected
    hone("convert", "-m", "model.gguf", "-o", "after")
    assert our_ids(hone, "after", text) == expected
    assert transformers.AutoTokenizer.from_pretrained(tmp_path / "after").encode(text) == expected
    # llama.cpp has no unlisted patterns, and merges by score, which is right only for what SentencePiece learned.
    if family not in ["unlisted", *SENTENCEPIECE]:
        hone("convert", "-m", "after", "-o", "again.gguf")
        assert llama_ids(llama, tmp_path / "again.gguf", PROSE, tmp_path) == our_ids(hone, folder, PROSE)


def test_the_real_model_gives_the_ids_of_transformers(hone, real_model):
    text = PROSE + awkward_text(20000, ["<|im_end|>", "<repo_name>", "\0", "\4"])
    # AutoTokenizer would put GPT-2's steps in place of those in the model's tokenizer.json.
    peer = transformers.PreTrainedTokenizerFast.from_pretrained(real_model)
    assert our_ids(hone, real_model, text) == peer.encode(text)
