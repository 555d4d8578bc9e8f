// RoPE, which turns each pair (a, b) of a head into (a cos - b sin, a sin + b cos).
// A thread has a part of a head: eight pairs, or sixteen of the values that lie past the pairs.
#ifndef HONE_KERNELS_TURNING_H
#define HONE_KERNELS_TURNING_H

#include "plugins/gpu/kernels/interface.h"

STRUCT(head_layout) {
    uint32_t size, pairs, parts, interleaved, table_rows;
};

#ifdef DEVICE
#include "plugins/gpu/kernels/values.h"

// Where its two octets are in the head. Interleaved pairs run on from the low one into the high one, and
// others have a member in each.
STRUCT(head_part) {
    uint32_t low, low_count, high, high_count;
    uint32_t first_pair, pairs;
};

STRUCT(part_values) {
    octet low, high;
};

DEVICE head_part part_of_head(head_layout head, uint32_t index) {
    head_part part;
    bool turns = index * OCTET < head.pairs;
    bool apart = turns && head.interleaved == 0u;
    part.first_pair = turns ? index * OCTET : 0u;
    part.pairs = turns ? smaller(head.pairs - part.first_pair, OCTET) : 0u;
    part.low = apart ? part.first_pair : 2u * part.first_pair;
    if (!turns)
        part.low = 2u * (head.pairs + (index - octets_in(head.pairs)) * OCTET);
    uint32_t count = turns ? 2u * part.pairs : smaller(head.size - part.low, 2u * OCTET);
    part.low_count = apart ? part.pairs : smaller(count, OCTET);
    part.high = part.low + (apart ? head.pairs : to_uint(OCTET));
    part.high_count = count - part.low_count;
    return part;
}

// Of the head that begins at `index`.
DEVICE part_values load_part(view v, uint32_t index, head_part part) {
    part_values values = {load_octet(v, index + part.low, part.low_count),
                          load_octet(v, index + part.high, part.high_count)};
    return values;
}

DEVICE void store_part(view v, uint32_t index, head_part part, part_values values) {
    store_octet(v, index + part.low, part.low_count, values.low);
    store_octet(v, index + part.high, part.high_count, values.high);
}

// Where a position's cosines are in the table. Its sines follow them.
DEVICE uint32_t angles_index(head_layout head, head_part part, uint32_t position) {
    return 2u * smaller(position, head.table_rows - 1u) * head.pairs + part.first_pair;
}

// The cosines are low, and the sines high.
DEVICE part_values load_angles(head_layout head, head_part part, view table, uint32_t position) {
    uint32_t index = angles_index(head, part, position);
    table.type = HONE_F32;
    part_values angles = {load_octet(table, index, part.pairs),
                          load_octet(table, index + head.pairs, part.pairs)};
    return angles;
}

DEVICE float part_value(part_values values, uint32_t i) {
    return i < OCTET ? values.low.at[i % OCTET] : values.high.at[i % OCTET];
}

// With a constant `interleaved`, every index is one too.
DEVICE part_values turn_pairs(part_values values, part_values angles, bool interleaved) {
    part_values turned;
    UNROLL
    for (uint32_t i = 0u; i < 2u * OCTET; i++) {
        uint32_t pair = interleaved ? i / 2u : i % OCTET;
        uint32_t other = i ^ (interleaved ? 1u : to_uint(OCTET));
        float sine = i < other ? -angles.high.at[pair] : angles.high.at[pair];
        float value = part_value(values, i) * angles.low.at[pair] + part_value(values, other) * sine;
        if (i < OCTET)
            turned.low.at[i % OCTET] = value;
        else
            turned.high.at[i % OCTET] = value;
    }
    return turned;
}

// What lies past the pairs is turned by nothing. With a branch, the angles' loads would wait for the values'.
DEVICE part_values turn_part(head_layout head, head_part part, part_values values, part_values angles) {
    EACH_OF_OCTET (i) {
        angles.low.at[i] = part.pairs > 0u ? angles.low.at[i] : 1.0f;
        angles.high.at[i] = part.pairs > 0u ? angles.high.at[i] : 0.0f;
    }
    return head.interleaved != 0u ? turn_pairs(values, angles, true) : turn_pairs(values, angles, false);
}
#endif

#endif
