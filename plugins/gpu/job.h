// One launch of an op, being turned into dispatches.
//
// The same code runs at plan time, when nothing is dispatched and operands have no addresses, to learn
// whether the device takes the launch and how much scratch it needs. The first failure ends the job's
// dispatching, so ops do not check for it.
#pragma once

#include "core/support/memory.h"
#include "device.h"
#include "kernels/interface.h"
#include <hone/ops.h>

typedef struct gpu_job {
    gpu_device *device;
    const hone_launch *launch;
    bool planning, failed;
    size_t scratch_used; // set it back to an earlier value to reuse what was taken since
    size_t scratch_peak;
    hone_error *error;
} gpu_job;

// For a gpu_dispatch's initialiser.
#define GPU_PARAMETERS(object) .parameters = &(object), .parameter_bytes = sizeof(object)

void gpu_run(gpu_job *job, const gpu_dispatch *dispatch);

// For a kernel that takes its first `operands` as long rows of `count` values, an octet for each thread.
// `count` is in the dispatch's parameters, and is set for each piece.
void gpu_run_flat(gpu_job *job, const gpu_dispatch *whole, uint32_t *count, int operands);

// The launch's operands. A gradient `adds` where the launch accumulates it.
gpu_matrix gpu_input(const gpu_job *job, int slot);
gpu_matrix gpu_output(const gpu_job *job, int slot);
gpu_matrix gpu_input_gradient(const gpu_job *job, int slot);
gpu_matrix gpu_output_gradient(const gpu_job *job, int slot);

// Dense, aligned to 256 bytes within the launch's scratch, and with arbitrary contents.
gpu_matrix gpu_scratch(gpu_job *job, hone_type type, int64_t rows, int64_t columns);

// At most `count` rows or columns from `first` on. Columns are cut between blocks.
gpu_matrix gpu_rows(gpu_matrix matrix, int64_t first, int64_t count);
gpu_matrix gpu_columns(gpu_matrix matrix, int64_t first, int64_t count);

// A dense matrix as rows of another length.
gpu_matrix gpu_reshape(gpu_matrix matrix, int64_t columns);

// How many rows, of this many values of any type, one operand can span. An op takes more in pieces.
int64_t gpu_piece_rows(const gpu_job *job, int64_t columns);

// In values, of F32, F16 or BF16.
static inline uint32_t gpu_stride(gpu_matrix matrix) {
    return matrix.stride / (matrix.type == HONE_F32 ? sizeof(float) : sizeof(uint16_t));
}

// The variant of a kernel that reads weights: their type if that is quantised, and else F32.
static inline uint32_t gpu_weight_variant(gpu_matrix weight) {
    return hone_type_describe(weight.type).block_elements > 1 ? weight.type : HONE_F32;
}

// For a kernel that gives each thread up to eight consecutive values of a row.
static inline int64_t gpu_octet_groups(int64_t rows, int64_t columns) {
    return divide_up(rows * divide_up(columns, OCTET), GROUP_THREADS);
}
