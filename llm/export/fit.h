// The search for the scales and codes that bring a quantised block closest to its values.
#pragma once

#include "plugins/common/dequantize.h"

// A block with its fields not yet packed.
typedef struct fitted_block {
    uint16_t scale, minimum; // half precision
    int8_t multipliers[BLOCK_MOST_GROUPS];
    uint8_t minimum_multipliers[BLOCK_MOST_GROUPS]; // these subtract
    uint8_t codes[256];
} fitted_block;

// The values must be finite. If they are too large, a scale or minimum is infinite.
void fit_block(hone_type type, const float *values, fitted_block *block);

// The nearest half-precision number, ties to even.
static inline uint16_t half_from_float(float value) {
    uint32_t bits = block_u32((block_address)&value, 0), magnitude = bits & 0x7fffffff, half = 0x7c00;
    if (magnitude < 0x38800000) {
        // Beside 0.5 a float's last place is a subnormal half's, so the addition does the rounding.
        float shifted = float_from_bits(magnitude) + 0.5f;
        half = block_u32((block_address)&shifted, 0) - 0x3f000000;
    } else if (magnitude < 0x47800000) {
        half = (magnitude - 0x38000000 + 0xfff + (magnitude >> 13 & 1)) >> 13;
    }
    return (uint16_t)(half | (bits >> 16 & 0x8000));
}
