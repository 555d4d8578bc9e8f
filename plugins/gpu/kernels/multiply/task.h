// A group's share of a product, whatever arithmetic it is done in.
#ifndef HONE_KERNELS_MULTIPLY_TASK_H
#define HONE_KERNELS_MULTIPLY_TASK_H

#include "plugins/gpu/kernels/range.h"

// Groups that run at the same time go down a band of this many tiles, and so share operands in the cache.
CONSTANT(BAND_TILES, 8);

STRUCT(multiply_task) {
    uint32_t row, column, split;
    uint32_t begin, end; // of the sum
};

DEVICE uint32_t tile_width(uint32_t side, uint32_t variant) {
    return (variant & MULTIPLY_NARROW) != 0u ? side / NARROWING : side;
}

DEVICE multiply_task find_task(multiply_parameters p, uint32_t height, uint32_t width) {
    uint32_t down = (p.rows + height - 1u) / height;
    uint32_t across = (p.columns + width - 1u) / width;
    uint32_t split = GROUP / (down * across);
    uint32_t band = GROUP % (down * across) / (BAND_TILES * across) * BAND_TILES;
    uint32_t within = GROUP % (down * across) - band * across;
    uint32_t band_tiles = smaller(BAND_TILES, down - band);
    multiply_task task = {(band + within % band_tiles) * height, within / band_tiles * width, split,
                          split * p.split_depth, smaller((split + 1u) * p.split_depth, p.depth)};
    return task;
}

// The octet of an operand that is `row` and `column` into what a step takes of it, as the operand is stored.
// `first` and `count` are along the axis that c has too.
STRUCT(operand_place) {
    uint32_t index;
    bool inside;
};

DEVICE operand_place find_octet(bool transposed, uint32_t stride, uint32_t first, uint32_t count,
                                uint32_t step, uint32_t end, uint32_t row, uint32_t column) {
    row += transposed ? step : first;
    column += transposed ? first : step;
    operand_place place = {row * stride + column,
                           row < (transposed ? end : count) && column < (transposed ? count : end)};
    return place;
}

// `row` and `column` are within the tile.
DEVICE void store_product(multiply_parameters p, multiply_task task, view addend, view c, uint32_t row,
                          uint32_t column, octet sums, float factor) {
    row += task.row;
    column += task.column;
    if (row >= p.rows || column >= p.columns)
        return;
    octet values = zero_octet();
    if (addend.present)
        values = load_octet(addend, row * p.addend_stride + column, p.columns - column);
    EACH_OF_OCTET (i)
        values.at[i] += sums.at[i] * factor;
    c.adds = false; // the host makes c the addend
    store_octet(c, (task.split * p.rows + row) * p.c_stride + column, p.columns - column, values);
}

#endif
