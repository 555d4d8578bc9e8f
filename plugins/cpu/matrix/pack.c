// The left operands of matrix products.
#include "matrix.h"

matrix_work matrix_begin(const cpu_pool *pool, const hone_launch *launch, bool planning) {
    matrix_work work = {.pool = (cpu_pool *)pool,
                        .planning = planning,
                        .arithmetic = tile_arithmetic(launch->precision),
                        .float_arithmetic = tile_float_arithmetic(launch->precision),
                        .scratch = scratch_of(launch)};
    work.threads = scratch_take_each(&work.scratch, pool, sizeof(matrix_thread));
    work.peak = work.scratch.used;
    return work;
}

enum { SUM_VECTORS = 8, SUM_COLUMNS = SUM_VECTORS * LANES };

typedef struct sum_job {
    cpu_rows source, sums;
    uint32_t kept_bits;
} sum_job;

static void sum_task(const void *shared, int64_t task, int thread) {
    (void)thread;
    sum_job job = *(const sum_job *)shared;
    int64_t first = task * SUM_COLUMNS;
    int64_t count = job.source.columns - first;
    vf32 sums[SUM_VECTORS] = {0};
    for (int64_t row = 0; row < job.source.rows; row++)
        UNROLLED for (int i = 0; i < SUM_COLUMNS; i += LANES) if (i < count) sums[i / LANES] +=
            (vf32)((vu32)rows_load(&job.source, row, first + i, count - i) & job.kept_bits);
    UNROLLED for (int i = 0; i < SUM_COLUMNS; i += LANES) if (i < count)
        rows_store(&job.sums, 0, first + i, count - i, sums[i / LANES]);
}

void matrix_sum_columns(const matrix_work *work, cpu_rows source, bool magnitudes, cpu_rows sums) {
    sum_job job = {source, sums, magnitudes ? INT32_MAX : UINT32_MAX};
    matrix_run(work, divide_up(source.columns, SUM_COLUMNS), sum_task, &job);
}

// A few columns of a real model's activations are always far larger than the rest, and multiply the
// weights' rounding errors. Moving the square root of each column's size over to the weight evens
// that out. Scrambled signs keep the rotation from piling a row's mean onto one value.
// Sets left->smoothing, and returns its reciprocals.
static const float *smooth(matrix_work *work, cpu_rows source, matrix_left *left) {
    int64_t padded = (int64_t)round_up(source.columns, INT8_PADDING);
    cpu_rows sizes = matrix_take_rows(work, 1, padded);
    float *inverses = matrix_take(work, sizes.stride);
    left->smoothing = (float *)sizes.data;
    matrix_sum_columns(work, source, true, sizes);
    for (int64_t i = 0; i < padded && !work->planning; i += LANES) {
        vf32 size = i < source.columns ? rows_load(&sizes, 0, i, source.columns - i) : (vf32){0};
        // One row's NaN or infinity must not reach the others.
        vf32 root = vec_select(size < 1e38F, vec_sqrt(size + 1e-20F), vec_splat(1));
        vu32 hash = ((vu32)vec_lane_numbers() + (uint32_t)i + 1) * 0x9e3779b1U;
        root = (vf32)((vu32)root | ((hash ^ hash >> 15) * 0x85ebca6bU & 0x80000000));
        vec_store(left->smoothing + i, root);
        vec_store(inverses + i, 1 / root);
    }
    return inverses;
}

typedef struct pack_job {
    encoding how;
    const matrix_left *left;
    thread_scratch threads;
} pack_job;

static vi32 starts_of(const uint32_t *words, int steps) {
    vu32 sums[LANES] = {0};
    for (int step = 0; step < steps; step += LANES)
        UNROLLED for (int row = 0; row < LANES; row++) sums[row] =
            (vu32)bytes_multiply_add((vf32)sums[row], (vu32)vec_load(words + row * CHUNK_STEPS + step),
                                     (vu32){0} + TILE_BYTE_ZERO * 0x01010101U);
    words_transpose(sums);
    vu32 starts = {0};
    UNROLLED for (int lane = 0; lane < LANES; lane++) starts -= sums[lane];
    return (vi32)starts;
}

static void pack_rows_task(const void *shared, int64_t task, int thread) {
    const pack_job *job = shared;
    const matrix_left *left = job->left;
    encoding how = job->how;
    how.stage = ((matrix_thread *)scratch_for(job->threads, thread))->stage;
    int64_t place = task * LANES;
    for (int64_t depth = 0; depth < left->depth;
         depth += chunk_depth(how.arithmetic), place += left->padded_rows) {
        uint32_t *words = left->words + place * CHUNK_STEPS;
        vf32 scales = encode_rows(&how, task * LANES, depth, words);
        if (TILE_HAS_INT8 && how.arithmetic == HONE_PRECISION_INT8) {
            vec_store(left->scales + place, scales);
            vec_store(left->starts + place,
                      (vf32)starts_of(words, chunk_steps(how.arithmetic, left->depth - depth)));
        }
    }
}

// A task is one square of words.
static void pack_columns_task(const void *shared, int64_t task, int thread) {
    const pack_job *job = shared;
    const matrix_left *left = job->left;
    matrix_thread *own = scratch_for(job->threads, thread);
    encoding how = job->how;
    how.stage = own->stage;
    int64_t squares = divide_up(left->rows, CHUNK_STEPS);
    int64_t chunk = task / squares;
    int64_t row = task % squares * CHUNK_STEPS;
    int64_t depth = chunk * chunk_depth(how.arithmetic);
    int rows = (int)MIN(CHUNK_STEPS, left->padded_rows - row);
    encode_columns(&how, depth, row, rows, own->rows, NULL);
    square_transpose(own->rows, chunk_steps(how.arithmetic, left->depth - depth), rows,
                     left->words + (chunk * left->padded_rows + row) * CHUNK_STEPS);
}

matrix_left matrix_pack(matrix_work *work, cpu_rows source, matrix_form form, hone_precision arithmetic,
                        float factor) {
    bool transposed = form == LEFT_T_RIGHT;
    matrix_left left = {.form = form,
                        .arithmetic = arithmetic,
                        .rows = transposed ? source.columns : source.rows,
                        .depth = transposed ? source.rows : source.columns};
    if (form == LEFT_RIGHT_T && left.rows <= FEW_ROWS) {
        dot_pack(work, source, factor, &left);
        return left;
    }
    left.padded_rows = (int64_t)round_up(left.rows, LANES);
    int64_t chunks = divide_up(left.depth, chunk_depth(arithmetic));
    size_t line_bytes = (size_t)(chunks * left.padded_rows) * sizeof(uint32_t);
    left.words = matrix_take(work, line_bytes * CHUNK_STEPS);
    pack_job job = {{.source = &source, .arithmetic = arithmetic, .factor = factor}, &left, work->threads};
    if (arithmetic == HONE_PRECISION_INT8) {
        left.scales = matrix_take(work, line_bytes);
        left.starts = matrix_take(work, line_bytes);
        if (form == LEFT_RIGHT_T)
            job.how.smoothing = smooth(work, source, &left);
    }
    if (transposed)
        matrix_run(work, chunks * divide_up(left.rows, CHUNK_STEPS), pack_columns_task, &job);
    else
        matrix_run(work, left.padded_rows / LANES, pack_rows_task, &job);
    return left;
}
