"""What hone convert and hone merge write, as transformers, PEFT and llama.cpp read it."""

import copy

import gguf
import numpy as np
import peft
import pytest
import reference
import tiny_models
import torch
import transformers

CONTEXT = 64
SCORED = slice(CONTEXT // 2, -1)  # what llama-perplexity scores of each chunk
# Each of these letters is one token, whose id is its byte.
TEXT = "".join(np.random.default_rng(0).choice(list("abcdfgjk"), 2 * CONTEXT + 1))
IDS = torch.tensor([*TEXT.encode()][:-1]).reshape(2, CONTEXT)


def logits(model):
    with torch.no_grad():
        return model(IDS).logits


def load(folder):
    model, report = transformers.AutoModelForCausalLM.from_pretrained(
        folder, attn_implementation="eager", output_loading_info=True
    )
    assert not any(report.values()), report
    return model


def predictions_of_llama_cpp(llama, model, *arguments):
    """Log-probabilities at SCORED, from the file that llama-perplexity saves. Its log can lose its last lines."""
    text, saved = model.with_suffix(".txt"), model.with_suffix(".logits")
    text.write_text(TEXT)
    sizes = "-c", CONTEXT, "-b", CONTEXT, "-t", 1
    llama("perplexity", "-m", model, "-f", text, *sizes, "--kl-divergence-base", saved, *arguments)
    layout = np.dtype([("scale", "f4", (1,)), ("least", "f4", (1,)), ("steps", "u2", tiny_models.VOCABULARY)])
    rows = np.fromfile(saved, layout, offset=20 + 4 * IDS.numel())
    return torch.tensor(rows["least"] + rows["scale"] * rows["steps"])


def loss_in_llama_cpp(*arguments):
    targets = IDS.roll(-1, 1)[:, SCORED].flatten()
    return torch.nn.functional.nll_loss(predictions_of_llama_cpp(*arguments), targets).item()


@pytest.mark.parametrize("variant", reference.VARIANTS)
def test_a_folder_gets_the_keys_and_tensors_of_llama_cpp(hone, tiny, variant):
    hone("convert", "-m", tiny(variant).folder, "-o", "out.gguf")
    keys, tensors = tiny_models.read_gguf(hone.folder / "out.gguf")
    expected_keys, expected_tensors = tiny_models.read_gguf(tiny(variant).gguf)
    assert {key: keys.get(key) for key in expected_keys} == expected_keys
    assert tensors.keys() == expected_tensors.keys()
    for name, tensor in tensors.items():
        np.testing.assert_allclose(tensor, expected_tensors[name], rtol=1e-6, err_msg=name)


@pytest.mark.parametrize("variant", reference.VARIANTS)
def test_transformers_loads_a_converted_gguf(hone, tiny, variant):
    hone("convert", "-m", tiny(variant).gguf, "-o", "folder")
    torch.testing.assert_close(
        logits(load(hone.folder / "folder")), logits(tiny(variant).model), atol=1e-4, rtol=0
    )


# llama.cpp ignores Mistral's window.
@pytest.mark.parametrize("variant", [variant for variant in reference.VARIANTS if variant != "mistral"])
def test_llama_cpp_runs_a_converted_folder(hone, tiny, llama, variant):
    # From a model named phi3, llama.cpp expects that model's own tokens.
    hone("convert", "-m", tiny(variant).folder, "-o", "out.gguf", "--override-kv", "general.name=str:tiny")
    expected = logits(tiny(variant).model)[:, SCORED].flatten(0, 1).log_softmax(-1)
    exact = "-fa", "off", "-ctk", "f32", "-ctv", "f32"
    predicted = predictions_of_llama_cpp(llama, hone.folder / "out.gguf", *exact)
    # llama.cpp takes GELU from a table of F16.
    torch.testing.assert_close(predicted, expected, atol=5e-3 if "gemma" in variant else 5e-4, rtol=0)


@pytest.mark.parametrize("model_type, first_window", [("qwen2", 0), ("qwen2", 1), ("smollm3", None)])
def test_sliding_windows_survive_the_way_through_a_gguf(hone, tmp_path, model_type, first_window):
    windows = {"use_sliding_window": True, "sliding_window": 5, "max_window_layers": first_window}
    config = transformers.AutoConfig.for_model(
        model_type, **reference.SIZES | windows | {"num_hidden_layers": 4}
    )
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    model.save_pretrained(tmp_path / "before")
    hone("convert", "-m", "before", "-o", "out.gguf")
    hone("convert", "-m", "out.gguf", "-o", "after")
    torch.testing.assert_close(logits(load(tmp_path / "after")), logits(model), atol=1e-4, rtol=0)


@pytest.mark.parametrize("name, dtype", [("BF16", torch.bfloat16), ("F16", torch.float16)])
def test_sixteen_bit_weights_are_rounded_as_pytorch_rounds(hone, tiny, name, dtype):
    hone("convert", "-m", tiny("llama").gguf, "-o", "folder", "--type", name)
    loaded = load(hone.folder / "folder").state_dict()
    for key, weight in tiny("llama").model.state_dict().items():
        assert torch.equal(loaded[key], weight.to(dtype)), key


def test_the_parts_that_llama_cpp_splits_a_file_into_are_one_model(hone, tiny, llama, tmp_path):
    llama("gguf-split", "--split-max-tensors", 8, tiny("llama").gguf, tmp_path / "part")
    hone("convert", "-m", "part-00001-of-00003.gguf", "-o", "joined.gguf")
    hone("convert", "-m", tiny("llama").gguf, "-o", "whole.gguf")
    assert (tmp_path / "joined.gguf").read_bytes() == (tmp_path / "whole.gguf").read_bytes()


def types_and_errors(path, original):
    """The type of each tensor, and the root of the squared error in all those of each type."""
    reader, squares = gguf.GGUFReader(path), {}
    for tensor in reader.tensors:
        difference = gguf.dequantize(tensor.data, tensor.tensor_type) - original[tensor.name]
        squares[tensor.tensor_type] = squares.get(tensor.tensor_type, 0) + np.square(difference).sum()
    types = {tensor.name: tensor.tensor_type for tensor in reader.tensors}
    return (
        types,
        reader.fields["general.file_type"].contents(),
        {key: np.sqrt(squares[key]) for key in squares},
    )


@pytest.mark.parametrize("family, tied", [("llama", False), ("phi3", True)])
@pytest.mark.parametrize("recipe", ["Q8_0", "Q6_K", "Q5_K_M", "Q4_K_M", "Q4_0"])
def test_quantising_gives_llama_cpps_types_and_no_more_error(hone, llama, tmp_path, family, tied, recipe):
    model = tiny_models.write_model(tmp_path / "model.gguf", family, tied=tied, width=256, layers=8)
    hone("convert", "-m", model, "-o", "ours.gguf", "--type", recipe)
    llama("quantize", model, tmp_path / "theirs.gguf", recipe, 1)
    original = tiny_models.read_gguf(model)[1]
    *our_types, our_errors = types_and_errors(tmp_path / "ours.gguf", original)
    *their_types, their_errors = types_and_errors(tmp_path / "theirs.gguf", original)
    assert our_types == their_types
    assert all(our_errors[kind] <= 1.01 * their_errors[kind] for kind in our_errors), (
        our_errors,
        their_errors,
    )


def test_a_merge_keeps_what_llama_cpp_gains_from_the_adapter(hone, tiny, llama, tmp_path):
    base, adapter = tmp_path / "base.gguf", tmp_path / "adapter.gguf"
    llama("quantize", tiny("llama-wide").gguf, base, "Q4_K_M", 1)
    (tmp_path / "train.txt").write_text(TEXT)
    hone("train", "-m", base, "-f", "train.txt", "-o", adapter, "--steps", 12, "--val-split", 0)
    hone("merge", "-m", base, "--lora", adapter, "-o", "merged.gguf")
    before, after = loss_in_llama_cpp(llama, base), loss_in_llama_cpp(llama, base, "--lora", adapter)
    assert before - after > 0.3
    assert before - loss_in_llama_cpp(llama, tmp_path / "merged.gguf") > 0.95 * (before - after)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("variant", ["llama3", "gemma2", "phi3"])
def test_a_merged_folder_computes_what_peft_does(hone, tiny, tmp_path, variant):
    targets = ["q_proj", "k_proj", "qkv_proj", "down_proj", "embed_tokens", "lm_head"]
    config = peft.LoraConfig(r=4, lora_alpha=2, target_modules=targets, init_lora_weights=False)
    tuned = peft.get_peft_model(copy.deepcopy(tiny(variant).model), config)
    tuned.save_pretrained(tmp_path / "peft", save_embedding_layers=False)
    hone("merge", "-m", tiny(variant).gguf, "--lora", "peft", "-o", "merged")
    torch.testing.assert_close(logits(load(tmp_path / "merged")), logits(tuned), atol=1e-4, rtol=0)
