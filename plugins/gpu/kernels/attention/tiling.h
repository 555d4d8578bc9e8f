// What passes.h and the two ways of multiplying for it have in common.
#ifndef HONE_KERNELS_ATTENTION_TILING_H
#define HONE_KERNELS_ATTENTION_TILING_H

#include "plugins/gpu/kernels/attention/common.h"

CONSTANT(PASS_FORWARD, 0);
CONSTANT(PASS_QUERIES, 1); // their gradient
CONSTANT(PASS_KEYS, 2);    // theirs, and the values'

// How a kernel divides its work. All of it is constant when the kernel is compiled.
STRUCT(tiling) {
    uint32_t head_size;         // as padded, where that matters
    uint32_t own_rows;          // that the group works on at a time
    uint32_t tile_rows;         // of the others, brought in at a time
    uint32_t step_rows;         // of those, scored at a time
    uint32_t slice;             // columns of the results, summed at a time
    uint32_t scores, row_slots; // that a thread has, and of how many own rows
    uint32_t column_slots;      // after this many of its scores, their columns repeat
    float weight_shift;         // the backward multiplies weights by 2 to this power,
    float damping;              // and the gradients of weights by this
};

// One head of `count` rows, whose first value is at `first`.
STRUCT(head_rows) {
    view matrix;
    uint32_t first, stride, count, size;
};

DEVICE head_rows rows_of_head(attention_parameters p, view matrix, uint32_t heads, uint32_t head,
                              uint32_t count) {
    head_rows rows = {matrix, head * p.head_size, heads * p.head_size, count, p.head_size};
    return rows;
}

DEVICE head_rows rows_from(head_rows rows, uint32_t row) {
    rows.first += row * rows.stride;
    rows.count -= row;
    return rows;
}

// A step's others begin at `row`, which is `distance` past those of the first step. They are `bring`'s a or
// b.
STRUCT(tile_place) {
    uint32_t row, distance, operand;
};

DEVICE tile_place place_of(block_span span, uint32_t row, uint32_t operand) {
    tile_place place = {row, row - span.hull.begin, operand};
    return place;
}

// The first own row and the first other row of a step.
STRUCT(meeting) {
    bool of_keys;
    uint32_t kind, own, other;
    row_range clear;
};

// Weights are at most 2 to this power.
#define MOST_LAG 8.0f

// A block is done in shares that fit the registers: t.own_rows from `own` on, and t.slice from `column` on.
#define EACH_SHARE_OF_BLOCK(own, column, count)                                                              \
    for (uint32_t own = block * p.block_rows; own < smaller((block + 1u) * p.block_rows, count);             \
         own += t.own_rows)                                                                                  \
        for (uint32_t column = 0u; column < p.head_size; column += t.slice)

#define EACH_INDEX(i, count)                                                                                 \
    UNROLL                                                                                                   \
    for (uint32_t i = 0u; i < (count); i++) // NOLINT(bugprone-macro-parentheses)

#endif
