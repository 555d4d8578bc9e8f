// The packing and products of blocks.h in int8, for gradients, and always over BLOCK keys and queries.
//
// Each line of an operand that is summed over has a scale. A packed operand is its words and then those
// scales, and is smaller than the same in bf16. A word holds one lane of four vectors in a row.
#pragma once

#include "blocks.h"

// Where products saturate, one operand of each must give up a bit. That is the coarse one, and never the
// softmax's weights, of which a few dwarf the rest.
typedef enum bytes_role { FINE_LEFT, COARSE_LEFT, FINE_RIGHT, COARSE_RIGHT } bytes_role;

// Each packs BLOCK rows of `columns` floats, a multiple of 4 * LANES.
#define bytes_along ISA(bytes_along)
void bytes_along(const float *values, int64_t columns, bytes_role role, uint32_t *packed);
#define bytes_across ISA(bytes_across)
void bytes_across(const float *values, int64_t columns, bytes_role role, uint32_t *packed);
// For FINE_RIGHT. `spare` is as large as `packed`.
#define bytes_transposed ISA(bytes_transposed)
void bytes_transposed(const float *values, int64_t columns, uint32_t *spare, uint32_t *packed);

#define bytes_multiply_scores ISA(bytes_multiply_scores)
void bytes_multiply_scores(const attention_shape *shape, const uint32_t *keys, const uint32_t *queries,
                           float *scores);
#define bytes_add_to_queries ISA(bytes_add_to_queries)
void bytes_add_to_queries(const attention_shape *shape, const uint32_t *values, const uint32_t *weights,
                          float *sums);
#define bytes_add_to_keys ISA(bytes_add_to_keys)
void bytes_add_to_keys(const attention_shape *shape, const uint32_t *weights, const uint32_t *queries,
                       float *sums);
