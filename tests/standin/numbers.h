// The 16-bit formats, as the hardware converts them.
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

static inline uint32_t float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float bits_float(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline float bfloat_value(uint32_t bits) {
    return bits_float(bits << 16);
}

static inline uint32_t nearest_bfloat(float value) {
    uint32_t bits = float_bits(value);
    return isnan(value) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

static inline float half_float(uint32_t bits) {
    uint32_t size = bits & 0x7fff;
    float value = size < 0x400 ? (float)size * 0x1p-24f
                               : bits_float((size << 13) + ((size < 0x7c00 ? 112 : 224) << 23));
    return bits_float(float_bits(value) | (bits & 0x8000) << 16);
}

static inline uint32_t float_half(float value) {
    uint32_t sign = float_bits(value) >> 16 & 0x8000, size = float_bits(fabsf(value));
    if (!(fabsf(value) < 65520))
        return sign | (isnan(value) ? 0x7fff : 0x7c00);
    if (fabsf(value) < 0x1p-14f)
        return sign | (uint32_t)rintf(fabsf(value) * 0x1p24f);
    return sign | (size - (112 << 23) + 0xfff + (size >> 13 & 1)) >> 13;
}
