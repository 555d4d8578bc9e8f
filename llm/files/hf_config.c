#include "hf_config.h"

#include <math.h>

enum { MOST_LAYERS = 1024 };

static const config_setting config_settings[] = {
    {"num_hidden_layers", ".block_count", METADATA_U32},
    {"max_position_embeddings", ".context_length", METADATA_U32},
    {"hidden_size", ".embedding_length", METADATA_U32},
    {"intermediate_size", ".feed_forward_length", METADATA_U32},
    {"num_attention_heads", ".attention.head_count", METADATA_U32},
    {"num_key_value_heads", ".attention.head_count_kv", METADATA_U32},
    {"head_dim", ".attention.key_length", METADATA_U32},
    {"head_dim", ".attention.value_length", METADATA_U32},
    {"rms_norm_eps", ".attention.layer_norm_rms_epsilon", METADATA_F32},
    {0}};

bool config_read_settings(const cJSON *object, const config_setting *settings, metadata *keys,
                          hone_error *error) {
    for (const config_setting *row = settings; row->hf; row++) {
        double value = json_number(object, row->hf, NAN);
        bool whole = row->type == METADATA_U32;
        if (row->optional && !json_member(object, row->hf))
            continue;
        if (!(value > 0 && value <= INT32_MAX) || (whole && value != floor(value)))
            return HONE_FAIL(error, HONE_INVALID, "%s must be a positive %s", row->hf,
                             whole ? "integer" : "number");
        if (!metadata_set_number(keys, row->gguf, row->type, value, error))
            return false;
    }
    return true;
}

static bool assume(cJSON *config, const char *key, double value, hone_error *error) {
    return json_member(config, key) || json_put(config, key, cJSON_CreateNumber(value), error);
}

static bool add_defaults(cJSON *config, const family *kind, hone_error *error) {
    cJSON *defaults = cJSON_Parse(kind->defaults);
    bool ok = defaults || out_of_memory(error);
    for (const cJSON *item = ok ? defaults->child : NULL; ok && item; item = item->next)
        if (!cJSON_GetObjectItemCaseSensitive(config, item->string))
            ok = json_put(config, item->string, cJSON_Duplicate(item, true), error);
    // transformers ignores these in a family that does not have them.
    static const char *const particular[] = {"sliding_window", "query_pre_attn_scalar",
                                             "attn_logit_softcapping", "final_logit_softcapping",
                                             "no_rope_layer_interval"};
    for (size_t i = 0; i < COUNT_OF(particular); i++)
        if (!cJSON_GetObjectItemCaseSensitive(defaults, particular[i]))
            cJSON_DeleteItemFromObjectCaseSensitive(config, particular[i]);
    cJSON_Delete(defaults);
    double heads = json_number(config, "num_attention_heads", 1);
    return ok && assume(config, "rms_norm_eps", 1e-6, error) && assume(config, "rope_theta", 10000, error) &&
           assume(config, "num_key_value_heads", heads, error) &&
           assume(config, "head_dim", floor(json_number(config, "hidden_size", 0) / MAX(heads, 1)), error);
}

static bool check_dense(const cJSON *file, const cJSON *config, hone_error *error) {
    const cJSON *quantisation = json_member(file, "quantization_config");
    if (quantisation || json_member(file, "quantization"))
        return HONE_FAIL(
            error, HONE_UNSUPPORTED,
            "the weights are quantised with %s, which hone does not read; use the original model or a "
            "GGUF of it",
            json_string(quantisation, "quant_method", "another program"));
    static const char *const expert_counts[] = {"num_experts", "num_local_experts", "n_routed_experts"};
    for (size_t i = 0; i < COUNT_OF(expert_counts); i++)
        if (json_number(config, expert_counts[i], 0) > 1)
            return HONE_FAIL(error, HONE_UNSUPPORTED,
                             "this is a mixture of experts, and hone has dense models only");
    return true;
}

static bool check_layers(const cJSON *config, const family *kind, hone_error *error) {
    const char *key = kind->norms_from_one ? "hidden_activation" : "hidden_act";
    const char *expected = kind->norms_from_one ? "gelu_pytorch_tanh" : "silu";
    const char *activation = json_string(config, key, expected);
    if (strcmp(activation, expected) != 0)
        return HONE_FAIL(error, HONE_UNSUPPORTED, "%s is \"%s\", and hone has only \"%s\" for %s", key,
                         activation, expected, kind->model_type);
    if (json_flag(config, "use_bidirectional_attention", false))
        return HONE_FAIL(error, HONE_UNSUPPORTED,
                         "use_bidirectional_attention is set, and hone has causal models only");
    if (json_number(config, "num_hidden_layers", 0) > MOST_LAYERS)
        return HONE_FAIL(error, HONE_UNSUPPORTED, "num_hidden_layers is more than %d", MOST_LAYERS);
    return true;
}

const cJSON *config_complete(cJSON *file, const family **kind, hone_error *error) {
    cJSON *inner = (cJSON *)json_member(file, "text_config"), *config = cJSON_IsObject(inner) ? inner : file;
    bool ok = check_dense(file, config, error) &&
              (*kind = family_of_type(json_string(config, "model_type", ""), error)) &&
              add_defaults(config, *kind, error) && check_layers(config, *kind, error);
    return ok ? config : NULL;
}

// Whether exactly every nth layer is unmarked.
static bool has_period(const uint8_t *marks, int layers, double period) {
    for (int i = 0; i < layers; i++)
        if (marks[i] != (fmod(i + 1, period) != 0))
            return false;
    return true;
}

// The n for which that is so, trying `usual` first; 0 if there is none.
static int find_period(const uint8_t *marks, int layers, int usual) {
    const uint8_t *first = memchr(marks, 0, (size_t)layers);
    int period = first ? (int)(first - marks) + 1 : MAX(usual, layers + 1);
    return has_period(marks, layers, period) ? period : 0;
}

static bool is_sliding(const cJSON *config, const family *kind, int layer) {
    const char *type = cJSON_GetStringValue(cJSON_GetArrayItem(json_member(config, "layer_types"), layer));
    if (type)
        return !strcmp(type, "sliding_attention");
    if (kind->global_every)
        return fmod(layer + 1, json_number(config, "sliding_window_pattern", kind->global_every)) != 0;
    if (json_member(config, "no_rope_layer_interval"))
        return fmod(layer + 1, json_number(config, "no_rope_layer_interval", 0)) == 0;
    return layer >= json_number(config, "max_window_layers", 0);
}

static bool read_window(const cJSON *config, const family *kind, int layers, metadata *keys,
                        hone_error *error) {
    static const config_setting window[] = {{"sliding_window", ".attention.sliding_window", METADATA_U32},
                                            {0}};
    static const char pattern[] = ".attention.sliding_window_pattern";
    if (!json_number(config, window->hf, 0) || !json_flag(config, "use_sliding_window", true))
        return !kind->global_every || metadata_set_number(keys, window->gguf, METADATA_U32, 0, error);
    uint8_t sliding[MOST_LAYERS];
    for (int i = 0; i < layers; i++)
        sliding[i] = is_sliding(config, kind, i);
    int period = find_period(sliding, layers, kind->global_every);
    bool usual = kind->global_every ? period == kind->global_every : period > layers;
    return config_read_settings(config, window, keys, error) &&
           (usual ||
            (period ? metadata_set_number(keys, pattern, METADATA_U32, period, error)
                    : metadata_set_array(keys, pattern, METADATA_BOOL, sliding, (size_t)layers, error)));
}

static bool read_unrotated(const cJSON *config, int layers, metadata *keys, hone_error *error) {
    static const config_setting interval[] = {
        {"no_rope_layer_interval", ".rope.unrotated_every", METADATA_U32, true}, {0}};
    const cJSON *listed = json_member(config, "no_rope_layers");
    if (!listed || !json_member(config, interval->hf))
        return config_read_settings(config, interval, keys, error);
    uint8_t rotated[MOST_LAYERS];
    for (int i = 0; i < layers; i++)
        rotated[i] = cJSON_GetNumberValue(cJSON_GetArrayItem(listed, i)) != 0;
    int period = find_period(rotated, layers, 4);
    return period ? metadata_set_number(keys, interval->gguf, METADATA_U32, period, error)
                  : HONE_FAIL(error, HONE_UNSUPPORTED, "no_rope_layers does not repeat at one interval");
}

static bool read_scales(const cJSON *config, metadata *keys, hone_error *error) {
    static const char *const caps[] = {".attn_logit_softcapping", ".final_logit_softcapping"};
    for (size_t i = 0; i < COUNT_OF(caps); i++)
        if (cJSON_GetObjectItemCaseSensitive(config, caps[i] + 1) &&
            !metadata_set_number(keys, caps[i], METADATA_F32, json_number(config, caps[i] + 1, 0), error))
            return false;
    double scalar = json_number(config, "query_pre_attn_scalar", 0);
    return scalar <= 0 ||
           metadata_set_number(keys, ".attention.scale", METADATA_F32, 1 / sqrt(scalar), error);
}

bool config_read(const cJSON *config, const family *kind, source *opened, hone_error *error) {
    metadata *keys = &opened->metadata;
    if (!metadata_set_string(keys, "general.architecture", kind->architecture, error) ||
        !metadata_set_string(keys, "general.type", "model", error) ||
        !config_read_settings(config, config_settings, keys, error))
        return false;
    int layers = (int)metadata_integer(keys, ".block_count", 0);
    return read_window(config, kind, layers, keys, error) && read_unrotated(config, layers, keys, error) &&
           read_scales(config, keys, error) && config_read_rope(config, opened, error);
}
