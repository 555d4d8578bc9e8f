// The steps of "head_loss" between its products. A group has one token.
//
// The softmax is built up a slab of the vocabulary at a time, over all entries but the target. `mean` is the
// sum of the weight's rows, each times exp(logit - largest). The target joins at the end, in f32: where the
// model is sure of it, the gradient is a small difference that rounding would swamp.
#include "plugins/gpu/kernels/interface.h"

CONSTANT(SLAB_OCTETS, 4); // of a thread
CONSTANT(MOST_SLAB_ENTRIES, SLAB_OCTETS *OCTET *GROUP_THREADS);

// The columns of `states`.
CONSTANT(STATE_LARGEST, 0);
CONSTANT(STATE_SUM, 1);
CONSTANT(STATE_TARGET, 2); // its logit
CONSTANT(STATE_COLUMNS, 3);

// Rows of all scratch are padded to whole octets.
STRUCT(softmax_parameters) {
    uint32_t first_entry, entries; // of the slab
    uint32_t vocabulary, width;
    float cap;
    float magnify; // the powers, as they are stored
};

#ifdef DEVICE
#include "plugins/gpu/kernels/range.h"
#include "plugins/gpu/kernels/reduce.h"

// The first is so far below the second, which `largest` starts from, that its power is zero.
#define ABSENT_LOGIT (-1e30f)
#define LOWEST_LOGIT (-1e29f)

#define EACH_OCTET_OF_GROUP(column, count)                                                                   \
    for (uint32_t column = THREAD * OCTET; column < (count); column += GROUP_THREADS * OCTET)

DEVICE uint32_t padded_index(uint32_t row, uint32_t columns, uint32_t column) {
    return row * octets_in(columns) * OCTET + column;
}

DEVICE float load_state(view states, uint32_t column) {
    return bits_float(load_u32(states, (GROUP * STATE_COLUMNS + column) * 4u));
}

DEVICE void store_state(view states, uint32_t column, float value) {
    store_u32(states, (GROUP * STATE_COLUMNS + column) * 4u, float_bits(value));
}

DEVICE float natural_power(float exponent) {
    return exp2f(LOG2_E * exponent);
}

DEVICE octet load_logits(softmax_parameters p, view logits, uint32_t column) {
    logits.type = HONE_F32;
    octet values = load_whole_octet(logits, padded_index(GROUP, p.entries, column));
    if (p.cap != 0.0f) {
        EACH_OF_OCTET (i)
            values.at[i] =
                p.cap - 2.0f * p.cap / (natural_power(fminf(2.0f / p.cap * values.at[i], 40.0f)) + 1.0f);
    }
    return values;
}

// The derivative of the cap, from its result.
DEVICE float logit_slope(softmax_parameters p, float logit) {
    return p.cap != 0.0f ? fmaxf(1.0f - logit * logit * (1.0f / (p.cap * p.cap)), 0.0f) : 1.0f;
}

// `powers` gets what multiplies the slab's rows in `mean`, and `target_rows` the target's row if the slab has
// it. All three are absent where x has no gradient.
KERNEL void softmax_absorb(softmax_parameters p, uint32_t variant, view logits, view targets, view slab,
                           view slab_largest, view states, view powers, view mean, view target_rows) {
    uint32_t target = load_u32(targets, GROUP * 4u) - p.first_entry;
    float old_largest = p.first_entry > 0u ? load_state(states, STATE_LARGEST) : LOWEST_LOGIT;
    float largest = old_largest;
    octet held[SLAB_OCTETS];
    UNROLL
    for (uint32_t n = 0u; n < SLAB_OCTETS; n++) {
        uint32_t column = (n * GROUP_THREADS + THREAD) * OCTET;
        held[n] = load_logits(p, logits, column < p.entries ? column : 0u);
        EACH_OF_OCTET (i) {
            if (column + i == target && target < p.entries)
                store_state(states, STATE_TARGET, held[n].at[i]);
            held[n].at[i] = column + i == target || column + i >= p.entries ? ABSENT_LOGIT : held[n].at[i];
            largest = fmaxf(largest, held[n].at[i]);
        }
    }
    largest = team_maximum(largest, GROUP_THREADS);
    float sum = 0.0f;
    UNROLL
    for (uint32_t n = 0u; n < SLAB_OCTETS; n++) {
        uint32_t column = (n * GROUP_THREADS + THREAD) * OCTET;
        EACH_OF_OCTET (i) {
            float power = natural_power(held[n].at[i] - largest);
            sum += power;
            held[n].at[i] = power * p.magnify * logit_slope(p, held[n].at[i]);
        }
        if (powers.present && column < p.entries)
            overwrite_whole_octet(powers, padded_index(GROUP, p.entries, column), held[n]);
    }
    sum = team_sum(sum, GROUP_THREADS);
    float shrink = natural_power(old_largest - largest);
    barrier();
    if (THREAD == 0u) {
        store_state(states, STATE_SUM,
                    p.first_entry > 0u ? sum + load_state(states, STATE_SUM) * shrink : sum);
        store_state(states, STATE_LARGEST, largest);
    }
    mean.type = HONE_F32;
    target_rows.type = HONE_F32;
    EACH_OCTET_OF_GROUP (column, mean.present ? p.width : 0u) {
        uint32_t index = padded_index(GROUP, p.width, column);
        if (p.first_entry > 0u && largest > old_largest)
            overwrite_whole_octet(mean, index, scale_octet(load_whole_octet(mean, index), shrink));
        if (target < p.entries) {
            octet row = load_whole_octet(slab, padded_index(target, p.width, column));
            overwrite_whole_octet(target_rows, index, scale_octet(row, range_unit(slab_largest)));
        }
    }
}

// What the finished softmax gives a token. All are zero for one without a target.
STRUCT(softmax_result) {
    float loss;
    float others; // times exp(logit - largest), an entry's gradient before the cap's slope
    float target; // the target's gradient
};

DEVICE softmax_result find_result(softmax_parameters p, view targets, view shares, view states) {
    softmax_result result = {0.0f, 0.0f, 0.0f};
    if (load_u32(targets, GROUP * 4u) >= p.vocabulary)
        return result;
    float sum = load_state(states, STATE_SUM) + 1e-30f;
    float logit = load_state(states, STATE_TARGET);
    float lead = (load_state(states, STATE_LARGEST) - logit) + log2f(sum) / LOG2_E; // the others' log odds
    float odds = natural_power(-fabsf(lead));
    float series = odds * (1.0f - odds * (0.5f - odds * (1.0f / 3.0f - odds * 0.25f)));
    float gradient = bits_float(load_u32(shares, GROUP * 4u)) * (lead > 0.0f ? 1.0f : odds) / (1.0f + odds);
    result.loss = fmaxf(lead, 0.0f) + (odds < 0.03f ? series : log2f(1.0f + odds) / LOG2_E);
    result.others = gradient / sum;
    result.target = -gradient * logit_slope(p, logit);
    return result;
}

KERNEL void softmax_finish(softmax_parameters p, uint32_t variant, view targets, view shares, view states,
                           view mean, view target_rows, view loss, view dx) {
    softmax_result result = find_result(p, targets, shares, states);
    if (THREAD == 0u)
        store_u32(loss, GROUP * 4u, float_bits(result.loss));
    mean.type = HONE_F32;
    target_rows.type = HONE_F32;
    EACH_OCTET_OF_GROUP (column, dx.present ? p.width : 0u) {
        octet gradient = zero_octet();
        if (load_u32(targets, GROUP * 4u) < p.vocabulary) {
            octet others = load_whole_octet(mean, padded_index(GROUP, p.width, column));
            octet row = load_whole_octet(target_rows, padded_index(GROUP, p.width, column));
            EACH_OF_OCTET (i)
                gradient.at[i] = others.at[i] * result.others + row.at[i] * result.target;
        }
        store_octet(dx, GROUP * p.width + column, p.width - column, gradient);
    }
}

// The gradient of a slab's logits, once the softmax is finished.
KERNEL void softmax_backward(softmax_parameters p, uint32_t variant, view logits, view targets, view shares,
                             view states, view gradient) {
    softmax_result result = find_result(p, targets, shares, states);
    uint32_t target = load_u32(targets, GROUP * 4u) - p.first_entry;
    float largest = load_state(states, STATE_LARGEST);
    EACH_OCTET_OF_GROUP (column, p.entries) {
        octet values = load_logits(p, logits, column);
        EACH_OF_OCTET (i) {
            float other =
                result.others * natural_power(values.at[i] - largest) * logit_slope(p, values.at[i]);
            values.at[i] = column + i == target ? result.target : other;
        }
        overwrite_whole_octet(gradient, padded_index(GROUP, p.entries, column), values);
    }
}
#endif
