// Sums of matrix products. The left operand of each is packed once, whole; the right one, which is
// usually a weight of any type, is decoded a panel at a time and never kept.
#pragma once

#include "encode.h"

// What a kernel's products share. A kernel goes through the same calls at plan time, when nothing is
// computed and `peak` ends as the scratch that it needs.
typedef struct matrix_work {
    cpu_pool *pool;
    bool planning;
    hone_precision arithmetic;       // of products with a weight
    hone_precision float_arithmetic; // of those that int8 does not suit
    cpu_scratch scratch;             // putting back an earlier value frees what was taken since
    size_t peak;
    thread_scratch threads; // a matrix_thread each
} matrix_work;

// Operands with more rows than this are best cut up: it bounds the scratch, and is enough to pay for
// the decoding of a panel.
enum { MATRIX_ROWS = 1024, PANEL_COLUMNS = CHUNK_STEPS };

typedef struct matrix_thread {
    float stage[STAGE_FLOATS];
    uint32_t rows[SQUARE_WORDS]; // words on their way to being transposed
    uint32_t panel[SQUARE_WORDS];
    float scales[PANEL_COLUMNS];
    float shifts[PANEL_COLUMNS]; // what the bias and the left operands' means add to each column
    float sums[MATRIX_ROWS * PANEL_COLUMNS];
} matrix_thread;

#define matrix_begin ISA(matrix_begin)
matrix_work matrix_begin(const cpu_pool *pool, const hone_launch *launch, bool planning);

static inline void *matrix_take(matrix_work *work, size_t bytes) {
    void *piece = scratch_take(&work->scratch, bytes);
    work->peak = MAX(work->peak, work->scratch.used);
    return piece;
}

static inline cpu_rows matrix_take_rows(matrix_work *work, int64_t rows, int64_t columns) {
    size_t stride = (size_t)columns * sizeof(float);
    return (cpu_rows){matrix_take(work, (size_t)rows * stride), stride, rows, columns, HONE_F32};
}

static inline void matrix_run(const matrix_work *work, int64_t count, pool_task *task, const void *job) {
    if (!work->planning)
        pool_run(work->pool, count, task, job);
}

typedef enum matrix_form {
    LEFT_RIGHT_T, // left right^T, as in a projection
    LEFT_RIGHT,   // left right, as in the gradient of its input
    LEFT_T_RIGHT, // left^T right, as in the gradient of its weight; never in int8
} matrix_form;

// A packed left operand. It lives in the scratch.
typedef struct matrix_left {
    matrix_form form;
    hone_precision arithmetic;
    int64_t rows, depth;
    int64_t padded_rows;
    uint32_t *words;        // [chunk][padded row][CHUNK_STEPS]
    float *scales;          // in int8, [chunk][padded row]
    int32_t *starts;        // likewise: where the sums start, to cancel TILE_BYTE_ZERO
    float *smoothing;       // optional: what each column was divided by,
    float *means;           // after this was taken off it
    struct dot_vector *few; // in place of all those, where there are few rows; see dot.c
} matrix_left;

// Packs factor * source, for products of that form.
#define matrix_pack ISA(matrix_pack)
matrix_left matrix_pack(matrix_work *work, cpu_rows source, matrix_form form, hone_precision arithmetic,
                        float factor);

typedef struct matrix_term {
    matrix_left left;
    cpu_rows right;
} matrix_term;

// out = the sum of the terms + bias + addend, added to what is there if `out` accumulates.
typedef struct matrix_product {
    cpu_rows out;
    bool transposed; // `out` is F32, and takes the transpose of the terms' sum
    cpu_rows bias;   // optional, one row
    cpu_rows addend; // optional
    int term_count;
    matrix_term terms[2 * HONE_LINEAR_PROJECTIONS]; // shallow ones first, which hides the wait for weights
} matrix_product;

static inline void product_add(matrix_product *product, matrix_left left, cpu_rows right) {
    product->terms[product->term_count++] = (matrix_term){left, right};
}

// These two are for up to LANES elements of a row of a product.
INLINE vf32 product_bias(const matrix_product *product, int64_t column, int64_t count) {
    return product->bias.data ? rows_load(&product->bias, 0, column, count) : (vf32){0};
}

INLINE void product_store(const cpu_rows *out, const cpu_rows *addend, int64_t row, int64_t column,
                          int64_t count, vf32 sum) {
    if (addend->data)
        sum += rows_load(addend, row, column, count);
    rows_store(out, row, column, count, sum);
}

#define matrix_multiply ISA(matrix_multiply)
void matrix_multiply(const matrix_work *work, const matrix_product *product);

// An absent `from` is zeros.
#define matrix_copy ISA(matrix_copy)
void matrix_copy(const matrix_work *work, cpu_rows from, cpu_rows to);

// Stores the sum of each column of `source` in the one row of `sums`.
#define matrix_sum_columns ISA(matrix_sum_columns)
void matrix_sum_columns(const matrix_work *work, cpu_rows source, cpu_rows sums);

// matrix_pack and matrix_multiply hand over to these for LEFT_RIGHT_T with up to FEW_ROWS rows.
enum { FEW_ROWS = 12 };
#define dot_pack ISA(dot_pack)
void dot_pack(matrix_work *work, cpu_rows source, float factor, matrix_left *left);
#define dot_multiply ISA(dot_multiply)
void dot_multiply(const matrix_work *work, const matrix_product *product);
