// "head_loss": the vocabulary is projected a slab at a time, into an online softmax.
//
// x's gradient is the softmax's mean of the weight's rows, less the target's row. The mean is summed
// while each slab is at hand, as attention sums its values, and rescaled when the largest logit grows.
// The target stays out of that sum and is added exactly at the end: where the model is sure of it, the
// gradient is a small difference that rounding would swamp. The gradients of the weight and of LoRA
// need the final softmax, so they take a second sweep.
#include "projection.h"

#include <math.h>

enum { SLAB = 2048, TASK_TOKENS = 8 };

typedef struct token_state {
    float largest; // logit so far
    float others;  // the sum of exp(logit - largest), without the target's
    float target;  // its logit
} token_state;

// A slice of tokens.
typedef struct head_job {
    cpu_rows x, x_gradient, weight, targets, shares, loss;
    cpu_rows mean;   // the weight's rows, summed as `others` is; absent with x_gradient
    cpu_rows logits; // of one slab, and then what multiplies its rows
    int64_t slab;    // its first entry
    token_state *states;
    float cap;
} head_job;

static int64_t target_of(const head_job *job, int64_t token) {
    return *(const int32_t *)rows_at(&job->targets, token);
}

static bool has_target(const head_job *job, int64_t token) {
    return target_of(job, token) >= 0 && target_of(job, token) < job->weight.rows;
}

// The derivative of the cap, from its result.
INLINE vf32 cap_slope(float cap, vf32 capped) {
    return cap ? 1 - capped * capped * (1 / (cap * cap)) : vec_splat(1);
}

// Caps a token's logits in place, pads them to whole vectors, and returns the largest.
static float prepare_logits(const head_job *job, float *logits) {
    int64_t count = job->logits.columns;
    float cap = job->cap;
    for (int64_t i = 0; cap && i < count; i += LANES)
        vec_store(logits + i, cap * vec_tanh(vec_load_part(logits + i, count - i) * (1 / cap)));
    for (int64_t i = count; i % (4 * LANES); i++)
        logits[i] = -1e18F;
    vf32 largest = vec_load(logits);
    for (int64_t i = 0; i < count; i += 4 * LANES)
        largest = vec_max(
            largest, vec_max(vec_max(vec_load(logits + i), vec_load(logits + i + LANES)),
                             vec_max(vec_load(logits + i + 2 * LANES), vec_load(logits + i + 3 * LANES))));
    return vec_largest(largest);
}

// Turns logits into factor * exp(logit - shift) times the cap's slope, and returns the sum of the exps.
static float exponentiate(const head_job *job, float *logits, float shift, float factor) {
    float cap = job->cap;
    vf32 sum = {0};
    for (int64_t i = 0, count = job->logits.columns; i < count; i += LANES) {
        vf32 logit = vec_load(logits + i);
        vf32 power = vec_exp(logit - shift);
        sum += power;
        vec_store(logits + i, power * factor * cap_slope(cap, logit));
    }
    return vec_sum(sum);
}

// The target's logit, if it is in this slab.
static float *target_logit(const head_job *job, int64_t token) {
    int64_t index = target_of(job, token) - job->slab;
    return index >= 0 && index < job->logits.columns ? (float *)rows_at(&job->logits, token) + index : NULL;
}

static void absorb_slab(const head_job *job, int64_t token) {
    token_state *state = &job->states[token];
    float *logits = rows_at(&job->logits, token);
    float largest = prepare_logits(job, logits);
    if (job->slab == 0) {
        *state = (token_state){.largest = largest};
    } else if (largest > state->largest) {
        float shrink = expf(state->largest - largest);
        state->largest = largest;
        state->others *= shrink;
        for (int64_t i = 0; i < job->mean.columns; i++)
            ((float *)rows_at(&job->mean, token))[i] *= shrink;
    }
    float *target = target_logit(job, token);
    if (target) {
        state->target = *target;
        *target = -1e18F;
    }
    state->others += exponentiate(job, logits, state->largest, 1);
}

// What a token's exp(logit - largest) is multiplied by in the gradient.
static float gradient_factor(const head_job *job, int64_t token) {
    token_state state = job->states[token];
    float share = *(const float *)rows_at(&job->shares, token);
    return has_target(job, token) ? share / (state.others + expf(state.target - state.largest)) : 0;
}

static float target_gradient(const head_job *job, int64_t token) {
    token_state state = job->states[token];
    return -gradient_factor(job, token) * state.others * cap_slope(job->cap, vec_splat(state.target))[0];
}

static void finish_token(const head_job *job, int64_t token) {
    token_state state = job->states[token];
    bool labelled = has_target(job, token);
    float behind = state.largest - state.target;
    *(float *)rows_at(&job->loss, token) = labelled ? behind + log1pf(state.others + expm1f(-behind)) : 0;
    float mean_factor = gradient_factor(job, token);
    float target_factor = target_gradient(job, token);
    float target_row[DECODE_SPAN];
    for (int64_t column = 0; column < job->x_gradient.columns; column += DECODE_SPAN) {
        int count = decode_span(&job->weight, labelled ? target_of(job, token) : 0, column, target_row);
        for (int i = 0; i < count; i += LANES) {
            vf32 gradient = rows_load(&job->mean, token, column + i, count - i) * mean_factor +
                            vec_load(target_row + i) * target_factor;
            rows_store(&job->x_gradient, token, column + i, count - i, labelled ? gradient : (vf32){0});
        }
    }
}

static void differentiate_slab(const head_job *job, int64_t token) {
    float *logits = rows_at(&job->logits, token);
    prepare_logits(job, logits);
    exponentiate(job, logits, job->states[token].largest, gradient_factor(job, token));
    float *target = target_logit(job, token);
    if (target)
        *target = target_gradient(job, token);
}

typedef struct token_job {
    const head_job *head;
    void (*step)(const head_job *job, int64_t token);
} token_job;

static void token_task(const void *shared, int64_t task, int thread) {
    (void)thread;
    const token_job *job = shared;
    for (int64_t token = task * TASK_TOKENS; token < MIN((task + 1) * TASK_TOKENS, job->head->x.rows);
         token++)
        job->step(job->head, token);
}

static void each_token(const matrix_work *work, const head_job *job,
                       void (*step)(const head_job *, int64_t)) {
    matrix_run(work, divide_up(job->x.rows, TASK_TOKENS), token_task, &(token_job){job, step});
}

// Computes the logits of job->slab, and returns the projection that did.
static projection project_slab(matrix_work *work, head_job *job, matrix_left x, projection whole) {
    projection p = whole;
    p.weight = rows_slice(whole.weight, job->slab, SLAB);
    p.weight_gradient = rows_slice(whole.weight_gradient, job->slab, SLAB);
    p.lora_b = rows_slice(whole.lora_b, job->slab, SLAB);
    p.lora_b_gradient = rows_slice(whole.lora_b_gradient, job->slab, SLAB);
    p.lora_a_gradient.accumulate |= job->slab > 0;
    job->logits.columns = p.weight.rows;
    p.y = job->logits;
    projection_forward(work, x, &p);
    return p;
}

static void first_sweep(matrix_work *work, head_job *job, matrix_left x, projection whole) {
    cpu_scratch before = work->scratch;
    for (job->slab = 0; job->slab < job->weight.rows; job->slab += SLAB, work->scratch = before) {
        projection p = project_slab(work, job, x, whole);
        each_token(work, job, absorb_slab);
        matrix_product mean = {.out = job->mean};
        mean.out.accumulate = job->slab > 0;
        if (mean.out.rows) {
            product_add(&mean, matrix_pack(work, job->logits, LEFT_RIGHT, work->arithmetic, 1), p.weight);
            matrix_multiply(work, &mean);
        }
    }
    each_token(work, job, finish_token);
}

static void second_sweep(matrix_work *work, head_job *job, matrix_left x, projection whole) {
    cpu_scratch before = work->scratch;
    for (job->slab = 0; job->slab < job->weight.rows; job->slab += SLAB, work->scratch = before) {
        projection p = project_slab(work, job, x, whole);
        each_token(work, job, differentiate_slab);
        p.weight = (cpu_rows){0}; // the first sweep has been through it
        matrix_product x_gradient = {.out = job->x_gradient};
        x_gradient.out.accumulate = true;
        projection_backward(work, job->x, &p, &x_gradient);
        if (x_gradient.term_count)
            matrix_multiply(work, &x_gradient);
    }
}

static void run_slice(matrix_work *work, const hone_launch *launch, int64_t first, int64_t count) {
    head_job job = {.x = rows_slice(rows_of(launch->input[HONE_HEAD_LOSS_X]), first, count),
                    .x_gradient = rows_slice(rows_of_gradient(launch, HONE_HEAD_LOSS_X), first, count),
                    .weight = rows_of(launch->input[HONE_HEAD_LOSS_WEIGHT]),
                    .targets = rows_slice(rows_of(launch->input[HONE_HEAD_LOSS_TARGETS]), first, count),
                    .shares = rows_slice(rows_of(launch->input[HONE_HEAD_LOSS_SHARES]), first, count),
                    .loss = rows_slice(rows_of(launch->output[0]), first, count),
                    .cap = (float)launch->attribute[HONE_HEAD_LOSS_SOFT_CAP]};
    projection whole = {.weight = job.weight,
                        .lora_a = rows_of(launch->input[HONE_HEAD_LOSS_LORA_A]),
                        .lora_b = rows_of(launch->input[HONE_HEAD_LOSS_LORA_B]),
                        .lora_scale = (float)launch->attribute[HONE_HEAD_LOSS_LORA_SCALE],
                        .weight_gradient = parameter_gradient(launch, HONE_HEAD_LOSS_WEIGHT, first),
                        .lora_a_gradient = parameter_gradient(launch, HONE_HEAD_LOSS_LORA_A, first),
                        .lora_b_gradient = parameter_gradient(launch, HONE_HEAD_LOSS_LORA_B, first)};
    whole.low = matrix_take_rows(work, job.x.rows, whole.lora_a.rows);
    job.mean = matrix_take_rows(work, job.x_gradient.rows, job.x_gradient.columns);
    // The extra line keeps a column's elements out of one another's cache set.
    job.logits = matrix_take_rows(work, job.x.rows, SLAB + CACHE_LINE / sizeof(float));
    job.states = matrix_take(work, (size_t)job.x.rows * sizeof *job.states);
    matrix_left x = matrix_pack(work, job.x, LEFT_RIGHT_T, work->arithmetic, 1);
    first_sweep(work, &job, x, whole);
    if (whole.weight_gradient.rows || whole.lora_a_gradient.rows || whole.lora_b_gradient.rows ||
        (whole.lora_a.rows && job.x_gradient.rows))
        second_sweep(work, &job, x, whole);
}

static void run(cpu_pool *pool, const hone_launch *launch) {
    projection_slices(pool, launch, false, run_slice);
}

static size_t scratch_bytes(const cpu_pool *pool, const hone_launch *launch) {
    return projection_slices(pool, launch, true, run_slice);
}

const cpu_op ISA(cpu_head_loss) = {run, run, scratch_bytes};
