// y = x weight^T + bias + lora_scale * (x lora_a^T) lora_b^T + addend, for "linear" and "head_loss".
#pragma once

#include "matrix.h"

// Whatever has no rows is absent. In the backward, y is its gradient.
typedef struct projection {
    cpu_rows y, addend;
    cpu_rows weight, bias, lora_a, lora_b;
    cpu_rows low; // x lora_a^T, which the forward writes and the backward reads
    float lora_scale;
    cpu_rows weight_gradient, bias_gradient, lora_a_gradient, lora_b_gradient;
} projection;

// `x` is packed for LEFT_RIGHT_T.
#define projection_forward ISA(projection_forward)
void projection_forward(matrix_work *work, matrix_left x, const projection *p);

// Gives the projection's own gradients, and adds the terms of x's to a product unless its `out` is
// absent. Without a weight, only LoRA's term is added. The terms stay in the scratch.
#define projection_backward ISA(projection_backward)
void projection_backward(matrix_work *work, cpu_rows x, const projection *p, matrix_product *x_gradient);

// Does a kernel's work for up to `count` tokens from `first` on.
typedef void slice_function(matrix_work *work, const hone_launch *launch, int64_t first, int64_t count);

// Goes over the tokens of the launch's first input in equal slices, and returns the scratch needed.
#define projection_slices ISA(projection_slices)
size_t projection_slices(const cpu_pool *pool, const hone_launch *launch, bool planning, slice_function *run);

// The gradient of a parameter, to which every slice of tokens but the first adds.
static inline cpu_rows parameter_gradient(const hone_launch *launch, int slot, int64_t first) {
    cpu_rows gradient = rows_of_gradient(launch, slot);
    gradient.accumulate |= first > 0;
    return gradient;
}
