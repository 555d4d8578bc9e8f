// y = x (weight + lora_scale * lora_b lora_a)^T, which "linear" and "head_loss" share.
//
// The weight is prepared for each use, a slab of rows at a time, and LoRA is added to it on the way. So the
// products for y and for x's gradient have one term, and LoRA costs them no pass over activations.
#pragma once

#include "multiply.h"

typedef struct gpu_projection {
    gpu_weight weight;
    gpu_matrix base_gradient, lora_a_gradient, lora_b_gradient; // each may be absent
} gpu_projection;

// From the launch's slots, of which lora_b's follows lora_a's. After the first tokens, gradients are added
// to.
gpu_projection gpu_projection_of(const gpu_job *job, int weight, int lora_a, int lora_scale,
                                 int64_t first_token);

static inline bool gpu_is_trained(const gpu_projection *p) {
    return p->base_gradient.rows || p->lora_a_gradient.rows || p->lora_b_gradient.rows;
}

// The rows of a slab: whole octets, and no more than `most` or than an operand can span.
int64_t gpu_slab_rows(const gpu_job *job, const gpu_projection *p, int64_t most);
gpu_projection gpu_slab(gpu_projection p, int64_t first, int64_t count);

void gpu_projection_gradients(gpu_job *job, const gpu_projection *p, gpu_factor x, gpu_factor dy);

// The forward of "linear" for at most GPU_FEW_TOKENS, straight from the weights as they are stored.
enum { GPU_FEW_TOKENS = 8 };

typedef struct gpu_linear_part {
    gpu_weight weight;
    gpu_matrix y, addend; // the addend is absent, as long as y, or has a stride of zero
} gpu_linear_part;

void gpu_project_few(gpu_job *job, gpu_matrix x, const gpu_linear_part parts[HONE_LINEAR_PROJECTIONS]);
