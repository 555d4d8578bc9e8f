// Attention's matrix products, which are small enough to stay in the nearest caches.
#include "blocks.h"

typedef struct product {
    tile_operands operands;
    int64_t rows;    // a multiple of KEY_STEP
    int64_t columns; // are computed in whole vectors
    float *sums;
    int64_t sums_row;
    bool add;
    const float *keep; // optional: a factor for each column's earlier sums
} product;

// Tiles are KEY_STEP rows tall. That fills the multipliers, and divides every size here.
INLINE void multiply_tile(hone_precision arithmetic, int vectors, const product *p, int64_t row,
                          int64_t column) {
    vf32 sums[TILE_ROWS][TILE_VECTORS];
    float *place = p->sums + row * p->sums_row + column;
    UNROLLED_FOR (int i = 0; i < KEY_STEP; i++) {
        UNROLLED_FOR (int j = 0; j < vectors; j++) {
            sums[i][j] = p->add ? vec_load(place + i * p->sums_row + j * LANES) : (vf32){0};
            if (p->keep)
                sums[i][j] *= vec_load(p->keep + column + j * LANES);
        }
    }
    tile_operands operands = p->operands;
    operands.left = (const uint32_t *)operands.left + row * operands.left_row;
    operands.right = (const uint32_t *)operands.right + column;
    tile_multiply(arithmetic, KEY_STEP, vectors, operands, sums);
    UNROLLED_FOR (int i = 0; i < KEY_STEP; i++) {
        UNROLLED_FOR (int j = 0; j < vectors; j++) {
            vec_store(place + i * p->sums_row + j * LANES, sums[i][j]);
        }
    }
}

// Computes strips of that many vectors from `column` on, and returns where the last one ends.
INLINE int64_t multiply_strips(hone_precision arithmetic, int vectors, const product *p, int64_t column) {
    for (; column + (vectors - 1) * LANES < p->columns; column += vectors * LANES)
        for (int64_t row = 0; row < p->rows; row += KEY_STEP)
            multiply_tile(arithmetic, vectors, p, row, column);
    return column;
}

INLINE void multiply_in(hone_precision arithmetic, const product *p) {
    int64_t column = multiply_strips(arithmetic, TILE_VECTORS, p, 0);
    if (TILE_VECTORS > 2)
        column = multiply_strips(arithmetic, 2, p, column);
    multiply_strips(arithmetic, 1, p, column);
}

INLINE void multiply(const attention_shape *shape, product p) {
    if (TILE_HAS_BF16 && shape->arithmetic == HONE_PRECISION_BF16)
        multiply_in(HONE_PRECISION_BF16, &p);
    else
        multiply_in(HONE_PRECISION_F32, &p);
}

static int64_t steps_over(const attention_shape *shape, int64_t depth) {
    return shape->arithmetic == HONE_PRECISION_F32 ? depth : divide_up(depth, 2);
}

void multiply_scores(const attention_shape *shape, const query_block *block, key_span span,
                     const uint32_t *keys, const uint32_t *queries, float *scores) {
    tile_operands operands = {keys, shape->words, 1, queries, BLOCK, steps_over(shape, shape->head_size)};
    multiply(shape, (product){operands, span.count, block->count, scores, BLOCK});
}

void add_to_queries(const attention_shape *shape, const query_block *block, key_span span,
                    const uint32_t *values, const uint32_t *weights, const float *keep, float *sums) {
    tile_operands operands = {values, 1, shape->pitch, weights, BLOCK, steps_over(shape, span.count)};
    int64_t rows = divide_up(shape->head_size, KEY_STEP) * KEY_STEP;
    multiply(shape, (product){operands, rows, block->count, sums, BLOCK, true, keep});
}

void add_to_keys(const attention_shape *shape, const query_block *block, key_span span,
                 const uint32_t *weights, const uint32_t *queries, float *sums) {
    tile_operands operands = {weights, BLOCK, 1, queries, shape->pitch, steps_over(shape, block->count)};
    multiply(shape, (product){operands, span.count, shape->head_size, sums, shape->pitch, true});
}
