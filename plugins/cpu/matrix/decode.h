// Reads a matrix of any type, quantised or not, as f32.
#pragma once

#include "plugins/common/dequantize.h"
#include "plugins/cpu/rows.h"
#include "plugins/cpu/tile.h"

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

// Group g of a block of several groups is scales[g] * code + offsets[g], counting lanes across vectors.
typedef struct group_factors {
    vf32 scales[BLOCK_MOST_GROUPS / LANES];
    vf32 offsets[BLOCK_MOST_GROUPS / LANES];
} group_factors;

INLINE vf32 vec_splat_half(block_address block, int offset) {
    return vec_from_f16((uint16_t)block_u16(block, offset) + (vu16){0});
}

// The multipliers of LANES groups, from word `first` on.
INLINE vf32 multipliers_of(hone_type type, block_address block, bool of_minimum, int first) {
    int words = hone_type_describe(type).block_elements / block_describe(type).group / 4;
    uint32_t four[4] = {0};
    UNROLLED for (int i = 0; i < LANES / 4; i++) if (first + i < words) four[i] =
        of_minimum ? block_minimum_multipliers(type, block, first + i)
                   : block_multipliers(type, block, first + i);
    return vec_from_signed_bytes((sixteen_bytes){four[0], four[1], four[2], four[3]});
}

INLINE group_factors group_factors_of(hone_type type, block_address block) {
    block_format format = block_describe(type);
    group_factors factors;
    UNROLLED for (int i = 0; i < BLOCK_MOST_GROUPS / LANES; i++) {
        factors.scales[i] =
            vec_splat_half(block, format.scale_offset) * multipliers_of(type, block, false, i * LANES / 4);
        factors.offsets[i] = format.minimum_offset < 0 ? factors.scales[i] * (float)-format.zero
                                                       : vec_splat_half(block, format.minimum_offset) *
                                                             multipliers_of(type, block, true, i * LANES / 4);
    }
    return factors;
}
