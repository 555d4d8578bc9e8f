// The quantised block formats, decoded here and nowhere else. Every format means
//     value = scale * multiplier[group] * (code - zero) + minimum * minimum_multiplier[group]
// with unsigned byte codes, signed byte multipliers, and half-precision scale and minimum.
//
// A block is cut into runs of 32 values, and a run into eight words of four codes. `lane` says which
// word: it is one number on a GPU, and all eight at once in a CPU's vector. This file keeps to what C,
// CUDA, HIP and GLSL share. Whoever includes it first defines the HONE_ type numbers, uint32_t and
//     BLOCK_FUNCTION                   what precedes a function
//     block_address, block_words       a place in a weight; a uint32_t for each lane
//     block_u16(block, offset)         little-endian loads, at even offsets
//     block_u32(block, offset)
//     block_load8(block, offset, lane) the word at offset + 4 * lane
//     block_load4(block, offset, lane) the word at offset + 4 * (lane % 4)
//     block_lookup(codes, a, b, c, d)  each byte, 0 to 15, replaced by that byte of the four words
// dequantize.h does so for the host.
#ifndef HONE_BLOCKS_H
#define HONE_BLOCKS_H

// Name, values in a group, zero, largest code, offset of the scale, offset of the minimum or -1.
#define BLOCK_FORMATS(X)                                                                                     \
    X(Q4_0, 32, 8, 15, 0, -1)                                                                                \
    X(Q4_1, 32, 0, 15, 0, 2)                                                                                 \
    X(Q5_0, 32, 16, 31, 0, -1)                                                                               \
    X(Q5_1, 32, 0, 31, 0, 2)                                                                                 \
    X(Q8_0, 32, 128, 255, 0, -1)                                                                             \
    X(Q2_K, 16, 0, 3, 80, 82)                                                                                \
    X(Q3_K, 16, 4, 7, 108, -1)                                                                               \
    X(Q4_K, 32, 0, 15, 0, 2)                                                                                 \
    X(Q5_K, 32, 0, 31, 0, 2)                                                                                 \
    X(Q6_K, 16, 32, 63, 208, -1)                                                                             \
    X(IQ4_NL, 32, 128, 255, 0, -1)                                                                           \
    X(IQ4_XS, 32, 128, 255, 0, -1)

// Sixteen bytes hold a run: its first half in the low nibbles, and its second in the high.
BLOCK_FUNCTION block_words block_split_nibbles(block_address block, uint32_t offset, block_words lane) {
    return (block_load4(block, offset, lane) >> (lane & 4u)) & 0x0f0f0f0fu;
}

// One word holds the fifth bit of each code of a run. The product spreads four of them over four bytes.
BLOCK_FUNCTION block_words block_fifth_bits(block_address block, uint32_t offset, block_words lane) {
    return (((block_u32(block, offset) >> (lane * 4u)) & 15u) * 0x02040810u) & 0x10101010u;
}

// The field `mask` at bit `shift` of each of 32 bytes.
BLOCK_FUNCTION block_words block_field(block_address block, uint32_t offset, uint32_t shift, uint32_t mask,
                                       block_words lane) {
    return (block_load8(block, offset, lane) >> shift) & (mask * 0x01010101u);
}

// The IQ4 formats' uneven levels, from -127 to 113, plus 128.
BLOCK_FUNCTION block_words block_levels(block_words nibbles) {
    return block_lookup(nibbles, 0x3f2d1801u, 0x766a5d4fu, 0xa6998d81u, 0xf1d9c5b5u);
}

BLOCK_FUNCTION block_words block_codes(uint32_t type, block_address block, uint32_t run, block_words lane) {
    uint32_t side = run / 4u;
    uint32_t quarter = run % 4u;
    switch (type) {
    case HONE_Q4_0:
        return block_split_nibbles(block, 2u, lane);
    case HONE_Q4_1:
        return block_split_nibbles(block, 4u, lane);
    case HONE_Q5_0:
        return block_split_nibbles(block, 6u, lane) | block_fifth_bits(block, 2u, lane);
    case HONE_Q5_1:
        return block_split_nibbles(block, 8u, lane) | block_fifth_bits(block, 4u, lane);
    case HONE_Q2_K:
        return block_field(block, 16u + 32u * side, 2u * quarter, 3u, lane);
    case HONE_Q3_K:
        return block_field(block, 32u + 32u * side, 2u * quarter, 3u, lane) |
               block_field(block, 0u, run, 1u, lane) << 2;
    case HONE_Q4_K:
        return block_field(block, 16u + 32u * (run / 2u), 4u * (run % 2u), 15u, lane);
    case HONE_Q5_K:
        return block_field(block, 48u + 32u * (run / 2u), 4u * (run % 2u), 15u, lane) |
               block_field(block, 16u, run, 1u, lane) << 4;
    case HONE_Q6_K:
        return block_field(block, 64u * side + 32u * (run % 2u), 4u * (quarter / 2u), 15u, lane) |
               block_field(block, 128u + 32u * side, 2u * quarter, 3u, lane) << 4;
    case HONE_IQ4_NL:
        return block_levels(block_split_nibbles(block, 2u, lane));
    case HONE_IQ4_XS:
        return block_levels(block_split_nibbles(block, 8u + 16u * run, lane));
    default: // Q8_0
        return block_load8(block, 2u, lane) ^ 0x80808080u;
    }
}

// Takes `amount` from each of four bytes below 128, leaving signed bytes.
BLOCK_FUNCTION uint32_t block_subtract(uint32_t bytes, uint32_t amount) {
    return ((bytes | 0x80808080u) - amount * 0x01010101u) ^ 0x80808080u;
}

// Q4_K and Q5_K pack eight six-bit multipliers (`which` 0) and eight for the minimum (1) in twelve bytes.
BLOCK_FUNCTION uint32_t block_six_bits(block_address block, uint32_t which, uint32_t word) {
    uint32_t first = block_u32(block, 4u + 4u * which);
    if (word == 0u)
        return first & 0x3f3f3f3fu;
    return ((block_u32(block, 12u) >> (4u * which)) & 0x0f0f0f0fu) | ((first >> 2) & 0x30303030u);
}

// Four fields of `bits` bits, side by side at the bottom of `packed`, moved to a byte each.
BLOCK_FUNCTION uint32_t block_spread(uint32_t packed, uint32_t bits) {
    uint32_t pair = (1u << (2u * bits)) - 1u;
    uint32_t pairs = (packed & pair) | ((packed >> (2u * bits)) & pair) << 16;
    return (pairs | pairs << (8u - bits)) & (((1u << bits) - 1u) * 0x01010101u);
}

// The multipliers of groups 4 * word to 4 * word + 3.
BLOCK_FUNCTION uint32_t block_multipliers(uint32_t type, block_address block, uint32_t word) {
    switch (type) {
    case HONE_Q2_K:
        return block_u32(block, 4u * word) & 0x0f0f0f0fu;
    case HONE_Q3_K:
        return block_subtract(
            ((block_u32(block, 96u + 4u * (word % 2u)) >> (4u * (word / 2u))) & 0x0f0f0f0fu) |
                ((block_u32(block, 104u) >> (2u * word)) & 0x03030303u) << 4,
            32u);
    case HONE_Q4_K:
    case HONE_Q5_K:
        return block_six_bits(block, 0u, word);
    case HONE_Q6_K:
        return block_u32(block, 192u + 4u * word);
    case HONE_IQ4_XS:
        return block_subtract(block_spread(block_u16(block, 4u + 2u * word), 4u) |
                                  block_spread(block_u16(block, 2u) >> (8u * word), 2u) << 4,
                              32u);
    default:
        return 0x01010101u;
    }
}

// Likewise for the minimum, in a format that has one.
BLOCK_FUNCTION uint32_t block_minimum_multipliers(uint32_t type, block_address block, uint32_t word) {
    switch (type) {
    case HONE_Q2_K:
        return (0x80808080u - ((block_u32(block, 4u * word) >> 4) & 0x0f0f0f0fu)) ^ 0x80808080u;
    case HONE_Q4_K:
    case HONE_Q5_K:
        return (0x80808080u - block_six_bits(block, 1u, word)) ^ 0x80808080u;
    default:
        return 0x01010101u;
    }
}

#endif
