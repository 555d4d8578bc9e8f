// Weights of any type as floats, on a little-endian host: blocks.h with the primitives that it asks for.
#pragma once

#include <hone/tensor.h>
#include <string.h>

// Callers give a constant type, so that each format's decoder is compiled without the others.
#define BLOCK_FUNCTION static inline __attribute__((always_inline))

enum { BLOCK_RUN = 32, BLOCK_MOST_GROUPS = 16 };

typedef const uint8_t *block_address;

BLOCK_FUNCTION uint32_t block_u16(block_address block, uint32_t offset) {
    uint16_t value;
    memcpy(&value, block + offset, sizeof value);
    return value;
}

BLOCK_FUNCTION uint32_t block_u32(block_address block, uint32_t offset) {
    uint32_t value;
    memcpy(&value, block + offset, sizeof value);
    return value;
}

static inline float float_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

#if defined(__AVX2__) && defined(__F16C__)
#include <immintrin.h>

typedef uint32_t block_words __attribute__((vector_size(32)));
#define BLOCK_LANES(first) ((block_words){0, 1, 2, 3, 4, 5, 6, 7})

BLOCK_FUNCTION block_words block_load8(block_address block, uint32_t offset, block_words lane) {
    (void)lane;
    return (block_words)_mm256_loadu_si256((const void *)(block + offset));
}

BLOCK_FUNCTION block_words block_load4(block_address block, uint32_t offset, block_words lane) {
    (void)lane;
    return (block_words)_mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)(block + offset)));
}

BLOCK_FUNCTION block_words block_lookup(block_words codes, uint32_t a, uint32_t b, uint32_t c, uint32_t d) {
    return (block_words)_mm256_shuffle_epi8((__m256i)(block_words){a, b, c, d, a, b, c, d}, (__m256i)codes);
}

static inline float float_from_half(uint32_t half) {
    return _cvtsh_ss((unsigned short)half);
}
#elif defined(__aarch64__)
#include <arm_neon.h>

typedef uint32_t block_words __attribute__((vector_size(16)));
#define BLOCK_LANES(first) ((block_words){0, 1, 2, 3} + (first))

BLOCK_FUNCTION block_words block_load8(block_address block, uint32_t offset, block_words lane) {
    return (block_words)vld1q_u8(block + offset + 4 * lane[0]);
}

BLOCK_FUNCTION block_words block_load4(block_address block, uint32_t offset, block_words lane) {
    (void)lane;
    return (block_words)vld1q_u8(block + offset);
}

BLOCK_FUNCTION block_words block_lookup(block_words codes, uint32_t a, uint32_t b, uint32_t c, uint32_t d) {
    return (block_words)vqtbl1q_u8((uint8x16_t)(block_words){a, b, c, d}, (uint8x16_t)codes);
}

static inline float float_from_half(uint32_t half) {
    return vcvt_f32_f16((float16x4_t)vdup_n_u16((uint16_t)half))[0];
}
#else
typedef uint32_t block_words;
#define BLOCK_LANES(first) (first)

BLOCK_FUNCTION block_words block_load8(block_address block, uint32_t offset, block_words lane) {
    return block_u32(block, offset + 4 * lane);
}

BLOCK_FUNCTION block_words block_load4(block_address block, uint32_t offset, block_words lane) {
    return block_u32(block, offset + 4 * (lane % 4));
}

BLOCK_FUNCTION block_words block_lookup(block_words codes, uint32_t a, uint32_t b, uint32_t c, uint32_t d) {
    const uint32_t table[] = {a, b, c, d};
    uint32_t result = 0;
    for (int shift = 0; shift < 32; shift += 8)
        result |= (uint32_t)((const uint8_t *)table)[(codes >> shift) & 15] << shift;
    return result;
}

static inline float float_from_half(uint32_t half) {
    uint32_t magnitude = half & 0x7fff;
    float value = magnitude < 0x400    ? (float)magnitude * 0x1p-24f
                  : magnitude < 0x7c00 ? float_from_bits((magnitude << 13) + 0x38000000)
                                       : float_from_bits(magnitude << 13 | 0x7f800000);
    return half & 0x8000 ? -value : value;
}
#endif

#include "plugins/common/blocks.h"

// A row of BLOCK_FORMATS. `group` is zero for a type that is not quantised.
typedef struct block_format {
    int group, zero, largest_code, scale_offset, minimum_offset;
} block_format;

BLOCK_FUNCTION block_format block_describe(hone_type type) {
#define BLOCK_CASE(name, ...)                                                                                \
    case HONE_##name:                                                                                        \
        return (block_format){__VA_ARGS__};
    switch (type) {
        BLOCK_FORMATS(BLOCK_CASE) // NOLINT(bugprone-branch-clone)
    default:
        return (block_format){0};
    }
#undef BLOCK_CASE
}

BLOCK_FUNCTION void block_run_codes(hone_type type, block_address block, int run, uint8_t codes[BLOCK_RUN]) {
    for (uint32_t first = 0; first < BLOCK_RUN / 4; first += sizeof(block_words) / 4) {
        block_words words = block_codes(type, block, run, BLOCK_LANES(first));
        memcpy(codes + (size_t)4 * first, &words, sizeof words);
    }
}

// With these, a value of the group is scale * (code - zero) + minimum.
BLOCK_FUNCTION float block_scale(hone_type type, block_address block, int group) {
    int8_t multiplier = (int8_t)(block_multipliers(type, block, group / 4) >> 8 * (group % 4));
    return float_from_half(block_u16(block, block_describe(type).scale_offset)) * multiplier;
}

BLOCK_FUNCTION float block_minimum(hone_type type, block_address block, int group) {
    int offset = block_describe(type).minimum_offset;
    int8_t multiplier = (int8_t)(block_minimum_multipliers(type, block, group / 4) >> 8 * (group % 4));
    return offset < 0 ? -0.0f : float_from_half(block_u16(block, offset)) * multiplier;
}

BLOCK_FUNCTION void dequantize_blocks(hone_type type, block_address block, float *values, int64_t count) {
    block_format format = block_describe(type);
    hone_type_info info = hone_type_describe(type);
    for (; count > 0; count -= info.block_elements, block += info.block_bytes) {
        uint8_t codes[BLOCK_RUN];
        for (int first = 0; first < info.block_elements; first += format.group) {
            if (first % BLOCK_RUN == 0)
                block_run_codes(type, block, first / BLOCK_RUN, codes);
            float scale = block_scale(type, block, first / format.group);
            float minimum = block_minimum(type, block, first / format.group);
            for (int i = 0; i < format.group; i++)
                *values++ = scale * (float)(codes[first % BLOCK_RUN + i] - format.zero) + minimum;
        }
    }
}

// Decodes `count` values, a whole number of blocks, of any type but I32. `data` needs no alignment.
static inline void dequantize_row(hone_type type, const void *data, float *values, int64_t count) {
#define BLOCK_CASE(name, ...)                                                                                \
    case HONE_##name:                                                                                        \
        dequantize_blocks(HONE_##name, bytes, values, count);                                                \
        break;
    block_address bytes = data;
    switch (type) {
        BLOCK_FORMATS(BLOCK_CASE)
    case HONE_F16:
        for (int64_t i = 0; i < count; i++)
            values[i] = float_from_half(block_u16(bytes + 2 * i, 0));
        break;
    case HONE_BF16:
        for (int64_t i = 0; i < count; i++)
            values[i] = float_from_bits(block_u16(bytes + 2 * i, 0) << 16);
        break;
    default:
        memcpy(values, data, (size_t)count * sizeof *values);
    }
#undef BLOCK_CASE
}
