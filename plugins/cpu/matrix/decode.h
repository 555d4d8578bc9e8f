// Reads a matrix of any type, quantised or not, as f32.
#pragma once

#include "plugins/common/dequantize.h"
#include "plugins/cpu/rows.h"
#include "plugins/cpu/tile.h"

// Up to `count` rows from `first` on. In this folder an operand is absent when it has no rows.
static inline cpu_rows rows_slice(cpu_rows rows, int64_t first, int64_t count) {
    if (rows.data)
        rows.data = rows_at(&rows, first);
    rows.rows = MAX(0, MIN(count, rows.rows - first));
    return rows;
}

// A rectangle of a matrix. It may reach past the matrix's last row and column.
typedef struct matrix_area {
    int64_t row, column;
    int rows, columns;
} matrix_area;

enum { DECODE_SPAN = 256 };

// Writes the area's rows `stride` floats apart, with zeros for what is outside the matrix. The area
// begins at a multiple of 64 columns, stays within one DECODE_SPAN of them, and is a multiple of LANES
// wide. In a quantised matrix it is a multiple of 64 wide, or reaches the last column.
#define decode_area ISA(decode_area)
void decode_area(const cpu_rows *matrix, matrix_area area, float *to, int stride);

// Row `row` from `column` on, a multiple of DECODE_SPAN. Returns how many of `to` are the row's own.
static inline int decode_span(const cpu_rows *matrix, int64_t row, int64_t column, float to[DECODE_SPAN]) {
    int count = (int)MIN(DECODE_SPAN, matrix->columns - column);
    decode_area(matrix, (matrix_area){row, column, 1, (int)round_up(count, LANES)}, to, 0);
    return count;
}

// The offset in its row of the block that holds `column`.
INLINE size_t column_bytes(hone_type type, int64_t column) {
    return hone_row_bytes((hone_shape){type, 1, column});
}

// Rows of memory to ask for early.
typedef struct fetch_list {
    const char *next;
    size_t stride, bytes;
    int rows;
} fetch_list;

static inline fetch_list fetch_list_of(const cpu_rows *matrix, matrix_area area) {
    hone_type_info info = hone_type_describe(matrix->type);
    int64_t columns = MIN(area.columns, matrix->columns - area.column);
    return (fetch_list){(const char *)rows_at(matrix, area.row) + column_bytes(matrix->type, area.column),
                        matrix->stride, (size_t)divide_up(columns, info.block_elements) * info.block_bytes,
                        (int)MIN(area.rows, matrix->rows - area.row)};
}

// Another core may hold a line that is to be written. Asking for it as a reader would leave that wait for
// later.
INLINE void fetch_line(const void *place, bool to_write) {
    if (to_write)
        __builtin_prefetch(place, 1, 2);
    else
        __builtin_prefetch(place, 0, 2);
}

INLINE void fetch_rows(fetch_list *list, int rows, bool to_write) {
    for (; rows > 0 && list->rows > 0; rows--, list->rows--) {
        for (size_t i = 0; i < list->bytes; i += CACHE_LINE)
            fetch_line(list->next + i, to_write);
        fetch_line(list->next + list->bytes - 1, to_write);
        list->next += list->stride;
    }
}

// Up to LANES groups of a block of several. Each is scales[lane] * code + offsets[lane].
typedef struct group_factors {
    vf32 scales, offsets;
} group_factors;

INLINE vf32 vec_splat_half(block_address block, int offset) {
    return vec_from_f16((uint16_t)block_u16(block, offset) + (vu16){0});
}

INLINE vf32 multipliers_of(hone_type type, block_address block, bool of_minimum, int first, int count) {
    uint32_t words[4] = {0};
    UNROLLED_FOR (int i = 0; i < count / 4; i++)
        words[i] = of_minimum ? block_minimum_multipliers(type, block, first / 4 + i)
                              : block_multipliers(type, block, first / 4 + i);
    return vec_from_signed_bytes((sixteen_bytes){words[0], words[1], words[2], words[3]});
}

// `count` groups from `first` on. Both are constant multiples of four.
INLINE group_factors group_factors_of(hone_type type, block_address block, int first, int count) {
    block_format format = block_describe(type);
    vf32 scales =
        vec_splat_half(block, format.scale_offset) * multipliers_of(type, block, false, first, count);
    if (format.minimum_offset < 0)
        return (group_factors){scales, scales * (float)-format.zero};
    return (group_factors){scales, vec_splat_half(block, format.minimum_offset) *
                                       multipliers_of(type, block, true, first, count)};
}
