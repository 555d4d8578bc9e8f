// Reads and writes rows of F32, BF16 or F16 as f32 vectors.
#pragma once

#include "kernels.h"
#include "simd.h"

// An operand. `data` is NULL where it is absent, and at plan time.
typedef struct cpu_rows {
    char *data;
    size_t stride; // bytes from one row to the next
    int64_t rows;
    int64_t columns;
    hone_type type;
    bool accumulate; // rows_store and rows_write add to what is there
} cpu_rows;

// Takes NULL.
static inline cpu_rows rows_of(const hone_tensor *tensor) {
    if (!tensor)
        return (cpu_rows){0};
    hone_shape shape = tensor->shape;
    return (cpu_rows){hone_host_pointer(tensor->address), hone_row_bytes(shape), shape.rows, shape.columns,
                      shape.type};
}

// An input's gradient, which accumulates if the launch says so.
static inline cpu_rows rows_of_gradient(const hone_launch *launch, int slot) {
    cpu_rows gradient = rows_of(launch->input_gradient[slot]);
    gradient.accumulate = launch->accumulate & HONE_SLOT(slot);
    return gradient;
}

INLINE void *rows_at(const cpu_rows *rows, int64_t row) {
    return rows->data + (size_t)row * rows->stride;
}

// The same rows, with that element as their first.
INLINE cpu_rows rows_from(cpu_rows rows, int64_t row, int64_t column) {
    rows.data = (char *)rows_at(&rows, row) + column * (rows.type == HONE_F32 ? 4 : 2);
    return rows;
}

INLINE cpu_rows rows_of_floats(float *floats) {
    return (cpu_rows){.data = (char *)floats, .type = HONE_F32};
}

// Elements from `index` on: LANES of them, or `count` if that is fewer.
INLINE vf32 elements_load(const void *elements, hone_type type, int64_t index, int64_t count) {
    if (type == HONE_F32)
        return vec_load_part((const float *)elements + index, count);
    vu16 halves = halves_load((const uint16_t *)elements + index, count);
    return type == HONE_BF16 ? vec_from_bf16(halves) : vec_from_f16(halves);
}

INLINE void elements_store(void *elements, hone_type type, int64_t index, int64_t count, vf32 v) {
    if (type == HONE_F32)
        vec_store_part((float *)elements + index, v, count);
    else
        halves_store((uint16_t *)elements + index, type == HONE_BF16 ? vec_to_bf16(v) : vec_to_f16(v), count);
}

// In a hot loop, pass a local copy of the cpu_rows: stores could change any other, for all that the
// compiler knows.
INLINE vf32 rows_load(const cpu_rows *rows, int64_t row, int64_t column, int64_t count) {
    return elements_load(rows_at(rows, row), rows->type, column, count);
}

INLINE void rows_store(const cpu_rows *rows, int64_t row, int64_t column, int64_t count, vf32 v) {
    if (rows->accumulate)
        v += rows_load(rows, row, column, count);
    elements_store(rows_at(rows, row), rows->type, column, count, v);
}

// `count` elements of a row, from `column` on.
static inline void rows_read(cpu_rows rows, int64_t row, int64_t column, int64_t count, float *to) {
    for (int64_t i = 0; i < count; i += LANES)
        vec_store_part(to + i, rows_load(&rows, row, column + i, count - i), count - i);
}

static inline void rows_write(cpu_rows rows, int64_t row, int64_t column, int64_t count, const float *from) {
    for (int64_t i = 0; i < count; i += LANES)
        rows_store(&rows, row, column + i, count - i, vec_load_part(from + i, count - i));
}
