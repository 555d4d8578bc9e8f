// The register tile that every matrix product runs on, in any arithmetic.
//
// Operands are 32-bit words. A word holds the values that one instruction sums along the depth: one
// f32, two bf16 or four int8, the first in its low bits. A step takes one word from each row of the
// left operand, and one for each column of the right, which lie side by side.
#pragma once

#include "simd.h"
#include <hone/tensor.h>

// An instruction set gives the tile's size, the arithmetics that it has, and the two functions below.
#if LANES == 16 || defined(__aarch64__)
enum { TILE_ROWS = 6, TILE_VECTORS = 4 };
#else
enum { TILE_ROWS = 6, TILE_VECTORS = 2 };
#endif
enum { TILE_COLUMNS = TILE_VECTORS * LANES };

#if defined(__AVX512BF16__) || defined(__ARM_FEATURE_BF16_VECTOR_ARITHMETIC)
#define TILE_HAS_BF16 1
#else
#define TILE_HAS_BF16 0
#endif

// What is added to the right operand's bytes: x86 multiplies signed by unsigned, and Arm signed by signed.
#if defined(__ARM_FEATURE_DOTPROD)
enum { TILE_BYTE_ZERO = 0 };
#else
enum { TILE_BYTE_ZERO = 128 };
#endif

// Without VNNI, the products of a word's first two bytes must add up within 16 bits, as must its last two.
#if defined(__AVX2__) && !defined(__AVX512VNNI__) && !defined(__AVXVNNI__)
#define TILE_PAIRS_SATURATE 1
#else
#define TILE_PAIRS_SATURATE 0
#endif

#if defined(__AVX2__) || defined(__ARM_FEATURE_DOTPROD)
#define TILE_HAS_INT8 1
#else
#define TILE_HAS_INT8 0
#endif

// sums + left . right in each lane, for signed bytes on the left and unsigned ones on the right.
// Around the intrinsics GCC 12 copies and spills the sums, hence the assembly.
INLINE vf32 bytes_multiply_add(vf32 sums, vu32 left, vu32 right) {
#if defined(__AVX512VNNI__)
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(right), "v"(left));
    return sums;
#elif defined(__AVXVNNI__)
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(right), "x"(left));
    return sums;
#elif defined(__AVX2__)
    static const int16_t ones[16]
        __attribute__((aligned(32))) = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    vu32 pairs;
    __asm__("vpmaddubsw %3, %2, %1; vpmaddwd %4, %1, %1; vpaddd %1, %0, %0"
            : "+x"(sums), "=&x"(pairs)
            : "x"(right), "x"(left), "m"(ones));
    return sums;
#elif defined(__ARM_FEATURE_DOTPROD)
    return (vf32)vdotq_s32((int32x4_t)sums, (int8x16_t)left, (int8x16_t)right);
#else
    for (int shift = 0; shift < 32; shift += 8)
        sums = (vf32)((vi32)sums + ((vi32)(left << shift) >> 24) * (vi32)(right << shift >> 24));
    return sums;
#endif
}

// left . right for signed bytes on both sides. Only the right may hold -128.
INLINE vf32 signed_bytes_multiply(vu32 left, vu32 right) {
#if LANES == 8
    return bytes_multiply_add((vf32){0}, (vu32)_mm256_sign_epi8((__m256i)left, (__m256i)right),
                              (vu32)_mm256_abs_epi8((__m256i)right));
#elif defined(__ARM_FEATURE_DOTPROD)
    return bytes_multiply_add((vf32){0}, left, right);
#else
    vi32 excess = (vi32)bytes_multiply_add((vf32){0}, left, (vu32){0} + 0x80808080);
    return bytes_multiply_add((vf32)-excess, left, right ^ 0x80808080);
#endif
}

// bytes_multiply_add for words of any arithmetic. In int8 the sums hold integers.
INLINE vf32 words_multiply_add(hone_precision arithmetic, vf32 sums, vu32 left, vu32 right) {
    if (arithmetic == HONE_PRECISION_INT8)
        return bytes_multiply_add(sums, left, right);
#if defined(__AVX512BF16__)
    if (arithmetic == HONE_PRECISION_BF16)
        return _mm512_dpbf16_ps(sums, (__m512bh)left, (__m512bh)right);
#elif TILE_HAS_BF16
    if (arithmetic == HONE_PRECISION_BF16)
        return vbfdotq_f32(sums, (bfloat16x8_t)left, (bfloat16x8_t)right);
#endif
    return vec_fma((vf32)left, (vf32)right, sums);
}

// The fastest arithmetic of this instruction set that is no coarser than `precision`.
INLINE hone_precision tile_arithmetic(hone_precision precision) {
    if (precision == HONE_PRECISION_INT8 && TILE_HAS_INT8)
        return HONE_PRECISION_INT8;
    return precision != HONE_PRECISION_F32 && TILE_HAS_BF16 ? HONE_PRECISION_BF16 : HONE_PRECISION_F32;
}

// Likewise among f32 and bf16.
INLINE hone_precision tile_float_arithmetic(hone_precision precision) {
    return tile_arithmetic(precision == HONE_PRECISION_INT8 ? HONE_PRECISION_BF16 : precision);
}

INLINE int word_values(hone_precision arithmetic) {
    return arithmetic == HONE_PRECISION_INT8 ? 4 : arithmetic == HONE_PRECISION_BF16 ? 2 : 1;
}

// Words of bf16 from two consecutive rows of depth.
INLINE vu32 words_from_rows(vf32 first, vf32 second) {
#if defined(__AVX512BF16__)
#define PAIR_OF(lane) ((lane) | ((lane) + LANES) << 16)
    return (vu32)_mm512_permutexvar_epi16((__m512i)(vu32){EACH_LANE(PAIR_OF)},
                                          (__m512i)_mm512_cvtne2ps_pbh(second, first));
#undef PAIR_OF
#else
    return halves_widen(vec_to_bf16(first)) | halves_widen(vec_to_bf16(second)) << 16;
#endif
}

// Strides count words.
typedef struct tile_operands {
    const void *left;
    int64_t left_row;  // from one row to the next
    int64_t left_step; // 1, or for a transposed operand its row length, with a left_row of 1
    const void *right;
    int64_t right_step;
    int64_t steps;
} tile_operands;

#if defined(__ARM_FEATURE_MATMUL_INT8) && TILE_HAS_BF16
#include "tile_arm.h"
#endif

// sums[row][vector] += left . right. The first three arguments must be constants, and the caller's own
// loops over `sums` unrolled, for the sums to stay in registers.
INLINE void tile_multiply(hone_precision arithmetic, int rows, int vectors, tile_operands operands,
                          vf32 sums[TILE_ROWS][TILE_VECTORS]) {
#if defined(TILE_HAS_SQUARES)
    if (arithmetic != HONE_PRECISION_F32 && rows % 2 == 0)
        operands = tile_multiply_squares(arithmetic, rows, vectors, operands, sums);
#endif
    const char *left = operands.left;
    const uint32_t *right = operands.right;
    for (int64_t step = operands.steps; step > 0; step--) {
        vu32 columns[TILE_VECTORS];
        UNROLLED_FOR (int vector = 0; vector < vectors; vector++)
            columns[vector] = (vu32)vec_load(right + vector * LANES);
        UNROLLED_FOR (int row = 0; row < rows; row++) {
            uint32_t word;
            memcpy(&word, left + 4 * operands.left_row * row, sizeof word);
            UNROLLED_FOR (int vector = 0; vector < vectors; vector++)
                sums[row][vector] =
                    words_multiply_add(arithmetic, sums[row][vector], word + (vu32){0}, columns[vector]);
        }
        left += 4 * operands.left_step;
        right += operands.right_step;
    }
}

// Transposes LANES x LANES words in place.
INLINE void words_transpose(vu32 square[LANES]) {
    UNROLLED_FOR (int round = 1; round < LANES; round *= 2) {
        vu32 mixed[LANES];
        UNROLLED_FOR (int i = 0; i < LANES / 2; i++) {
            mixed[2 * i] = VEC_MIX(square[i], square[i + LANES / 2], ZIP_FRONT);
            mixed[2 * i + 1] = VEC_MIX(square[i], square[i + LANES / 2], ZIP_BACK);
        }
        UNROLLED_FOR (int i = 0; i < LANES; i++)
            square[i] = mixed[i];
    }
}
