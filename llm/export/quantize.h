// Floats to the types that hone writes. plugins/common/blocks.h defines what the blocks mean.
#pragma once

#include <hone/tensor.h>
#include <stdbool.h>

// Encodes `count` values, a whole number of blocks, as F32, F16, BF16, Q4_0, Q5_0, Q5_1, Q8_0, Q4_K, Q5_K or
// Q6_K. False if a value is not finite, or is beyond the type's range.
bool quantize_row(hone_type type, const float *values, void *data, int64_t count);
