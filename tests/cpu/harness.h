// Calls the built CPU plugin's kernels directly, and holds them to formulas in double precision.
#pragma once

#include "core/support/memory.h"
#include "llm/base/random.h"
#include "tests/support/test.h"
#include <hone/ops.h>
#include <hone/plugin.h>

// A launch and the tensors that it owns. It starts as {"op"}, and ends with call_free.
typedef struct test_call {
    const char *op;
    hone_launch launch;
    hone_tensor tensors[2 * (HONE_MAX_INPUTS + HONE_MAX_OUTPUTS)];
    int count;
    random_stream random;
} test_call;

// F32, F16, BF16 or Q8_0, of random numbers about as large as `spread`; or I32, of zeros.
hone_tensor *call_tensor(test_call *call, hone_type type, int64_t rows, int64_t columns, double spread);
void call_free(test_call *call);

static inline void *tensor_data(const hone_tensor *tensor) {
    return tensor->address.buffer;
}

static inline int64_t tensor_count(const hone_tensor *tensor) {
    return tensor->shape.rows * tensor->shape.columns;
}

// Any type's values, to free().
double *tensor_values(const hone_tensor *tensor);

const hone_driver *plugin_driver(void);
// The instruction sets that this machine runs, or the one that HONE_CPU_ISA names; NULL past the last.
const char *plugin_isa(int index);
// Runs the launch on a device of its own, with scratch that is full of NaNs.
void call_run(test_call *call, const char *isa, int threads);

// Fails unless the root mean square of the misses is within `tolerance` of that of the values.
void assert_values(const hone_tensor *tensor, const double *expected, double tolerance, const char *isa);

// Computes output 0 from the inputs' values, and changes those that the op mutates.
typedef void test_formula(const hone_launch *launch, double *const input[], double *output);

// Holds the call to the formula, within a relative `tolerance`, on every instruction set and in f32 and
// bf16, or int8 if the launch asks. The gradients of the inputs in `differentiable` must match finite
// differences, both written and accumulated. Every result must have the same bits at several thread counts.
// Frees the call.
void assert_follows(test_call *call, test_formula *formula, uint32_t differentiable, double tolerance);

// "rope" on one head, straight from its definition.
void formula_turn(const double *angles, int64_t pairs, bool interleaved, double *head);
