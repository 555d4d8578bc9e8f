// The built-in ops: each one's formula, and the slots of its inputs, outputs and attributes.
//
// "Activations" are F32 or BF16, each operand on its own. A "weight" has any type but I32, and is F32
// when it has a gradient. An input in [brackets] is optional. An OUTPUT_TYPE is F32 (zero) or BF16;
// without one, the output has the type of the first input. Each list of slots ends with its count.
#ifndef HONE_OPS_H
#define HONE_OPS_H

// "embed": y[i] = scale * table[ids[i]]. An id outside the table gives zeros. With activations as
// the table it picks rows out of them.
enum {
    HONE_EMBED_TABLE, // a weight or activations, entries x width
    HONE_EMBED_IDS,   // I32, tokens x 1
    HONE_EMBED_INPUTS
};
enum { HONE_EMBED_OUTPUT_TYPE, HONE_EMBED_SCALE, HONE_EMBED_ATTRIBUTES };

// "refine": y[i] = exact[ids[i]], or x[i] where the id is outside `exact`. Those rows are the values that
// they replace, with less rounding. So all of y's gradient goes to x.
enum {
    HONE_REFINE_X,     // activations, tokens x width
    HONE_REFINE_EXACT, // F32, entries x width
    HONE_REFINE_IDS,   // I32, tokens x 1
    HONE_REFINE_INPUTS
};

// "norm": y = x / sqrt(mean(x^2) + epsilon) * weight + residual, over each run of a row that is as
// long as the weight: the whole row, or one head.
enum {
    HONE_NORM_X,        // activations
    HONE_NORM_WEIGHT,   // F32, one row
    HONE_NORM_RESIDUAL, // [activations]
    HONE_NORM_INPUTS
};
enum { HONE_NORM_OUTPUT_TYPE, HONE_NORM_EPSILON, HONE_NORM_ATTRIBUTES };

// "rope": turns pair j of each head, (a, b), into (a cos - b sin, a sin + b cos). A row of the table
// is n cosines and then n sines; elements of a head past 2n pass through. Pair j is elements j and
// j + n, or 2j and 2j + 1 when INTERLEAVED.
enum {
    HONE_ROPE_X,         // activations, tokens x (heads * head size)
    HONE_ROPE_TABLE,     // F32, positions x 2n
    HONE_ROPE_POSITIONS, // I32, tokens x 1: rows of the table
    HONE_ROPE_INPUTS
};
enum { HONE_ROPE_HEAD_SIZE, HONE_ROPE_INTERLEAVED, HONE_ROPE_ATTRIBUTES };

// "glu": y = activation(gate) * up, on activations of one size. GELU is its tanh approximation.
enum { HONE_GLU_GATE, HONE_GLU_UP, HONE_GLU_INPUTS };
enum { HONE_GLU_ACTIVATION, HONE_GLU_ATTRIBUTES };
enum { HONE_SILU, HONE_GELU };

// "linear": up to three projections of one x. For projection p, with its own inputs and scale:
//     low_p = x lora_a^T        y_p = x weight^T + bias + lora_scale * low_p lora_b^T
// and y_0 also gets the addend. low_p is F32 and has no gradient. It is there only for the same plugin's
// backward, so a kernel may leave it unwritten.
// SENSITIVE changes no formula. It keeps the forward out of int8, whatever the precision.
enum { HONE_LINEAR_PROJECTIONS = 3 };
enum {
    HONE_LINEAR_X,      // activations, tokens x in
    HONE_LINEAR_ADDEND, // [activations, tokens x out]
    HONE_LINEAR_WEIGHT, // a weight, out x in; projection p's four inputs are p * STRIDE further on
    HONE_LINEAR_BIAS,   // [F32, 1 x out]
    HONE_LINEAR_LORA_A, // [F32, rank x in]
    HONE_LINEAR_LORA_B, // [F32, out x rank]
    HONE_LINEAR_STRIDE = 4,
    HONE_LINEAR_INPUTS = HONE_LINEAR_WEIGHT + HONE_LINEAR_PROJECTIONS * HONE_LINEAR_STRIDE
};
enum { HONE_LINEAR_Y, HONE_LINEAR_LOW = HONE_LINEAR_PROJECTIONS }; // outputs, each + p
enum {
    HONE_LINEAR_OUTPUT_TYPE,
    HONE_LINEAR_LORA_SCALE, // + p
    HONE_LINEAR_SENSITIVE = HONE_LINEAR_LORA_SCALE + HONE_LINEAR_PROJECTIONS,
    HONE_LINEAR_ATTRIBUTES
};

// "attention": y = softmax(cap(scale * q k^T)) v for each head, where cap(s) = c tanh(s / c) for a
// SOFT_CAP c other than zero. Consecutive query heads share a key and value head.
//
// Tokens are packed in segments, which cover all rows. A token sees its segment's prefix, then its
// segment up to itself; a WINDOW other than zero keeps only that many of the last of those. A
// prefix is the start of an earlier segment that has no prefix itself, and is empty when unused.
enum {
    HONE_ATTENTION_Q,        // activations, tokens x (heads * head size)
    HONE_ATTENTION_K,        // activations, tokens x (kv heads * head size)
    HONE_ATTENTION_V,        // as K
    HONE_ATTENTION_SEGMENTS, // I32, tokens x HONE_SEGMENT_COLUMNS: the segment that each token is in
    HONE_ATTENTION_INPUTS
};
enum {
    HONE_SEGMENT_BEGIN,
    HONE_SEGMENT_END,
    HONE_SEGMENT_PREFIX_BEGIN,
    HONE_SEGMENT_PREFIX_END,
    HONE_SEGMENT_COLUMNS
};
enum {
    HONE_ATTENTION_Y,
    HONE_ATTENTION_LOG_SUM, // F32, tokens x heads: the log of the softmax's divisor, for the backward
};
enum {
    HONE_ATTENTION_HEAD_SIZE,
    HONE_ATTENTION_SCALE,
    HONE_ATTENTION_WINDOW,
    HONE_ATTENTION_SOFT_CAP,
    HONE_ATTENTION_ATTRIBUTES
};

// "cached_attention", for generation; it has no backward. Each token's k and v, unrotated, are
// stored in the caches' row base + position. Each token then attends as above to rows base to
// base + position, with queries and keys turned as by "rope". A token whose position is negative
// stores nothing and gives zeros.
//
// Self-Extend, when GROUP is G > 1 and NEIGHBOURS is W: for a query at i and a key at j with
// i - j >= W, the key is turned as at j / G and the query as at i / G + W - W / G, rounding down.
enum {
    HONE_CACHED_ATTENTION_Q,
    HONE_CACHED_ATTENTION_K,
    HONE_CACHED_ATTENTION_V,
    HONE_CACHED_ATTENTION_PLACES,      // I32, tokens x HONE_PLACE_COLUMNS
    HONE_CACHED_ATTENTION_TABLE,       // as HONE_ROPE_TABLE
    HONE_CACHED_ATTENTION_KEY_CACHE,   // F32, F16, BF16 or Q8_0, with rows as long as K's; mutated
    HONE_CACHED_ATTENTION_VALUE_CACHE, // likewise
    HONE_CACHED_ATTENTION_INPUTS
};
enum { HONE_PLACE_BASE, HONE_PLACE_POSITION, HONE_PLACE_COLUMNS };
enum { // after the attributes of "attention", which it shares
    HONE_CACHED_ATTENTION_INTERLEAVED = 8,
    HONE_CACHED_ATTENTION_GROUP,
    HONE_CACHED_ATTENTION_NEIGHBOURS,
    HONE_CACHED_ATTENTION_ATTRIBUTES
};

// "head_loss": the output projection and cross-entropy, without ever holding all the logits.
//     logits = cap(x weight^T + lora_scale * x lora_a^T lora_b^T)
//     loss[i] = log(sum(exp(logits[i]))) - logits[i][targets[i]]
// The output is F32, tokens x 1, and zero where a target is outside the vocabulary. Gradients are
// those of the sum of shares[i] * loss[i].
enum {
    HONE_HEAD_LOSS_X,       // activations, tokens x width
    HONE_HEAD_LOSS_WEIGHT,  // a weight, vocabulary x width
    HONE_HEAD_LOSS_TARGETS, // I32, tokens x 1
    HONE_HEAD_LOSS_SHARES,  // F32, tokens x 1
    HONE_HEAD_LOSS_LORA_A,  // [F32, rank x width]
    HONE_HEAD_LOSS_LORA_B,  // [F32, vocabulary x rank]
    HONE_HEAD_LOSS_INPUTS
};
enum { HONE_HEAD_LOSS_SOFT_CAP, HONE_HEAD_LOSS_LORA_SCALE, HONE_HEAD_LOSS_ATTRIBUTES };

// "sum_squares": the sum of x^2 over an F32 tensor, as one F32. It has no backward.
enum { HONE_SUM_SQUARES_X, HONE_SUM_SQUARES_INPUTS };

// "adamw" and "sgd" update F32 weights in place, and zero the gradient. They have no outputs.
// With g = GRADIENT_SCALE * gradient, both first do w -= RATE * WEIGHT_DECAY * w. Then
//     sgd:    w -= RATE * g
//     adamw:  m += (1 - beta1) (g - m),  v += (1 - beta2) (g^2 - v),
//             w -= RATE * (m / CORRECTION1) / (sqrt(v / CORRECTION2) + epsilon)
enum {
    HONE_OPTIMIZER_WEIGHTS,
    HONE_OPTIMIZER_GRADIENT,
    HONE_OPTIMIZER_STEP, // F32, 1 x HONE_STEP_COLUMNS
    HONE_SGD_INPUTS,
    HONE_ADAMW_M = HONE_SGD_INPUTS,
    HONE_ADAMW_V,
    HONE_ADAMW_INPUTS
};
enum {
    HONE_STEP_RATE,
    HONE_STEP_GRADIENT_SCALE,
    HONE_STEP_CORRECTION1,
    HONE_STEP_CORRECTION2,
    HONE_STEP_COLUMNS
};
enum {
    HONE_OPTIMIZER_WEIGHT_DECAY,
    HONE_SGD_ATTRIBUTES,
    HONE_ADAMW_BETA1 = HONE_SGD_ATTRIBUTES,
    HONE_ADAMW_BETA2,
    HONE_ADAMW_EPSILON,
    HONE_ADAMW_ATTRIBUTES
};

#endif
