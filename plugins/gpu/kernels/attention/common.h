// What all of attention's kernels share.
//
// A query sees two ranges of keys, told apart by their `kind`. In training they are its segment and its
// prefix. With a cache they are its neighbours and, under Self-Extend, the keys further off.
// Scores are in base 2 throughout.
#ifndef HONE_KERNELS_ATTENTION_COMMON_H
#define HONE_KERNELS_ATTENTION_COMMON_H

#include "plugins/gpu/kernels/interface.h"

STRUCT(attention_parameters) {
    uint32_t tokens, first_token; // the queries, which may be a piece of the launch's
    uint32_t key_rows, heads, kv_heads, head_size, window;
    uint32_t cached, divisor, neighbours; // Self-Extend is on where the divisor is above 1
    uint32_t block_rows;                  // the queries or keys that a group of a tiled pass has
    float scale, cap;
};

CONSTANT(RANGE_KINDS, 2);
CONSTANT(SEGMENT_COLUMNS, 4);
CONSTANT(PLACE_COLUMNS, 2);

// Rows of `scales`: what each operand is to be multiplied by, where it was brought into the range of F16.
CONSTANT(SCALE_OF_Q, 0);
CONSTANT(SCALE_OF_K, 1);
CONSTANT(SCALE_OF_V, 2);
CONSTANT(SCALE_OF_DY, 3);
CONSTANT(SCALE_COUNT, 4);

#ifdef DEVICE
#include "plugins/gpu/kernels/reduce.h"

// The first is so far below the second, which a running maximum starts from, that its weight is zero.
#define HIDDEN_SCORE (-3e38f)
#define LOWEST_SCORE (-1e38f)

STRUCT(row_range) {
    uint32_t begin, end;
};

DEVICE uint32_t load_count(view v, uint32_t index) {
    int32_t count = load_integer(v, index);
    return count < 0 ? 0u : to_uint(count);
}

// Bounds that reach outside what comes before the token are cut short.
DEVICE row_range segment_range(attention_parameters p, view segments, uint32_t token, uint32_t kind) {
    uint32_t end = p.first_token + token + 1u;
    uint32_t begin = smaller(load_count(segments, token * SEGMENT_COLUMNS), end - 1u);
    row_range range = {larger(begin, end - smaller(p.window, end)), end};
    if (kind == 0u)
        return range;
    uint32_t room = p.window - (end - range.begin);
    range.end = smaller(load_count(segments, token * SEGMENT_COLUMNS + 3u), range.begin);
    begin = smaller(load_count(segments, token * SEGMENT_COLUMNS + 2u), range.end);
    range.begin = larger(begin, range.end - smaller(room, range.end));
    return range;
}

// The rows of a token's sequence, up to its own. A place outside the cache has none.
DEVICE row_range sequence_rows(attention_parameters p, view places, uint32_t token) {
    uint32_t base = load_u32(places, token * PLACE_COLUMNS * 4u);
    uint32_t position = load_u32(places, token * PLACE_COLUMNS * 4u + 4u);
    bool inside = base < p.key_rows && position < p.key_rows - base;
    row_range rows = {inside ? base : 0u, inside ? base + position + 1u : 0u};
    return rows;
}

DEVICE row_range last_rows(row_range rows, uint32_t most) {
    rows.begin = rows.end - smaller(rows.end - rows.begin, most);
    return rows;
}

DEVICE row_range cached_range(attention_parameters p, row_range sequence, uint32_t kind) {
    row_range seen = last_rows(sequence, p.window);
    uint32_t middle = p.divisor > 1u ? last_rows(seen, p.neighbours).begin : seen.begin;
    row_range range = {kind == 0u ? middle : seen.begin, kind == 0u ? seen.end : middle};
    return range;
}

DEVICE bool range_holds(row_range range, uint32_t row) {
    return row - range.begin < range.end - range.begin;
}

// `ranges` is tokens x RANGE_KINDS of these.
DEVICE row_range load_range(attention_parameters p, view ranges, uint32_t token, uint32_t kind) {
    uint32_t byte = (smaller(token, p.tokens - 1u) * RANGE_KINDS + kind) * 8u;
    row_range range = {load_u32(ranges, byte), load_u32(ranges, byte + 4u)};
    range.end = token < p.tokens ? range.end : range.begin;
    return range;
}

// What a block of queries has to do with keys, or one of keys with queries: `hull` takes in all those that
// any of its rows meets, and all of its rows meet those in `clear`. `spans` is blocks x RANGE_KINDS of these.
STRUCT(block_span) {
    row_range hull, clear;
};

DEVICE block_span load_span(view spans, uint32_t block, uint32_t kind) {
    quad words = load_u128(spans, (block * RANGE_KINDS + kind) * 16u);
    block_span span = {{words.at[0], words.at[1]}, {words.at[2], words.at[3]}};
    return span;
}

// Floats are in the order of their bits, and the offset keeps these clear of subnormals.
DEVICE uint32_t last_in_group(uint32_t row) {
    return float_bits(team_maximum(bits_float(row + 0x800000u), GROUP_THREADS)) - 0x800000u;
}

DEVICE uint32_t first_in_group(uint32_t row) {
    return 0x40000000u - last_in_group(0x40000000u - row);
}

// What a hull grows from.
DEVICE row_range no_rows(attention_parameters p) {
    row_range none = {p.key_rows, 0u};
    return none;
}

DEVICE row_range hull_of(row_range hull, row_range rows) {
    row_range wider = {smaller(hull.begin, rows.begin), larger(hull.end, rows.end)};
    return rows.begin < rows.end ? wider : hull;
}

DEVICE row_range group_hull(row_range hull) {
    row_range whole = {first_in_group(hull.begin), last_in_group(hull.end)};
    return whole;
}

// cap tanh(score / cap). With a divisor between 1 and 2, Newton's steps are far shorter than a division.
DEVICE float capped_score(attention_parameters p, float score) {
    float power = exp2f(fabsf(score) * (-2.0f * LOG2_E / p.cap));
    float inverse = 16.0f / 17.0f - 8.0f / 17.0f * power;
    UNROLL
    for (uint32_t i = 0u; i < 3u; i++) {
        inverse *= 2.0f - (1.0f + power) * inverse;
    }
    return (score < 0.0f ? power - 1.0f : 1.0f - power) * inverse * p.cap;
}

// Weights are relative to one of the scores or less, so this only changes the total where there were none.
DEVICE float least_divisor(float total) {
    return fmaxf(total, 1.0f);
}

DEVICE float scale_of(view scales, uint32_t operand) {
    return scales.present ? bits_float(load_u32(scales, operand * 4u)) : 1.0f;
}
#endif

#endif
