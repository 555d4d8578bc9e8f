// attention/passes.h on the matrix units. The variant is the head size, a multiple of eight, rounded up to
// 64, 128 or 256. Operands are of TILE_TYPE. Results are BF16, and are not added to.
//
// Each wave keeps strips of 16 own rows in registers, with their scores and sums. Only the others pass
// through shared memory, in rows of an odd number of quads.
#include "plugins/gpu/kernels/attention/common.h"

#define attention_units_parameters attention_parameters
CONSTANT(UNITS_FORWARD_ROWS, 128);
CONSTANT(UNITS_BACKWARD_ROWS, 64);

#ifdef DEVICE
#include "plugins/gpu/kernels/attention/tiling.h"
#include "plugins/gpu/kernels/range.h"
#include "plugins/gpu/kernels/units.h"

#ifdef TILE_UNITS
// Where fetches run in the background, the next tile arrives in a second stage while this one is used.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
CONSTANT(UNITS_STAGES, 2);
#else
CONSTANT(UNITS_STAGES, 1);
#endif
CONSTANT(UNITS_TILE_VALUES, 4096); // of one operand
CONSTANT(UNITS_HELD_COLUMNS, 64);  // that `hold` passes through shared memory at a time
CONSTANT(UNITS_HELD_PITCH, UNITS_HELD_COLUMNS / OCTET + 1);
CONSTANT(UNITS_STAGE_QUADS, UNITS_FORWARD_ROWS *UNITS_HELD_PITCH);
CONSTANT(UNITS_WAVES, GROUP_THREADS / TILE_LANES);

CONSTANT(units_MOST_SCORES, 64);
CONSTANT(units_MOST_SLOTS, 4);
CONSTANT(units_MOST_SUMS, TILE_LANES / 2);
#define units_sum tile_sums
#define units_row_maximum tile_row_maximum
#define units_row_sum tile_row_sum

// Arrays of tiles go through the strips, and then along the rows.
#define STRIPS (t.own_rows / TILE / UNITS_WAVES)

STRUCT(units_scores) {
    float at[units_MOST_SCORES];
};

STRUCT(units_held) {
    tile_left at[TILE_LANES / 2];
    head_rows rows;
};

SHARED tile_quad units_tiles[UNITS_STAGES * UNITS_STAGE_QUADS];

// Tiles of 8 x 8 x 8 are emulated in software, which would take minutes to compile these kernels unrolled.
// There, own rows are not held but pass through shared memory for each step, and slices are narrow.
#ifdef COOPERATIVE_MATRICES
#define UNITS_EMULATED (COOPERATIVE_M * COOPERATIVE_N * COOPERATIVE_K == 512u)
#else
#define UNITS_EMULATED false
#endif

// About the most that fits in 256 registers a thread. Later passes have more to keep there.
DEVICE tiling units_tiling(uint32_t head_size, uint32_t pass) {
    bool forward = pass == PASS_FORWARD;
    tiling t;
    t.head_size = head_size;
    t.block_rows = forward ? UNITS_FORWARD_ROWS : UNITS_BACKWARD_ROWS;
    t.own_rows = UNITS_BACKWARD_ROWS;
    t.tile_rows = UNITS_TILE_VALUES / head_size;
    t.step_rows = forward ? t.tile_rows : TILE;
    t.slice = head_size > 128u ? head_size >> pass : head_size;
#if defined(__CUDA_ARCH__)
    if (forward && head_size <= 128u) // two strips halve the traffic to the cache and to shared memory
        t.own_rows = UNITS_FORWARD_ROWS;
    t.step_rows = larger(pass == PASS_KEYS ? t.tile_rows / 2u : t.tile_rows, TILE);
#elif defined(__GFX11__) // whose operands take twice the registers
    t.slice = smaller(t.slice, pass == PASS_KEYS ? 64u : 128u);
#endif
    if (UNITS_EMULATED) {
        t.step_rows = TILE;
        t.slice = 2u * TILE;
    }
    t.scores = STRIPS * t.step_rows / TILE * TILE_VALUES;
    t.row_slots = STRIPS * TILE_ROWS;
    t.column_slots = t.scores;
    // In F16, weights reach 2^14 and their gradients 2^15, since |dy . v - delta| < 2 head_size largest^2.
    bool in_halves = to_uint(TILE_TYPE) == HONE_F16;
    float largest = to_float(2u << RANGE_EXPONENT);
    t.weight_shift = in_halves ? 14.0f : 0.0f;
    t.damping = in_halves ? 1.0f / (to_float(head_size) * largest * largest) : 1.0f;
    return t;
}

DEVICE uint32_t units_slot(tiling t, uint32_t i) {
    return i / TILE_VALUES % STRIPS * TILE_ROWS + tile_row_slot(i % TILE_VALUES);
}

DEVICE uint32_t strip_row(tiling t, uint32_t strip) {
    return (THREAD / TILE_LANES * STRIPS + strip) * TILE;
}

DEVICE uint32_t units_row(tiling t, uint32_t slot) {
    return strip_row(t, slot / TILE_ROWS) + tile_row(slot % TILE_ROWS * 2u);
}

DEVICE uint32_t units_column(tiling t, uint32_t i) {
    return i / TILE_VALUES / STRIPS * TILE + tile_column(i % TILE_VALUES);
}

// Past the last row or column, that one is repeated: it is finite, and meets only zeros or is never stored.
DEVICE uint32_t units_byte(head_rows rows, uint32_t row, uint32_t column) {
    return (rows.first + smaller(row, rows.count - 1u) * rows.stride + smaller(column, rows.size - OCTET)) *
           2u;
}

DEVICE quad own_quad(head_rows rows, uint32_t row, uint32_t column) {
    quad words = load_u128(rows.matrix, units_byte(rows, row, column));
    EACH_INDEX (i, 4u)
        words.at[i] = column < rows.size ? words.at[i] : 0u;
    return words;
}

DEVICE units_held units_hold(tiling t, head_rows rows) {
    units_held held;
    held.rows = rows;
    EACH_INDEX (chunk, UNITS_EMULATED ? 0u : t.head_size / UNITS_HELD_COLUMNS) {
        barrier();
        EACH_INDEX (n, t.own_rows / 16u) {
            uint32_t row = n * 16u + THREAD / 8u;
            quad words = own_quad(rows, row, chunk * UNITS_HELD_COLUMNS + THREAD % 8u * OCTET);
            tile_put(units_tiles, row * UNITS_HELD_PITCH + THREAD % 8u, words);
        }
        barrier();
        EACH_INDEX (n, UNITS_HELD_COLUMNS / TILE * STRIPS) {
            uint32_t first = strip_row(t, n % STRIPS) * UNITS_HELD_PITCH + n / STRIPS * 2u;
            TILE_LOAD_LEFT(held.at[chunk * UNITS_HELD_COLUMNS / TILE * STRIPS + n], units_tiles, first,
                           UNITS_HELD_PITCH, false);
        }
    }
    return held;
}

DEVICE uint32_t units_pitch(tiling t) {
    return t.head_size / OCTET + 1u;
}

DEVICE uint32_t units_index(tiling t, uint32_t distance, uint32_t operand) {
    return distance / t.tile_rows % UNITS_STAGES * UNITS_STAGE_QUADS +
           (operand * t.tile_rows + distance % t.tile_rows) * units_pitch(t);
}

DEVICE void units_fetch(tiling t, head_rows a, head_rows b, uint32_t begin, uint32_t first) {
    uint32_t quads = t.head_size / OCTET;
    EACH_INDEX (n, UNITS_TILE_VALUES / OCTET / GROUP_THREADS) {
        uint32_t row = n * GROUP_THREADS / quads + THREAD / quads;
        uint32_t byte = units_byte(a, first + row, THREAD % quads * OCTET);
        uint32_t index = row * units_pitch(t) + THREAD % quads;
        TILE_FETCH(units_tiles, units_index(t, first - begin, 0u) + index, a.matrix, byte);
        TILE_FETCH(units_tiles, units_index(t, first - begin, 1u) + index, b.matrix,
                   byte + (b.first - a.first) * 2u);
    }
}

DEVICE void units_bring(tiling t, head_rows a, head_rows b, meeting m) {
    uint32_t begin = m.span.hull.begin, row = m.other;
    if (t.step_rows < t.tile_rows && (row - begin) % t.tile_rows != 0u)
        return;
    if (UNITS_STAGES == 1u || row == begin) {
        barrier();
        units_fetch(t, a, b, begin, row);
    }
    tile_fetches_wait();
    barrier();
    if (UNITS_STAGES > 1u && row + t.tile_rows < a.count)
        units_fetch(t, a, b, begin, row + t.tile_rows);
}

#ifdef COOPERATIVE_MATRICES
SHARED tile_quad emulated_own[GROUP_THREADS];

DEVICE tile_sums emulated_score(tiling t, head_rows own, uint32_t first) {
    tile_sums sums = tile_zero();
    for (uint32_t column = 0u; column < own.size; column += TILE) {
        barrier();
        tile_put(emulated_own, THREAD, own_quad(own, THREAD / 2u, column + THREAD % 2u * OCTET));
        barrier();
        tile_left left;
        tile_right right;
        TILE_LOAD_LEFT(left, emulated_own, strip_row(t, 0u) * 2u, 2u, false);
        TILE_LOAD_RIGHT(right, units_tiles, first + column / OCTET, units_pitch(t), false);
        sums = tile_multiply(sums, left, right);
    }
    return sums;
}
#endif

DEVICE units_scores units_score(tiling t, units_held own, head_rows others, meeting m, uint32_t operand) {
    tile_sums sums[units_MOST_SCORES / 8u];
    EACH_INDEX (n, t.scores / TILE_VALUES)
        sums[n] = tile_zero();
    uint32_t first = units_index(t, m.other - m.span.hull.begin, operand);
#ifdef COOPERATIVE_MATRICES
    if (UNITS_EMULATED)
        sums[0] = emulated_score(t, own.rows, first);
#endif
    EACH_INDEX (along, UNITS_EMULATED ? 0u : t.head_size / TILE) {
        EACH_INDEX (down, t.step_rows / TILE) {
            tile_right right;
            TILE_LOAD_RIGHT(right, units_tiles, first + down * TILE * units_pitch(t) + along * 2u,
                            units_pitch(t), false);
            EACH_INDEX (strip, STRIPS)
                sums[down * STRIPS + strip] =
                    tile_multiply(sums[down * STRIPS + strip], own.at[along * STRIPS + strip], right);
        }
    }
    units_scores s;
    EACH_INDEX (n, t.scores / TILE_VALUES) {
        tile_values values = tile_open(sums[n]);
        EACH_TILE_VALUE (i)
            s.at[n * TILE_VALUES + i] = values.at[i];
    }
    return s;
}

DEVICE void units_weigh(tiling t, INOUT tile_sums sums[units_MOST_SUMS], units_scores weights,
                        head_rows others, meeting m, uint32_t operand) {
    uint32_t first = units_index(t, m.other - m.span.hull.begin, operand) + m.column / OCTET;
    EACH_INDEX (down, t.step_rows / TILE) {
        tile_left lefts[2];
        EACH_INDEX (strip, STRIPS) {
            tile_values values;
            EACH_TILE_VALUE (i)
                values.at[i] = weights.at[(down * STRIPS + strip) * TILE_VALUES + i];
            lefts[strip] = tile_as_left(values);
        }
        EACH_INDEX (along, t.slice / TILE) {
            tile_right right;
            TILE_LOAD_RIGHT(right, units_tiles, first + down * TILE * units_pitch(t) + along * 2u,
                            units_pitch(t), true);
            EACH_INDEX (strip, STRIPS)
                sums[along * STRIPS + strip] =
                    tile_multiply(sums[along * STRIPS + strip], lefts[strip], right);
        }
    }
}

DEVICE void units_clear(tiling t, INOUT tile_sums sums[units_MOST_SUMS]) {
    EACH_INDEX (n, t.slice / TILE * STRIPS)
        sums[n] = tile_zero();
}

DEVICE void units_rescale(tiling t, INOUT tile_sums sums[units_MOST_SUMS],
                          INOUT float factors[units_MOST_SLOTS]) {
#ifndef COOPERATIVE_MATRICES // whose threads must keep together
    bool changes = false;
    EACH_INDEX (slot, t.row_slots)
        changes = changes || factors[slot] != 1.0f;
    if (!changes)
        return;
#endif
    EACH_INDEX (strip, STRIPS) {
        tile_values values;
        EACH_TILE_VALUE (i)
            values.at[i] = factors[strip * TILE_ROWS + tile_row_slot(i)];
        tile_sums spread = tile_close(values);
        EACH_INDEX (along, t.slice / TILE)
            sums[along * STRIPS + strip] = tile_times(sums[along * STRIPS + strip], spread);
    }
}

DEVICE void units_store(tiling t, INOUT tile_sums sums[units_MOST_SUMS], float factor, head_rows to,
                        uint32_t column) {
    EACH_INDEX (n, t.slice / TILE * STRIPS) {
        tile_values values = tile_open(sums[n]);
        EACH_INDEX (pair, TILE_VALUES / 2u) {
            uint32_t row = strip_row(t, n % STRIPS) + tile_row(2u * pair);
            uint32_t at = column + n / STRIPS * TILE + tile_column(2u * pair);
            if (row < to.count && at < to.size)
                store_u32(view_at(to.matrix, (to.first + row * to.stride) * 2u), at * 2u,
                          bfloat_pair(values.at[2u * pair] * factor, values.at[2u * pair + 1u] * factor));
        }
    }
}

#define PATH(name) units_##name
#include "plugins/gpu/kernels/attention/passes.h"
#endif
#endif
