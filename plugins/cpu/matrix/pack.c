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

enum { COPY_ROWS = 32 };

typedef struct copy_job {
    cpu_rows from, to;
} copy_job;

static void copy_task(const void *shared, int64_t task, int thread) {
    (void)thread;
    copy_job job = *(const copy_job *)shared;
    for (int64_t row = task * COPY_ROWS; row < MIN((task + 1) * COPY_ROWS, job.to.rows); row++)
        for (int64_t i = 0, count = job.to.columns; i < count; i += LANES)
            rows_store(&job.to, row, i, count - i,
                       job.from.data ? rows_load(&job.from, row, i, count - i) : (vf32){0});
}

void matrix_copy(const matrix_work *work, cpu_rows from, cpu_rows to) {
    matrix_run(work, divide_up(to.rows, COPY_ROWS), copy_task, &(copy_job){from, to});
}

enum { SUM_VECTORS = 4, SUM_COLUMNS = SUM_VECTORS * LANES };

// Sums SUM_COLUMNS columns from `first` on, or with `centres` their distances from those.
INLINE void sum_columns(cpu_rows source, int64_t first, const vf32 *centres, vf32 sums[SUM_VECTORS]) {
    int64_t count = source.columns - first;
    UNROLLED_FOR (int i = 0; i < SUM_VECTORS; i++)
        sums[i] = (vf32){0};
    for (int64_t row = 0; row < source.rows; row++)
        UNROLLED_FOR (int i = 0; i < SUM_VECTORS; i++)
            if (i * LANES < count) {
                vf32 v = rows_load(&source, row, first + i * LANES, count - i * LANES);
                sums[i] += centres ? vec_abs(v - centres[i]) : v;
            }
}

typedef struct sum_job {
    cpu_rows source, sums;
} sum_job;

static void sum_task(const void *shared, int64_t task, int thread) {
    (void)thread;
    const sum_job *job = shared;
    int64_t first = task * SUM_COLUMNS;
    vf32 sums[SUM_VECTORS];
    sum_columns(job->source, first, NULL, sums);
    rows_write(job->sums, 0, first, MIN(SUM_COLUMNS, job->source.columns - first), (const float *)sums);
}

void matrix_sum_columns(const matrix_work *work, cpu_rows source, cpu_rows sums) {
    matrix_run(work, divide_up(source.columns, SUM_COLUMNS), sum_task, &(sum_job){source, sums});
}

typedef struct smooth_job {
    cpu_rows source;
    float *means, *roots, *inverses;
} smooth_job;

// A real model's activations have a large part that all tokens share, and a few columns that are far
// larger than the rest. Both multiply the weights' rounding errors. So each column's mean is taken off,
// and the square root of its spread moves over to the weight. Scrambled signs keep the rotation from
// piling a weight row's mean onto one value. One row's NaN or infinity must not reach the others.
static void smooth_task(const void *shared, int64_t task, int thread) {
    (void)thread;
    const smooth_job *job = shared;
    int64_t first = task * SUM_COLUMNS;
    vf32 means[SUM_VECTORS];
    vf32 spreads[SUM_VECTORS];
    sum_columns(job->source, first, NULL, means);
    UNROLLED_FOR (int i = 0; i < SUM_VECTORS; i++)
        means[i] = vec_select(vec_abs(means[i]) < 1e38F, means[i] / (float)job->source.rows, (vf32){0});
    sum_columns(job->source, first, means, spreads);
    UNROLLED_FOR (int i = 0; i < SUM_VECTORS; i++) {
        int64_t column = first + i * LANES;
        vu32 hash = ((vu32)vec_lane_numbers() + (uint32_t)column + 1) * 0x9e3779b1U;
        vf32 root = vec_select(spreads[i] < 1e38F, vec_sqrt(spreads[i] + 1e-20F), vec_splat(1));
        root = (vf32)((vu32)root | ((hash ^ hash >> 15) * 0x85ebca6bU & 0x80000000));
        vec_store(job->means + column, means[i]);
        vec_store(job->roots + column, root);
        vec_store(job->inverses + column, 1 / root);
    }
}

static void smooth(matrix_work *work, matrix_left *left, encoding *how) {
    size_t padded = round_up(left->depth, INT8_PADDING);
    left->means = matrix_take(work, padded * sizeof(float));
    left->smoothing = matrix_take(work, padded * sizeof(float));
    smooth_job job = {*how->source, left->means, left->smoothing, matrix_take(work, padded * sizeof(float))};
    matrix_run(work, (int64_t)padded / SUM_COLUMNS, smooth_task, &job);
    how->means = job.means;
    how->smoothing = job.inverses;
}

typedef struct pack_job {
    encoding how;
    const matrix_left *left;
    thread_scratch threads;
} pack_job;

static vi32 starts_of(const uint32_t *words, int steps) {
    vu32 sums[LANES] = {0};
    for (int step = 0; step < steps; step += LANES)
        UNROLLED_FOR (int row = 0; row < LANES; row++)
            sums[row] =
                (vu32)bytes_multiply_add((vf32)sums[row], (vu32)vec_load(words + row * CHUNK_STEPS + step),
                                         (vu32){0} + TILE_BYTE_ZERO * 0x01010101U);
    words_transpose(sums);
    vu32 starts = {0};
    UNROLLED_FOR (int lane = 0; lane < LANES; lane++)
        starts -= sums[lane];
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
        int deep = chunk_depth(how.arithmetic);
        if (depth + deep < left->depth) {
            fetch_list next =
                fetch_list_of(how.source, (matrix_area){task * LANES, depth + deep, LANES, deep});
            fetch_rows(&next, LANES, false);
        }
        for (int i = 0; i < LANES * CHUNK_STEPS; i += LINE_WORDS)
            fetch_line(words + i, true);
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
            smooth(work, &left, &job.how);
    }
    if (transposed)
        matrix_run(work, chunks * divide_up(left.rows, CHUNK_STEPS), pack_columns_task, &job);
    else
        matrix_run(work, left.padded_rows / LANES, pack_rows_task, &job);
    return left;
}
