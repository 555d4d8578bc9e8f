"""Adapters pass between hone, PEFT and llama.cpp, and mean the same in each."""

import copy
import json

import peft
import pytest
import tiny_models
import transformers
from comparing import (
    TOLERANCE,
    adapt,
    assert_adapter_step,
    assert_all_close,
    assert_logits,
    distance,
    gguf_factors,
    hone_logits,
    hone_step,
    llama_logits,
    torch_logits,
    write_gguf_adapter,
)

OUTER = ["embed_tokens", "lm_head", "q_proj", "k_proj"]
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:peft")


def saved(adapted, folder):
    adapted.save_pretrained(folder)
    return folder


@pytest.mark.parametrize(
    "variant, targets",
    [(family, "all-linear") for family in tiny_models.FAMILIES]
    + [("llama", "all-linear,token_embd,lm_head")],
)
def test_llama_cpp_agrees_on_an_adapter_that_hone_trained(hone, tiny, llama, variant, targets):
    _, adapter = hone_step(hone, tiny(variant).folder, "--targets", targets, "--rank", 3, rate=0.2)
    logits = hone_logits(hone, tiny(variant).folder, adapter, 1)[0, -1]
    assert distance(logits, torch_logits(tiny(variant).model)[-1]) > 10 * TOLERANCE
    assert (
        distance(logits, llama_logits(llama, hone.folder, tiny(variant).gguf, "--lora", adapter)) < TOLERANCE
    )


@pytest.mark.parametrize("variant", ["llama", "llama3", "gemma2"])
@pytest.mark.parametrize("targets", [OUTER, OUTER[:1], OUTER[1:2]])
def test_the_embedding_and_the_output_are_adapted_as_peft_does_even_when_tied(hone, tiny, variant, targets):
    adapted = adapt(tiny(variant).model, targets)
    adapter = saved(adapted, hone.folder / "adapter")
    assert_logits(hone, torch_logits(adapted), tiny(variant).gguf, adapter, 1)
    assert_adapter_step(hone, adapted, tiny(variant).gguf, adapter)


@pytest.mark.parametrize(
    "settings",
    [{"use_rslora": True}, {"rank_pattern": {"k_proj": 7}}, {"layers_to_transform": [1]}],
    ids=lambda settings: next(iter(settings)),
)
def test_peft_settings_that_gguf_can_hold_keep_their_meaning(hone, tiny, settings):
    adapted = adapt(tiny("llama").model, ["q_proj", "k_proj", "down_proj"], **settings)
    adapter, expected = saved(adapted, hone.folder / "adapter"), torch_logits(adapted)
    assert_logits(hone, expected, tiny("llama").gguf, adapter, 1)
    _, rewritten = hone_step(hone, tiny("llama").gguf, "--lora", adapter, rate=1e-9)
    assert_logits(hone, expected, tiny("llama").gguf, rewritten, 1)


@pytest.mark.parametrize(
    "settings",
    [
        {"use_dora": True},
        {"alpha_pattern": {"q_proj": 3}},
        {"modules_to_save": ["norm"]},
        {"init_lora_weights": "pissa"},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_peft_settings_that_are_more_than_lora_are_refused_by_name(hone, tiny, settings):
    adapter = saved(adapt(tiny("llama").model, **settings), hone.folder / "adapter")
    message = hone.fails("run", "-m", tiny("llama").gguf, "--lora", adapter, "-p", "Hello", "-n", 1)
    assert next(iter(settings)) in message


def test_an_adapter_of_a_model_that_also_sees_images_applies_to_its_text_model(hone, tiny):
    text = tiny("gemma3").model
    vision = {
        "hidden_size": 8,
        "intermediate_size": 8,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "image_size": 32,
    }
    config = transformers.Gemma3Config(
        text_config=text.config.to_dict(), vision_config=vision, mm_tokens_per_image=4
    )
    whole = transformers.Gemma3ForConditionalGeneration(config).eval()
    whole.model.language_model.load_state_dict(text.model.state_dict())
    adapted = adapt(whole, ["q_proj", "up_proj"])
    assert_logits(
        hone, torch_logits(adapted), tiny("gemma3").gguf, saved(adapted, hone.folder / "adapter"), 1
    )


def test_several_adapters_add_up_with_their_scales(hone, tiny):
    first = adapt(tiny("llama").model, OUTER)
    second = adapt(tiny("llama").model, ["embed_tokens", "q_proj", "up_proj"], seed=2, r=7)
    folders = saved(first, hone.folder / "first"), saved(second, hone.folder / "second")
    first.load_adapter(folders[1], "second")
    first.base_model.set_adapter(["default", "second"])
    for module in first.modules():
        if isinstance(module, peft.tuners.lora.LoraLayer):
            module.set_scale("default", 0.5)
            module.set_scale("second", -2)
    assert_logits(hone, torch_logits(first), tiny("llama").gguf, folders[0], 0.5, folders[1], -2)


@pytest.mark.parametrize(
    "variant, settings",
    [(family, {}) for family in tiny_models.FAMILIES]
    + [("llama3", {"targets": OUTER, "rank_pattern": {"k_proj": 7}})],
)
def test_peft_loads_an_exported_adapter_and_it_converts_back(hone, tiny, variant, settings):
    adapted, base = adapt(tiny(variant).model, **settings), tiny(variant)
    hone(
        "convert",
        "-m",
        base.gguf,
        "--lora",
        write_gguf_adapter(adapted, hone.folder / "a.gguf"),
        "-o",
        "peft",
    )
    assert json.loads((hone.folder / "peft" / "adapter_config.json").read_text())["lora_alpha"] == 6
    loaded = peft.PeftModel.from_pretrained(copy.deepcopy(base.model), hone.folder / "peft")
    assert distance(torch_logits(loaded), torch_logits(adapted)) < TOLERANCE
    hone("convert", "-m", base.folder, "--lora", "peft", "-o", "back.gguf")
    assert_all_close(tiny_models.read_gguf(hone.folder / "back.gguf")[1], gguf_factors(adapted))
