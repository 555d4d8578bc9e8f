// One matrix instruction each: c += a b. Arrays are registers, in the instruction's order.
#pragma once

#define MATRIX_INSTRUCTION(name, builtin, sum_count, word_count, ...)                                        \
    DEVICE void name(float c[sum_count], const uint32_t a[word_count], const uint32_t b[word_count]) {       \
        float __attribute__((vector_size(4 * (sum_count)))) sums;                                            \
        short __attribute__((vector_size(4 * (word_count)))) left, right;                                    \
        __builtin_memcpy(&sums, c, sizeof sums);                                                             \
        __builtin_memcpy(&left, a, sizeof left);                                                             \
        __builtin_memcpy(&right, b, sizeof right);                                                           \
        sums = builtin(left, right, __VA_ARGS__);                                                            \
        __builtin_memcpy(c, &sums, sizeof sums);                                                             \
    }

#if defined(__GFX9__)
MATRIX_INSTRUCTION(mfma_16x16x16_bf16, __builtin_amdgcn_mfma_f32_16x16x16bf16_1k, 4, 2, sums, 0, 0, 0)
#elif defined(__GFX11__)
MATRIX_INSTRUCTION(wmma11_bf16, __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32, 8, 8, sums)
#else
MATRIX_INSTRUCTION(wmma12_bf16, __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12, 8, 4, sums)
#endif
