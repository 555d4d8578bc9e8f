// What the tiled passes of attention read beside their operands. See attention/common.h for the terms.
#include "plugins/gpu/kernels/attention/common.h"

CONSTANT(DELTA_TEAM, 8);

#ifdef DEVICE
#include "plugins/gpu/kernels/range.h"

DEVICE void store_span(view spans, block_span span) {
    quad words = {{span.hull.begin, span.hull.end, span.clear.begin, span.clear.end}};
    if (THREAD == 0u)
        store_u128(spans, GROUP * 16u, words);
}

// Each query's ranges, from its segment or place, and each block's spans. A group has one kind of one block.
// It also gathers the operands' scales into one view, since the passes have no room for four.
KERNEL void attention_ranges(attention_parameters p, uint32_t variant, view places, view ranges, view spans,
                             view scales, view largest_q, view largest_k, view largest_v, view largest_dy) {
    if (scales.present && thread_in_dispatch() == 0u) {
        quad units = {{float_bits(range_unit(largest_q)), float_bits(range_unit(largest_k)),
                       float_bits(range_unit(largest_v)), float_bits(range_unit(largest_dy))}};
        store_u128(scales, 0u, units);
    }
    uint32_t kind = GROUP % RANGE_KINDS;
    uint32_t token = smaller(GROUP / RANGE_KINDS * p.block_rows + THREAD % p.block_rows, p.tokens - 1u);
    row_range range = p.cached != 0u ? cached_range(p, sequence_rows(p, places, token), kind)
                                     : segment_range(p, places, token, kind);
    if (token == GROUP / RANGE_KINDS * p.block_rows + THREAD) {
        store_u32(ranges, (token * RANGE_KINDS + kind) * 8u, range.begin);
        store_u32(ranges, (token * RANGE_KINDS + kind) * 8u + 4u, range.end);
    }
    block_span span;
    span.hull = group_hull(hull_of(no_rows(p), range));
    span.clear.begin = last_in_group(range.begin);
    span.clear.end = first_in_group(range.end);
    store_span(spans, span);
}

// The same for blocks of keys. The queries that see a whole block count as clear only if they have no gaps.
KERNEL void attention_key_spans(attention_parameters p, uint32_t variant, view ranges, view spans) {
    uint32_t first = GROUP / RANGE_KINDS * p.block_rows;
    uint32_t end = smaller(first + p.block_rows, p.key_rows);
    block_span span = {no_rows(p), no_rows(p)};
    float clear_count = 0.0f;
    uint32_t earliest = larger(first, p.first_token) - p.first_token;
    for (uint32_t token = earliest + THREAD; token < p.tokens; token += GROUP_THREADS) {
        row_range range = load_range(p, ranges, token, GROUP % RANGE_KINDS);
        row_range itself = {token, token + 1u};
        if (larger(range.begin, first) < smaller(range.end, end))
            span.hull = hull_of(span.hull, itself);
        if (range.begin <= first && end <= range.end) {
            span.clear = hull_of(span.clear, itself);
            clear_count += 1.0f;
        }
    }
    span.hull = group_hull(span.hull);
    span.clear = group_hull(span.clear);
    if (span.clear.begin + to_uint(team_sum(clear_count, GROUP_THREADS)) != span.clear.end)
        span.clear = no_rows(p);
    store_span(spans, span);
}

// `totals` is heads x tokens pairs: the log of the softmax's divisor, and delta = dy . y in the units of the
// scaled operands. A team has one head of one token.
KERNEL void attention_totals(attention_parameters p, uint32_t variant, view y, view dy, view log_sums,
                             view scales, view totals) {
    uint32_t head = thread_in_dispatch() / DELTA_TEAM;
    bool inside = head < p.tokens * p.heads;
    float delta = 0.0f;
    for (uint32_t column = THREAD % DELTA_TEAM * OCTET; inside && column < p.head_size;
         column += DELTA_TEAM * OCTET) {
        octet values = load_octet(y, head * p.head_size + column, p.head_size - column);
        octet gradients = load_octet(dy, head * p.head_size + column, p.head_size - column);
        EACH_OF_OCTET (i)
            delta += values.at[i] * gradients.at[i];
    }
    delta = team_sum(delta, DELTA_TEAM) / scale_of(scales, SCALE_OF_DY) / scale_of(scales, SCALE_OF_V);
    if (inside && THREAD % DELTA_TEAM == 0u) {
        uint32_t byte = (head % p.heads * p.tokens + head / p.heads) * 8u;
        store_u32(totals, byte, float_bits(bits_float(load_u32(log_sums, head * 4u)) * LOG2_E));
        store_u32(totals, byte + 4u, float_bits(delta));
    }
}
#endif
