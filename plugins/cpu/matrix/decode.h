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

INLINE group_factors group_factors_of(hone_type type, block_address block) {
    block_format format = block_describe(type);
    int groups = hone_type_describe(type).block_elements / format.group;
    uint32_t multipliers[BLOCK_MOST_GROUPS / 4] = {0};
    uint32_t minimum_multipliers[BLOCK_MOST_GROUPS / 4] = {0};
    UNROLLED for (int word = 0; word < groups / 4; word++) {
        multipliers[word] = block_multipliers(type, block, word);
        minimum_multipliers[word] = block_minimum_multipliers(type, block, word);
    }
    group_factors factors;
    UNROLLED for (int i = 0; i < BLOCK_MOST_GROUPS / LANES; i++) {
        factors.scales[i] =
            vec_splat_half(block, format.scale_offset) * vec_from_signed_bytes(multipliers + i * LANES / 4);
        factors.offsets[i] = format.minimum_offset < 0
                                 ? factors.scales[i] * (float)-format.zero
                                 : vec_splat_half(block, format.minimum_offset) *
                                       vec_from_signed_bytes(minimum_multipliers + i * LANES / 4);
    }
    return factors;
}
