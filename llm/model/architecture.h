// The architectures, each a set of features of one dense transformer, and the weights that they have.
#pragma once

#include "llm/files/source.h"

typedef enum architecture_feature {
    FEATURE_QKV_BIAS = 1 << 0,
    FEATURE_QK_NORM = 1 << 1,          // each head of Q and K is normalised
    FEATURE_POST_NORMS = 1 << 2,       // so are the results of attention and of the feed-forward
    FEATURE_GELU = 1 << 3,             // in place of SiLU
    FEATURE_SCALED_EMBEDDING = 1 << 4, // by the square root of the width
    FEATURE_FUSED = 1 << 5,            // Q, K and V are one matrix; gate and up are another
} architecture_feature;

typedef struct architecture {
    const char *name; // GGUF's
    unsigned features;
    int global_every;    // every nth layer has no sliding window; 0 where all have the same
    int unrotated_every; // every nth layer has no RoPE, or 0
    // The rest stand where a file has no key for them.
    int window;
    double local_rope_base; // of layers with a window; 0 where they share the others' RoPE
    double attention_cap;
    double logit_cap;
    int layers_scaled_by_width; // a model this deep divides its scores by sqrt(width / heads)
} architecture;

// The error lists the known names.
const architecture *architecture_find(const char *name, hone_error *error);

enum { MODEL_MAX_LAYERS = 1024 };

typedef struct model_sizes {
    int width;
    int feed_forward;
    int layers;
    int heads;
    int kv_heads;
    int head_size;
    int vocabulary;
    bool tied; // there is no output matrix but the embedding
} model_sizes;

// Fails, naming the size, for any that cannot make a model.
bool model_sizes_check(const model_sizes *sizes, hone_error *error);

// The modules of a model, and then those of each layer. Each has a weight, and may have a bias.
typedef enum model_part {
    PART_EMBEDDING,
    PART_OUTPUT_NORM,
    PART_OUTPUT,
    PART_ATTENTION_NORM,
    PART_QKV,
    PART_Q,
    PART_K,
    PART_V,
    PART_Q_NORM,
    PART_K_NORM,
    PART_ATTENTION_OUTPUT,
    PART_POST_ATTENTION_NORM,
    PART_FEED_FORWARD_NORM,
    PART_GATE,
    PART_UP, // the gate's rows and then its own, where they are fused
    PART_DOWN,
    PART_POST_FEED_FORWARD_NORM,
    PART_COUNT,
    PART_FIRST_OF_LAYER = PART_ATTENTION_NORM
} model_part;

// GGUF's name for it, such as "attn_q".
const char *model_part_name(model_part part);

typedef enum weight_kind { WEIGHT_MATRIX, WEIGHT_NORM, WEIGHT_BIAS } weight_kind;

typedef struct model_weight {
    source_tensor tensor;
    weight_kind kind;
    model_part part;
    int layer; // 0 for a part outside the layers
} model_weight;

typedef LIST(model_weight) weight_list;

// Appends every weight that a model must have, as F32 with no data. With `optional`, it appends those that
// it may have instead: biases, and the output matrix of a tied model.
bool architecture_weights(const architecture *kind, const model_sizes *sizes, bool optional,
                          weight_list *weights, hone_error *error);
