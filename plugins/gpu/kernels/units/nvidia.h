// units.h on mma.sync and ldmatrix, after "Warp level matrix multiply-accumulate instructions" in the PTX
// ISA. A tile is four 8 x 8 quarters. Of each, a thread has two neighbouring values in row lane / 4.
#pragma once

#include "plugins/gpu/kernels/units/nvidia_instructions.h"

CONSTANT(TILE_LANES, 32);
CONSTANT(TILE_WORDS, 4);
CONSTANT(TILE_ROWS, 2);
CONSTANT(TILE_FIRST_MATE, 1);
CONSTANT(TILE_LAST_MATE, 2);
#include "plugins/gpu/kernels/units/registers.h"

#if __CUDA_ARCH__ >= 800
#define TILE_TYPE HONE_BF16
#define TILE_FETCH(array, index, v, byte) cp_async_16((array) + (index), view_address(v, byte))
#define tile_fetches_wait cp_async_wait_all
#define tile_pair cvt_bf16x2
#else
#define TILE_TYPE HONE_F16
#define TILE_FETCH(array, index, v, byte) tile_put(array, index, load_u128(v, byte))
#define tile_fetches_wait()
#define tile_pair(low, high) (float_half(low) | float_half(high) << 16)
#endif

DEVICE uint32_t tile_row_slot(uint32_t i) {
    return i / 2u % 2u;
}

DEVICE uint32_t tile_row(uint32_t i) {
    return THREAD % 32u / 4u + tile_row_slot(i) * 8u;
}

DEVICE uint32_t tile_column(uint32_t i) {
    return THREAD % 4u * 2u + i % 2u + i / 4u * 8u;
}

// Each eight lanes name the rows of one quarter. A right operand is two of the instruction's, one after the
// other.
DEVICE tile_operand tile_load(const tile_quad *first, uint32_t stride, bool transposed, bool right) {
    uint32_t quarter = THREAD % 32u / 8u;
    bool down_first = right == transposed;
    uint32_t down = down_first ? quarter % 2u : quarter / 2u;
    uint32_t across = down_first ? quarter / 2u : quarter % 2u;
    const tile_quad *row = first + (down * 8u + THREAD % 8u) * stride + across;
    tile_operand operand;
    if (transposed)
        ldmatrix_x4_trans(operand.at, row);
    else
        ldmatrix_x4(operand.at, row);
    return operand;
}

DEVICE tile_sums tile_multiply(tile_sums sums, tile_left left, tile_right right) {
    UNROLL
    for (uint32_t side = 0u; side < 2u; side++) {
#if __CUDA_ARCH__ >= 800
        mma_m16n8k16_bf16(sums.at + 4u * side, left.at, right.at + 2u * side);
#else
        mma_m16n8k8_f16(sums.at + 4u * side, left.at, right.at + 2u * side);
        mma_m16n8k8_f16(sums.at + 4u * side, left.at + 2u, right.at + 2u * side + 1u);
#endif
    }
    return sums;
}

DEVICE tile_left tile_as_left(tile_values values) {
    tile_left left;
    UNROLL
    for (uint32_t i = 0u; i < TILE_WORDS; i++) {
        left.at[i] = tile_pair(values.at[2u * i], values.at[2u * i + 1u]);
    }
    return left;
}
