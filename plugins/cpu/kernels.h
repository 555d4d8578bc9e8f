// What every kernel of the CPU plugin is given, and the list of them.
//
// A kernel's file is compiled once for each instruction set, so whatever it does not make static
// is named through ISA(). Kernels cannot fail, and run with denormals read and written as zero.
#pragma once

#include "core/support/memory.h"
#include "pool.h"
#include <hone/ops.h>
#include <hone/plugin.h>

#define ISA_JOIN(name, isa) name##_##isa
#define ISA_EXPAND(name, isa) ISA_JOIN(name, isa)
#define ISA(name) ISA_EXPAND(name, ISA_NAME)

// Each op's name, and the input and attribute counts that it was written for. Its file defines
// `const cpu_op ISA(cpu_NAME)`.
// clang-format off
#define CPU_OPS(X)                                                                                           \
    X(embed, HONE_EMBED_INPUTS, HONE_EMBED_ATTRIBUTES)                                                       \
    X(refine, HONE_REFINE_INPUTS, 0) \
    X(linear, HONE_LINEAR_INPUTS, HONE_LINEAR_ATTRIBUTES)                                                    \
    X(head_loss, HONE_HEAD_LOSS_INPUTS, HONE_HEAD_LOSS_ATTRIBUTES)                                           \
    X(norm, HONE_NORM_INPUTS, HONE_NORM_ATTRIBUTES)                                                          \
    X(rope, HONE_ROPE_INPUTS, HONE_ROPE_ATTRIBUTES)                                                          \
    X(attention, HONE_ATTENTION_INPUTS, HONE_ATTENTION_ATTRIBUTES)                                           \
    X(cached_attention, HONE_CACHED_ATTENTION_INPUTS, HONE_CACHED_ATTENTION_ATTRIBUTES)                      \
    X(sum_squares, HONE_SUM_SQUARES_INPUTS, 0)                                                               \
    X(adamw, HONE_ADAMW_INPUTS, HONE_ADAMW_ATTRIBUTES)                                                       \
    X(sgd, HONE_SGD_INPUTS, HONE_SGD_ATTRIBUTES)                                                             \
    X(glu, HONE_GLU_INPUTS, HONE_GLU_ATTRIBUTES)                                                             \
    /* one op a line */
// clang-format on

typedef struct cpu_op {
    void (*forward)(cpu_pool *pool, const hone_launch *launch);
    void (*backward)(cpu_pool *pool, const hone_launch *launch);              // optional
    size_t (*scratch_bytes)(const cpu_pool *pool, const hone_launch *launch); // optional
} cpu_op;

enum { CACHE_LINE = 64 };

// Cuts a launch's scratch into pieces. One function lays out a kernel's pieces: at plan time there
// is no memory, every piece is NULL, and `used` ends as the answer to scratch_bytes.
typedef struct cpu_scratch {
    char *memory;
    size_t used;
} cpu_scratch;

static inline cpu_scratch scratch_of(const hone_launch *launch) {
    return (cpu_scratch){hone_host_pointer(launch->scratch), 0};
}

// The piece begins on a cache line.
static inline void *scratch_take(cpu_scratch *scratch, size_t bytes) {
    void *piece = scratch->memory ? scratch->memory + scratch->used : NULL;
    scratch->used += round_up(bytes, CACHE_LINE);
    return piece;
}

// One piece for each thread of a pool.
typedef struct thread_scratch {
    char *memory;
    size_t stride;
} thread_scratch;

static inline thread_scratch scratch_take_each(cpu_scratch *scratch, const cpu_pool *pool, size_t bytes) {
    size_t stride = round_up(bytes, CACHE_LINE);
    return (thread_scratch){scratch_take(scratch, stride * (size_t)pool_threads(pool)), stride};
}

static inline void *scratch_for(thread_scratch scratch, int thread) {
    return scratch.memory + scratch.stride * (size_t)thread;
}

// Cuts up a piece again, while a kernel runs.
static inline cpu_scratch scratch_within(void *piece) {
    if (!piece)
        __builtin_unreachable();
    return (cpu_scratch){piece, 0};
}
