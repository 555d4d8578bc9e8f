// What the kernels of cached_attention share: reading the caches, and how far queries and keys are turned.
#ifndef HONE_KERNELS_ATTENTION_CACHED_H
#define HONE_KERNELS_ATTENTION_CACHED_H

#include "plugins/gpu/kernels/attention/common.h"
#include "plugins/gpu/kernels/turning.h"

STRUCT(cached_parameters) {
    attention_parameters p;
    head_layout head;
    uint32_t team, splits; // of a scan
    float staging;         // of tiles
};

// In place of a type that both caches are known to have, in whole and aligned octets.
CONSTANT(ANY_CACHE, 0);

#ifdef DEVICE
// A block of Q8_0 is an f16 scale and then signed bytes. Heads need not begin where blocks do, so a cache is
// taken as one long row, and not read as weights are.
CONSTANT(CACHE_BLOCK, 32);

DEVICE uint32_t scale_byte(uint32_t index) {
    return index / CACHE_BLOCK * (CACHE_BLOCK + 2u);
}

// Of the pair of codes that the value is in.
DEVICE uint32_t codes_byte(uint32_t index) {
    return scale_byte(index) + 2u + index % CACHE_BLOCK / 2u * 2u;
}

DEVICE float code_value(uint32_t codes, uint32_t index) {
    return to_float(to_int(codes << (24u - index % 2u * 8u)) >> 24);
}

// As load_octet. `type` is the cache's, and a constant, or ANY_CACHE.
DEVICE octet load_cached(uint32_t type, view cache, uint32_t index, uint32_t count) {
    if (type == HONE_F16) {
        cache.type = HONE_F16;
        return load_whole_octet(cache, index);
    }
    octet values;
    if (type == HONE_Q8_0) {
        float scale = scale_float(load_u16(cache, scale_byte(index)));
        EACH_OF_OCTET (i)
            values.at[i] = scale * code_value(load_u16(cache, codes_byte(index) + i / 2u * 2u), i);
        return values;
    }
    if (cache.type != HONE_Q8_0)
        return load_octet(cache, index, count);
    values = zero_octet();
    EACH_OF_OCTET (i) {
        if (i < count)
            values.at[i] = scale_float(load_u16(cache, scale_byte(index + i))) *
                           code_value(load_u16(cache, codes_byte(index + i)), index + i);
    }
    return values;
}

DEVICE part_values load_cached_part(uint32_t type, view cache, uint32_t index, head_part part) {
    part_values values = {load_cached(type, cache, index + part.low, part.low_count),
                          load_cached(type, cache, index + part.high, part.high_count)};
    return values;
}

DEVICE part_values scale_part(part_values values, float scale) {
    part_values scaled = {scale_octet(values.low, scale), scale_octet(values.high, scale)};
    return scaled;
}

DEVICE uint32_t kinds_of_turn(cached_parameters c) {
    return c.p.divisor > 1u ? 2u : 1u;
}

DEVICE uint32_t key_turn(cached_parameters c, uint32_t position, uint32_t kind) {
    return kind == 0u ? position : position / c.p.divisor;
}

// `head` counts through all tokens.
DEVICE part_values turned_query(cached_parameters c, view q, uint32_t head, head_part part, view table,
                                row_range sequence, uint32_t kind) {
    uint32_t position = larger(sequence.end - sequence.begin, 1u) - 1u;
    uint32_t turn = key_turn(c, position, kind) + c.p.neighbours - key_turn(c, c.p.neighbours, kind);
    part_values values = load_part(q, head * c.head.size, part);
    return turn_part(c.head, part, values, load_angles(c.head, part, table, turn));
}
#endif

#endif
