// attention/passes.h in f32 arithmetic, for any head size and any type of activations.
//
// A step is 32 own rows by 64 others, of which a thread has 4 x 4. Sixteen consecutive threads share their
// own rows. Both products go through shared memory in chunks, in rows of an odd number of quads.
#include "plugins/gpu/kernels/attention/common.h"

#define attention_baseline_parameters attention_parameters
CONSTANT(BASELINE_OWN_ROWS, 32);

#ifdef DEVICE
#include "plugins/gpu/kernels/attention/tiling.h"

CONSTANT(BASELINE_STEP_ROWS, 64);
CONSTANT(BASELINE_MATES, 16);
CONSTANT(BASELINE_PITCH, 9);
CONSTANT(BASELINE_SCORED_COLUMNS, 32);  // of a chunk of `score`
CONSTANT(BASELINE_WEIGHED_ROWS, 16);    // of a chunk of `weigh`
CONSTANT(BASELINE_WEIGHED_COLUMNS, 64); // likewise; a thread has four of them
CONSTANT(BASELINE_SLICE_CHUNKS, 2);
CONSTANT(BASELINE_SECOND_PART, BASELINE_STEP_ROWS *BASELINE_PITCH);

CONSTANT(baseline_MOST_SCORES, 16);
CONSTANT(baseline_MOST_SLOTS, 4);
CONSTANT(baseline_MOST_SUMS, 16 * BASELINE_SLICE_CHUNKS);
#define baseline_held head_rows
#define baseline_sum float
#define baseline_slot(t, i) ((i) / 4u)
#define baseline_row(t, slot) (THREAD / BASELINE_MATES * 4u + (slot))
#define baseline_column(t, i) ((i) % 4u * BASELINE_MATES + THREAD % BASELINE_MATES)
#define baseline_row_maximum(value) team_maximum(value, BASELINE_MATES)
#define baseline_row_sum(value) team_sum(value, BASELINE_MATES)
#define baseline_hold(t, rows) (rows)
#define baseline_bring(t, a, b, m)

STRUCT(baseline_scores) {
    float at[baseline_MOST_SCORES];
};

SHARED quad baseline_chunks[BASELINE_SECOND_PART + BASELINE_OWN_ROWS * BASELINE_PITCH];

DEVICE tiling baseline_tiling(uint32_t variant, uint32_t pass) {
    tiling t;
    t.head_size = 0xffffffffu;
    t.block_rows = t.own_rows = BASELINE_OWN_ROWS;
    t.tile_rows = t.step_rows = BASELINE_STEP_ROWS;
    t.slice = BASELINE_SLICE_CHUNKS * BASELINE_WEIGHED_COLUMNS;
    t.scores = baseline_MOST_SCORES;
    t.row_slots = t.column_slots = baseline_MOST_SLOTS;
    t.weight_shift = 0.0f;
    t.damping = 1.0f;
    return t;
}

// Copies an octet to two quads of the chunks, with zeros for what lies outside the rows.
DEVICE void baseline_stage(uint32_t index, head_rows rows, uint32_t row, uint32_t column) {
    octet values = zero_octet();
    if (row < rows.count && column < rows.size)
        values = load_octet(rows.matrix, rows.first + row * rows.stride + column, rows.size - column);
    EACH_INDEX (side, 2u) {
        quad words;
        EACH_INDEX (i, 4u)
            words.at[i] = float_bits(values.at[side * 4u + i]);
        baseline_chunks[index + side] = words;
    }
}

DEVICE baseline_scores baseline_score(tiling t, head_rows own, head_rows others, meeting m,
                                      uint32_t operand) {
    baseline_scores s;
    EACH_INDEX (i, baseline_MOST_SCORES)
        s.at[i] = 0.0f;
    for (uint32_t column = 0u; column < others.size; column += BASELINE_SCORED_COLUMNS) {
        uint32_t row = THREAD / 4u;
        uint32_t index = row * BASELINE_PITCH + THREAD % 4u * 2u;
        barrier();
        baseline_stage(BASELINE_SECOND_PART + index, own, row, column + THREAD % 4u * OCTET);
        for (uint32_t down = 0u; down < BASELINE_STEP_ROWS; down += GROUP_THREADS / 4u)
            baseline_stage(down * BASELINE_PITCH + index, others, m.other + down + row,
                           column + THREAD % 4u * OCTET);
        barrier();
        for (uint32_t along = 0u; along * 4u < smaller(others.size - column, BASELINE_SCORED_COLUMNS);
             along++) {
            quad left[4], right[4];
            EACH_INDEX (i, 4u) {
                left[i] = baseline_chunks[BASELINE_SECOND_PART + baseline_row(t, i) * BASELINE_PITCH + along];
                right[i] = baseline_chunks[baseline_column(t, i) * BASELINE_PITCH + along];
            }
            EACH_INDEX (n, 4u * baseline_MOST_SCORES) {
                uint32_t i = n % baseline_MOST_SCORES;
                s.at[i] += bits_float(left[i / 4u].at[n / baseline_MOST_SCORES]) *
                           bits_float(right[i % 4u].at[n / baseline_MOST_SCORES]);
            }
        }
    }
    return s;
}

// Sums are chunks x slots x 4 columns.
DEVICE void baseline_weigh(tiling t, INOUT float sums[baseline_MOST_SUMS], baseline_scores weights,
                           head_rows others, meeting m, uint32_t operand) {
    barrier();
    EACH_INDEX (i, 4u) {
        quad words;
        EACH_INDEX (slot, 4u)
            words.at[slot] = float_bits(weights.at[slot * 4u + i]);
        baseline_chunks[baseline_column(t, i) * BASELINE_PITCH + THREAD / BASELINE_MATES] = words;
    }
    uint32_t rows = smaller(others.count - m.other, BASELINE_STEP_ROWS);
    EACH_INDEX (chunk, BASELINE_SLICE_CHUNKS) {
        uint32_t first = m.column + chunk * BASELINE_WEIGHED_COLUMNS;
        for (uint32_t down = 0u; first < others.size && down < rows; down += BASELINE_WEIGHED_ROWS) {
            barrier();
            baseline_stage(BASELINE_SECOND_PART + 2u * THREAD, others, m.other + down + THREAD / 8u,
                           first + THREAD % 8u * OCTET);
            barrier();
            for (uint32_t row = 0u; row < smaller(rows - down, BASELINE_WEIGHED_ROWS); row += 4u) {
                EACH_INDEX (n, 4u) {
                    quad left = baseline_chunks[(down + row + n) * BASELINE_PITCH + THREAD / BASELINE_MATES];
                    quad right = baseline_chunks[BASELINE_SECOND_PART + (row + n) * BASELINE_MATES +
                                                 THREAD % BASELINE_MATES];
                    EACH_INDEX (i, 16u)
                        sums[chunk * 16u + i] += bits_float(left.at[i / 4u]) * bits_float(right.at[i % 4u]);
                }
            }
        }
    }
}

DEVICE void baseline_clear(tiling t, INOUT float sums[baseline_MOST_SUMS]) {
    EACH_INDEX (i, baseline_MOST_SUMS)
        sums[i] = 0.0f;
}

DEVICE void baseline_rescale(tiling t, INOUT float sums[baseline_MOST_SUMS],
                             INOUT float factors[baseline_MOST_SLOTS]) {
    EACH_INDEX (i, baseline_MOST_SUMS)
        sums[i] *= factors[i / 4u % 4u];
}

// Through shared memory, so that threads store whole octets.
DEVICE void baseline_store(tiling t, INOUT float sums[baseline_MOST_SUMS], float factor, head_rows to,
                           uint32_t column) {
    EACH_INDEX (chunk, BASELINE_SLICE_CHUNKS) {
        barrier();
        EACH_INDEX (slot, 4u) {
            quad words;
            EACH_INDEX (i, 4u)
                words.at[i] = float_bits(sums[chunk * 16u + slot * 4u + i] * factor);
            baseline_chunks[baseline_row(t, slot) * BASELINE_MATES + THREAD % BASELINE_MATES] = words;
        }
        barrier();
        uint32_t first = column + chunk * BASELINE_WEIGHED_COLUMNS + THREAD % 8u * OCTET;
        for (uint32_t row = THREAD / 8u; first < to.size && row < smaller(to.count, BASELINE_OWN_ROWS);
             row += GROUP_THREADS / 8u) {
            octet values;
            EACH_OF_OCTET (i)
                values.at[i] =
                    bits_float(baseline_chunks[row * BASELINE_MATES + THREAD % 8u * 2u + i / 4u].at[i % 4u]);
            store_octet(to.matrix, to.first + row * to.stride + first, to.size - first, values);
        }
    }
}

#define PATH(name) baseline_##name
#include "plugins/gpu/kernels/attention/passes.h"
#endif
