// The product without matrix units. A thread sums an octet of four rows, or of one where the tile is narrow,
// and loads the next step's operands while it works on this one's.
//
// With HALF_ARITHMETIC each step is summed in f16, and only the steps in f32. Both operands are kept below
// 32, so that a step's sum cannot overflow. That leaves too little range for one scale to suit every token,
// so each row of `a`, which is never transposed there, gets its own at each step.
#include "plugins/gpu/kernels/multiply/task.h"
#include "plugins/gpu/kernels/reduce.h"

#ifdef HALF_ARITHMETIC
#define multiply_half multiply_plain
#define plain_term float16_t
#define to_term float16_t
#define B_SHRINK (32.0f / to_float(2u << RANGE_EXPONENT))
SHARED float plain_row_units[PLAIN_SIDE];
#else
#define plain_term float
#define to_term to_float
#endif

CONSTANT(PLAIN_ROWS, 4);
CONSTANT(PLAIN_OCTETS, PLAIN_SIDE / OCTET);
CONSTANT(PLAIN_PITCH, 2 * PLAIN_OCTETS + 1);

STRUCT(plain_four) {
    plain_term at[4] ALIGNED;
};

STRUCT(plain_sums) {
    octet row[PLAIN_ROWS];
};

// For a, then b, a line for each term of the sum. The octets' first halves come before all their second
// halves, so that neighbouring threads meet different banks.
SHARED plain_four plain_lines[2 * PLAIN_STEP * PLAIN_PITCH];

#define EACH_PLAIN_ROW(r) EACH_INDEX (r, PLAIN_ROWS)

DEVICE uint32_t plain_index(uint32_t operand, uint32_t term, uint32_t four) {
    return (operand * PLAIN_STEP + term) * PLAIN_PITCH + four % 2u * PLAIN_OCTETS + four / 2u;
}

// A step has `extent` x PLAIN_STEP values of an operand: an octet for each of the first threads.
DEVICE uint32_t plain_octets_across(bool transposed, uint32_t extent) {
    return transposed ? extent / OCTET : PLAIN_STEP / OCTET;
}

DEVICE octet plain_fetch(view v, bool transposed, uint32_t stride, uint32_t first, uint32_t count,
                         uint32_t extent, uint32_t step, uint32_t end) {
    uint32_t across = plain_octets_across(transposed, extent);
    operand_place place =
        find_octet(transposed, stride, first, count, step, end, THREAD / across, THREAD % across * OCTET);
    if (place.inside && THREAD < extent * PLAIN_STEP / OCTET)
        return load_whole_octet(v, place.index);
    return zero_octet();
}

DEVICE void plain_put(uint32_t operand, bool transposed, uint32_t extent, octet values) {
    uint32_t row = THREAD / plain_octets_across(transposed, extent);
    uint32_t column = THREAD % plain_octets_across(transposed, extent) * OCTET;
    if (THREAD >= extent * PLAIN_STEP / OCTET)
        return;
    if (transposed) {
        EACH_OF_OCTET (i)
            plain_lines[plain_index(operand, row, column / 4u + i / 4u)].at[i % 4u] = to_term(values.at[i]);
    } else {
        EACH_OF_OCTET (i)
            plain_lines[plain_index(operand, column + i, row / 4u)].at[row % 4u] = to_term(values.at[i]);
    }
}

DEVICE plain_sums plain_step(plain_sums sums, uint32_t rows, uint32_t row, uint32_t column) {
#ifdef HALF_ARITHMETIC
    f16vec4 partial[PLAIN_ROWS][2];
    EACH_PLAIN_ROW (r)
        partial[r][0] = partial[r][1] = f16vec4(0.0f);
#endif
    UNROLL
    for (uint32_t term = 0u; term < PLAIN_STEP; term++) {
        plain_four a = plain_lines[plain_index(0u, term, row / 4u)];
        plain_four low = plain_lines[plain_index(1u, term, column / 4u)];
        plain_four high = plain_lines[plain_index(1u, term, column / 4u + 1u)];
        if (rows == 1u)
            a.at[0] = plain_lines[plain_index(0u, term, row / 4u)].at[row % 4u];
        EACH_BELOW (r, rows, PLAIN_ROWS) {
#ifdef HALF_ARITHMETIC
            partial[r][0] += a.at[r] * f16vec4(low.at[0], low.at[1], low.at[2], low.at[3]);
            partial[r][1] += a.at[r] * f16vec4(high.at[0], high.at[1], high.at[2], high.at[3]);
#else
            EACH_OF_OCTET (i)
                sums.row[r].at[i] += a.at[r] * (i < 4u ? low.at[i % 4u] : high.at[i % 4u]);
#endif
        }
    }
#ifdef HALF_ARITHMETIC
    EACH_BELOW (r, rows, PLAIN_ROWS) {
        EACH_OF_OCTET (i)
            sums.row[r].at[i] += float(partial[r][i / 4u][i % 4u]) * plain_row_units[row + r];
    }
#endif
    return sums;
}

#ifdef HALF_ARITHMETIC
// Two neighbouring threads have a row.
DEVICE octet shrink_row(octet values) {
    float largest = 1e-10f;
    EACH_OF_OCTET (i)
        largest = fmaxf(largest, fabsf(values.at[i]));
    float unit = bits_float(float_bits(team_maximum(largest, 2u)) & 0x7f800000u) * (2.0f / 32.0f);
    if (THREAD % 2u == 0u)
        plain_row_units[THREAD / 2u] = unit / B_SHRINK;
    return scale_octet(values, 1.0f / unit);
}
#endif

KERNEL void multiply_plain(multiply_parameters p, uint32_t variant, view a, view b, view a_largest,
                           view b_largest, view addend, view c) {
    uint32_t width = tile_width(PLAIN_SIDE, variant);
    uint32_t rows = tile_width(PLAIN_ROWS, variant);
    uint32_t row = THREAD / (width / OCTET) * rows;
    uint32_t column = THREAD % (width / OCTET) * OCTET;
    bool a_transposed = (p.form & MULTIPLY_A_TRANSPOSED) != 0u;
    bool b_transposed = (p.form & MULTIPLY_B_TRANSPOSED) != 0u;
    multiply_task task = find_task(p, PLAIN_SIDE, width);
    plain_sums sums;
    EACH_PLAIN_ROW (r)
        sums.row[r] = zero_octet();
    for (uint32_t step = task.begin; step < task.end + PLAIN_STEP; step += PLAIN_STEP) {
        octet next_a = plain_fetch(a, a_transposed, p.a_stride, task.row, p.rows, PLAIN_SIDE, step, task.end);
        octet next_b =
            plain_fetch(b, b_transposed, p.b_stride, task.column, p.columns, width, step, task.end);
        if (step > task.begin)
            sums = plain_step(sums, rows, row, column);
        barrier();
#ifdef HALF_ARITHMETIC
        next_a = shrink_row(next_a);
        next_b = scale_octet(next_b, B_SHRINK);
#endif
        plain_put(0u, a_transposed, PLAIN_SIDE, next_a);
        plain_put(1u, b_transposed, width, next_b);
        barrier();
    }
    float factor = p.scale * range_unit(a_largest) * range_unit(b_largest);
    for (uint32_t done = 0u; done < rows; done++) {
        store_product(p, task, addend, c, row + done, column, sums.row[0], factor);
        EACH_PLAIN_ROW (r)
            sums.row[r] = sums.row[smaller(r + 1u, PLAIN_ROWS - 1u)];
    }
}
