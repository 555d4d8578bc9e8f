#include "config.h"

#include "llm/files/hf_config.h"
#include "llm/tokenizer/keys.h"

#include <math.h>

// An object that remembers its first failure, so that members can be added in a plain list.
typedef struct builder {
    cJSON *object;
    bool ok;
    hone_error *error;
} builder;

static void put(builder *out, const char *key, cJSON *value) {
    out->ok &= json_put(out->object, key, value, out->error);
}

static void put_integer(builder *out, const char *key, int64_t value) {
    put(out, key, cJSON_CreateNumber((double)value));
}

// With the digits that F32 holds. transformers checks types, so a whole one needs its ".0".
static cJSON *create_float(double value) {
    char text[64];
    snprintf(text, sizeof text, "%.7g", value);
    value = strtod(text, NULL);
    if (value != floor(value))
        return cJSON_CreateNumber(value);
    snprintf(text, sizeof text, "%.0f.0", value);
    return cJSON_CreateRaw(text);
}

static void put_cap(builder *out, const char *key, double cap) {
    put(out, key, cap ? create_float(cap) : cJSON_CreateNull());
}

static void put_text(builder *out, const char *key, const char *text) {
    put(out, key, cJSON_CreateString(text));
}

static void put_floats(builder *out, const char *key, const float *values, int count) {
    cJSON *list = cJSON_CreateArray();
    for (int i = 0; list && i < count; i++)
        out->ok &= cJSON_AddItemToArray(list, create_float(values[i])) || out_of_memory(out->error);
    put(out, key, list);
}

// That of the layers which have one, or 0.
static int window_of(const model_settings *settings) {
    int window = 0;
    for (int i = 0; i < settings->sizes.layers; i++)
        window = MAX(window, settings->layers[i].window);
    return window;
}

const family *config_family(const hone_model *model, hone_error *error) {
    const family *kind = family_of(&model->source->metadata, error);
    bool windowed_llama = kind && !strcmp(kind->model_type, "llama") && window_of(&model->settings);
    return windowed_llama ? family_of_type("mistral", error) : kind;
}

// GGUF keeps only the divisors of Llama 3's scaling, so look for the settings that give them.
static void put_llama3(builder *out, const rope_settings *rope) {
    int pairs = rope->size / 2;
    for (int context = 16; context <= 1 << 20; context *= 2) {
        llama3_scaling scaling = {rope->divisors[pairs - 1], 1, 4, context};
        bool same = true;
        for (int pair = 0; pair < pairs; pair++)
            same &= fabsf(llama3_divisor(scaling, rope->base, pair, pairs) / rope->divisors[pair] - 1) < 1e-4;
        if (!same)
            continue;
        put_text(out, "rope_type", "llama3");
        put(out, "factor", create_float(scaling.factor));
        put(out, "low_freq_factor", create_float(scaling.low));
        put(out, "high_freq_factor", create_float(scaling.high));
        put_integer(out, "original_max_position_embeddings", context);
        return;
    }
    out->ok = HONE_FAIL(out->error, HONE_UNSUPPORTED,
                        "rope_freqs.weight is not Llama 3's scaling, so config.json cannot express it");
}

static void put_scaling(builder *out, const rope_settings *rope) {
    builder scaling = {cJSON_CreateObject(), true, out->error};
    if (rope->divisors && rope->long_divisors) {
        put_text(&scaling, "type", "longrope");
        put_floats(&scaling, "short_factor", rope->divisors, rope->size / 2);
        put_floats(&scaling, "long_factor", rope->long_divisors, rope->size / 2);
    } else if (rope->divisors) {
        put_llama3(&scaling, rope);
    } else {
        put_text(&scaling, "rope_type", rope->yarn ? "yarn" : "linear");
        put(&scaling, "factor", create_float(rope->stretch));
    }
    if (rope->yarn) {
        put_integer(&scaling, "original_max_position_embeddings", rope->original_context);
        put(&scaling, "beta_fast", create_float(rope->beta_fast));
        put(&scaling, "beta_slow", create_float(rope->beta_slow));
    }
    if (rope->yarn || rope->long_divisors)
        put(&scaling, "attention_factor", create_float(rope->magnitude));
    put(out, "rope_scaling", scaling.object);
    out->ok &= scaling.ok;
}

static void put_rope(builder *out, const model_settings *settings) {
    const rope_settings *rope = &settings->rope[ROPE_GLOBAL];
    put(out, "rope_theta", create_float(rope->base));
    if (settings->kind->local_rope_base)
        put(out, "rope_local_base_freq", create_float(settings->rope[ROPE_LOCAL].base));
    if (rope->size != settings->sizes.head_size)
        put(out, "partial_rotary_factor", cJSON_CreateNumber((double)rope->size / settings->sizes.head_size));
    if (settings->kind->features & FEATURE_FUSED)
        put_integer(out, "original_max_position_embeddings", rope->original_context);
    if (rope->divisors || rope->stretch != 1)
        put_scaling(out, rope);
}

static void put_layers(builder *out, const model_settings *settings, const family *kind) {
    int layers = settings->sizes.layers, rotated[MODEL_MAX_LAYERS];
    const char *types[MODEL_MAX_LAYERS];
    for (int i = 0; i < layers; i++) {
        rotated[i] = settings->layers[i].rope != ROPE_NONE;
        types[i] = settings->layers[i].window ? "sliding_attention" : "full_attention";
    }
    if (settings->kind->unrotated_every)
        put(out, "no_rope_layers", cJSON_CreateIntArray(rotated, layers));
    if (window_of(settings)) {
        put_integer(out, "sliding_window", window_of(settings));
        put(out, "use_sliding_window", cJSON_CreateTrue());
    }
    if (kind->global_every || (window_of(settings) && strstr(kind->defaults, "use_sliding_window")))
        put(out, "layer_types", cJSON_CreateStringArray(types, layers));
}

static void put_sizes(builder *out, const model_settings *settings) {
    put_integer(out, "vocab_size", settings->sizes.vocabulary);
    put_integer(out, "hidden_size", settings->sizes.width);
    put_integer(out, "intermediate_size", settings->sizes.feed_forward);
    put_integer(out, "num_hidden_layers", settings->sizes.layers);
    put_integer(out, "num_attention_heads", settings->sizes.heads);
    put_integer(out, "num_key_value_heads", settings->sizes.kv_heads);
    put_integer(out, "head_dim", settings->sizes.head_size);
    put_integer(out, "max_position_embeddings", settings->context);
    put(out, "rms_norm_eps", create_float(settings->epsilon));
}

static void put_tokens(builder *out, const metadata *keys) {
    static const module_names tokens[] = {
        {"bos_token_id", KEY_BOS}, {"eos_token_id", KEY_EOS}, {"pad_token_id", KEY_PAD}};
    for (size_t i = 0; i < COUNT_OF(tokens); i++) {
        int64_t id = metadata_integer(keys, tokens[i].gguf, -1);
        put(out, tokens[i].hf, id < 0 ? cJSON_CreateNull() : cJSON_CreateNumber((double)id));
    }
}

cJSON *config_create(const export_weights *weights, const metadata *keys, hone_error *error) {
    const hone_model *model = weights->model;
    const model_settings *settings = &model->settings;
    const family *kind = config_family(model, error);
    if (!kind)
        return NULL;
    bool gemma = kind->norms_from_one; // whose activations overflow F16
    hone_type type = weights->mix->type;
    builder out = {cJSON_CreateObject(), true, error};
    put(&out, "architectures", cJSON_CreateStringArray(&kind->class_name, 1));
    put_text(&out, "model_type", kind->model_type);
    put_text(&out, "torch_dtype",
             type == HONE_BF16            ? "bfloat16"
             : type == HONE_F16 && !gemma ? "float16"
                                          : "float32");
    put_sizes(&out, settings);
    put(&out, "tie_word_embeddings", cJSON_CreateBool(weights->tied));
    put(&out, "attention_bias", cJSON_CreateBool(source_find(model->source, "blk.0.attn_q.bias") != NULL));
    put(&out, "mlp_bias", cJSON_CreateBool(source_find(model->source, "blk.0.ffn_up.bias") != NULL));
    if (gemma) {
        put_integer(&out, "query_pre_attn_scalar", llround(pow(settings->attention_scale, -2)));
        put_cap(&out, "attn_logit_softcapping", settings->attention_cap);
        put_cap(&out, "final_logit_softcapping", settings->logit_cap);
    }
    put_rope(&out, settings);
    put_layers(&out, settings, kind);
    put_tokens(&out, keys);
    if (out.ok)
        return out.object;
    cJSON_Delete(out.object);
    return NULL;
}
