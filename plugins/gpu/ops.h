// The ops, and the steps that several of them share.
#pragma once

#include "job.h"
#include "kernels/turning.h"

// Name, input count, attribute count, and whether gpu_NAME also runs its backward.
#define GPU_OPS(X)                                                                                           \
    X(embed, HONE_EMBED_INPUTS, HONE_EMBED_ATTRIBUTES, true)                                                 \
    X(refine, HONE_REFINE_INPUTS, 0, true)                                                                   \
    X(norm, HONE_NORM_INPUTS, HONE_NORM_ATTRIBUTES, true)                                                    \
    X(rope, HONE_ROPE_INPUTS, HONE_ROPE_ATTRIBUTES, true)                                                    \
    X(glu, HONE_GLU_INPUTS, HONE_GLU_ATTRIBUTES, true)                                                       \
    X(linear, HONE_LINEAR_INPUTS, HONE_LINEAR_ATTRIBUTES, true)                                              \
    X(head_loss, HONE_HEAD_LOSS_INPUTS, HONE_HEAD_LOSS_ATTRIBUTES, true)                                     \
    X(attention, HONE_ATTENTION_INPUTS, HONE_ATTENTION_ATTRIBUTES, true)                                     \
    X(cached_attention, HONE_CACHED_ATTENTION_INPUTS, HONE_CACHED_ATTENTION_ATTRIBUTES, false)               \
    X(sum_squares, HONE_SUM_SQUARES_INPUTS, 0, false)                                                        \
    X(adamw, HONE_ADAMW_INPUTS, HONE_ADAMW_ATTRIBUTES, false)                                                \
    X(sgd, HONE_SGD_INPUTS, HONE_SGD_ATTRIBUTES, false)

#define GPU_OP_DECLARATION(name, ...) void gpu_##name(gpu_job *job);
GPU_OPS(GPU_OP_DECLARATION)
#undef GPU_OP_DECLARATION

// to = scale * from, which may have any weight type. Where `from` is absent, that is zeros.
void gpu_copy(gpu_job *job, gpu_matrix to, gpu_matrix from, float scale);

// How a table of RoPE turns a head.
head_layout gpu_head_layout(gpu_matrix table, double head_size, double interleaved);

// to[0][c] = the sum over r of a[r][c] * b[r][c] * factors[r][0], for dense operands. The last two may be
// absent.
void gpu_sum_rows(gpu_job *job, gpu_matrix to, gpu_matrix a, gpu_matrix b, gpu_matrix factors);
