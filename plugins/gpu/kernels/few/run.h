// A run of x, held in registers, and its product with a run of one row of a weight.
//
// Codes are multiplied as they are, and each half of a run is then scaled once. For `integers`, x is rounded
// to 16 bits of the run's largest value, and held as high and low bytes: two instructions take four codes
// past it.
#include "plugins/gpu/kernels/weights.h"

STRUCT(held_run) {
    float values[BLOCK_RUN_VALUES];
    float sums[2]; // of each half
    uint32_t high[8], low[8];
    float unit; // of the integers
};

#define EACH_WORD_OF_RUN(word) EACH_INDEX (word, 8u)

// The low half of the result is the nearest integer plus 128, which lets its low byte be signed too.
DEVICE uint32_t round_to_bytes(float value) {
    return float_bits(value + (12582912.0f + 128.0f));
}

DEVICE held_run hold_integers(held_run held) {
    float largest = 1e-30f;
    UNROLL
    for (uint32_t i = 0u; i < BLOCK_RUN_VALUES; i++) {
        largest = fmaxf(largest, fabsf(held.values[i]));
    }
    held.unit = largest * (1.0f / 32000.0f);
    float scale = 32000.0f / largest;
    EACH_WORD_OF_RUN (word) {
        uint32_t even = (round_to_bytes(held.values[4u * word] * scale) & 0xffffu) |
                        round_to_bytes(held.values[4u * word + 2u] * scale) << 16;
        uint32_t odd = (round_to_bytes(held.values[4u * word + 1u] * scale) & 0xffffu) |
                       round_to_bytes(held.values[4u * word + 3u] * scale) << 16;
        held.low[word] = ((even & 0x00ff00ffu) | (odd << 8 & 0xff00ff00u)) ^ 0x80808080u;
        held.high[word] = (even >> 8 & 0x00ff00ffu) | (odd & 0xff00ff00u);
    }
    return held;
}

// With a constant type, nothing stands between the loads.
DEVICE held_run load_run(uint32_t type, view x, uint32_t index) {
    x.type = type;
    held_run held;
    held.sums[0] = 0.0f;
    held.sums[1] = 0.0f;
    UNROLL
    for (uint32_t first = 0u; first < BLOCK_RUN_VALUES; first += OCTET) {
        octet values = load_whole_octet(x, index + first);
        EACH_OF_OCTET (i) {
            held.values[first + i] = values.at[i];
            held.sums[first / 16u] += values.at[i];
        }
    }
    return held;
}

DEVICE held_run hold_run(uint32_t variant, bool integers, view x, uint32_t index, uint32_t count) {
    held_run held;
    if (variant == HONE_F32) {
        octet values = load_octet(x, index, count);
        EACH_OF_OCTET (i)
            held.values[i] = values.at[i];
        return held;
    }
    held = x.type == HONE_F32 ? load_run(HONE_F32, x, index) : load_run(HONE_BF16, x, index);
    return integers ? hold_integers(held) : held;
}

DEVICE float run_sum(held_run held, uint32_t first, uint32_t count) {
    return count == 8u ? held.sums[0] + held.sums[1] : held.sums[first / 4u];
}

// The sum of x (code - zero) over `count` words from `first` on.
DEVICE float code_product(uint32_t type, bool integers, held_run held, view block, uint32_t run,
                          uint32_t first, uint32_t count) {
    uint32_t zero = describe_weights(type).zero;
    bool signs = integers && zero == 128u; // such codes fit a signed byte only without their zero
    int32_t high = 0;
    int32_t low = 0;
    float sum = 0.0f;
    EACH_WORD_OF_RUN (word) {
        if (word < first || word >= first + count)
            continue;
        uint32_t codes = block_codes(type, block, run, word) ^ (signs ? 0x80808080u : 0u);
#ifdef INTEGER_DOT
        high = dot_bytes(codes, held.high[word], high);
        low = dot_bytes(codes, held.low[word], low);
#endif
        UNROLL
        for (uint32_t i = 0u; i < 4u; i++) {
            sum += held.values[4u * word + i] * to_float((codes >> (8u * i)) & 255u);
        }
    }
    if (integers)
        sum = held.unit * to_float(256 * high + low);
    return sum - (signs ? 0.0f : to_float(zero)) * run_sum(held, first, count);
}

DEVICE float run_product(uint32_t variant, bool integers, held_run held, view weight, uint32_t row,
                         uint32_t columns, uint32_t column) {
    float sum = 0.0f;
    if (variant == HONE_F32) {
        octet values = load_octet(weight, row * columns + column, columns - column);
        EACH_OF_OCTET (i)
            sum += values.at[i] * held.values[i];
        return sum;
    }
    weight_format format = describe_weights(variant);
    weight.type = variant;
    view block =
        view_at(weight, (row * (columns / format.elements) + column / format.elements) * format.bytes);
    uint32_t run = column % format.elements / BLOCK_RUN_VALUES;
    uint32_t groups = format.group < BLOCK_RUN_VALUES ? 2u : 1u;
    EACH_BELOW (i, groups, 2u) {
        uint32_t group = run * groups + i;
        sum += group_scale(variant, block, group) *
               code_product(variant, integers, held, block, run, 4u * i, 8u / groups);
        sum += group_minimum(variant, block, group) * run_sum(held, 4u * i, 8u / groups);
    }
    return sum;
}
