#include "llm/model/settings.h"

#include "llm/files/family.h"

#include <math.h>

// Reads keys until one is wrong, and keeps that first error.
typedef struct reader {
    const source *source;
    const metadata *keys;
    const char *architecture;
    hone_error *error;
    bool ok;
} reader;

#define REQUIRED NAN

static void refuse(reader *in, hone_status status, const char *key, const char *problem) {
    if (in->ok)
        in->ok = HONE_FAIL(in->error, status, "%s%s %s", *key == '.' ? in->architecture : "", key, problem);
}

// After a failure it gives `least`, so that what is worked out from it stays harmless.
static double read_number(reader *in, const char *key, double fallback, double least, double most) {
    const metadata_entry *entry = metadata_find(in->keys, key);
    if (!entry && !isnan(fallback))
        return fallback;
    double value = metadata_number(in->keys, key, NAN);
    if (value >= least && value <= most)
        return value;
    char problem[80];
    snprintf(problem, sizeof problem, "must be one number from %.9g to %.9g", least, most);
    refuse(in, HONE_INVALID, key, entry ? problem : "is missing; give it with --override-kv");
    return least;
}

static int read_count(reader *in, const char *key, double fallback, int least) {
    double value = read_number(in, key, fallback, least, MODEL_MAX_CONTEXT);
    if (value != floor(value))
        refuse(in, HONE_INVALID, key, "must be a whole number");
    return (int)value;
}

// Keys that would change the result, each with the value at which it does not.
static void refuse_unsupported(reader *in) {
    static const struct {
        const char *key;
        double neutral;
    } keys[] = {
        {".attention.causal", 1},
        {".attention.clamp_kqv", 0},
        {".attention.max_alibi_bias", 0},
        {".attention.temperature_scale", 0},
        {".embedding_scale", 1},
        {".residual_scale", 1},
        {".logit_scale", 1},
        {".use_parallel_residual", 0},
        {".rope.scaling.yarn_ext_factor", 1},
        {".rope.scaling.yarn_log_multiplier", 0},
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (metadata_find(in->keys, keys[i].key) &&
            metadata_number(in->keys, keys[i].key, NAN) != keys[i].neutral)
            refuse(in, HONE_UNSUPPORTED, keys[i].key, "asks for something that hone does not compute");
}

static model_sizes read_sizes(reader *in) {
    model_sizes sizes = {.tied = !source_find(in->source, "output.weight")};
    sizes.width = read_count(in, ".embedding_length", REQUIRED, 1);
    sizes.feed_forward = read_count(in, ".feed_forward_length", REQUIRED, 1);
    sizes.layers = read_count(in, ".block_count", REQUIRED, 1);
    sizes.heads = read_count(in, ".attention.head_count", REQUIRED, 1);
    sizes.kv_heads = read_count(in, ".attention.head_count_kv", sizes.heads, 1);
    int even_share = sizes.width / sizes.heads;
    sizes.head_size = read_count(in, ".attention.key_length", even_share, 1);
    if (read_count(in, ".attention.value_length", sizes.head_size, 1) != sizes.head_size)
        refuse(in, HONE_UNSUPPORTED, ".attention.value_length", "must equal the length of a key");

    const source_tensor *embedding = source_find(in->source, "token_embd.weight");
    if (embedding)
        sizes.vocabulary = (int)MIN(embedding->shape.rows, INT32_MAX);
    else
        refuse(in, HONE_INVALID, "token_embd.weight", "is missing");
    in->ok = in->ok && model_sizes_check(&sizes, in->error);
    return sizes;
}

enum { PLAIN_DIVISORS, SHORT_DIVISORS, LONG_DIVISORS, DIVISOR_TENSORS };
static const char *const divisor_names[DIVISOR_TENSORS] = {"rope_freqs.weight", "rope_factors_short.weight",
                                                           "rope_factors_long.weight"};

bool settings_own_tensor(const char *name) {
    for (int i = 0; i < DIVISOR_TENSORS; i++)
        if (!strcmp(name, divisor_names[i]))
            return true;
    return false;
}

static const float *read_divisors(reader *in, int which, int pairs) {
    const source_tensor *tensor = source_find(in->source, divisor_names[which]);
    if (!tensor)
        return NULL;
    const float *divisors = tensor->data;
    bool sound = tensor->shape.rows == 1 && tensor->shape.columns == pairs;
    for (int i = 0; sound && i < pairs; i++)
        sound = divisors[i] > 1e-9F && divisors[i] < INFINITY;
    if (!sound)
        refuse(in, HONE_INVALID, divisor_names[which],
               "must hold one positive F32 for each pair that RoPE turns");
    return divisors;
}

static void read_rope_scaling(reader *in, int context, rope_settings *rope) {
    const char *key = ".rope.scaling.type";
    const char *type = metadata_string(in->keys, key, metadata_find(in->keys, key) ? "" : "linear");
    rope->yarn = !strcmp(type, "yarn");
    if (rope->yarn || !strcmp(type, "linear")) {
        double factor = read_number(in, ".rope.scale_linear", 1, 0, 1e6);
        factor = read_number(in, ".rope.scaling.factor", factor, 0, 1e6);
        rope->stretch = factor > 0 ? factor : 1;
    } else if (strcmp(type, "none") != 0 && strcmp(type, "longrope") != 0) {
        refuse(in, HONE_UNSUPPORTED, key, "must be none, linear, yarn or longrope");
    }
    rope->original_context = read_count(in, ".rope.scaling.original_context_length", context, 1);
    rope->magnitude = read_number(in, ".rope.scaling.attn_factor", 1, 1e-3, 1e3);
    if (rope->yarn) {
        double usual = 1 + 0.1 * log(fmax(rope->stretch, 1));
        rope->magnitude *= read_number(in, ".rope.scaling.yarn_attn_factor", usual, 1e-3, 1e3);
        rope->beta_fast = read_number(in, ".rope.scaling.yarn_beta_fast", 32, 1e-3, 1e6);
        rope->beta_slow = read_number(in, ".rope.scaling.yarn_beta_slow", 1, 1e-3, 1e6);
    }
}

static void read_rope(reader *in, model_settings *settings) {
    rope_settings rope = {.stretch = 1};
    rope.size = read_count(in, ".rope.dimension_count", settings->sizes.head_size, 2);
    if (rope.size % 2 || rope.size > settings->sizes.head_size)
        refuse(in, HONE_INVALID, ".rope.dimension_count", "must be even, and no more than the head size");
    rope.base = read_number(in, ".rope.freq_base", 10000, 2, 1e15);
    read_rope_scaling(in, settings->context, &rope);

    const float *plain = read_divisors(in, PLAIN_DIVISORS, rope.size / 2);
    const float *near = read_divisors(in, SHORT_DIVISORS, rope.size / 2);
    rope.long_divisors = read_divisors(in, LONG_DIVISORS, rope.size / 2);
    rope.divisors = plain ? plain : near;
    if (!near != !rope.long_divisors || (plain && near))
        refuse(in, HONE_INVALID, divisor_names[SHORT_DIVISORS],
               "and rope_factors_long.weight go together, and never with rope_freqs.weight");

    double local_base = settings->kind->local_rope_base;
    rope_settings local = local_base ? (rope_settings){rope.size, local_base, 1, 1} : rope;
    local.base = read_number(in, ".rope.freq_base_swa", local.base, 2, 1e15);
    settings->rope[ROPE_GLOBAL] = rope;
    settings->rope[ROPE_LOCAL] = local;
    // Turns by nothing. Eight pairs keep a GPU's loads aligned.
    settings->rope[ROPE_NONE] =
        (rope_settings){.size = MIN(rope.size, 16), .base = 2, .stretch = INFINITY, .magnitude = 1};
}

static bool is_nth(int layer, int period) {
    return period && (layer + 1) % period == 0;
}

// The pattern of sliding windows is a period, or a flag for each layer.
static void read_layers(reader *in, model_settings *settings) {
    const char *key = ".attention.sliding_window_pattern";
    const metadata_entry *flags = metadata_find(in->keys, key);
    flags = flags && flags->array ? flags : NULL;
    if (flags && (flags->type == METADATA_STRING || flags->count != (size_t)settings->sizes.layers))
        refuse(in, HONE_INVALID, key, "must have one flag for each layer");
    int global_every = flags ? 0 : read_count(in, key, settings->kind->global_every, 0);
    int window = read_count(in, ".attention.sliding_window", settings->kind->window, 0);
    int unrotated_every = read_count(in, ".rope.unrotated_every", settings->kind->unrotated_every, 0);
    for (int i = 0; in->ok && i < settings->sizes.layers; i++) {
        bool local = window && (flags ? metadata_element(flags, (size_t)i) != 0 : !is_nth(i, global_every));
        rope_kind rope = local ? ROPE_LOCAL : ROPE_GLOBAL;
        settings->layers[i] =
            (layer_settings){local ? window : 0, is_nth(i, unrotated_every) ? ROPE_NONE : rope};
    }
}

bool settings_read(const source *opened, model_settings *settings, hone_error *error) {
    const metadata *keys = &opened->metadata;
    const architecture *kind = architecture_find(metadata_string(keys, "general.architecture", ""), error);
    settings->family = kind ? family_of(keys, error) : NULL;
    if (!settings->family)
        return false;
    reader in = {opened, keys, kind->name, error, true};
    settings->kind = kind;
    settings->interleaved = settings->family->interleaved && !opened->unpermuted;
    refuse_unsupported(&in);
    model_sizes sizes = settings->sizes = read_sizes(&in);
    if (!in.ok)
        return false;

    settings->context = read_count(&in, ".context_length", REQUIRED, 1);
    settings->epsilon = read_number(&in, ".attention.layer_norm_rms_epsilon", REQUIRED, 1e-20, 1);
    settings->attention_cap = read_number(&in, ".attn_logit_softcapping", kind->attention_cap, 0, 1e9);
    settings->logit_cap = read_number(&in, ".final_logit_softcapping", kind->logit_cap, 0, 1e9);
    bool by_width = sizes.layers == kind->layers_scaled_by_width;
    double scale = read_number(&in, ".attention.scale", 0, 0, 1e3);
    settings->attention_scale =
        scale > 0 ? scale : 1 / sqrt(by_width ? (double)sizes.width / sizes.heads : sizes.head_size);
    read_rope(&in, settings);
    read_layers(&in, settings);
    return in.ok;
}
