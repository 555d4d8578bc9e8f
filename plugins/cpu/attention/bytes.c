#include "bytes.h"

#include "plugins/cpu/matrix/encode.h"

enum { STEPS = BLOCK / 4 };

INLINE int limit_of(bytes_role role) {
    return TILE_PAIRS_SATURATE && (role == COARSE_LEFT || role == COARSE_RIGHT) ? 63 : 127;
}

// What is added to the right operand's bytes, in the product that has this role.
INLINE int zero_of(bytes_role role) {
    return TILE_PAIRS_SATURATE && (role == FINE_LEFT || role == COARSE_RIGHT) ? 64 : TILE_BYTE_ZERO;
}

// After an operand's words come each line's scale and, on the left, what its sums must start from to
// cancel the right side's zero.
INLINE int64_t scales_offset(int64_t columns) {
    return STEPS * columns;
}

INLINE int64_t starts_offset(int64_t columns) {
    return scales_offset(columns) + MAX(columns, BLOCK);
}

// ---- Packing ----

// Stores the scales of LANES lines, and returns their inverses.
INLINE vf32 store_scales(uint32_t *scales, vf32 peaks, bytes_role role) {
    vec_store(scales, peaks * (1 / (float)limit_of(role)));
    return peak_inverse(peaks) * ((float)limit_of(role) / BYTE_LIMIT);
}

// Packs four vectors that are `distance` floats apart, and on the left adds their part of the start.
INLINE vf32 pack_four(const float *values, int64_t distance, vf32 inverse, bytes_role role, vf32 *start) {
    vf32 four[4];
    UNROLLED_FOR (int i = 0; i < 4; i++) {
        four[i] = vec_load(values + i * distance);
    }
    vu32 words = words_from_floats(four, inverse);
    if (role >= FINE_RIGHT && TILE_BYTE_ZERO != 0)
        return (vf32)(words - (uint32_t)(128 - zero_of(role)) * 0x01010101);
    words ^= 0x80808080;
    if (TILE_BYTE_ZERO != 0)
        *start = bytes_multiply_add(*start, words, (vu32){0} + 0x01010101);
    return (vf32)words;
}

INLINE vf32 peak_of_four(vf32 peak, const float *values, int64_t distance) {
    vf32 front = vec_peak(vec_abs(vec_load(values)), vec_load(values + distance));
    vf32 back = vec_peak(vec_abs(vec_load(values + 2 * distance)), vec_load(values + 3 * distance));
    return (vf32)vec_max_integers(vec_max_integers((vi32)front, (vi32)back), (vi32)peak);
}

INLINE void along(const float *values, int64_t columns, bytes_role role, uint32_t *packed) {
    for (int64_t first = 0; first < BLOCK; first += LANES) {
        vf32 lines[LANES];
        UNROLLED_FOR (int row = 0; row < LANES; row++) {
            lines[row] = (vf32){0};
            for (int64_t i = 0; i < columns; i += 4 * LANES)
                lines[row] = peak_of_four(lines[row], values + (first + row) * columns + i, LANES);
        }
        float inverses[LANES];
        vec_store(inverses,
                  store_scales(packed + scales_offset(columns) + first, fold_each(lines, true), role));
        for (int64_t row = 0, at = first * columns; row < LANES; row++) {
            vf32 start = {0};
            for (int64_t i = 0; i < columns; i += 4 * LANES, at += 4 * LANES)
                vec_store(packed + at / 4,
                          pack_four(values + at, LANES, vec_splat(inverses[row]), role, &start));
            lines[row] = vec_from_integers((vi32)start);
        }
        vec_store(packed + starts_offset(columns) + first,
                  (vf32)(vec_round(fold_each(lines, false)) * -zero_of(role)));
    }
}

void bytes_along(const float *values, int64_t columns, bytes_role role, uint32_t *packed) {
    if (columns == BLOCK && role == FINE_LEFT)
        along(values, BLOCK, FINE_LEFT, packed);
    else
        along(values, columns, role, packed);
}

void bytes_across(const float *values, int64_t columns, bytes_role role, uint32_t *packed) {
    for (int64_t i = 0; i < columns; i += LANES) {
        vf32 peaks = {0};
        for (int64_t row = 0; row < BLOCK; row += 4)
            peaks = peak_of_four(peaks, values + row * columns + i, columns);
        vf32 inverses = store_scales(packed + scales_offset(columns) + i, peaks, role);
        vf32 start = {0};
        for (int64_t word = 0; word < STEPS; word++) {
            int64_t row = word / LANES * 4 * LANES + word % LANES;
            vec_store(packed + word * columns + i,
                      pack_four(values + row * columns + i, LANES * columns, inverses, role, &start));
        }
        vec_store(packed + starts_offset(columns) + i, (vf32)((vi32)start * -zero_of(role)));
    }
}

void bytes_transposed(const float *values, int64_t columns, uint32_t *spare, uint32_t *packed) {
    bytes_along(values, columns, FINE_RIGHT, spare);
    transpose_words(spare, BLOCK, columns / 4, packed);
    memcpy(packed + scales_offset(columns), spare + scales_offset(columns), sizeof(float[BLOCK]));
}

// ---- Products ----

typedef struct product {
    tile_operands operands;
    int64_t left_columns, right_columns; // that each was packed from
    int64_t rows, columns;
    float *sums;
    bool add;
} product;

INLINE void multiply_tile(const product *p, int64_t row, int64_t column) {
    const uint32_t *left = p->operands.left;
    const uint32_t *right = p->operands.right;
    vf32 sums[TILE_ROWS][TILE_VECTORS];
    UNROLLED_FOR (int i = 0; i < KEY_STEP * TILE_VECTORS; i++) {
        sums[i / TILE_VECTORS][i % TILE_VECTORS] =
            (vf32)((vu32){0} + left[starts_offset(p->left_columns) + row + i / TILE_VECTORS]);
    }
    tile_operands operands = p->operands;
    operands.left = left + row * operands.left_row;
    operands.right = right + column;
    tile_multiply(HONE_PRECISION_INT8, KEY_STEP, TILE_VECTORS, operands, sums);
    UNROLLED_FOR (int i = 0; i < KEY_STEP; i++) {
        vf32 row_scale = (vf32)((vu32){0} + left[scales_offset(p->left_columns) + row + i]);
        UNROLLED_FOR (int j = 0; j < TILE_VECTORS; j++) {
            float *place = p->sums + (row + i) * operands.right_step + column + j * LANES;
            vf32 sum = vec_from_integers((vi32)sums[i][j]) *
                       vec_load(right + scales_offset(p->right_columns) + column + j * LANES);
            vec_store(place, p->add ? vec_fma(sum, row_scale, vec_load(place)) : sum * row_scale);
        }
    }
}

INLINE void multiply(product p) {
    for (int64_t column = 0; column < p.columns; column += TILE_COLUMNS)
        for (int64_t row = 0; row < p.rows; row += KEY_STEP)
            multiply_tile(&p, row, column);
}

void bytes_multiply_scores(const attention_shape *shape, const uint32_t *keys, const uint32_t *queries,
                           float *scores) {
    int64_t words = shape->pitch / 4;
    multiply(
        (product){{keys, words, 1, queries, BLOCK, words}, shape->pitch, shape->pitch, BLOCK, BLOCK, scores});
}

void bytes_add_to_queries(const attention_shape *shape, const uint32_t *values, const uint32_t *weights,
                          float *sums) {
    multiply((product){{values, 1, shape->pitch, weights, BLOCK, STEPS},
                       shape->pitch,
                       BLOCK,
                       shape->head_size,
                       BLOCK,
                       sums,
                       true});
}

void bytes_add_to_keys(const attention_shape *shape, const uint32_t *weights, const uint32_t *queries,
                       float *sums) {
    multiply((product){{weights, STEPS, 1, queries, shape->pitch, STEPS},
                       BLOCK,
                       shape->pitch,
                       BLOCK,
                       shape->head_size,
                       sums,
                       true});
}
