// What passes.h and the two ways of multiplying for it have in common.
#ifndef HONE_KERNELS_ATTENTION_TILING_H
#define HONE_KERNELS_ATTENTION_TILING_H

#include "plugins/gpu/kernels/attention/common.h"

CONSTANT(PASS_FORWARD, 0);
CONSTANT(PASS_QUERIES, 1); // their gradient
CONSTANT(PASS_KEYS, 2);    // theirs, and the values'

// How a kernel divides its work. All of it is constant when the kernel is compiled.
STRUCT(tiling) {
    uint32_t head_size;         // at the most
    uint32_t block_rows;        // that the group owns
    uint32_t own_rows;          // of those, worked on at a time
    uint32_t tile_rows;         // of the others, brought in at a time
    uint32_t step_rows;         // of those, scored at a time
    uint32_t slice;             // columns of the results, summed at a time
    uint32_t scores, row_slots; // that a thread has, and of how many own rows
    uint32_t column_slots;      // after this many of its scores, their columns repeat
    float weight_shift;         // the backward multiplies weights by 2 to this power,
    float damping;              // and the gradients of weights by this
};

// A step of a pass: where its own rows, its others and its slice begin, and the span that it is in.
STRUCT(meeting) {
    bool of_keys;
    uint32_t head; // of the queries
    uint32_t block, kind, own, other, column;
    block_span span;
};

// The group has one of `heads`. Blocks with the most to do come first: late queries, and early keys.
DEVICE meeting first_meeting(attention_parameters p, tiling t, bool of_keys, uint32_t heads) {
    uint32_t block = of_keys ? GROUP / heads : (p.tokens - 1u) / t.block_rows - GROUP / heads;
    meeting m = {of_keys, GROUP % heads, block, 0u, 0u, 0u, 0u, {{0u, 0u}, {0u, 0u}}};
    return m;
}

DEVICE float score_scale(attention_parameters p, view scales) {
    return p.scale * scale_of(scales, SCALE_OF_Q) * scale_of(scales, SCALE_OF_K);
}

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

// The same, from a step's own rows on.
DEVICE head_rows own_rows(attention_parameters p, view matrix, meeting m) {
    uint32_t heads = m.of_keys ? p.kv_heads : p.heads;
    head_rows rows =
        rows_of_head(p, matrix, heads, GROUP % heads, (m.of_keys ? p.key_rows : p.tokens) - m.own);
    rows.first += m.own * rows.stride;
    return rows;
}

// The same, up to the end of a step's span.
DEVICE head_rows other_rows(attention_parameters p, view matrix, meeting m) {
    uint32_t head = m.of_keys ? m.head : m.head / (p.heads / p.kv_heads);
    return rows_of_head(p, matrix, m.of_keys ? p.heads : p.kv_heads, head, m.span.hull.end);
}

// Weights are at most 2 to this power.
#define MOST_LAG 8.0f

// A block is done in shares that fit the registers: t.own_rows by t.slice. Where there is only one, the
// compiler can tell, and does not spend registers on what a loop would have in common.
#define EACH_SHARE_OF_BLOCK(m, count)                                                                        \
    for (uint32_t down = 0u; down < t.block_rows && (m.own = m.block * t.block_rows + down) < (count);       \
         down += t.own_rows)                                                                                 \
        for (m.column = 0u; m.column < t.head_size && m.column < p.head_size; m.column += t.slice)

#endif
