// "sum_squares", "adamw" and "sgd": passes over flat F32 memory.
#include "rows.h"

enum { TASK_ELEMENTS = 32768 };

static int64_t element_count(const hone_launch *launch) {
    return launch->input[0]->shape.rows * launch->input[0]->shape.columns;
}

static int64_t task_count(const hone_launch *launch) {
    return divide_up(element_count(launch), TASK_ELEMENTS);
}

static int64_t task_length(const hone_launch *launch, int64_t task) {
    return MIN(TASK_ELEMENTS, element_count(launch) - task * TASK_ELEMENTS);
}

static float *task_floats(const hone_launch *launch, int slot, int64_t task) {
    return (float *)hone_host_pointer(launch->input[slot]->address) + task * TASK_ELEMENTS;
}

static void squares_task(const void *job, int64_t task, int thread) {
    (void)thread;
    const hone_launch *launch = job;
    const float *x = task_floats(launch, HONE_SUM_SQUARES_X, task);
    vf32 squares = {0};
    for (int64_t i = 0, left = task_length(launch, task); left > 0; i += LANES, left -= LANES) {
        vf32 v = vec_load_part(x + i, left);
        squares += v * v;
    }
    ((float *)hone_host_pointer(launch->scratch))[task] = vec_sum(squares);
}

static void sum_squares(cpu_pool *pool, const hone_launch *launch) {
    pool_run(pool, task_count(launch), squares_task, launch);
    const float *parts = hone_host_pointer(launch->scratch);
    double sum = 0;
    for (int64_t task = 0; task < task_count(launch); task++)
        sum += parts[task];
    *(float *)hone_host_pointer(launch->output[0]->address) = (float)sum;
}

static size_t sum_squares_scratch(const cpu_pool *pool, const hone_launch *launch) {
    (void)pool;
    return (size_t)task_count(launch) * sizeof(float);
}

static void step_task(const void *job, int64_t task, int thread) {
    (void)thread;
    const hone_launch *launch = job;
    bool adamw = launch->input[HONE_ADAMW_M];
    float *weights = task_floats(launch, HONE_OPTIMIZER_WEIGHTS, task);
    float *gradient = task_floats(launch, HONE_OPTIMIZER_GRADIENT, task);
    float *means = adamw ? task_floats(launch, HONE_ADAMW_M, task) : NULL;
    float *squares = adamw ? task_floats(launch, HONE_ADAMW_V, task) : NULL;
    const float *step = task_floats(launch, HONE_OPTIMIZER_STEP, 0);
    float scale = step[HONE_STEP_GRADIENT_SCALE];
    float decay = step[HONE_STEP_RATE] * (float)launch->attribute[HONE_OPTIMIZER_WEIGHT_DECAY];
    float rate = step[HONE_STEP_RATE] / (adamw ? step[HONE_STEP_CORRECTION1] : 1);
    float square_scale = adamw ? 1 / step[HONE_STEP_CORRECTION2] : 1;
    float mean_share = (float)(1 - launch->attribute[HONE_ADAMW_BETA1]);
    float square_share = (float)(1 - launch->attribute[HONE_ADAMW_BETA2]);
    float epsilon = (float)launch->attribute[HONE_ADAMW_EPSILON];
    for (int64_t i = 0, left = task_length(launch, task); left > 0; i += LANES, left -= LANES) {
        vf32 direction = vec_load_part(gradient + i, left) * scale;
        if (adamw) {
            vf32 m = vec_load_part(means + i, left);
            vf32 v = vec_load_part(squares + i, left);
            m += (direction - m) * mean_share;
            v += (direction * direction - v) * square_share;
            vec_store_part(means + i, m, left);
            vec_store_part(squares + i, v, left);
            direction = m / (vec_sqrt(v * square_scale) + epsilon);
        }
        vf32 w = vec_load_part(weights + i, left);
        vec_store_part(weights + i, w - (w * decay + direction * rate), left);
        vec_store_part(gradient + i, (vf32){0}, left);
    }
}

static void take_step(cpu_pool *pool, const hone_launch *launch) {
    pool_run(pool, task_count(launch), step_task, launch);
}

const cpu_op ISA(cpu_sum_squares) = {sum_squares, NULL, sum_squares_scratch};
const cpu_op ISA(cpu_adamw) = {take_step};
const cpu_op ISA(cpu_sgd) = {take_step};
