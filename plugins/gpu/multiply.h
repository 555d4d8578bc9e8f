// Matrix products, in the fastest arithmetic that the launch's precision allows on the device.
//
// Each operand is first prepared as a factor, which any number of products can then share. No operand may
// span more than the device allows: ops cut tokens and weights into pieces before they come here.
#pragma once

#include "job.h"

// Values of gpu_factor_type, in aligned rows that zeros pad to whole octets. See kernels/range.h for
// `largest`.
typedef struct gpu_factor {
    gpu_matrix values, largest;
    bool transposed;
} gpu_factor;

// A weight, and the LoRA pair that is added to it, which may be absent.
typedef struct gpu_weight {
    gpu_matrix base, lora_a, lora_b;
    float lora_scale;
} gpu_weight;

hone_type gpu_factor_type(const gpu_job *job);

// Scratch for a result that will be prepared in its turn.
gpu_matrix gpu_intermediate(gpu_job *job, int64_t rows, int64_t columns);

// Scratch whose rows are padded to whole octets.
gpu_matrix gpu_padded_scratch(gpu_job *job, hone_type type, int64_t rows, int64_t columns);

// With that padding, which a kernel that takes whole octets reaches into.
static inline gpu_matrix gpu_padded(gpu_matrix matrix) {
    matrix.columns = divide_up(matrix.columns, OCTET) * OCTET;
    return matrix;
}

// Each takes scratch, unless the operand can serve as it is.
gpu_factor gpu_prepare(gpu_job *job, gpu_matrix values);
gpu_factor gpu_prepare_weight(gpu_job *job, gpu_weight weight);

static inline gpu_factor gpu_transpose(gpu_factor factor) {
    factor.transposed = !factor.transposed;
    return factor;
}

// c = scale * a b^T + addend. The addend may be absent, or have a stride of zero. `a` is transposed only if b
// is.
void gpu_multiply(gpu_job *job, gpu_matrix c, gpu_factor a, gpu_factor b, float scale, gpu_matrix addend);
