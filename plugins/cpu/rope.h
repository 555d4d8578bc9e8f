// Rotary position embedding of one head, for "rope" and "cached_attention".
#pragma once

#include "rows.h"

typedef struct rope_table {
    const float *angles; // for each position, the cosines and then the sines
    int64_t positions, pairs, head_size;
    bool interleaved;
} rope_table;

static inline rope_table rope_table_of(const hone_tensor *table, double head_size, double interleaved) {
    return (rope_table){hone_host_pointer(table->address), table->shape.rows, table->shape.columns / 2,
                        (int64_t)head_size, interleaved != 0};
}

// A position outside the table takes the nearest row.
INLINE const float *rope_angles(const rope_table *table, int64_t position) {
    return table->angles + MAX(MIN(position, table->positions - 1), 0) * 2 * table->pairs;
}

// Turns `count` pairs from pair j on, or LANES if that is fewer. Both heads begin their first row.
INLINE void rope_turn_pairs(const rope_table *table, const float *angles, float direction,
                            const cpu_rows *from, const cpu_rows *to, int64_t j, int64_t count) {
    vf32 cosine = vec_load_part(angles + j, count);
    vf32 sine = vec_load_part(angles + table->pairs + j, count) * direction;
    if (!table->interleaved) {
        vf32 a = rows_load(from, 0, j, count);
        vf32 b = rows_load(from, 0, table->pairs + j, count);
        rows_store(to, 0, j, count, a * cosine - b * sine);
        rows_store(to, 0, table->pairs + j, count, a * sine + b * cosine);
        return;
    }
    int64_t in_back = 2 * count - LANES;
    vf32 front = rows_load(from, 0, 2 * j, 2 * count);
    vf32 back = in_back > 0 ? rows_load(from, 0, 2 * j + LANES, in_back) : (vf32){0};
    vf32 a = VEC_MIX(front, back, EVEN_LANES);
    vf32 b = VEC_MIX(front, back, ODD_LANES);
    vf32 new_a = a * cosine - b * sine;
    vf32 new_b = a * sine + b * cosine;
    rows_store(to, 0, 2 * j, 2 * count, VEC_MIX(new_a, new_b, ZIP_FRONT));
    if (in_back > 0)
        rows_store(to, 0, 2 * j + LANES, in_back, VEC_MIX(new_a, new_b, ZIP_BACK));
}

// Turns one head, forward for a `direction` of 1 and back for -1. `from` and `to` may be the same.
INLINE void rope_turn(const rope_table *table, const float *angles, float direction, cpu_rows from,
                      cpu_rows to) {
    int64_t j = 0;
    for (; j + LANES <= table->pairs; j += LANES)
        rope_turn_pairs(table, angles, direction, &from, &to, j, LANES);
    if (j < table->pairs)
        rope_turn_pairs(table, angles, direction, &from, &to, j, table->pairs - j);
    for (int64_t i = 2 * table->pairs; i < table->head_size; i += LANES)
        rows_store(&to, 0, i, table->head_size - i, rows_load(&from, 0, i, table->head_size - i));
}
