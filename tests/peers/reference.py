"""Tiny random transformers models, saved as folders and, the way llama.cpp's converter would, as GGUF.

They have the vocabulary and the chat template of tiny_models.
"""

import copy
from dataclasses import dataclass
from pathlib import Path

import gguf
import tiny_models
import tokenizers
import torch
import transformers

SIZES = {
    "vocab_size": tiny_models.VOCABULARY,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 512,
    "initializer_range": 0.1,
    "tie_word_embeddings": False,
    "bos_token_id": tiny_models.END_OF_TEXT,
    "eos_token_id": tiny_models.IM_END,
    "pad_token_id": None,
}
TIED = {"tie_word_embeddings": True}
GEMMA = TIED | {"head_dim": 32, "query_pre_attn_scalar": 32, "sliding_window": 7}


def rope(kind, **settings):
    return {"rope_parameters": {"rope_type": kind, "rope_theta": 500.0} | settings}


def longrope(original):
    factors = {"short_factor": [1, 1.1, 1.3, 1.6, 2, 2.5], "long_factor": [1.2, 2, 3, 5, 8, 13]}
    sizes = {"original_max_position_embeddings": original}
    return rope("longrope", partial_rotary_factor=0.75, **factors, **sizes) | sizes


# Each is a model type, and how its config differs from SIZES. Every family has one of its own name.
VARIANTS = {
    "llama": ("llama", {}),
    "llama3": (
        "llama",
        TIED
        | rope(
            "llama3",
            factor=8.0,
            low_freq_factor=1.0,
            high_freq_factor=4.0,
            original_max_position_embeddings=64,
        ),
    ),
    "llama-linear-biased": ("llama", rope("linear", factor=4.0) | {"attention_bias": True, "mlp_bias": True}),
    "llama-wide": ("llama", {"hidden_size": 256, "intermediate_size": 256, "initializer_range": 0.05}),
    "mistral": ("mistral", {"sliding_window": 7}),
    "qwen2": ("qwen2", TIED),
    "qwen2-yarn": ("qwen2", rope("yarn", factor=4.0, original_max_position_embeddings=128)),
    "qwen3": ("qwen3", TIED | {"head_dim": 32}),
    "gemma2": ("gemma2", GEMMA | {"attn_logit_softcapping": 1.5, "final_logit_softcapping": 2.5}),
    "gemma3": (
        "gemma3_text",
        GEMMA
        | {
            "num_hidden_layers": 7,
            "rope_parameters": {
                "full_attention": {"rope_type": "linear", "factor": 8.0, "rope_theta": 1e6},
                "sliding_attention": {"rope_type": "default", "rope_theta": 1e4},
            },
        },
    ),
    "phi3": ("phi3", {}),
    "phi3-short": ("phi3", longrope(256)),
    "phi3-long": ("phi3", longrope(8) | TIED),
    "smollm3": ("smollm3", TIED | {"num_hidden_layers": 5}),
}
INTERLEAVED = ("llama", "smollm3")


def architecture_of(config):
    return {"mistral": "llama", "gemma3_text": "gemma3"}.get(config.model_type, config.model_type)


def build(variant, seed=0, **more):
    model_type, changes = VARIANTS[variant]
    config = transformers.AutoConfig.for_model(model_type, **copy.deepcopy(SIZES | changes | more))
    torch.manual_seed(seed)
    # Only the eager attention has Gemma 2's soft cap.
    model = transformers.AutoModelForCausalLM.from_config(
        config, dtype=torch.float32, attn_implementation="eager"
    )
    with torch.no_grad():  # norms of exactly 1 and biases of 0 would hide a missing term
        for parameter in model.parameters():
            if parameter.ndim == 1:
                parameter += 0.1 * torch.randn_like(parameter)
    return model.eval()


def build_tokenizer():
    vocabulary = {token: number for number, token in enumerate(tiny_models.tokens())}
    merges = [tuple(merge.split()) for merge in tiny_models.MERGES]
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, merges))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    tokenizer.add_special_tokens(tiny_models.CONTROLS)
    bos, _, eos = tiny_models.CONTROLS
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, bos_token=bos, eos_token=eos, chat_template=tiny_models.CHATML
    )


def gguf_name(config, name):
    """GGUF's name for a parameter."""
    architecture = gguf.MODEL_ARCH[architecture_of(config).upper()]
    names = gguf.get_tensor_name_map(architecture, config.num_hidden_layers)
    return names.get_name(name, try_suffixes=(".weight", ".bias"))


def gguf_rows(config, name, tensor):
    """A parameter, its gradient or its LoRA B as a numpy array, with its rows in GGUF's order."""
    heads = {"q_proj": config.num_attention_heads, "k_proj": config.num_key_value_heads}
    count = next((count for module, count in heads.items() if module in name), None)
    if count and architecture_of(config) in INTERLEAVED:
        tensor = tensor.unflatten(0, (count, 2, -1)).transpose(1, 2).flatten(0, 2)
    return tensor.detach().numpy().copy()


def gguf_tensors(model):
    gemma = model.config.model_type.startswith("gemma")
    return {
        gguf_name(model.config, name): gguf_rows(model.config, name, value + (gemma and "norm" in name))
        for name, value in model.named_parameters()
    }


def rope_entries(model, head_size):
    """RoPE's keys, and its tensors of divisors."""
    settings = model.config.rope_parameters.get("full_attention", model.config.rope_parameters)
    kind, size = settings["rope_type"], int(head_size * settings.get("partial_rotary_factor", 1))
    keys, tensors = {"dimension_count": size, "freq_base": float(settings["rope_theta"])}, {}
    if kind in ("linear", "yarn"):
        keys |= {"scaling.type": kind, "scaling.factor": settings["factor"]}
    if kind in ("yarn", "longrope"):
        keys["scaling.original_context_length"] = settings["original_max_position_embeddings"]
    if kind == "longrope":
        keys["scaling.attn_factor"] = model.model.rotary_emb.attention_scaling
        for reach in ("short", "long"):
            tensors[f"rope_factors_{reach}.weight"] = torch.tensor(settings[f"{reach}_factor"]).numpy()
    if kind == "llama3":
        plain = settings["rope_theta"] ** -(torch.arange(0, size, 2) / size)
        tensors["rope_freqs.weight"] = (plain / model.model.rotary_emb.inv_freq).numpy()
    return {f"rope.{key}": value for key, value in keys.items()}, tensors


def write_gguf(model, path):
    config, architecture = model.config, architecture_of(model.config)
    head_size = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    keys, tensors = rope_entries(model, head_size)
    keys |= {
        "context_length": config.max_position_embeddings,
        "embedding_length": config.hidden_size,
        "feed_forward_length": config.intermediate_size,
        "block_count": config.num_hidden_layers,
        "attention.head_count": config.num_attention_heads,
        "attention.head_count_kv": config.num_key_value_heads,
        "attention.key_length": head_size,
        "attention.value_length": head_size,
        "attention.layer_norm_rms_epsilon": config.rms_norm_eps,
        "attention.sliding_window": getattr(config, "sliding_window", None),
        "attn_logit_softcapping": getattr(config, "attn_logit_softcapping", None),
        "final_logit_softcapping": getattr(config, "final_logit_softcapping", None),
    }
    keys = {"general.architecture": architecture} | {f"{architecture}.{key}": keys[key] for key in keys}
    return tiny_models.write_gguf(path, keys | tiny_models.tokenizer_keys(), tensors | gguf_tensors(model))


@dataclass
class Reference:
    """One model in three forms. Tests share `model`: copy.deepcopy it before changing it."""

    model: transformers.PreTrainedModel
    folder: Path
    gguf: Path

    @classmethod
    def write(cls, variant, parent):
        model = build(variant)
        model.save_pretrained(parent / variant)
        build_tokenizer().save_pretrained(parent / variant)
        return cls(model, parent / variant, write_gguf(model, parent / f"{variant}.gguf"))
