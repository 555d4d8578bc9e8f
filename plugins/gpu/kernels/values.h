// F32, F16 and BF16 operands as floats: one at a time, or eight, which is 16 or 32 bytes of memory.
#ifndef HONE_KERNELS_VALUES_H
#define HONE_KERNELS_VALUES_H

#include "plugins/gpu/kernels/interface.h"
#include "plugins/gpu/type_table.h"

#define TYPE_CONSTANT(name, number, elements, bytes) CONSTANT(HONE_##name, number);
HONE_TYPES(TYPE_CONSTANT)

#define LOG2_E 1.44269504089f

#define EACH_INDEX(i, count)                                                                                 \
    UNROLL                                                                                                   \
    for (uint32_t i = 0u; i < (count); i++) // NOLINT(bugprone-macro-parentheses)
#define EACH_OF_OCTET(i) EACH_INDEX (i, OCTET)

// A loop whose count is known only once the variant is.
#define EACH_BELOW(i, count, most)                                                                           \
    UNROLL                                                                                                   \
    for (uint32_t i = 0u; i < (most); i++) /* NOLINT(bugprone-macro-parentheses) */                          \
        if ((i) < (count))

STRUCT(octet) {
    float at[OCTET];
};

DEVICE uint32_t smaller(uint32_t a, uint32_t b) {
    return a < b ? a : b;
}

DEVICE uint32_t larger(uint32_t a, uint32_t b) {
    return a < b ? b : a;
}

DEVICE uint32_t octets_in(uint32_t count) {
    return (count + OCTET - 1u) / OCTET;
}

// In a dispatch whose groups have GROUP_THREADS threads.
DEVICE uint32_t thread_in_dispatch() {
    return GROUP * GROUP_THREADS + THREAD;
}

DEVICE octet zero_octet() {
    octet zeros;
    EACH_OF_OCTET (i)
        zeros.at[i] = 0.0f;
    return zeros;
}

DEVICE octet scale_octet(octet values, float scale) {
    EACH_OF_OCTET (i)
        values.at[i] *= scale;
    return values;
}

// To the nearest, with ties to even. A NaN stays one.
DEVICE uint32_t float_bfloat(float value) {
    uint32_t bits = float_bits(value);
    return (bits & 0x7fffffffu) > 0x7f800000u ? 0x7fc0u : (bits + 0x7fffu + ((bits >> 16) & 1u)) >> 16;
}

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
#include "plugins/gpu/kernels/units/nvidia_instructions.h"
#define bfloat_pair cvt_bf16x2
#else
#define bfloat_pair(low, high) (float_bfloat(low) | float_bfloat(high) << 16)
#endif

// The f16 scale of a quantised block. It is often subnormal: in Q6_K, wherever the weights are below 0.25.
DEVICE float scale_float(uint32_t bits) {
#ifdef HALVES_MAY_FLUSH
    float subnormal =
        to_float(bits & 0x3ffu) * ((bits & 0x8000u) != 0u ? -1.0f : 1.0f) * (1.0f / 16777216.0f);
    return (bits & 0x7c00u) == 0u ? subnormal : half_float(bits);
#else
    return half_float(bits);
#endif
}

DEVICE float widen(uint32_t type, uint32_t bits) {
    return type == HONE_F16 ? half_float(bits) : bits_float(bits << 16);
}

DEVICE uint32_t narrow(uint32_t type, float value) {
    return type == HONE_F16 ? float_half(value) : float_bfloat(value);
}

DEVICE int32_t load_integer(view v, uint32_t index) {
    return to_int(load_u32(v, index * 4u));
}

DEVICE float load_value(view v, uint32_t index) {
    return v.type == HONE_F32 ? bits_float(load_u32(v, index * 4u)) : widen(v.type, load_u16(v, index * 2u));
}

DEVICE void overwrite_value(view v, uint32_t index, float value) {
    if (v.type == HONE_F32)
        store_u32(v, index * 4u, float_bits(value));
    else
        store_u16(v, index * 2u, narrow(v.type, value));
}

DEVICE void store_value(view v, uint32_t index, float value) {
    overwrite_value(v, index, v.adds ? value + load_value(v, index) : value);
}

DEVICE bool is_whole_octet(view v, uint32_t index, uint32_t count) {
    return count >= OCTET && is_aligned(v, index * (v.type == HONE_F32 ? 4u : 2u), 16u);
}

// For an octet that is known to be whole and aligned.
DEVICE octet load_whole_octet(view v, uint32_t index) {
    octet values;
    if (v.type == HONE_F32) {
        quad low = load_u128(v, index * 4u);
        quad high = load_u128(v, index * 4u + 16u);
        EACH_OF_OCTET (i)
            values.at[i] = bits_float(i < 4u ? low.at[i % 4u] : high.at[i % 4u]);
    } else {
        quad pairs = load_u128(v, index * 2u);
        if (v.type == HONE_F16) {
            EACH_OF_OCTET (i)
                values.at[i] = half_float((pairs.at[i / 2u] >> (i % 2u * 16u)) & 0xffffu);
        } else {
            EACH_OF_OCTET (i)
                values.at[i] =
                    bits_float(i % 2u == 0u ? pairs.at[i / 2u] << 16 : pairs.at[i / 2u] & 0xffff0000u);
        }
    }
    return values;
}

DEVICE void overwrite_whole_octet(view v, uint32_t index, octet values) {
    quad words;
    if (v.type == HONE_F32) {
        EACH_OF_OCTET (i) {
            words.at[i % 4u] = float_bits(values.at[i]);
            if (i % 4u == 3u)
                store_u128(v, (index + i - 3u) * 4u, words);
        }
    } else {
        UNROLL
        for (uint32_t i = 0u; i < 4u; i++) {
            float low = values.at[2u * i];
            float high = values.at[2u * i + 1u];
            words.at[i] =
                v.type == HONE_F16 ? float_half(low) | float_half(high) << 16 : bfloat_pair(low, high);
        }
        store_u128(v, index * 2u, words);
    }
}

// The first `count` values from `index` on, up to eight, and then zeros.
DEVICE octet load_octet(view v, uint32_t index, uint32_t count) {
    if (is_whole_octet(v, index, count))
        return load_whole_octet(v, index);
    octet values;
    EACH_OF_OCTET (i)
        values.at[i] = i < count ? load_value(v, index + i) : 0.0f;
    return values;
}

DEVICE void store_octet(view v, uint32_t index, uint32_t count, octet values) {
    if (v.adds) {
        octet before = load_octet(v, index, count);
        EACH_OF_OCTET (i)
            values.at[i] += before.at[i];
    }
    if (is_whole_octet(v, index, count)) {
        overwrite_whole_octet(v, index, values);
        return;
    }
    EACH_OF_OCTET (i) {
        if (i < count)
            overwrite_value(v, index + i, values.at[i]);
    }
}

#endif
