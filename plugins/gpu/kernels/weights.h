// Weights of any type as floats: plugins/common/blocks.h with the primitives that it asks for.
// Callers give a constant type, so that each format's decoder is compiled without the others.
#ifndef HONE_KERNELS_WEIGHTS_H
#define HONE_KERNELS_WEIGHTS_H

#include "plugins/gpu/kernels/values.h"

#define BLOCK_FUNCTION DEVICE
#define block_address view
#define block_words uint32_t

// A tensor begins at a multiple of GPU_ALIGNMENT, so a block is as aligned as its size is. The view of a
// block has the weight's type.
DEVICE uint32_t block_alignment(view block) {
    uint32_t size = 0u;
#define BLOCK_SIZE(name, number, element_count, byte_count)                                                  \
    size = block.type == HONE_##name ? byte_count : size;
    HONE_TYPES(BLOCK_SIZE)
    return smaller(size & (0u - size), 16u);
}

// Word `index` of `count`. Each load is as wide as the alignment allows, and where the indices are constants
// the compiler makes one of those that neighbouring words have in common.
DEVICE uint32_t block_word(view block, uint32_t offset, uint32_t index, uint32_t count) {
    if (block_alignment(block) == 16u) {
        quad words = load_constant_u128(view_at(block, offset), index / 4u * 16u);
        uint32_t even = index % 4u < 2u ? words.at[0] : words.at[2];
        uint32_t odd = index % 4u < 2u ? words.at[1] : words.at[3];
        return index % 2u == 0u ? even : odd;
    }
    uint32_t skew = block_alignment(block) > 2u || is_aligned(block, offset, 4u) ? 0u : 2u;
    view words = view_at(block, offset - skew);
    uint32_t low = load_u32(words, 4u * index);
    uint32_t high = load_u32(words, 4u * index + (index + 1u < count ? 4u : 2u * skew));
    return skew > 0u ? low >> 16 | high << 16 : low;
}

DEVICE uint32_t block_u32(view block, uint32_t offset) {
    if (block_alignment(block) == 16u)
        return block_word(block, offset / 16u * 16u, offset % 16u / 4u, 4u);
    return block_word(block, offset, 0u, 1u);
}

DEVICE uint32_t block_u16(view block, uint32_t offset) {
    if (block_alignment(block) == 16u)
        return (block_u32(block, offset) >> (offset % 4u * 8u)) & 0xffffu;
    return load_u16(block, offset);
}

DEVICE uint32_t block_load8(view block, uint32_t offset, uint32_t lane) {
    return block_word(block, offset, lane, 8u);
}

DEVICE uint32_t block_load4(view block, uint32_t offset, uint32_t lane) {
    return block_word(block, offset, lane % 4u, 4u);
}

DEVICE uint32_t block_lookup(uint32_t codes, uint32_t a, uint32_t b, uint32_t c, uint32_t d) {
    uint32_t bytes = 0u;
    UNROLL
    for (uint32_t shift = 0u; shift < 32u; shift += 8u) {
        uint32_t code = (codes >> shift) & 15u;
        uint32_t word = code < 8u ? (code < 4u ? a : b) : (code < 12u ? c : d);
        bytes |= ((word >> (code % 4u * 8u)) & 255u) << shift;
    }
    return bytes;
}

#include "plugins/common/blocks.h"

// A type's rows of HONE_TYPES and BLOCK_FORMATS. `group` is zero for one that is not quantised.
STRUCT(weight_format) {
    uint32_t elements, bytes, group, zero, scale_offset;
    int32_t minimum_offset;
};

DEVICE weight_format describe_weights(uint32_t type) {
    weight_format format = {1u, 4u, 0u, 0u, 0u, -1};
#define TYPE_SIZES(name, number, element_count, byte_count)                                                  \
    if (type == HONE_##name) {                                                                               \
        format.elements = element_count;                                                                     \
        format.bytes = byte_count;                                                                           \
    }
    HONE_TYPES(TYPE_SIZES)
#define BLOCK_LAYOUT(name, group_size, zero_code, largest_code, scale_at, minimum_at)                        \
    if (type == HONE_##name) {                                                                               \
        format.group = group_size;                                                                           \
        format.zero = zero_code;                                                                             \
        format.scale_offset = scale_at;                                                                      \
        format.minimum_offset = minimum_at;                                                                  \
    }
    BLOCK_FORMATS(BLOCK_LAYOUT)
    return format;
}

DEVICE float signed_byte(uint32_t word, uint32_t index) {
    return to_float(to_int(word << (24u - 8u * index)) >> 24);
}

// With these, a value of the group is scale * (code - zero) + minimum.
DEVICE float group_scale(uint32_t type, view block, uint32_t group) {
    return scale_float(block_u16(block, describe_weights(type).scale_offset)) *
           signed_byte(block_multipliers(type, block, group / 4u), group % 4u);
}

DEVICE float group_minimum(uint32_t type, view block, uint32_t group) {
    int32_t offset = describe_weights(type).minimum_offset;
    if (offset < 0)
        return 0.0f;
    return scale_float(block_u16(block, to_uint(offset))) *
           signed_byte(block_minimum_multipliers(type, block, group / 4u), group % 4u);
}

// As load_octet, from a view of one row. `column` is a multiple of eight. F32 stands for any type that is not
// quantised, and the view says which.
DEVICE octet load_weights(uint32_t type, view row, uint32_t column, uint32_t count) {
    weight_format format = describe_weights(type);
    if (format.group == 0u)
        return load_octet(row, column, count);
    row.type = type;
    view block = view_at(row, column / format.elements * format.bytes);
    uint32_t first = column % format.elements;
    float scale = group_scale(type, block, first / larger(format.group, 1u));
    float minimum = group_minimum(type, block, first / larger(format.group, 1u));
    octet values;
    EACH_OF_OCTET (i) {
        uint32_t codes = block_codes(type, block, first / 32u, first % 32u / 4u + i / 4u);
        values.at[i] = scale * (to_float((codes >> (i % 4u * 8u)) & 255u) - to_float(format.zero)) + minimum;
    }
    return values;
}

#endif
