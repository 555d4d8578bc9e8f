// The tiled backward pass of "attention".
#pragma once

#include "blocks.h"

typedef struct backward_job {
    attention_shape shape;
    cpu_rows q, k, v, y, y_gradient;
    cpu_rows q_gradient, k_gradient, v_gradient;
    const float *log_sums;
    const key_range *ranges[RANGES];

    int64_t stripes, stripe_rows; // the tokens are cut into stripes, of whole BLOCKs
    int64_t batch;                // key heads that are worked on at once
    char *heads;                  // their scratch
    size_t head_bytes;
    thread_scratch work;
    bool in_bytes;             // all products but the scores are in int8
    int64_t first_head, round; // of the tasks that are running
} backward_job;

// Takes the scratch, for a job whose shape is filled in.
#define backward_lay_out ISA(backward_lay_out)
void backward_lay_out(backward_job *job, const cpu_pool *pool, cpu_scratch *scratch);
#define backward_run ISA(backward_run)
void backward_run(backward_job *job, hone_precision precision, cpu_pool *pool);
