// RoPE's settings in config.json. GGUF keeps some as keys, and some as tensors of divisors.
#include "hf_config.h"

#include <math.h>

enum { MOST_PAIRS = 2048 };

static const char original_context_key[] = ".rope.scaling.original_context_length";
static const char original_context_name[] = "original_max_position_embeddings";

static const config_setting base_setting[] = {{"rope_theta", ".rope.freq_base", METADATA_F32, true}, {0}};
static const config_setting local_base_setting[] = {
    {"rope_local_base_freq", ".rope.freq_base_swa", METADATA_F32, true}, {0}};
static const config_setting linear_settings[] = {{"factor", ".rope.scaling.factor", METADATA_F32}, {0}};
static const config_setting original_setting[] = {
    {original_context_name, original_context_key, METADATA_U32, true}, {0}};
static const config_setting yarn_settings[] = {
    {"factor", ".rope.scaling.factor", METADATA_F32},
    {"attention_factor", ".rope.scaling.yarn_attn_factor", METADATA_F32, true},
    {"beta_fast", ".rope.scaling.yarn_beta_fast", METADATA_F32, true},
    {"beta_slow", ".rope.scaling.yarn_beta_slow", METADATA_F32, true},
    {0}};
static const module_names longrope_factors[] = {{"long_factor", "rope_factors_long.weight"},
                                                {"short_factor", "rope_factors_short.weight"}};

static int count_pairs(const metadata *keys) {
    int64_t head_size = metadata_integer(keys, ".attention.key_length", 0);
    return (int)(metadata_integer(keys, ".rope.dimension_count", head_size) / 2);
}

static float *add_divisors(source *opened, const char *name, hone_error *error) {
    source_tensor tensor = {.shape = {HONE_F32, 1, count_pairs(&opened->metadata)}, .vector = true};
    snprintf(tensor.name.text, sizeof tensor.name.text, "%s", name);
    tensor.data = source_add_buffer(opened, hone_shape_bytes(tensor.shape), error);
    return tensor.data && LIST_PUSH(&opened->tensors, tensor, error) ? (float *)tensor.data : NULL;
}

float llama3_divisor(llama3_scaling scaling, double base, int pair, int pairs) {
    double speed = pow(base, -(double)pair / pairs);
    double turns = scaling.original_context * speed / (2 * M_PI);
    double kept = turns >= scaling.high  ? 1
                  : turns <= scaling.low ? 0
                                         : (turns - scaling.low) / (scaling.high - scaling.low);
    return (float)(1 / ((1 - kept) / scaling.factor + kept));
}

static bool read_llama3(const cJSON *rope, source *opened, hone_error *error) {
    llama3_scaling scaling = {json_number(rope, "factor", 8), json_number(rope, "low_freq_factor", 1),
                              json_number(rope, "high_freq_factor", 4),
                              json_number(rope, original_context_name, 8192)};
    float *divisors = add_divisors(opened, "rope_freqs.weight", error);
    double base = metadata_number(&opened->metadata, base_setting->gguf, 0);
    for (int pair = 0, pairs = count_pairs(&opened->metadata); divisors && pair < pairs; pair++)
        divisors[pair] = llama3_divisor(scaling, base, pair, pairs);
    return divisors;
}

static bool read_longrope(const cJSON *rope, source *opened, hone_error *error) {
    metadata *keys = &opened->metadata;
    int pairs = count_pairs(keys);
    for (size_t i = 0; i < COUNT_OF(longrope_factors); i++) {
        const cJSON *list = json_member(rope, longrope_factors[i].hf);
        if (cJSON_GetArraySize(list) != pairs)
            return HONE_FAIL(error, HONE_INVALID, "%s must list %d numbers", longrope_factors[i].hf, pairs);
        float *divisors = add_divisors(opened, longrope_factors[i].gguf, error);
        if (!divisors)
            return false;
        for (const cJSON *item = list->child; item; item = item->next)
            *divisors++ = (float)cJSON_GetNumberValue(item);
    }
    double context = metadata_number(keys, ".context_length", 1);
    double original = metadata_number(keys, original_context_key, context);
    double factor = json_number(rope, "factor", context / original);
    double magnitude =
        json_number(rope, "attention_factor", factor > 1 ? sqrt(1 + log(factor) / log(original)) : 1);
    return metadata_set_number(keys, ".rope.scaling.attn_factor", METADATA_F32, magnitude, error);
}

static bool read_scaling(const cJSON *config, const cJSON *rope, source *opened, hone_error *error) {
    metadata *keys = &opened->metadata;
    const char *type = json_string(rope, "rope_type", json_string(rope, "type", "default"));
    // Phi-3 has called LongRoPE "su" and "yarn".
    bool longrope = !strcmp(type, "longrope") || json_member(rope, "long_factor"),
         yarn = !strcmp(type, "yarn");
    if (((longrope || yarn) && !config_read_settings(rope, original_setting, keys, error)) ||
        !config_read_settings(config, original_setting, keys, error))
        return false;
    if (longrope)
        return read_longrope(rope, opened, error);
    if (!strcmp(type, "llama3"))
        return read_llama3(rope, opened, error);
    if (yarn && (!json_flag(rope, "truncate", true) || json_member(rope, "mscale_all_dim")))
        return HONE_FAIL(error, HONE_UNSUPPORTED,
                         "hone has YaRN without its truncate and mscale_all_dim settings");
    if (yarn || !strcmp(type, "linear"))
        return metadata_set_string(keys, ".rope.scaling.type", type, error) &&
               config_read_settings(rope, yarn ? yarn_settings : linear_settings, keys, error);
    return !strcmp(type, "default") ||
           HONE_FAIL(error, HONE_UNSUPPORTED,
                     "the rope_type \"%s\" is not supported; hone has linear, yarn, llama3 and longrope",
                     type);
}

static bool read_local(const cJSON *local, metadata *keys, hone_error *error) {
    static const config_setting base[] = {{"rope_theta", ".rope.freq_base_swa", METADATA_F32, true}, {0}};
    if (strcmp(json_string(local, "rope_type", "default"), "default") != 0)
        return HONE_FAIL(error, HONE_UNSUPPORTED, "hone does not scale the RoPE of sliding_attention layers");
    return config_read_settings(local, base, keys, error);
}

bool config_read_rope(const cJSON *config, source *opened, hone_error *error) {
    metadata *keys = &opened->metadata;
    // transformers 5 gathers these in rope_parameters, for each kind of layer where they differ.
    const cJSON *all = json_member(config, "rope_parameters"), *global = json_member(all, "full_attention");
    const cJSON *parameters = global ? global : all, *scaling = json_member(config, "rope_scaling");
    double part =
        json_number(parameters, "partial_rotary_factor", json_number(config, "partial_rotary_factor", 1));
    double size = floor(metadata_number(keys, ".attention.key_length", 0) * part);
    if (!(size >= 2 && size <= 2 * MOST_PAIRS))
        return HONE_FAIL(error, HONE_INVALID, "head_dim and partial_rotary_factor leave RoPE %g elements",
                         size);
    return metadata_set_number(keys, ".rope.dimension_count", METADATA_U32, size, error) &&
           config_read_settings(config, base_setting, keys, error) &&
           config_read_settings(parameters, base_setting, keys, error) &&
           config_read_settings(config, local_base_setting, keys, error) &&
           read_local(json_member(all, "sliding_attention"), keys, error) &&
           read_scaling(config, scaling ? scaling : parameters, opened, error);
}
