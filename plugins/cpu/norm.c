// With r = 1 / sqrt(mean(x^2) + epsilon) and g = dy * weight, over each run as long as the weight:
//     y = x r weight + residual        dx = r (g - x r^2 mean(g x))        dweight = sum of dy x r
#include "rows.h"
#include <math.h>

enum { TASK_ELEMENTS = 16384, MOST_TASKS = 64 };

// Each operand is taken as one long row.
typedef struct norm_job {
    cpu_rows x, residual, y; // in the backward, y is its gradient
    cpu_rows x_gradient, residual_gradient;
    const float *weight;
    float *weight_sums; // each task's share of the weight's gradient
    int64_t length, runs, tasks;
    float epsilon;
} norm_job;

INLINE float inverse_root_mean(const norm_job *job, vf32 squares) {
    return 1 / sqrtf(vec_sum(squares) / (float)job->length + job->epsilon);
}

INLINE void forward_run(const norm_job *job, int64_t first) {
    int64_t length = job->length;
    vf32 squares = {0};
    for (int64_t i = 0; i < length; i += LANES) {
        vf32 x = rows_load(&job->x, 0, first + i, length - i);
        squares += x * x;
    }
    float r = inverse_root_mean(job, squares);
    for (int64_t i = 0; i < length; i += LANES) {
        vf32 y =
            rows_load(&job->x, 0, first + i, length - i) * vec_load_part(job->weight + i, length - i) * r;
        if (job->residual.data)
            y += rows_load(&job->residual, 0, first + i, length - i);
        rows_store(&job->y, 0, first + i, length - i, y);
    }
}

INLINE void backward_run(const norm_job *job, int64_t first, float *weight_sums) {
    int64_t length = job->length;
    vf32 squares = {0};
    vf32 products = {0};
    for (int64_t i = 0; i < length; i += LANES) {
        vf32 x = rows_load(&job->x, 0, first + i, length - i);
        squares += x * x;
        products +=
            rows_load(&job->y, 0, first + i, length - i) * vec_load_part(job->weight + i, length - i) * x;
    }
    float r = inverse_root_mean(job, squares);
    float along_x = r * r * vec_sum(products) / (float)length;
    for (int64_t i = 0, left = length; left > 0; i += LANES, left -= LANES) {
        vf32 x = rows_load(&job->x, 0, first + i, left);
        vf32 dy = rows_load(&job->y, 0, first + i, left);
        if (job->x_gradient.data)
            rows_store(&job->x_gradient, 0, first + i, left,
                       (dy * vec_load_part(job->weight + i, left) - x * along_x) * r);
        if (job->residual_gradient.data)
            rows_store(&job->residual_gradient, 0, first + i, left, dy);
        if (weight_sums)
            vec_store_part(weight_sums + i, vec_load_part(weight_sums + i, left) + dy * x * r, left);
    }
}

static int64_t first_run(const norm_job *job, int64_t task) {
    return job->runs * task / job->tasks;
}

static void forward_task(const void *shared, int64_t task, int thread) {
    (void)thread;
    norm_job job = *(const norm_job *)shared;
    for (int64_t run = first_run(&job, task), end = first_run(&job, task + 1); run < end; run++)
        forward_run(&job, run * job.length);
}

static void backward_task(const void *shared, int64_t task, int thread) {
    (void)thread;
    norm_job job = *(const norm_job *)shared;
    float *weight_sums = job.weight_sums ? job.weight_sums + task * job.length : NULL;
    if (weight_sums)
        memset(weight_sums, 0, (size_t)job.length * sizeof *weight_sums);
    for (int64_t run = first_run(&job, task), end = first_run(&job, task + 1); run < end; run++)
        backward_run(&job, run * job.length, weight_sums);
}

static norm_job job_of(const hone_launch *launch) {
    cpu_rows x = rows_of(launch->input[HONE_NORM_X]);
    const hone_tensor *weight = launch->input[HONE_NORM_WEIGHT];
    return (norm_job){.x = x,
                      .residual = rows_of(launch->input[HONE_NORM_RESIDUAL]),
                      .y = rows_of(launch->backward ? launch->output_gradient[0] : launch->output[0]),
                      .x_gradient = rows_of_gradient(launch, HONE_NORM_X),
                      .residual_gradient = rows_of_gradient(launch, HONE_NORM_RESIDUAL),
                      .weight = hone_host_pointer(weight->address),
                      .length = weight->shape.columns,
                      .runs = x.rows * x.columns / weight->shape.columns,
                      .tasks = MIN(divide_up(x.rows * x.columns, TASK_ELEMENTS), MOST_TASKS),
                      .epsilon = (float)launch->attribute[HONE_NORM_EPSILON]};
}

static void forward(cpu_pool *pool, const hone_launch *launch) {
    norm_job job = job_of(launch);
    pool_run(pool, job.tasks, forward_task, &job);
}

static void backward(cpu_pool *pool, const hone_launch *launch) {
    norm_job job = job_of(launch);
    cpu_rows weight_gradient = rows_of_gradient(launch, HONE_NORM_WEIGHT);
    job.weight_sums = weight_gradient.data ? hone_host_pointer(launch->scratch) : NULL;
    pool_run(pool, job.tasks, backward_task, &job);
    for (int64_t task = 0; job.weight_sums && task < job.tasks; task++) {
        rows_write(weight_gradient, 0, 0, job.length, job.weight_sums + task * job.length);
        weight_gradient.accumulate = true;
    }
}

static size_t scratch_bytes(const cpu_pool *pool, const hone_launch *launch) {
    (void)pool;
    const hone_tensor *weight_gradient = launch->input_gradient[HONE_NORM_WEIGHT];
    return weight_gradient ? MOST_TASKS * hone_shape_bytes(weight_gradient->shape) : 0;
}

const cpu_op ISA(cpu_norm) = {forward, backward, scratch_bytes};
