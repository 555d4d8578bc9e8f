#include "encode.h"

enum { MOST_ROTATED = 16 };

// How many vectors of a chunk that is `depth` deep are rotated together.
INLINE int rotation_of(int depth) {
    int vectors = depth / LANES;
    return MIN(vectors & -vectors, MOST_ROTATED);
}

// The larger magnitude, unless one is a NaN.
INLINE vf32 larger_magnitude(vf32 a, vf32 b) {
#if LANES == 16
    return _mm512_range_ps(a, b, 0xb);
#else
    return vec_max(vec_abs(a), vec_abs(b));
#endif
}

// The Hadamard transform, in place and lane by lane, of `count` vectors that are `distance` floats apart.
// Returns each lane's peak.
INLINE vf32 rotate(int count, float *values, int distance, const float *smoothing) {
    // Subtracting by a multiply-add shares the work between the adders and the multipliers.
    static const volatile float minus_one = -1;
    vf32 negate = vec_splat(minus_one);
    vf32 v[MOST_ROTATED];
    UNROLLED_FOR (int i = 0; i < count; i++)
        v[i] =
            vec_load(values + i * distance) * (smoothing ? vec_load(smoothing + i * distance) : vec_splat(1));
    UNROLLED_FOR (int apart = 1; apart < count; apart *= 2)
        UNROLLED_FOR (int i = 0; i < count; i++)
            if (!(i & apart)) {
                vf32 other = v[i + apart];
                v[i + apart] = vec_fma(other, negate, v[i]);
                v[i] += other;
            }
    vf32 peaks[2] = {v[0], v[1]};
    UNROLLED_FOR (int i = 0; i < count; i++) {
        vec_store(values + i * distance, v[i]);
        peaks[i % 2] = i < 2 ? v[i] : larger_magnitude(peaks[i % 2], v[i]);
    }
    // A NaN has spread to every vector by now, so one of them is enough to catch it.
    return vec_peak(larger_magnitude(peaks[0], peaks[1]), v[0]);
}

// Rotates a line of `depth` / LANES vectors, and returns each lane's peak.
INLINE vf32 rotate_line(float *values, int depth, int distance, const float *smoothing) {
    int count = rotation_of(depth);
    vf32 peak = {0};
    for (int first = 0; first < depth / LANES * distance; first += count * distance) {
        const float *factors = smoothing ? smoothing + first : NULL;
        peak = vec_peak(peak, count == 16  ? rotate(16, values + first, distance, factors)
                              : count == 8 ? rotate(8, values + first, distance, factors)
                                           : rotate(4, values + first, distance, factors));
    }
    return peak;
}

// A word of int8 takes one lane of four vectors, which are `distance` floats apart.
INLINE vu32 quantize(const float *values, int distance, vf32 inverse, bool right) {
    vf32 four[4];
    UNROLLED_FOR (int i = 0; i < 4; i++)
        four[i] = vec_load(values + i * distance);
    return words_from_floats(four, inverse) ^ (right && TILE_BYTE_ZERO != 0 ? 0 : 0x80808080);
}

INLINE vf32 scales_of(const encoding *how, int depth, vf32 peaks) {
    return peaks * (how->factor / (float)(BYTE_LIMIT * (how->right ? rotation_of(depth) : 1)));
}

// See `means` in encode.h.
INLINE void apply_means(const encoding *how, const float *means, int count) {
    float *stage = how->stage;
    if (how->right) {
        vf32 products[LANES];
        UNROLLED_FOR (int row = 0; row < LANES; row++)
            products[row] = (vf32){0};
        for (int i = 0; i < count; i += LANES)
            UNROLLED_FOR (int row = 0; row < LANES; row++)
                products[row] =
                    vec_fma(vec_load(stage + row * DECODE_SPAN + i), vec_load(means + i), products[row]);
        vec_store(how->shifts, vec_load(how->shifts) + lane_sums(products));
        return;
    }
    for (int i = 0; i < count; i += LANES) {
        vf32 mean = vec_load(means + i);
        UNROLLED_FOR (int row = 0; row < LANES; row++)
            vec_store(stage + row * DECODE_SPAN + i, vec_load(stage + row * DECODE_SPAN + i) - mean);
    }
}

// Two left bytes times up to 255 each fit in 16 bits if their sum keeps within the limit too.
static vf32 pair_peak(const float *values, int count, vf32 peak) {
    for (int i = 0; i < count; i += 2 * LANES)
        peak = vec_peak(peak, vec_load(values + i) + vec_load(values + i + LANES));
    return peak;
}

INLINE vf32 rows_to_int8(const encoding *how, int64_t depth, int count, uint32_t *words) {
    float *stage = how->stage;
    const float *smoothing = how->smoothing;
    bool right = how->right;
    if (smoothing)
        apply_means(how, how->means + depth, count);
    vu32 lane_peaks[LANES];
    for (int row = 0; row < LANES; row++) {
        float *values = stage + row * DECODE_SPAN;
        vf32 peak = smoothing ? rotate_line(values, count, LANES, smoothing + depth)
                              : rotate_line(values, count, LANES, NULL);
        lane_peaks[row] = (vu32)(TILE_PAIRS_SATURATE && !right ? pair_peak(values, count, peak) : peak);
    }
    words_transpose(lane_peaks);
    vf32 peaks = {0};
    UNROLLED_FOR (int lane = 0; lane < LANES; lane++)
        peaks = vec_peak(peaks, (vf32)lane_peaks[lane]);
    float inverses[LANES];
    vec_store(inverses, peak_inverse(peaks));
    for (int row = 0; row < LANES; row++)
        for (int step = 0; step < count / 4; step += LANES)
            vec_store(
                words + row * CHUNK_STEPS + step,
                (vf32)quantize(stage + row * DECODE_SPAN + 4 * step, LANES, vec_splat(inverses[row]), right));
    return scales_of(how, count, peaks);
}

vf32 encode_rows(const encoding *how, int64_t row, int64_t depth, uint32_t *words) {
    hone_precision arithmetic = how->arithmetic;
    int steps = (int)round_up(chunk_steps(arithmetic, how->source->columns - depth), LANES);
    int count = steps * word_values(arithmetic);
    decode_area(how->source, (matrix_area){row, depth, LANES, count}, how->stage, DECODE_SPAN);
    if (TILE_HAS_INT8 && arithmetic == HONE_PRECISION_INT8)
        return count == DECODE_SPAN ? rows_to_int8(how, depth, DECODE_SPAN, words)
                                    : rows_to_int8(how, depth, count, words);
    float factor = how->factor;
    const float *values = how->stage;
    for (int lane = 0; lane < LANES; lane++, values += DECODE_SPAN, words += CHUNK_STEPS)
        for (int i = 0; i < count; i += LANES)
            elements_store(words, TILE_HAS_BF16 && arithmetic == HONE_PRECISION_BF16 ? HONE_BF16 : HONE_F32,
                           i, LANES, vec_load(values + i) * factor);
    return vec_splat(1);
}

// The stage holds LANES lines: every LANES-th row from the area's first, then from its second, and so on.
INLINE void columns_to_int8(const encoding *how, matrix_area area, uint32_t *words, float *scales) {
    int line_rows = area.rows / LANES;
    float *stage = how->stage;
    vf32 peaks[CHUNK_STEPS / LANES] = {0};
    for (int line = 0; line < LANES; line++) {
        float *values = stage + line * line_rows * CHUNK_STEPS;
        cpu_rows spaced = rows_slice(*how->source, area.row + line, area.rows);
        spaced.rows = divide_up(spaced.rows, LANES);
        spaced.stride *= LANES;
        decode_area(&spaced, (matrix_area){0, area.column, line_rows, area.columns}, values, CHUNK_STEPS);
        for (int column = 0; column < area.columns; column += LANES)
            peaks[column / LANES] =
                vec_peak(peaks[column / LANES], rotate_line(values + column, area.rows, CHUNK_STEPS, NULL));
    }
    vf32 inverses[CHUNK_STEPS / LANES];
    for (int column = 0; column < area.columns; column += LANES) {
        vec_store(scales + column, scales_of(how, area.rows, peaks[column / LANES]));
        inverses[column / LANES] = peak_inverse(peaks[column / LANES]);
    }
    // Backwards, as the last lines are the ones still in the nearest cache.
    for (int line = LANES - 1; line >= 0; line--)
        for (int row = 0; row < line_rows; row += 4)
            for (int column = 0; column < area.columns; column += LANES)
                vec_store(words + (row / 4 * LANES + line) * CHUNK_STEPS + column,
                          (vf32)quantize(stage + (line * line_rows + row) * CHUNK_STEPS + column, CHUNK_STEPS,
                                         inverses[column / LANES], true));
}

// BF16 that stays so needs no stage.
static void interleave_rows(cpu_rows source, int steps, uint32_t *words) {
    for (int step = 0; step < steps; step++, words += CHUNK_STEPS) {
        const uint16_t *first = rows_at(&source, 2 * step);
        const uint16_t *second = rows_at(&source, 2 * step + 1);
        UNROLLED_FOR (int i = 0; i < CHUNK_STEPS; i += LANES)
            vec_store(words + i, (vf32)(halves_widen(halves_load(first + i, LANES)) |
                                        halves_widen(halves_load(second + i, LANES)) << 16));
    }
}

void encode_columns(const encoding *how, int64_t depth, int64_t column, int columns, uint32_t *words,
                    float *scales) {
    hone_precision arithmetic = how->arithmetic;
    int steps = chunk_steps(arithmetic, how->source->rows - depth);
    matrix_area area = {depth, column, steps * word_values(arithmetic), columns};
    if (TILE_HAS_INT8 && arithmetic == HONE_PRECISION_INT8) {
        if (area.rows == DECODE_SPAN && columns == CHUNK_STEPS)
            columns_to_int8(how, (matrix_area){depth, column, DECODE_SPAN, CHUNK_STEPS}, words, scales);
        else
            columns_to_int8(how, area, words, scales);
        return;
    }
    float factor = how->factor;
    const cpu_rows *source = how->source;
    if (TILE_HAS_BF16 && arithmetic == HONE_PRECISION_BF16 && source->type == HONE_BF16 && factor == 1 &&
        depth + area.rows <= source->rows && column + CHUNK_STEPS <= source->columns) {
        interleave_rows(rows_from(*source, depth, column), steps, words);
        return;
    }
    const float *stage = how->stage;
    decode_area(source, area, how->stage, CHUNK_STEPS);
    for (int first = 0; first < steps * CHUNK_STEPS; first += CHUNK_STEPS)
        for (int i = first; i < first + columns; i += LANES)
            if (TILE_HAS_BF16 && arithmetic == HONE_PRECISION_BF16)
                vec_store(words + i,
                          (vf32)words_from_rows(vec_load(stage + first + i) * factor,
                                                vec_load(stage + first + i + CHUNK_STEPS) * factor));
            else
                vec_store(words + i, vec_load(stage + i) * factor);
}

void square_transpose(const uint32_t *from, int rows, int columns, uint32_t *to) {
    for (int row = 0; row < rows; row += LANES)
        for (int column = 0; column < columns; column += LANES) {
            vu32 square[LANES];
            UNROLLED_FOR (int i = 0; i < LANES; i++)
                square[i] = (vu32)vec_load(from + (row + i) * CHUNK_STEPS + column);
            words_transpose(square);
            UNROLLED_FOR (int i = 0; i < LANES; i++)
                vec_store(to + (column + i) * CHUNK_STEPS + row, (vf32)square[i]);
        }
}
