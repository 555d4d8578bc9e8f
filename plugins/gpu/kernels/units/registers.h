// The part of units.h that is common to CUDA and HIP, where a tile is an array of registers in a known
// layout. Whoever includes it has given TILE_LANES and TILE_WORDS, and goes on to define tile_load.
#pragma once

#define TILE_UNITS
CONSTANT(TILE_VALUES, 256 / TILE_LANES);

STRUCT(tile_quad) {
    uint32_t at[4] ALIGNED;
};

STRUCT(tile_operand) {
    uint32_t at[TILE_WORDS];
};

STRUCT(tile_values) {
    float at[TILE_VALUES];
};

#define tile_left tile_operand
#define tile_right tile_operand
#define tile_sums tile_values
#define tile_open(sums) (sums)
#define tile_close(values) (values)
#define TILE_LOAD_LEFT(to, array, first, stride, transposed)                                                 \
    ((to) = tile_load((array) + (first), stride, transposed, false))
#define TILE_LOAD_RIGHT(to, array, first, stride, transposed)                                                \
    ((to) = tile_load((array) + (first), stride, transposed, true))
#define TILE_STORE(sums, array, first, stride)                                                               \
    EACH_TILE_VALUE (value)                                                                                  \
    (array)[(first) + tile_row(value) * (stride) + tile_column(value) / 4u].at[tile_column(value) % 4u] =    \
        float_bits((sums).at[value])

DEVICE void tile_put(tile_quad *array, uint32_t index, quad words) {
    tile_quad whole = {{words.at[0], words.at[1], words.at[2], words.at[3]}};
    array[index] = whole;
}

DEVICE quad tile_get(const tile_quad *array, uint32_t index) {
    tile_quad whole = array[index];
    quad words = {{whole.at[0], whole.at[1], whole.at[2], whole.at[3]}};
    return words;
}

DEVICE tile_sums tile_zero() {
    tile_sums zeros = {{0.0f}};
    return zeros;
}

DEVICE tile_sums tile_times(tile_sums sums, tile_sums factors) {
    EACH_TILE_VALUE (i)
        sums.at[i] *= factors.at[i];
    return sums;
}
