// The pieces of tiled attention: blocks of queries, the keys that they see, packing and products.
//
// A query is one head of one token. Those that share a key head are numbered token by token, and go
// BLOCK at a time, a lane each. Scores are laid out [key][query], so a softmax needs no sum across lanes.
#pragma once

#include "plugins/cpu/rows.h"
#include "plugins/cpu/tile.h"
#include <math.h>

// BLOCK is also the most keys in a span, whose ends are multiples of KEY_STEP.
enum { BLOCK = 64, KEY_STEP = 4 };

typedef struct attention_shape {
    int64_t tokens, kv_heads;
    int64_t group; // query heads to a key head
    int64_t head_size;
    int64_t pitch; // floats in a head of scratch, which is zero past the head size
    int64_t words; // in a packed head
    int64_t window;
    float scale, soft_cap;
    hone_precision arithmetic;
} attention_shape;

// For "attention" and "cached_attention", whose first slots are the same.
#define attention_shape_of ISA(attention_shape_of)
attention_shape attention_shape_of(const hone_launch *launch);

// ---- Which keys a query sees ----

// A token sees up to two ranges of key rows: its segment and its prefix, or near and far keys.
enum { RANGES = 2 };

typedef struct key_range {
    int32_t begin, end;
} key_range;

typedef struct query_block {
    int64_t kv_head, first, count;
    int32_t begin[BLOCK], end[BLOCK]; // of one range, for each query
} query_block;

static inline int64_t block_count(const attention_shape *shape) {
    return divide_up(shape->tokens * shape->group, BLOCK);
}

// `ranges` has an entry for each token.
#define block_of ISA(block_of)
query_block block_of(const attention_shape *shape, int64_t kv_head, int64_t index, const key_range *ranges);

// Goes through a block's queries without dividing.
typedef struct query_place {
    int64_t index, token, member; // `member` counts within the group
} query_place;

#define FOR_EACH_QUERY(query, shape, block)                                                                  \
    for (query_place query = {0, (block)->first / (shape)->group, (block)->first % (shape)->group};          \
         (query).index < (block)->count; query_advance(&(query), (shape)->group))

INLINE void query_advance(query_place *query, int64_t group) {
    query->index++;
    if (++query->member == group)
        *query = (query_place){query->index, query->token + 1, 0};
}

INLINE int64_t query_head(const attention_shape *shape, const query_block *block, query_place query) {
    return block->kv_head * shape->group + query.member;
}

// Keys between two multiples of BLOCK, trimmed to those that some query of a block sees.
typedef struct key_span {
    int32_t begin, count;
    bool masked; // some query does not see them all
} key_span;

// The last span below `limit`, which is a span's begin or a multiple of BLOCK. Its count is 0 if none.
#define span_before ISA(span_before)
key_span span_before(const query_block *block, int32_t limit);

// Lane i of the result is the sum of vectors[i], or for magnitudes their peak. Spoils the vectors.
INLINE vf32 fold_each(vf32 vectors[LANES], bool peak) {
    UNROLLED_FOR (int count = LANES / 2; count > 0; count /= 2) {
        UNROLLED_FOR (int i = 0; i < count; i++) {
            vf32 even = VEC_MIX(vectors[2 * i], vectors[2 * i + 1], EVEN_LANES);
            vf32 odd = VEC_MIX(vectors[2 * i], vectors[2 * i + 1], ODD_LANES);
            vectors[i] = peak ? (vf32)vec_max_integers((vi32)even, (vi32)odd) : even + odd;
        }
    }
    return vectors[0];
}

// ---- Softmax, in base 2 ----

// Below any logit, and finite so that it can be subtracted from itself.
#define NO_LOGIT (-1e30F)

// Turns q . k into logits, and gives their slope in natural units.
INLINE vf32 logits_of(float scale, float soft_cap, vf32 scores, vf32 *slope) {
    if (soft_cap == 0) {
        *slope = vec_splat(scale);
        return scores * (scale * LOG2_E);
    }
    vf32 capped = vec_tanh(scores * (scale / soft_cap));
    *slope = (1 - capped * capped) * scale;
    return capped * (soft_cap * LOG2_E);
}

// Minus infinity for those of LANES queries that do not see the key.
INLINE vf32 logits_mask(const query_block *block, int64_t query, int32_t key, vf32 logits) {
    vi32 seen = ((vi32)vec_load(block->begin + query) <= key) & ((vi32)vec_load(block->end + query) > key);
    return vec_select(seen, logits, vec_splat(-INFINITY));
}

// 2^x, as exact as the arithmetic can use.
INLINE vf32 weights_of(hone_precision arithmetic, vf32 x) {
#if defined(__AVX512DQ__)
    if (arithmetic != HONE_PRECISION_F32) {
        vf32 f = _mm512_reduce_ps(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
        return _mm512_scalef_ps(1 + f * (0.69511679F + f * (0.22764499F + f * 0.07706704F)), x);
    }
#endif
    (void)arithmetic;
    return vec_exp2(x);
}

// Stores two consecutive rows of depth, `pitch` apart: as they are in f32, or as one row of bf16 words.
INLINE void store_across(hone_precision arithmetic, uint32_t *words, int64_t pitch, vf32 first, vf32 second) {
    if (arithmetic != HONE_PRECISION_F32) {
        vec_store(words, (vf32)words_from_rows(first, second));
        return;
    }
    vec_store(words, first);
    vec_store(words + pitch, second);
}

// ---- Packing. A "stage" is BLOCK heads of floats, `pitch` apart. ----

// Reads a block's heads, or those of BLOCK tokens from `first` on. What does not exist is zero.
#define stage_queries ISA(stage_queries)
void stage_queries(const attention_shape *shape, const query_block *block, cpu_rows rows, float *stage);
#define stage_keys ISA(stage_keys)
void stage_keys(const attention_shape *shape, int64_t kv_head, int64_t first, cpu_rows rows, float *stage);

// Each fills BLOCK * shape->words words. These two are for sums over a head's elements, as the left
// operand [head][word] and as the right [word][head]; the second spoils the stage.
#define pack_along ISA(pack_along)
void pack_along(const attention_shape *shape, const float *stage, uint32_t *words);
#define pack_transposed ISA(pack_transposed)
void pack_transposed(const attention_shape *shape, float *stage, uint32_t *words);
// This one is for sums over heads: [word][element].
#define pack_across ISA(pack_across)
void pack_across(const attention_shape *shape, const float *stage, uint32_t *words);

// Both sizes are multiples of LANES.
#define transpose_words ISA(transpose_words)
void transpose_words(const void *from, int64_t rows, int64_t columns, void *to);

// Writes sums[element][query] to a block's heads of `rows`, through the stage.
#define write_queries ISA(write_queries)
void write_queries(const attention_shape *shape, const query_block *block, const float *sums, float *stage,
                   cpu_rows rows);

// ---- Products ----

// scores[key][query] = keys . queries, from pack_along and pack_transposed. `keys` is the span's first.
#define multiply_scores ISA(multiply_scores)
void multiply_scores(const attention_shape *shape, const query_block *block, key_span span,
                     const uint32_t *keys, const uint32_t *queries, float *scores);

// sums[element][query] += values . weights, over the span, both packed across. With `keep`, each
// query's sums are first multiplied by its entry.
#define add_to_queries ISA(add_to_queries)
void add_to_queries(const attention_shape *shape, const query_block *block, key_span span,
                    const uint32_t *values, const uint32_t *weights, const float *keep, float *sums);

// sums[key][element] += weights . queries, over the block: weights[key][word], and queries packed across.
#define add_to_keys ISA(add_to_keys)
void add_to_keys(const attention_shape *shape, const query_block *block, key_span span,
                 const uint32_t *weights, const uint32_t *queries, float *sums);
