// units.h on MFMA (CDNA) and WMMA (RDNA 3 and 4), after AMD's instruction set guides.
//
// These give a lane one column of the result. So the operands trade places, and a lane has consecutive values
// of row lane % 16, in sums and operands alike. RDNA 3 differs twice: both halves of a wave hold whole rows
// of an operand, and they get alternate results, which the order of the right operand's rows undoes.
#pragma once

#include "plugins/gpu/kernels/units/amd_instructions.h"

#if defined(__GFX9__)
CONSTANT(TILE_LANES, 64);
CONSTANT(TILE_WORDS, 2);
#define tile_instruction mfma_16x16x16_bf16
#elif defined(__GFX11__)
CONSTANT(TILE_LANES, 32);
CONSTANT(TILE_WORDS, 8);
#define tile_instruction wmma11_bf16
#else
CONSTANT(TILE_LANES, 32);
CONSTANT(TILE_WORDS, 4);
#define tile_instruction wmma12_bf16
#endif
CONSTANT(TILE_ROWS, 1);
CONSTANT(TILE_FIRST_MATE, 16);
CONSTANT(TILE_LAST_MATE, TILE_LANES / 2);
CONSTANT(TILE_WHOLE_ROWS, TILE_WORDS == 8);
#include "plugins/gpu/kernels/units/registers.h"

#define TILE_TYPE HONE_BF16
#define TILE_FETCH(array, index, v, byte) tile_put(array, index, load_u128(v, byte))
#define tile_fetches_wait()
#define tile_pair bfloat_pair
#define tile_row_slot(i) 0u
#define tile_row(i) (THREAD % 16u)

DEVICE uint32_t tile_column(uint32_t i) {
    return THREAD % TILE_LANES / 16u * TILE_VALUES + i;
}

DEVICE uint32_t tile_element(const tile_quad *row, uint32_t column) {
    unsigned short value;
    __builtin_memcpy(&value, (const char *)row + 2u * column, sizeof value);
    return value;
}

DEVICE tile_operand tile_load(const tile_quad *first, uint32_t stride, bool transposed, bool right) {
    uint32_t row = TILE_WHOLE_ROWS && right ? THREAD % 2u * 8u + THREAD % 16u / 2u : THREAD % 16u;
    uint32_t column = TILE_WHOLE_ROWS ? 0u : tile_column(0u);
    tile_operand operand;
    UNROLL
    for (uint32_t i = 0u; i < TILE_WORDS; i++) {
        const tile_quad *down = first + (column + 2u * i) * stride;
        operand.at[i] = transposed ? tile_element(down, row) | tile_element(down + stride, row) << 16
                                   : first[row * stride + column / 8u + i / 4u].at[column % 8u / 2u + i % 4u];
    }
    return operand;
}

DEVICE tile_sums tile_multiply(tile_sums sums, tile_left left, tile_right right) {
    tile_instruction(sums.at, right.at, left.at);
    return sums;
}

DEVICE tile_left tile_as_left(tile_values values) {
    tile_left left;
    UNROLL
    for (uint32_t i = 0u; i < TILE_VALUES / 2u; i++) {
        uint32_t own = tile_pair(values.at[2u * i], values.at[2u * i + 1u]);
#if defined(__GFX11__)
        uint32_t other = float_bits(exchange(bits_float(own), 16u));
        left.at[i] = THREAD % 32u < 16u ? own : other;
        left.at[i + 4u] = THREAD % 32u < 16u ? other : own;
#else
        left.at[i] = own;
#endif
    }
    return left;
}
