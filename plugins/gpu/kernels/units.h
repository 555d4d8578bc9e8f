// Matrix units, as products of 16 x 16 tiles. A kernel that uses them needs GPU_MATRIX_UNITS, has
// GROUP_THREADS threads, and stands under `#ifdef TILE_UNITS`, which a target without them leaves undefined.
//
// A wave is TILE_LANES consecutive threads, 32 or 64, which hold tiles together. Operands are of TILE_TYPE:
// BF16, or F16, which callers must scale into its range.
//
//     tile_quad                   eight operand values, as an element of a SHARED array
//     tile_put(array, index, q)   stores a quad there
//     TILE_FETCH(array, index, v, byte)
//                                 the same, from an aligned place in an operand. It may arrive later
//     tile_fetches_wait()         after this and then a barrier, all fetches have arrived
//     tile_pair(low, high)        two floats as a word of such a quad
//
//     tile_left, tile_right       operands
//     TILE_LOAD_LEFT(to, array, first, stride, transposed), TILE_LOAD_RIGHT
//                                 loads 16 rows of two quads, `stride` quads apart; an odd stride meets no
//                                 bank twice. The sum runs along those rows or, if `transposed`, down their
//                                 columns
//     tile_sums                   f32 sums, in a layout that may be the driver's secret
//     tile_zero()
//     tile_multiply(sums, left, right)    sums + left right^T
//     tile_times(sums, factors)           element by element, of two tile_sums
//     TILE_STORE(sums, array, first, stride)   writes 16 rows of four quads of floats
//     tile_get(array, index)              reads a quad back
//
//     tile_values                 `float at[TILE_VALUES]`, a thread's share of a tile in a known layout
//     tile_open(sums), tile_close(values), tile_as_left(values)
//                                 conversions. They are free, except with cooperative matrices, where they go
//                                 through shared memory; so every thread of the GROUP calls them together
//     tile_row(i), tile_column(i) of at[i]. at[2j] and at[2j + 1] are an even column and the next
//     TILE_ROWS, tile_row_slot(i) how many rows a thread has values of, and which of them at[i] is in
//     tile_row_sum(value), tile_row_maximum(value)   over the threads that share a row
//
// All threads of a wave call each of these together, except those that deal in single quads and words.
#ifndef HONE_KERNELS_UNITS_H
#define HONE_KERNELS_UNITS_H

#include "plugins/gpu/kernels/values.h"

CONSTANT(TILE, 16);

#define EACH_TILE_VALUE(i) EACH_INDEX (i, TILE_VALUES)

#if defined(COOPERATIVE_MATRICES)
#include "plugins/gpu/kernels/units/cooperative.h"
#elif defined(__CUDA_ARCH__)
#include "plugins/gpu/kernels/units/nvidia.h"
#elif defined(__GFX9__) || defined(__GFX11__) || defined(__GFX12__)
#include "plugins/gpu/kernels/units/amd.h"
#endif

#ifdef TILE_UNITS
DEVICE float tile_row_sum(float value) {
    UNROLL
    for (uint32_t mask = TILE_FIRST_MATE; mask <= TILE_LAST_MATE; mask *= 2u) {
        value += exchange(value, mask);
    }
    return value;
}

DEVICE float tile_row_maximum(float value) {
    UNROLL
    for (uint32_t mask = TILE_FIRST_MATE; mask <= TILE_LAST_MATE; mask *= 2u) {
        value = fmaxf(value, exchange(value, mask));
    }
    return value;
}
#endif

#endif
