// The tiled forward pass that training and long prompts share.
#pragma once

#include "blocks.h"
#include "plugins/cpu/rope.h"

// One range of keys for each token.
typedef struct key_view {
    key_range *ranges;
    uint32_t *keys; // [key head][row], packed along
    int32_t *turns; // optional: the position that each token's queries are turned to
} key_view;

typedef struct forward_job {
    attention_shape shape;
    cpu_rows q, y;
    float *log_sums; // optional
    key_view views[RANGES];
    uint32_t *values; // [key head][row], packed across
    int64_t key_rows; // a multiple of BLOCK; every BLOCK of them that a query looks into must be packed
    rope_table table;
    thread_scratch work; // a thread's begins with a stage
} forward_job;

// Takes the scratch for the values and the work, and for the keys of one view that both then share.
#define forward_lay_out ISA(forward_lay_out)
void forward_lay_out(forward_job *job, const cpu_pool *pool, int64_t key_rows, cpu_scratch *scratch);

// A token that sees no key gives zeros.
#define forward_run ISA(forward_run)
void forward_run(const forward_job *job, cpu_pool *pool);

// Where a row of a key head lies in packed keys or values.
static inline int64_t packed_offset(const forward_job *job, int64_t kv_head, int64_t row) {
    return (kv_head * job->key_rows + row) * job->shape.words;
}

static inline size_t packed_bytes(const forward_job *job) {
    return (size_t)packed_offset(job, job->shape.kv_heads, 0) * sizeof(uint32_t);
}
