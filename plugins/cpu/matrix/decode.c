#include "decode.h"

INLINE void decode_plain(hone_type type, const uint8_t *from, size_t from_stride, int rows, int columns,
                         float *to, int stride) {
    for (int row = 0; row < rows; row++, from += from_stride, to += stride) {
        int i = 0;
        for (; i + 4 * LANES <= columns; i += 4 * LANES)
            UNROLLED_FOR (int j = 0; j < 4 * LANES; j += LANES)
                vec_store(to + i + j, elements_load(from, type, i + j, LANES));
        for (; i < columns; i += LANES)
            vec_store(to + i, elements_load(from, type, i, columns - i));
    }
}

// Blocks of one run each.
INLINE void decode_short_blocks(hone_type type, block_address block, int runs, float *to) {
    block_format format = block_describe(type);
    for (int run = 0; run < runs; run++, block += hone_type_describe(type).block_bytes, to += BLOCK_RUN) {
        vf32 scale = vec_splat_half(block, format.scale_offset);
        vf32 offset = format.minimum_offset < 0 ? scale * (float)-format.zero
                                                : vec_splat_half(block, format.minimum_offset);
        uint8_t codes[BLOCK_RUN];
        block_run_codes(type, block, 0, codes);
        UNROLLED_FOR (int i = 0; i < BLOCK_RUN; i += LANES)
            vec_store(to + i, vec_fma(vec_from_bytes(codes + i), scale, offset));
    }
}

// Runs `first` to `end` of a long block in each row. Those are constants, so that all the shifts are.
INLINE void decode_runs(hone_type type, int first, int end, block_address block, size_t block_stride,
                        int rows, float *to, int stride) {
    int group = block_describe(type).group;
    int groups = MAX(4, MIN(LANES, (end - first) * BLOCK_RUN / group));
    for (int row = 0; row < rows; row++, block += block_stride, to += stride) {
        group_factors factors;
        UNROLLED_FOR (int run = first; run < end; run++) {
            int run_group = run * BLOCK_RUN / group;
            if (run == first || run_group % groups == 0) {
                factors = group_factors_of(type, block, run_group / groups * groups, groups);
                // Broadcasts from memory are free, where those from a register compete with arithmetic.
                __asm__("" : "+m"(factors));
            }
            uint8_t codes[BLOCK_RUN];
            block_run_codes(type, block, run, codes);
            UNROLLED_FOR (int i = 0; i < BLOCK_RUN; i += LANES) {
                int lane = (run_group + i / group) % groups;
                vec_store(to + (run - first) * BLOCK_RUN + i,
                          vec_fma(vec_from_bytes(codes + i), vec_splat(factors.scales[lane]),
                                  vec_splat(factors.offsets[lane])));
            }
        }
    }
}

INLINE void decode_long_blocks(hone_type type, block_address block, size_t block_stride, matrix_area area,
                               float *to, int stride) {
    if (area.columns == DECODE_SPAN) {
        decode_runs(type, 0, DECODE_SPAN / BLOCK_RUN, block, block_stride, area.rows, to, stride);
        return;
    }
    int first = (int)(area.column % DECODE_SPAN) / BLOCK_RUN;
    UNROLLED_FOR (int run = 0; run < DECODE_SPAN / BLOCK_RUN; run += 2)
        if (run >= first && run < first + area.columns / BLOCK_RUN)
            decode_runs(type, run, run + 2, block, block_stride, area.rows, to + (run - first) * BLOCK_RUN,
                        stride);
}

// The area is inside the matrix.
INLINE void decode_inside(hone_type type, const cpu_rows *matrix, matrix_area area, float *to, int stride) {
    block_address from = (block_address)rows_at(matrix, area.row) + column_bytes(type, area.column);
    size_t from_stride = matrix->stride;
    int block_elements = hone_type_describe(type).block_elements;
    if (block_elements == 1)
        decode_plain(type, from, from_stride, area.rows, area.columns, to, stride);
    else if (block_elements > BLOCK_RUN)
        decode_long_blocks(type, from, from_stride, area, to, stride);
    else
        for (int row = 0; row < area.rows; row++, from += from_stride, to += stride)
            decode_short_blocks(type, from, area.columns / BLOCK_RUN, to);
}

void decode_area(const cpu_rows *matrix, matrix_area area, float *to, int stride) {
    matrix_area inside = {area.row, area.column, (int)MAX(0, MIN(area.rows, matrix->rows - area.row)),
                          (int)MIN(area.columns, matrix->columns - area.column)};
#define DECODE_CASE(name, ...)                                                                               \
    case HONE_##name:                                                                                        \
        decode_inside(HONE_##name, matrix, inside, to, stride);                                              \
        break;
    switch (inside.rows ? matrix->type : HONE_I32) {
        BLOCK_FORMATS(DECODE_CASE)
        DECODE_CASE(F32, )
        DECODE_CASE(F16, )
        DECODE_CASE(BF16, )
    default:
        break;
    }
    int written = (int)round_up(inside.columns, LANES);
    for (int row = written < area.columns ? 0 : inside.rows; row < area.rows; row++)
        for (int i = row < inside.rows ? written : 0; i < area.columns; i += LANES)
            vec_store(to + row * stride + i, (vf32){0});
}
