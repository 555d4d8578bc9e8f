#include "projection.h"

gpu_projection gpu_projection_of(const gpu_job *job, int weight, int lora_a, int lora_scale,
                                 int64_t first_token) {
    gpu_projection p = {{gpu_input(job, weight), gpu_input(job, lora_a), gpu_input(job, lora_a + 1),
                         (float)job->launch->attribute[lora_scale]},
                        gpu_input_gradient(job, weight),
                        gpu_input_gradient(job, lora_a),
                        gpu_input_gradient(job, lora_a + 1)};
    if (first_token > 0)
        p.base_gradient.adds = p.lora_a_gradient.adds = p.lora_b_gradient.adds = true;
    return p;
}

int64_t gpu_slab_rows(const gpu_job *job, const gpu_projection *p, int64_t most) {
    int64_t widest = MAX(p->weight.base.columns, p->weight.lora_a.rows) + OCTET;
    return MAX(MIN(most, gpu_piece_rows(job, widest)) / OCTET, 1) * OCTET;
}

gpu_projection gpu_slab(gpu_projection p, int64_t first, int64_t count) {
    p.weight.base = gpu_rows(p.weight.base, first, count);
    p.weight.lora_b = gpu_rows(p.weight.lora_b, first, count);
    p.base_gradient = gpu_rows(p.base_gradient, first, count);
    p.lora_b_gradient = gpu_rows(p.lora_b_gradient, first, count);
    p.lora_a_gradient.adds |= first > 0;
    return p;
}

// a b^T, which is as wide as the rank, as a factor.
static gpu_factor low_rank(gpu_job *job, const gpu_projection *p, gpu_factor a, gpu_factor b) {
    gpu_matrix low = gpu_intermediate(job, a.values.rows, p->weight.lora_a.rows);
    gpu_multiply(job, low, a, b, 1, (gpu_matrix){0});
    return gpu_prepare(job, low);
}

static void sum_over_tokens(gpu_job *job, gpu_matrix to, gpu_factor a, gpu_factor b, float scale) {
    gpu_multiply(job, to, gpu_transpose(a), gpu_transpose(b), scale, (gpu_matrix){0});
}

void gpu_projection_gradients(gpu_job *job, const gpu_projection *p, gpu_factor x, gpu_factor dy) {
    size_t scratch = job->scratch_used;
    gpu_weight weight = p->weight;
    sum_over_tokens(job, p->base_gradient, dy, x, 1);
    if (p->lora_b_gradient.rows) {
        gpu_factor low = low_rank(job, p, x, gpu_prepare(job, weight.lora_a));
        sum_over_tokens(job, p->lora_b_gradient, dy, low, weight.lora_scale);
    }
    if (p->lora_a_gradient.rows) {
        gpu_factor low_gradient = low_rank(job, p, dy, gpu_transpose(gpu_prepare(job, weight.lora_b)));
        sum_over_tokens(job, p->lora_a_gradient, low_gradient, x, weight.lora_scale);
    }
    job->scratch_used = scratch;
}
