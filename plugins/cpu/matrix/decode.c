#include "decode.h"

INLINE void decode_plain(hone_type type, const char *from, size_t from_stride, int rows, int columns,
                         float *to, int stride) {
    for (int row = 0; row < rows; row++, from += from_stride, to += stride) {
        int i = 0;
        for (; i + 4 * LANES <= columns; i += 4 * LANES)
            UNROLLED for (int j = 0; j < 4 * LANES; j += LANES)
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
        UNROLLED for (int i = 0; i < BLOCK_RUN; i += LANES)
            vec_store(to + i, vec_fma(vec_from_bytes(codes + i), scale, offset));
    }
}

// Two runs of a long block.
INLINE void decode_pair(hone_type type, block_address block, const group_factors *factors, unsigned pair,
                        float *to) {
    unsigned group = block_describe(type).group;
    UNROLLED for (unsigned run = 0; run < 2; run++) {
        uint8_t codes[BLOCK_RUN];
        block_run_codes(type, block, 2 * pair + run, codes);
        UNROLLED for (unsigned i = 0; i < BLOCK_RUN; i += LANES) {
            unsigned which = pair * (2 * BLOCK_RUN / group) + (run * BLOCK_RUN + i) / group;
            vec_store(to + run * BLOCK_RUN + i,
                      vec_fma(vec_from_bytes(codes + i), vec_splat(((const float *)factors->scales)[which]),
                              vec_splat(((const float *)factors->offsets)[which])));
        }
    }
}

INLINE void decode_long_block(hone_type type, block_address block, unsigned first_pair, unsigned pairs,
                              float *to) {
    group_factors factors = group_factors_of(type, block);
    // Broadcasts from memory are free, where those from a register compete with the arithmetic.
    __asm__("" : "+m"(factors));
    if (pairs == 4) {
        UNROLLED for (unsigned pair = 0; pair < 4; pair++)
            decode_pair(type, block, &factors, pair, to + 2 * BLOCK_RUN * pair);
        return;
    }
    for (unsigned pair = 0; pair < pairs; pair++)
        decode_pair(type, block, &factors, first_pair + pair, to + 2 * BLOCK_RUN * pair);
}

// The area is inside the matrix.
INLINE void decode_inside(hone_type type, const cpu_rows *matrix, matrix_area area, float *to, int stride) {
    const char *from = (const char *)rows_at(matrix, area.row) + column_bytes(type, area.column);
    size_t from_stride = matrix->stride;
    int block_elements = hone_type_describe(type).block_elements;
    if (block_elements == 1) {
        decode_plain(type, from, from_stride, area.rows, area.columns, to, stride);
        return;
    }
    for (int row = 0; row < area.rows; row++, from += from_stride, to += stride)
        if (block_elements == BLOCK_RUN)
            decode_short_blocks(type, (block_address)from, area.columns / BLOCK_RUN, to);
        else
            decode_long_block(type, (block_address)from, (size_t)area.column % DECODE_SPAN / (2 * BLOCK_RUN),
                              area.columns / (2 * BLOCK_RUN), to);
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
