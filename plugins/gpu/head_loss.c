// "head_loss": the vocabulary is projected a slab at a time, into the running softmax of kernels/softmax.h.
// That sweep also gives x's gradient. Those of the weight and of LoRA need the finished softmax, and take a
// second.
#include "kernels/range.h"
#include "kernels/softmax.h"
#include "ops.h"
#include "projection.h"

// This bounds the scratch: a slab's logits and their powers then take 192 MB.
enum { MOST_TOKENS = 8192 };

// A piece of the tokens.
typedef struct head {
    gpu_job *job;
    gpu_projection projection;
    gpu_factor x;
    gpu_matrix targets, shares, states, mean, target_rows;
    softmax_parameters p;
    // Of the slab at hand.
    gpu_projection slab;
    gpu_factor weight;
    gpu_matrix logits;
} head;

#define RUN(h, kernel, ...)                                                                                  \
    gpu_run((h)->job, &(gpu_dispatch){kernel, .groups = (h)->targets.rows, GPU_PARAMETERS((h)->p),           \
                                      .operand = {__VA_ARGS__}})

static void sweep(head *h, void (*step)(head *h)) {
    size_t scratch = h->job->scratch_used;
    int64_t count = gpu_slab_rows(h->job, &h->projection, MOST_SLAB_ENTRIES);
    for (int64_t first = 0; first < h->p.vocabulary; first += count, h->job->scratch_used = scratch) {
        h->slab = gpu_slab(h->projection, first, count);
        h->p.first_entry = first;
        h->p.entries = h->slab.weight.base.rows;
        h->weight = gpu_prepare_weight(h->job, h->slab.weight);
        h->logits = gpu_padded_scratch(h->job, HONE_F32, h->targets.rows, h->p.entries);
        gpu_multiply(h->job, h->logits, h->x, h->weight, 1, (gpu_matrix){0});
        step(h);
    }
}

static void absorb(head *h) {
    gpu_factor powers = {gpu_padded_scratch(h->job, gpu_factor_type(h->job), h->mean.rows, h->p.entries)};
    RUN(h, "softmax_absorb", gpu_padded(h->logits), h->targets, gpu_padded(h->weight.values),
        h->weight.largest, h->states, gpu_padded(powers.values), gpu_padded(h->mean),
        gpu_padded(h->target_rows));
    gpu_multiply(h->job, h->mean, powers, gpu_transpose(h->weight), 1 / h->p.magnify, (gpu_matrix){0});
    h->mean.adds = true;
}

static void differentiate(head *h) {
    gpu_matrix gradient = gpu_intermediate(h->job, h->logits.rows, h->logits.columns);
    RUN(h, "softmax_backward", gpu_padded(h->logits), h->targets, h->shares, h->states, gpu_padded(gradient));
    gpu_projection_gradients(h->job, &h->slab, h->x, gpu_prepare(h->job, gradient));
}

static void run_piece(gpu_job *job, int64_t first, int64_t count) {
    gpu_matrix x = gpu_rows(gpu_input(job, HONE_HEAD_LOSS_X), first, count);
    gpu_matrix dx = gpu_rows(gpu_input_gradient(job, HONE_HEAD_LOSS_X), first, count);
    head h = {job,
              gpu_projection_of(job, HONE_HEAD_LOSS_WEIGHT, HONE_HEAD_LOSS_LORA_A, HONE_HEAD_LOSS_LORA_SCALE,
                                first),
              .targets = gpu_rows(gpu_input(job, HONE_HEAD_LOSS_TARGETS), first, count),
              .shares = gpu_rows(gpu_input(job, HONE_HEAD_LOSS_SHARES), first, count)};
    h.p = (softmax_parameters){.vocabulary = h.projection.weight.base.rows,
                               .width = x.columns,
                               .cap = (float)job->launch->attribute[HONE_HEAD_LOSS_SOFT_CAP],
                               .magnify = gpu_factor_type(job) == HONE_F16 ? 1 << RANGE_EXPONENT : 1};
    h.x = gpu_prepare(job, x);
    h.states = gpu_scratch(job, HONE_F32, x.rows, STATE_COLUMNS);
    h.mean = gpu_padded_scratch(job, HONE_F32, dx.rows, x.columns);
    h.target_rows = gpu_padded_scratch(job, HONE_F32, dx.rows, x.columns);
    sweep(&h, absorb);
    RUN(&h, "softmax_finish", h.targets, h.shares, h.states, gpu_padded(h.mean), gpu_padded(h.target_rows),
        gpu_rows(gpu_output(job, 0), first, count), dx);
    if (gpu_is_trained(&h.projection))
        sweep(&h, differentiate);
    job->scratch_used = 0;
}

void gpu_head_loss(gpu_job *job) {
    gpu_matrix x = gpu_input(job, HONE_HEAD_LOSS_X);
    int64_t entries = MIN(gpu_input(job, HONE_HEAD_LOSS_WEIGHT).rows, MOST_SLAB_ENTRIES);
    int64_t rank = gpu_input(job, HONE_HEAD_LOSS_LORA_A).rows;
    int64_t most = MIN(gpu_piece_rows(job, MAX(MAX(x.columns, rank), entries) + OCTET), MOST_TOKENS);
    for (int64_t first = 0; first < x.rows; first += most)
        run_piece(job, first, most);
}
