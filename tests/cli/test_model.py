"""A model or adapter that would be computed wrongly is refused, with the file and the cause."""

import numpy as np
import pytest
from tiny_models import FAMILIES, read_gguf, write_adapter, write_model
from training_data import id_rows, write_rows


def zeros(*shape, dtype=np.float32):
    return np.zeros(shape, dtype)


def run(model, *options):
    return "run", "-m", model, "-p", "Hello", "-n", 2, "-t", 1, *options


@pytest.mark.parametrize(
    "keys, words",
    [
        ({"general.architecture": "mamba"}, '"mamba" is not supported; hone has llama, qwen2'),
        ({".block_count": None}, "llama.block_count is missing"),
        ({".block_count": 0}, "llama.block_count must be one number from 1"),
        ({".block_count": 1}, "has no place in a llama model of 1 layers"),
        ({".block_count": 3}, "blk.2.attn_norm.weight is missing"),
        ({".block_count": 100000}, "the number of layers is 100000"),
        ({".block_count": 1.5}, "whole number"),
        ({".embedding_length": np.uint64(2**63)}, "llama.embedding_length must be"),
        (
            {".feed_forward_length": 64},
            "blk.0.ffn_gate.weight is 96 x 64, but the model's settings make it 64 x 64",
        ),
        ({".attention.head_count": [2, 2]}, "llama.attention.head_count must be one number"),
        ({".attention.head_count_kv": 3}, "2 heads must be a multiple of the 3 KV heads"),
        ({".attention.value_length": 16}, "llama.attention.value_length"),
        ({".attention.layer_norm_rms_epsilon": float("nan")}, "layer_norm_rms_epsilon must be"),
        ({".attention.sliding_window_pattern": [True]}, "one flag for each layer"),
        ({".attention.causal": False}, "llama.attention.causal asks for something"),
        ({".expert_count": 8}, "mixture of experts"),
        ({".rope.freq_base": "10000"}, "llama.rope.freq_base must be one number"),
        ({".rope.dimension_count": 64}, "no more than the head size"),
        ({".rope.scaling.type": "dynamic"}, "must be none, linear, yarn or longrope"),
    ],
)
def test_a_wrong_setting_is_named(hone, keys, words):
    message = hone.fails(*run(write_model(hone.folder / "m.gguf", keys=keys)))
    assert "m.gguf" in message and words in message


@pytest.mark.parametrize(
    "name, tensor, words",
    [
        ("token_embd.weight", None, "is missing"),
        ("output.weight", zeros(280, 64), "is 280 x 64"),
        ("output.bias", zeros(288), "has no place"),
        ("blk.1.attn_q_norm.weight", zeros(32), "has no place"),
        ("blk.1.attn_q.bias", zeros(32), "is 1 x 32"),
        ("blk.1.ffn_up.weight", zeros(96, 64, dtype=np.int32), "has type I32"),
        ("rope_freqs.weight", zeros(16), "must hold one positive F32"),
        ("rope_freqs.weight", zeros(8) + 1, "must hold one positive F32"),
        ("rope_factors_short.weight", zeros(16) + 1, "and rope_factors_long.weight go together"),
    ],
)
def test_a_wrong_tensor_is_named(hone, name, tensor, words):
    assert f"{name} {words}" in hone.fails(*run(write_model(hone.folder / "m.gguf", tensors={name: tensor})))


def test_an_override_supplies_a_missing_key(hone):
    model = write_model(hone.folder / "m.gguf", keys={".context_length": None})
    assert "--override-kv" in hone.fails(*run(model))
    hone(*run(model, "--override-kv", "llama.context_length=int:64"))


@pytest.mark.parametrize(
    "changes, words",
    [
        ({"keys": {"general.type": "model"}}, "is not an adapter"),
        ({"keys": {"general.architecture": "qwen2"}}, "is for a qwen2 model"),
        ({"keys": {"adapter.alora.invocation_tokens": [1]}}, "another kind than plain LoRA"),
        ({"keys": {"adapter.lora.alpha": "8"}}, "adapter.lora.alpha must be a number"),
        ({"tensors": {"blk.0.attn_q.weight.lora_b": None}}, "lora_a lacks the other tensor"),
        ({"tensors": {"blk.0.attn_q.weight.lora_b": zeros(64, 5)}}, "where this model needs 64 x 4"),
        (
            {"tensors": {"blk.0.attn_q.weight.lora_a": zeros(4, 128)}},
            "the model that the adapter was trained on",
        ),
        ({"tensors": {"blk.0.attn_q.weight.lora_a": zeros(4, 64) + np.inf}}, "holds a NaN or an infinity"),
        ({"tensors": {"blk.2.attn_q.weight.lora_a": zeros(4, 64)}}, "is not the LoRA of any matrix"),
    ],
)
def test_an_adapter_that_does_not_fit_is_refused(hone, changes, words):
    model = write_model(hone.folder / "m.gguf")
    message = hone.fails(*run(model, "--lora", write_adapter(hone.folder / "a.gguf", model, **changes)))
    assert "a.gguf" in message and words in message


@pytest.fixture
def rows(hone):
    return write_rows(hone.folder / "rows.jsonl", id_rows([60]))


def loss(hone, model, rows, *options, precision="f32"):
    return hone("eval", "-m", model, "-f", rows, "--precision", precision, "-t", 1, "--json", *options).done[
        "loss"
    ]


@pytest.mark.parametrize("family", FAMILIES)
def test_an_adapter_gives_the_loss_of_the_weights_that_it_stands_for(hone, rows, family):
    model = write_model(hone.folder / "m.gguf", family)
    adapter = write_adapter(hone.folder / "a.gguf", model, rank=4, alpha=6)
    weights, factors = read_gguf(model)[1], read_gguf(adapter)[1]
    for name in weights:
        if f"{name}.lora_a" in factors:
            weights[name] = weights[name] + 1.5 * factors[f"{name}.lora_b"] @ factors[f"{name}.lora_a"]
    expected = loss(hone, write_model(hone.folder / "merged.gguf", family, tensors=weights), rows)
    assert loss(hone, model, rows, "--lora", adapter) == pytest.approx(expected, rel=1e-5)
    assert loss(hone, model, rows, "--lora", adapter, precision="auto") == pytest.approx(expected, rel=1e-2)


def test_an_alpha_of_zero_is_a_scale_of_one(hone, rows):
    model = write_model(hone.folder / "m.gguf")
    adapters = [write_adapter(hone.folder / f"{alpha}.gguf", model, rank=4, alpha=alpha) for alpha in (0, 4)]
    assert len({loss(hone, model, rows, "--lora", adapter) for adapter in adapters}) == 1


def test_activations_past_the_range_of_f16_are_kept(hone, rows):
    weights = read_gguf(write_model(hone.folder / "m.gguf", "gemma3"))[1]
    huge = {name: weights[name] * 1e6 for name in weights if "ffn_up" in name or "attn_v" in name}
    model = write_model(hone.folder / "huge.gguf", "gemma3", tensors=huge)
    # The norms after attention and after the feed-forward take the factor out again.
    assert loss(hone, model, rows, precision="auto") == pytest.approx(loss(hone, "m.gguf", rows), rel=1e-2)


def test_an_override_of_a_key_that_the_model_lacks_is_pointed_out(hone, tmp_path):
    model = write_model(tmp_path / "model.gguf")
    assert (
        "no key llama.rope.freq_bas," in hone(*run(model, "--override-kv", "llama.rope.freq_bas=float:1")).err
    )
    assert "no key" not in hone(*run(model, "--override-kv", "llama.context_length=int:64")).err
