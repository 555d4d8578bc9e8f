// "embed" and "refine": rows picked out of a table of any type.
#include "matrix.h"

enum { TASK_TOKENS = 16 };

typedef struct embed_job {
    cpu_rows table, y; // in the backward, their gradients
    const int32_t *ids;
    float scale;
    cpu_rows others; // for the tokens that are not in the table; optional
} embed_job;

static embed_job job_of(const hone_launch *launch, cpu_rows table, const hone_tensor *y) {
    return (embed_job){table, rows_of(y), hone_host_pointer(launch->input[HONE_EMBED_IDS]->address),
                       (float)launch->attribute[HONE_EMBED_SCALE]};
}

static bool in_table(const embed_job *job, int64_t token) {
    return job->ids[token] >= 0 && job->ids[token] < job->table.rows;
}

static void forward_task(const void *shared, int64_t task, int thread) {
    (void)thread;
    embed_job job = *(const embed_job *)shared;
    float span[DECODE_SPAN];
    for (int64_t token = task * TASK_TOKENS; token < MIN((task + 1) * TASK_TOKENS, job.y.rows); token++)
        for (int64_t column = 0; column < job.y.columns; column += DECODE_SPAN) {
            // The row after the last decodes as zeros.
            int count = in_table(&job, token) ? decode_span(&job.table, job.ids[token], column, span)
                        : job.others.rows     ? decode_span(&job.others, token, column, span)
                                              : decode_span(&job.table, job.table.rows, column, span);
            for (int i = 0; i < count; i += LANES)
                rows_store(&job.y, token, column + i, count - i, vec_load(span + i) * job.scale);
        }
}

static void forward(cpu_pool *pool, const hone_launch *launch) {
    embed_job job = job_of(launch, rows_of(launch->input[HONE_EMBED_TABLE]), launch->output[0]);
    pool_run(pool, divide_up(job.y.rows, TASK_TOKENS), forward_task, &job);
}

// A task is a span of columns, so that the tokens with one id are added in their order.
static void backward_task(const void *shared, int64_t task, int thread) {
    (void)thread;
    embed_job job = *(const embed_job *)shared;
    int64_t end = MIN((task + 1) * DECODE_SPAN, job.y.columns);
    for (int64_t token = 0; token < job.y.rows; token++)
        for (int64_t i = task * DECODE_SPAN; i < end && in_table(&job, token); i += LANES)
            rows_store(&job.table, job.ids[token], i, end - i,
                       rows_load(&job.y, token, i, end - i) * job.scale);
}

static void backward(cpu_pool *pool, const hone_launch *launch) {
    embed_job job = job_of(launch, rows_of_gradient(launch, HONE_EMBED_TABLE), launch->output_gradient[0]);
    if (!job.table.data)
        return;
    if (!job.table.accumulate)
        memset(job.table.data, 0, (size_t)job.table.rows * job.table.stride);
    job.table.accumulate = true;
    pool_run(pool, divide_up(job.y.columns, DECODE_SPAN), backward_task, &job);
}

static void refine_forward(cpu_pool *pool, const hone_launch *launch) {
    embed_job job = {rows_of(launch->input[HONE_REFINE_EXACT]), rows_of(launch->output[0]),
                     hone_host_pointer(launch->input[HONE_REFINE_IDS]->address), 1,
                     rows_of(launch->input[HONE_REFINE_X])};
    pool_run(pool, divide_up(job.y.rows, TASK_TOKENS), forward_task, &job);
}

static void refine_backward(cpu_pool *pool, const hone_launch *launch) {
    matrix_copy(&(matrix_work){.pool = pool}, rows_of(launch->output_gradient[0]),
                rows_of_gradient(launch, HONE_REFINE_X));
}

const cpu_op ISA(cpu_embed) = {forward, backward};
const cpu_op ISA(cpu_refine) = {refine_forward, refine_backward};
