"""Every architecture and weight type computes what transformers, PEFT and llama.cpp compute."""

import copy
import shutil

import gguf
import pytest
import reference
import tiny_models
import torch
import transformers
from comparing import (
    TOLERANCE,
    adapt,
    assert_adapter_step,
    assert_logits,
    assert_step,
    distance,
    hone_logits,
    hone_step,
    llama_logits,
    torch_backward,
    torch_logits,
    write_gguf_adapter,
)
from gpus import on
from training_data import id_row, id_rows

every_variant = pytest.mark.parametrize("variant", reference.VARIANTS)
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:peft")
both_forms = pytest.mark.parametrize("form", ["folder", "gguf"])
GPUS = ["sm_90", "gfx1151", "vulkan"]
everywhere = pytest.mark.parametrize(
    ("form", "device"), [("folder", "cpu")] + [("gguf", device) for device in ["cpu", *GPUS]]
)
WEIGHT_TYPES = ["F16", "BF16", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "IQ4_NL", "IQ4_XS"]
WEIGHT_TYPES += [f"Q{bits}_K" for bits in range(2, 7)]


@every_variant
@both_forms
def test_logits_match_transformers(hone, tiny, variant, form):
    assert_logits(hone, torch_logits(tiny(variant).model), getattr(tiny(variant), form))


# llama.cpp leaves out Mistral's sliding window.
@pytest.mark.parametrize("variant", [name for name in reference.VARIANTS if name != "mistral"])
def test_logits_match_llama_cpp(hone, tiny, llama, variant):
    expected = llama_logits(llama, hone.folder, tiny(variant).gguf)
    assert distance(hone_logits(hone, tiny(variant).gguf)[0, -1], expected) < TOLERANCE


@pytest.mark.parametrize(
    "variant, settings",
    [
        ("gemma2", {"query_pre_attn_scalar": 12, "attn_logit_softcapping": None}),
        ("gemma3", {"layer_types": ["full_attention"] * 2 + ["sliding_attention"] * 5}),
        ("qwen2", {"use_sliding_window": True, "sliding_window": 5, "max_window_layers": 1}),
        ("qwen3", {"attention_bias": True}),
        ("phi3", {"sliding_window": 5}),
        ("smollm3", {"no_rope_layer_interval": 2, "use_sliding_window": True, "sliding_window": 5}),
        (
            "llama",
            reference.rope(
                "yarn",
                factor=8.0,
                original_max_position_embeddings=64,
                attention_factor=1.5,
                beta_fast=4,
                beta_slow=2,
            ),
        ),
    ],
)
def test_the_rarer_settings_of_a_folder_match_transformers(hone, variant, settings):
    model = reference.build(variant, **settings)
    model.save_pretrained(hone.folder / "model")
    assert_logits(hone, torch_logits(model), hone.folder / "model")


@pytest.mark.parametrize("family, layers", [("gemma2", 46), ("gemma3", 62)])
def test_the_deepest_gemmas_scale_their_scores_as_in_llama_cpp(hone, llama, family, layers):
    """Their files do not say so. Without a feed-forward, llama.cpp's coarse GELU cannot add up."""
    silent = {f"blk.{i}.post_ffw_norm.weight": torch.zeros(64).numpy() for i in range(layers)}
    model = tiny_models.write_model(
        hone.folder / "deep.gguf", family, layers=layers, head_size=16, tensors=silent
    )
    assert distance(hone_logits(hone, model)[0, -1], llama_logits(llama, hone.folder, model)) < TOLERANCE


@every_variant
@everywhere
def test_packed_rows_give_the_adapter_gradients_of_each_row_alone(hone, tiny, variant, form, device):
    """Each model takes the other form of adapter, so the rows of Q and K must change order."""
    adapted = adapt(tiny(variant).model)
    adapter = hone.folder / "adapter"
    adapted.save_pretrained(adapter) if form == "gguf" else write_gguf_adapter(adapted, adapter)
    assert_adapter_step(on(hone, device), adapted, getattr(tiny(variant), form), adapter)


@every_variant
@everywhere
def test_gradients_of_every_weight_match_pytorch(hone, tiny, variant, form, device):
    model = copy.deepcopy(tiny(variant).model)
    loss = torch_backward(model)
    gradients = {
        reference.gguf_name(model.config, name): reference.gguf_rows(model.config, name, parameter.grad)
        for name, parameter in model.named_parameters()
    }
    before = reference.gguf_tensors(model)
    assert_step(on(hone, device), loss, before, gradients, getattr(tiny(variant), form), "--full")


@pytest.mark.parametrize("variant", ["llama3", "qwen2-yarn", "gemma2", "gemma3", "phi3-long", "smollm3"])
def test_llama_cpp_runs_a_folder_that_was_trained_whole(hone, tiny, llama, variant):
    # llama.cpp expects Phi-3's own tokens of any model that is named after it.
    folder = shutil.copytree(tiny(variant).folder, hone.folder / "base")
    _, trained = hone_step(hone, folder, "--full", rate=0.05)
    logits = hone_logits(hone, trained)[0, -1]
    assert distance(logits, torch_logits(tiny(variant).model)[-1]) > 10 * TOLERANCE
    assert distance(logits, llama_logits(llama, hone.folder, trained)) < TOLERANCE


def with_weights_of(model, path):
    """A copy of a transformers model with the weights of a GGUF file, as gguf-py decodes them."""
    model = copy.deepcopy(model)
    tensors = {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors}
    for name, parameter in model.named_parameters():
        tensor = tensors[reference.gguf_name(model.config, name)]
        order = reference.gguf_rows(model.config, name, torch.arange(len(parameter)))
        parameter.data[order] = torch.tensor(gguf.dequantize(tensor.data, tensor.tensor_type))
    return model, {tensor.tensor_type.name for tensor in tensors.values()}


@pytest.mark.parametrize("weight_type", WEIGHT_TYPES)
@pytest.mark.parametrize("device", ["cpu", "sm_90"])
def test_every_weight_type_gives_the_logits_and_gradients_of_its_values(
    hone, tiny, llama, weight_type, device
):
    quantised = hone.folder / "quantised.gguf"
    llama("quantize", "--pure", tiny("llama-wide").gguf, quantised, weight_type, 1)
    model, types = with_weights_of(tiny("llama-wide").model, quantised)
    assert types == {"F32", weight_type}
    assert_logits(hone, torch_logits(model), quantised)
    adapted = adapt(model)
    adapter = write_gguf_adapter(adapted, hone.folder / "adapter.gguf")
    assert_adapter_step(on(hone, device), adapted, quantised, adapter)


def test_training_every_weight_starts_from_the_values_of_a_quantised_file(hone, tiny, llama):
    quantised = hone.folder / "quantised.gguf"
    llama("quantize", tiny("llama-wide").gguf, quantised, "Q4_K_M", 1)
    model, _ = with_weights_of(tiny("llama-wide").model, quantised)
    _, trained = hone_step(hone, quantised, "--full", rate=1e-9)
    assert_logits(hone, torch_logits(model), trained)


def test_the_real_model_matches_transformers_and_peft(hone, real_model):
    model = transformers.AutoModelForCausalLM.from_pretrained(real_model, dtype=torch.float32)
    text = "The capital of France is Paris, and the river that runs through it is called the Seine."
    ids = transformers.AutoTokenizer.from_pretrained(real_model)(text).input_ids
    assert_logits(hone, torch_logits(model, ids), real_model, ids=ids)
    adapted = adapt(model, lora_alpha=1)
    adapted.save_pretrained(hone.folder / "adapter")
    rows = [id_row(ids), *id_rows([9])]
    assert_adapter_step(hone, adapted, real_model, hone.folder / "adapter", rows)
