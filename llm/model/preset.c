#include "llm/model/preset.h"

#include "llm/model/settings.h"

#include <hone/model.h>

// Sizes: width, feed-forward width, layers, heads, KV heads, head size, vocabulary, tied.
static const model_preset presets[] = {
    {"tiny-llama", "llama", {96, 160, 2, 6, 2, 16, 50304, false}, 8192, 1e4},
    {"tiny-qwen2", "qwen2", {96, 160, 2, 6, 2, 16, 50304, true}, 8192, 1e4},
    {"tiny-qwen3", "qwen3", {256, 512, 2, 4, 2, 128, 50304, true}, 8192, 1e4},
    {"one-head-17m", "llama", {256, 1024, 1, 1, 1, 256, 32000, false}, 8192, 1e4},
    {"smollm2-135m", "llama", {576, 1536, 30, 9, 3, 64, 49152, true}, 8192, 1e5},
    {"qwen2.5-0.5b", "qwen2", {896, 4864, 24, 14, 2, 64, 151936, true}, 32768, 1e6},
    {"qwen3-0.6b", "qwen3", {1024, 3072, 28, 16, 8, 128, 151936, true}, 40960, 1e6},
    {"gemma3-1b", "gemma3", {1152, 6912, 26, 4, 1, 256, 262144, true}, 32768, 1e6, .window = 512},
    {"llama3.2-1b", "llama", {2048, 8192, 16, 32, 8, 64, 128256, true}, 8192, 5e5},
    {"qwen3-1.7b", "qwen3", {2048, 6144, 28, 16, 8, 128, 151936, true}, 40960, 1e6},
    {"llama3-8b", "llama", {4096, 14336, 32, 32, 8, 128, 128256, false}, 8192, 5e5},
};

const char *hone_model_preset(int index) {
    return index >= 0 && (size_t)index < COUNT_OF(presets) ? presets[index].name : NULL;
}

const model_preset *preset_find(const char *name, hone_error *error) {
    for (size_t i = 0; i < COUNT_OF(presets); i++)
        if (!strcmp(name, presets[i].name))
            return &presets[i];
    hone_error_set(error, HONE_INVALID, "there is no shape named \"%.64s\"; choose from", name);
    for (size_t i = 0; i < COUNT_OF(presets); i++)
        hone_error_set(error, error->status, "%s%s %s", error->message, i ? "," : "", presets[i].name);
    return NULL;
}

bool preset_metadata(const model_preset *preset, metadata *keys, hone_error *error) {
    const architecture *kind = architecture_find(preset->architecture, error);
    const model_sizes *sizes = &preset->sizes;
    if (!kind || !model_sizes_check(sizes, error))
        return false;
    if (preset->context < 1 || preset->context > MODEL_MAX_CONTEXT)
        return HONE_FAIL(error, HONE_INVALID, "the context is %d, and must be from 1 to %d", preset->context,
                         MODEL_MAX_CONTEXT);
    const struct {
        const char *key;
        metadata_type type;
        double value; // zero is left out
    } rows[] = {
        {".context_length", METADATA_U32, preset->context},
        {".embedding_length", METADATA_U32, sizes->width},
        {".feed_forward_length", METADATA_U32, sizes->feed_forward},
        {".block_count", METADATA_U32, sizes->layers},
        {".vocab_size", METADATA_U32, sizes->vocabulary},
        {".attention.head_count", METADATA_U32, sizes->heads},
        {".attention.head_count_kv", METADATA_U32, sizes->kv_heads},
        {".attention.key_length", METADATA_U32, sizes->head_size},
        {".attention.value_length", METADATA_U32, sizes->head_size},
        {".attention.layer_norm_rms_epsilon", METADATA_F32, 1e-5},
        {".attention.sliding_window", METADATA_U32, preset->window ? preset->window : kind->window},
        {".rope.dimension_count", METADATA_U32, sizes->head_size},
        {".rope.freq_base", METADATA_F32, preset->rope_base},
        {".attn_logit_softcapping", METADATA_F32, kind->attention_cap},
        {".final_logit_softcapping", METADATA_F32, kind->logit_cap},
    };
    bool ok = metadata_set_string(keys, "general.architecture", kind->name, error) &&
              metadata_set_string(keys, "general.name", preset->name, error);
    for (size_t i = 0; ok && i < COUNT_OF(rows); i++)
        ok = rows[i].value == 0 || metadata_set_number(keys, rows[i].key, rows[i].type, rows[i].value, error);
    return ok;
}
