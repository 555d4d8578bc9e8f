// Turns pieces of a matrix into the words that the tiles multiply.
//
// A piece is a chunk deep: CHUNK_STEPS words, or fewer at the end of the depth. Its words go in a
// square of CHUNK_STEPS x CHUNK_STEPS, and in int8 each line of depth has one scale. Before int8 is
// rounded, values that are LANES apart along the depth go through a Hadamard transform, up to sixteen at
// a time, which spreads an outlier over all of them. Both operands are turned alike, so the product only
// grows by that count.
#pragma once

#include "decode.h"

enum { CHUNK_STEPS = 64, INT8_PADDING = 64, BYTE_LIMIT = 127, LINE_WORDS = CACHE_LINE / 4 };
enum { SQUARE_WORDS = CHUNK_STEPS * CHUNK_STEPS, STAGE_FLOATS = 4 * SQUARE_WORDS };

INLINE int chunk_depth(hone_precision arithmetic) {
    return CHUNK_STEPS * word_values(arithmetic);
}

// The steps in the chunk that has `remaining` values of depth from its start on.
INLINE int chunk_steps(hone_precision arithmetic, int64_t remaining) {
    int depth = (int)MIN(remaining, chunk_depth(arithmetic));
    return arithmetic == HONE_PRECISION_INT8   ? (int)round_up(depth, INT8_PADDING) / 4
           : arithmetic == HONE_PRECISION_BF16 ? (depth + 1) / 2
                                               : depth;
}

typedef struct encoding {
    const cpu_rows *source;
    hone_precision arithmetic;
    bool right;             // in int8 the right has TILE_BYTE_ZERO added
    float factor;           // multiplies every value
    const float *smoothing; // optional, for encode_rows in int8: multiplies each column
    float *stage;           // room for STAGE_FLOATS
    // With smoothing: a row that the left has taken off each of its own, and that the right is multiplied
    // by before any rounding. Those products are added to LANES floats at `shifts`.
    const float *means;
    float *shifts;
} encoding;

// Depth runs along the rows. Encodes LANES rows from `row` on, each to CHUNK_STEPS of `words`, and
// returns their scales.
#define encode_rows ISA(encode_rows)
vf32 encode_rows(const encoding *how, int64_t row, int64_t depth, uint32_t *words);

// Depth runs down the columns. Encodes `columns` of them, a multiple of LANES, with the words of each
// step side by side, and in int8 a scale for each column.
#define encode_columns ISA(encode_columns)
void encode_columns(const encoding *how, int64_t depth, int64_t column, int columns, uint32_t *words,
                    float *scales);

// Transposes part of a square of words into another, in whole vectors.
#define square_transpose ISA(square_transpose)
void square_transpose(const uint32_t *from, int rows, int columns, uint32_t *to);

// The bytes round(values[i] * inverse) + 128, as words. Adding 2^23 leaves the rounded
// number in a float's low bits.
INLINE vu32 words_from_floats(const vf32 values[4], vf32 inverse) {
    vu32 bits[4];
    UNROLLED_FOR (int i = 0; i < 4; i++)
        bits[i] = (vu32)vec_fma(values[i], inverse, vec_splat(0x1p23F + 128));
    return (bits[0] & 0xff) | bits[1] << 8 | bits[2] << 16 | bits[3] << 24;
}

// The larger magnitude. It compares bits, so that a NaN wins and ends up in the scale.
INLINE vf32 vec_peak(vf32 peak, vf32 v) {
    return (vf32)vec_max_integers((vi32)peak, (vi32)vec_abs(v));
}

// Lane i of the result is the sum of the lanes of v[i]. Overwrites v.
INLINE vf32 lane_sums(vf32 v[LANES]) {
    UNROLLED_FOR (int count = LANES / 2; count > 0; count /= 2)
        UNROLLED_FOR (int i = 0; i < count; i++)
            v[i] = __builtin_shufflevector(v[2 * i], v[2 * i + 1], EACH_LANE(EVEN_LANES)) +
                   __builtin_shufflevector(v[2 * i], v[2 * i + 1], EACH_LANE(ODD_LANES));
    return v[0];
}

// What takes `peak` to BYTE_LIMIT.
INLINE vf32 peak_inverse(vf32 peak) {
    return (float)BYTE_LIMIT / vec_max(vec_splat(1e-35F), peak);
}
