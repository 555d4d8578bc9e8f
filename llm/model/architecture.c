#include "llm/model/architecture.h"

enum { GEMMA = FEATURE_POST_NORMS | FEATURE_GELU | FEATURE_SCALED_EMBEDDING };

static const architecture architectures[] = {
    {"llama"},
    {"qwen2", FEATURE_QKV_BIAS},
    {"qwen3", FEATURE_QK_NORM},
    {"gemma2", GEMMA, .global_every = 2, .window = 4096, .attention_cap = 50, .logit_cap = 30,
     .layers_scaled_by_width = 46},
    {"gemma3", GEMMA | FEATURE_QK_NORM, .global_every = 6, .local_rope_base = 10000,
     .layers_scaled_by_width = 62},
    {"phi3", FEATURE_FUSED},
    {"smollm3", .unrotated_every = 4},
};

const architecture *architecture_find(const char *name, hone_error *error) {
    for (size_t i = 0; i < COUNT_OF(architectures); i++)
        if (!strcmp(name, architectures[i].name))
            return &architectures[i];
    hone_error_set(error, HONE_UNSUPPORTED, "the architecture \"%.64s\" is not supported; hone has", name);
    for (size_t i = 0; i < COUNT_OF(architectures); i++)
        hone_error_set(error, error->status, "%s%s %s", error->message, i ? "," : "", architectures[i].name);
    return NULL;
}

bool model_sizes_check(const model_sizes *sizes, hone_error *error) {
    const struct {
        const char *name;
        int value, limit;
    } rows[] = {
        {"width", sizes->width, 1 << 17},
        {"feed-forward width", sizes->feed_forward, 1 << 20},
        {"number of layers", sizes->layers, MODEL_MAX_LAYERS},
        {"number of heads", sizes->heads, 1 << 10},
        {"number of KV heads", sizes->kv_heads, 1 << 10},
        {"head size", sizes->head_size, 1 << 10},
        {"vocabulary size", sizes->vocabulary, 1 << 22},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (rows[i].value < 1 || rows[i].value > rows[i].limit)
            return HONE_FAIL(error, HONE_INVALID, "the %s is %d, and must be from 1 to %d", rows[i].name,
                             rows[i].value, rows[i].limit);
    if (sizes->heads % sizes->kv_heads)
        return HONE_FAIL(error, HONE_INVALID, "the %d heads must be a multiple of the %d KV heads",
                         sizes->heads, sizes->kv_heads);
    return sizes->head_size % 2 == 0 ||
           HONE_FAIL(error, HONE_INVALID, "the head size is %d, and must be even", sizes->head_size);
}

typedef enum extent { ONE, WIDTH, VOCABULARY, HEAD, QUERIES, KEYS, ALL_HEADS, HIDDEN, UP, EXTENTS } extent;

typedef struct part_row {
    const char *name;
    extent rows, columns; // a part with ONE row is a norm
    unsigned needs;       // a feature without which it is absent
    unsigned replaced_by; // and one with which it is
    unsigned biased_by;
} part_row;

static const part_row parts[PART_COUNT] = {
    [PART_EMBEDDING] = {"token_embd", VOCABULARY, WIDTH},
    [PART_OUTPUT_NORM] = {"output_norm", ONE, WIDTH},
    [PART_OUTPUT] = {"output", VOCABULARY, WIDTH},
    [PART_ATTENTION_NORM] = {"attn_norm", ONE, WIDTH},
    [PART_QKV] = {"attn_qkv", ALL_HEADS, WIDTH, FEATURE_FUSED},
    [PART_Q] = {"attn_q", QUERIES, WIDTH, 0, FEATURE_FUSED, FEATURE_QKV_BIAS},
    [PART_K] = {"attn_k", KEYS, WIDTH, 0, FEATURE_FUSED, FEATURE_QKV_BIAS},
    [PART_V] = {"attn_v", KEYS, WIDTH, 0, FEATURE_FUSED, FEATURE_QKV_BIAS},
    [PART_Q_NORM] = {"attn_q_norm", ONE, HEAD, FEATURE_QK_NORM},
    [PART_K_NORM] = {"attn_k_norm", ONE, HEAD, FEATURE_QK_NORM},
    [PART_ATTENTION_OUTPUT] = {"attn_output", WIDTH, QUERIES},
    [PART_POST_ATTENTION_NORM] = {"post_attention_norm", ONE, WIDTH, FEATURE_POST_NORMS},
    [PART_FEED_FORWARD_NORM] = {"ffn_norm", ONE, WIDTH},
    [PART_GATE] = {"ffn_gate", HIDDEN, WIDTH, 0, FEATURE_FUSED},
    [PART_UP] = {"ffn_up", UP, WIDTH},
    [PART_DOWN] = {"ffn_down", WIDTH, HIDDEN},
    [PART_POST_FEED_FORWARD_NORM] = {"post_ffw_norm", ONE, WIDTH, FEATURE_POST_NORMS},
};

const char *model_part_name(model_part part) {
    return parts[part].name;
}

static model_weight describe_weight(model_part part, int layer, weight_kind kind, int rows, int columns) {
    model_weight weight = {{.shape = {HONE_F32, rows, columns}, .vector = kind != WEIGHT_MATRIX},
                           .kind = kind,
                           .part = part,
                           .layer = layer};
    tensor_name *name = &weight.tensor.name;
    const char *suffix = kind == WEIGHT_BIAS ? "bias" : "weight";
    if (part < PART_FIRST_OF_LAYER)
        snprintf(name->text, sizeof name->text, "%s.%s", parts[part].name, suffix);
    else
        snprintf(name->text, sizeof name->text, "blk.%d.%s.%s", layer, parts[part].name, suffix);
    return weight;
}

bool architecture_weights(const architecture *kind, const model_sizes *sizes, bool optional,
                          weight_list *weights, hone_error *error) {
    const int extents[EXTENTS] = {
        [ONE] = 1,
        [WIDTH] = sizes->width,
        [VOCABULARY] = sizes->vocabulary,
        [HEAD] = sizes->head_size,
        [QUERIES] = sizes->heads * sizes->head_size,
        [KEYS] = sizes->kv_heads * sizes->head_size,
        [ALL_HEADS] = (sizes->heads + 2 * sizes->kv_heads) * sizes->head_size,
        [HIDDEN] = sizes->feed_forward,
        [UP] = sizes->feed_forward * (kind->features & FEATURE_FUSED ? 2 : 1),
    };
    bool ok = true;
    for (int layer = 0; layer < sizes->layers; layer++)
        for (model_part part = layer ? PART_FIRST_OF_LAYER : 0; ok && part < PART_COUNT; part++) {
            const part_row *row = &parts[part];
            if (row->needs & ~kind->features || row->replaced_by & kind->features)
                continue;
            int rows = extents[row->rows];
            weight_kind own = row->rows == ONE ? WEIGHT_NORM : WEIGHT_MATRIX;
            if (optional == (part == PART_OUTPUT && sizes->tied))
                ok =
                    LIST_PUSH(weights, describe_weight(part, layer, own, rows, extents[row->columns]), error);
            bool takes_bias = own == WEIGHT_MATRIX && part >= PART_FIRST_OF_LAYER;
            if (ok && takes_bias && optional == !(row->biased_by & kind->features))
                ok = LIST_PUSH(weights, describe_weight(part, layer, WEIGHT_BIAS, 1, rows), error);
        }
    return ok;
}
