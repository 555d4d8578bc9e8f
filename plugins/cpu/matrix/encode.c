#include "encode.h"

enum { ROTATION_VECTORS = ROTATION / LANES };

// The Hadamard transform across `count` vectors, lane by lane.
INLINE void rotate_across(vf32 v[], int count) {
    UNROLLED for (int distance = 1; distance < count; distance *= 2)
        UNROLLED for (int i = 0; i < count; i++) if (!(i & distance)) {
        vf32 other = v[i + distance];
        v[i + distance] = v[i] - other;
        v[i] += other;
    }
}

INLINE vf32 butterfly(vf32 v, vf32 swapped, int distance) {
    return vec_fma(v, vec_select((vec_lane_numbers() & distance) == 0, vec_splat(1), vec_splat(-1)), swapped);
}

// The Hadamard transform of one vector's lanes.
INLINE vf32 rotate_within(vf32 v) {
    v = butterfly(v, VEC_SWAP(v, 1), 1);
    v = butterfly(v, VEC_SWAP(v, 2), 2);
    if (LANES > 4)
        v = butterfly(v, VEC_SWAP(v, 4), 4);
    if (LANES > 8)
        v = butterfly(v, VEC_SWAP(v, 8), 8);
    return v;
}

// A word of int8 takes every LANES-th of 4 * LANES values of depth, which are `distance` floats apart.
INLINE vu32 quantize(const float *values, int distance, vf32 inverse, bool right) {
    vf32 four[4];
    UNROLLED for (int i = 0; i < 4; i++) four[i] = vec_load(values + i * distance);
    return words_from_floats(four, inverse, right ? TILE_BYTE_ZERO : 128) ^ (right ? 0 : 0x80808080);
}

INLINE vf32 scales_of(const encoding *how, vf32 peaks) {
    return peaks * (how->factor / (how->right ? TILE_BYTE_LIMIT * ROTATION : TILE_BYTE_LIMIT));
}

// Rotates a row in place, and returns each lane's peak.
INLINE vf32 rotate_row(float *values, int count, const float *smoothing) {
    vf32 peak = {0};
    for (int first = 0; first < count; first += ROTATION) {
        vf32 v[ROTATION_VECTORS];
        UNROLLED for (int i = 0; i < ROTATION_VECTORS; i++) {
            v[i] = vec_load(values + first + i * LANES);
            if (smoothing)
                v[i] *= vec_load(smoothing + first + i * LANES);
        }
        rotate_across(v, ROTATION_VECTORS);
        UNROLLED for (int i = 0; i < ROTATION_VECTORS; i++) {
            v[i] = rotate_within(v[i]);
            peak = vec_peak(peak, v[i]);
            vec_store(values + first + i * LANES, v[i]);
        }
    }
    return peak;
}

static vf32 rows_to_int8(const encoding *how, int64_t depth, int count, uint32_t *words) {
    float *stage = how->stage;
    const float *smoothing = how->smoothing;
    bool right = how->right;
    vu32 lane_peaks[LANES];
    for (int row = 0; row < LANES; row++)
        lane_peaks[row] = (vu32)(smoothing ? rotate_row(stage + row * DECODE_SPAN, count, smoothing + depth)
                                           : rotate_row(stage + row * DECODE_SPAN, count, NULL));
    words_transpose(lane_peaks);
    vf32 peaks = {0};
    UNROLLED for (int lane = 0; lane < LANES; lane++) peaks = vec_peak(peaks, (vf32)lane_peaks[lane]);
    float inverses[LANES];
    vec_store(inverses, peak_inverse(peaks, TILE_BYTE_LIMIT));
    for (int row = 0; row < LANES; row++)
        for (int step = 0; step < count / 4; step += LANES)
            vec_store(
                words + row * CHUNK_STEPS + step,
                (vf32)quantize(stage + row * DECODE_SPAN + 4 * step, LANES, vec_splat(inverses[row]), right));
    return scales_of(how, peaks);
}

vf32 encode_rows(const encoding *how, int64_t row, int64_t depth, uint32_t *words) {
    hone_precision arithmetic = how->arithmetic;
    int steps = (int)round_up(chunk_steps(arithmetic, how->source->columns - depth), LANES);
    int count = steps * word_values(arithmetic);
    decode_area(how->source, (matrix_area){row, depth, LANES, count}, how->stage, DECODE_SPAN);
    if (TILE_HAS_INT8 && arithmetic == HONE_PRECISION_INT8)
        return rows_to_int8(how, depth, count, words);
    float factor = how->factor;
    const float *values = how->stage;
    for (int lane = 0; lane < LANES; lane++, values += DECODE_SPAN, words += CHUNK_STEPS)
        for (int i = 0; i < count; i += LANES)
            elements_store(words, TILE_HAS_BF16 && arithmetic == HONE_PRECISION_BF16 ? HONE_BF16 : HONE_F32,
                           i, LANES, vec_load(values + i) * factor);
    return vec_splat(1);
}

// One of the two rounds of eight that rotate 64 rows, for one vector of columns. Returns the new peak.
INLINE vf32 rotate_eight(float *values, int distance, vf32 peak) {
    vf32 v[8];
    UNROLLED for (int i = 0; i < 8; i++) v[i] = vec_load(values + i * distance * CHUNK_STEPS);
    rotate_across(v, 8);
    UNROLLED for (int i = 0; i < 8; i++) {
        peak = vec_peak(peak, v[i]);
        vec_store(values + i * distance * CHUNK_STEPS, v[i]);
    }
    return peak;
}

static void columns_to_int8(const encoding *how, matrix_area area, uint32_t *words, float *scales) {
    _Static_assert(ROTATION == 8 * 8, "two rounds of eight");
    float *stage = how->stage;
    vf32 peaks[CHUNK_STEPS / LANES] = {0};
    for (int first = 0; first < area.rows; first += ROTATION) {
        float *values = stage + first * CHUNK_STEPS;
        decode_area(how->source, (matrix_area){area.row + first, area.column, ROTATION, area.columns}, values,
                    CHUNK_STEPS);
        for (int row = 0; row < ROTATION; row += 8)
            for (int column = 0; column < area.columns; column += LANES)
                rotate_eight(values + row * CHUNK_STEPS + column, 1, (vf32){0});
        for (int row = 0; row < 8; row++)
            for (int column = 0; column < area.columns; column += LANES)
                peaks[column / LANES] =
                    rotate_eight(values + row * CHUNK_STEPS + column, 8, peaks[column / LANES]);
    }
    vf32 inverses[CHUNK_STEPS / LANES];
    for (int column = 0; column < area.columns; column += LANES) {
        vec_store(scales + column, scales_of(how, peaks[column / LANES]));
        inverses[column / LANES] = peak_inverse(peaks[column / LANES], TILE_BYTE_LIMIT);
    }
    // Backwards, as the last rows are the ones still in the nearest cache.
    for (int step = area.rows / 4 - 1; step >= 0; step--) {
        const float *values = stage + (step / LANES * 4 * LANES + step % LANES) * CHUNK_STEPS;
        for (int column = 0; column < area.columns; column += LANES)
            vec_store(words + step * CHUNK_STEPS + column,
                      (vf32)quantize(values + column, LANES * CHUNK_STEPS, inverses[column / LANES], true));
    }
}

void encode_columns(const encoding *how, int64_t depth, int64_t column, int columns, uint32_t *words,
                    float *scales) {
    hone_precision arithmetic = how->arithmetic;
    int steps = chunk_steps(arithmetic, how->source->rows - depth);
    matrix_area area = {depth, column, steps * word_values(arithmetic), columns};
    if (TILE_HAS_INT8 && arithmetic == HONE_PRECISION_INT8) {
        columns_to_int8(how, area, words, scales);
        return;
    }
    float factor = how->factor;
    const float *stage = how->stage;
    decode_area(how->source, area, how->stage, CHUNK_STEPS);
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
            UNROLLED for (int i = 0; i < LANES; i++) square[i] =
                (vu32)vec_load(from + (row + i) * CHUNK_STEPS + column);
            words_transpose(square);
            UNROLLED for (int i = 0; i < LANES; i++)
                vec_store(to + (column + i) * CHUNK_STEPS + row, (vf32)square[i]);
        }
}
