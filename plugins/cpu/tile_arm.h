// Part of tile.h. Arm's matrix instructions multiply two rows by two columns, two words deep, in the
// time of one dot product, and keep the 2 x 2 square of sums in one vector.
#pragma once

#define TILE_HAS_SQUARES

INLINE vf32 front_halves(vf32 a, vf32 b) {
    return __builtin_shufflevector(a, b, 0, 1, 4, 5);
}

INLINE vf32 back_halves(vf32 a, vf32 b) {
    return __builtin_shufflevector(a, b, 2, 3, 6, 7);
}

// Turns each two rows of four sums into two squares, or back.
INLINE void exchange_halves(int rows, int vectors, vf32 sums[TILE_ROWS][TILE_VECTORS]) {
    UNROLLED_FOR (int row = 0; row < rows; row += 2) {
        UNROLLED_FOR (int vector = 0; vector < vectors; vector++) {
            vf32 first = sums[row][vector];
            sums[row][vector] = front_halves(first, sums[row + 1][vector]);
            sums[row + 1][vector] = back_halves(first, sums[row + 1][vector]);
        }
    }
}

INLINE vf32 square_multiply_add(hone_precision arithmetic, vf32 sums, vf32 left, vf32 right) {
    if (arithmetic == HONE_PRECISION_INT8)
        return (vf32)vmmlaq_s32((int32x4_t)sums, (int8x16_t)left, (int8x16_t)right);
    return vbfmmlaq_f32(sums, (bfloat16x8_t)left, (bfloat16x8_t)right);
}

// Two steps of one row, and then of the next.
INLINE vf32 left_square(const tile_operands *operands, int row) {
    const uint32_t *left = (const uint32_t *)operands->left + row * operands->left_row;
    if (operands->left_step == 1)
        return (vf32)vcombine_u32(vld1_u32(left), vld1_u32(left + operands->left_row));
    uint32x2_t first = vld1_u32(left);
    uint32x2_t second = vld1_u32(left + operands->left_step);
    return (vf32)__builtin_shufflevector(first, second, 0, 2, 1, 3);
}

// tile_multiply, two steps at a time, for an even number of rows. Returns what remains to do.
INLINE tile_operands tile_multiply_squares(hone_precision arithmetic, int rows, int vectors,
                                           tile_operands operands, vf32 sums[TILE_ROWS][TILE_VECTORS]) {
    exchange_halves(rows, vectors, sums);
    for (; operands.steps >= 2; operands.steps -= 2) {
        const uint32_t *right = operands.right;
        vf32 left[TILE_ROWS / 2];
        UNROLLED_FOR (int row = 0; row < rows; row += 2) {
            left[row / 2] = left_square(&operands, row);
        }
        UNROLLED_FOR (int vector = 0; vector < vectors; vector++) {
            vf32 first = vec_load(right + vector * LANES);
            vf32 second = vec_load(right + vector * LANES + operands.right_step);
            vf32 columns[2] = {vzip1q_f32(first, second), vzip2q_f32(first, second)};
            UNROLLED_FOR (int row = 0; row < rows; row++) {
                sums[row][vector] =
                    square_multiply_add(arithmetic, sums[row][vector], left[row / 2], columns[row % 2]);
            }
        }
        operands.left = (const uint32_t *)operands.left + 2 * operands.left_step;
        operands.right = right + 2 * operands.right_step;
    }
    exchange_halves(rows, vectors, sums);
    return operands;
}
