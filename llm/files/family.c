#include "family.h"

#include <inttypes.h>

static const module_names model_modules[] = {
    {"model.embed_tokens", "token_embd"}, {"model.norm", "output_norm"}, {"lm_head", "output"}, {0}};

static const module_names layer_modules[] = {
    {"input_layernorm", "attn_norm"},    {"self_attn.q_proj", "attn_q"},
    {"self_attn.k_proj", "attn_k"},      {"self_attn.v_proj", "attn_v"},
    {"self_attn.q_norm", "attn_q_norm"}, {"self_attn.k_norm", "attn_k_norm"},
    {"self_attn.o_proj", "attn_output"}, {"post_attention_layernorm", "ffn_norm"},
    {"mlp.gate_proj", "ffn_gate"},       {"mlp.up_proj", "ffn_up"},
    {"mlp.down_proj", "ffn_down"},       {0}};

static const module_names gemma_modules[] = {{"post_attention_layernorm", "post_attention_norm"},
                                             {"pre_feedforward_layernorm", "ffn_norm"},
                                             {"post_feedforward_layernorm", "post_ffw_norm"},
                                             {0}};

static const module_names fused_modules[] = {
    {"self_attn.qkv_proj", "attn_qkv"}, {"mlp.gate_up_proj", "ffn_up"}, {0}};

#define JSON(...) #__VA_ARGS__

// clang-format off
static const family families[] = {
    {"llama", "llama", "LlamaForCausalLM", .interleaved = true,
     .defaults = JSON({"max_position_embeddings": 2048})},
    {"llama", "mistral", "MistralForCausalLM", .interleaved = true,
     .defaults = JSON({"max_position_embeddings": 131072, "num_key_value_heads": 8, "sliding_window": 4096})},
    {"qwen2", "qwen2", "Qwen2ForCausalLM",
     .defaults = JSON({"max_position_embeddings": 32768, "use_sliding_window": false, "sliding_window": 4096,
                       "max_window_layers": 28})},
    {"qwen3", "qwen3", "Qwen3ForCausalLM",
     .defaults = JSON({"max_position_embeddings": 32768, "use_sliding_window": false, "sliding_window": 4096,
                       "max_window_layers": 28, "head_dim": 128})},
    {"gemma2", "gemma2", "Gemma2ForCausalLM", .norms_from_one = true, .global_every = 2,
     .own_modules = gemma_modules,
     .defaults = JSON({"max_position_embeddings": 8192, "num_attention_heads": 8, "num_key_value_heads": 4,
                       "head_dim": 256, "query_pre_attn_scalar": 256, "sliding_window": 4096,
                       "attn_logit_softcapping": 50, "final_logit_softcapping": 30,
                       "hidden_activation": "gelu_pytorch_tanh", "tie_word_embeddings": true})},
    {"gemma3", "gemma3_text", "Gemma3ForCausalLM", .norms_from_one = true, .global_every = 6,
     .own_modules = gemma_modules,
     .defaults = JSON({"max_position_embeddings": 131072, "num_attention_heads": 8, "num_key_value_heads": 4,
                       "head_dim": 256, "query_pre_attn_scalar": 256, "sliding_window": 4096,
                       "rope_theta": 1000000, "rope_local_base_freq": 10000, "final_logit_softcapping": null,
                       "hidden_activation": "gelu_pytorch_tanh", "tie_word_embeddings": true})},
    {"phi3", "phi3", "Phi3ForCausalLM", .own_modules = fused_modules,
     .defaults = JSON({"max_position_embeddings": 4096, "original_max_position_embeddings": 4096,
                       "rms_norm_eps": 1e-5, "partial_rotary_factor": 1, "sliding_window": null})},
    {"smollm3", "smollm3", "SmolLM3ForCausalLM", .interleaved = true,
     .defaults = JSON({"max_position_embeddings": 32768, "num_key_value_heads": 4, "rope_theta": 2000000,
                       "use_sliding_window": false, "sliding_window": null, "no_rope_layer_interval": 4,
                       "tie_word_embeddings": true})},
};
// clang-format on

static const family *find_family(const char *name, bool by_type, hone_error *error) {
    char known[256] = "";
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        const char *own = by_type ? families[i].model_type : families[i].architecture;
        if (!strcmp(name, own))
            return &families[i];
        if (!strstr(known, own))
            snprintf(known + strlen(known), sizeof known - strlen(known), "%s%s", i ? ", " : "", own);
    }
    hone_error_set(error, HONE_UNSUPPORTED, "the %s \"%s\" is not supported; hone has %s",
                   by_type ? "model_type" : "architecture", name, known);
    return NULL;
}

const family *family_of_type(const char *model_type, hone_error *error) {
    return find_family(model_type, true, error);
}

const family *family_of(const metadata *model, hone_error *error) {
    return find_family(metadata_string(model, "general.architecture", ""), false, error);
}

// What follows `start` in `text`, or NULL if that is not how it starts.
static const char *after(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) ? NULL : text + strlen(start);
}

// Appends the other spelling of the module that `name` begins with, and the rest of the name.
static bool translate_module(const module_names *row, const char *name, row_order to, tensor_name *result) {
    for (; row && row->hf; row++) {
        const char *rest = after(name, to == ORDER_GGUF ? row->hf : row->gguf);
        size_t used = strlen(result->text), room = sizeof result->text - used;
        if (rest && (!*rest || *rest == '.'))
            return (size_t)snprintf(result->text + used, room, "%s%s", to == ORDER_GGUF ? row->gguf : row->hf,
                                    rest) < room;
    }
    return false;
}

static tensor_name translate(const family *kind, const char *name, row_order to) {
    static const module_names layers = {"model.layers.", "blk."};
    tensor_name result = {""};
    const char *number = after(name, to == ORDER_GGUF ? layers.hf : layers.gguf);
    if (!number)
        return translate_module(model_modules, name, to, &result) ? result : (tensor_name){""};
    int digits = (int)strspn(number, "0123456789");
    if (!digits || digits > 9 || number[digits] != '.')
        return result;
    snprintf(result.text, sizeof result.text, "%s%.*s.", to == ORDER_GGUF ? layers.gguf : layers.hf, digits,
             number);
    bool found = translate_module(kind->own_modules, number + digits + 1, to, &result) ||
                 translate_module(layer_modules, number + digits + 1, to, &result);
    return found ? result : (tensor_name){""};
}

tensor_name family_gguf_name(const family *kind, const char *hf_name) {
    // A model that also sees images keeps its text model under one of these.
    static const char *const wrappers[][2] = {{"language_model.", ""}, {"model.language_model.", "model."}};
    for (size_t i = 0; i < COUNT_OF(wrappers); i++) {
        const char *rest = after(hf_name, wrappers[i][0]);
        tensor_name inner;
        if (rest &&
            (size_t)snprintf(inner.text, sizeof inner.text, "%s%s", wrappers[i][1], rest) < sizeof inner.text)
            return translate(kind, inner.text, ORDER_GGUF);
    }
    return translate(kind, hf_name, ORDER_GGUF);
}

tensor_name family_hf_name(const family *kind, const char *gguf_name) {
    return translate(kind, gguf_name, ORDER_HF);
}

// Within a head, Hugging Face's rows j and j + half are GGUF's 2j and 2j + 1.
static bool reorder_heads(char *data, size_t heads, size_t half, size_t row_bytes, row_order to,
                          hone_error *error) {
    size_t head_bytes = 2 * half * row_bytes;
    char *before = allocate(head_bytes, 1, error);
    if (!before)
        return false;
    for (; heads; heads--, data += head_bytes) {
        memcpy(before, data, head_bytes);
        for (size_t gguf = 0; gguf < 2 * half; gguf++) {
            size_t hf = gguf / 2 + gguf % 2 * half;
            memcpy(data + (to == ORDER_GGUF ? gguf : hf) * row_bytes,
                   before + (to == ORDER_GGUF ? hf : gguf) * row_bytes, row_bytes);
        }
    }
    free(before);
    return true;
}

bool family_reorder(const metadata *model, const char *name, hone_shape shape, void *data, row_order to,
                    hone_error *error) {
    const family *kind = family_of(model, error);
    if (!kind)
        return false;
    bool is_key = strstr(name, ".attn_k.");
    if (!kind->interleaved || !(is_key || strstr(name, ".attn_q.")) || file_has_suffix(name, ".lora_a"))
        return true;
    int64_t heads = metadata_integer(model, ".attention.head_count", 0);
    if (is_key)
        heads = metadata_integer(model, ".attention.head_count_kv", heads);
    if (file_has_suffix(name, ".bias"))
        shape = (hone_shape){shape.type, shape.columns, 1};
    if (heads < 1 || heads > shape.rows || shape.rows % (2 * heads))
        return HONE_FAIL(error, HONE_INVALID, "the %" PRId64 " rows of %s do not make %" PRId64 " heads",
                         shape.rows, name, heads);
    return reorder_heads(data, (size_t)heads, (size_t)(shape.rows / heads / 2), hone_row_bytes(shape), to,
                         error);
}
