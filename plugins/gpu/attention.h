// What "attention" lends to "cached_attention": its parameters, and its tiled forward pass.
#pragma once

#include "kernels/attention/common.h"
#include "multiply.h"
#include "ops.h"

typedef struct attention_job {
    gpu_job *job;
    attention_parameters p;
    bool on_units;
    gpu_factor q, k, v, dy;
    gpu_matrix places; // or segments
    gpu_matrix scales; // present where the units take F16
} attention_job;

// With the launch's own operands. Where `may_use_units`, they are used if the device and the launch allow.
attention_job attention_begin(gpu_job *job, bool may_use_units);

// An operand as the tiled passes read it: itself, or a copy in scratch.
gpu_factor attention_operand(const attention_job *a, gpu_matrix operand);

// Once q, k and v are such operands. `log_sums` may be absent.
void attention_forward(attention_job *a, gpu_matrix y, gpu_matrix log_sums);

// Of one product of the queries with the keys that they see, at the most.
double attention_multiplications(const attention_parameters *p);
