// "attention": the tiled passes, over packed segments.
#include "backward.h"
#include "forward.h"

typedef struct segments_job {
    forward_job forward;
    backward_job backward;
    cpu_rows k, v;
} segments_job;

// Bounds that reach outside what comes before a token are cut short.
static void find_ranges(const attention_shape *shape, const hone_launch *launch,
                        const key_view views[RANGES]) {
    const int32_t *segment = hone_host_pointer(launch->input[HONE_ATTENTION_SEGMENTS]->address);
    for (int64_t token = 0; token < shape->tokens; token++, segment += HONE_SEGMENT_COLUMNS) {
        int64_t end = token + 1;
        int64_t begin = MAX(MIN(segment[HONE_SEGMENT_BEGIN], token), MAX(end - shape->window, 0));
        int64_t prefix_end = MAX(MIN(segment[HONE_SEGMENT_PREFIX_END], begin), 0);
        int64_t room = MIN(shape->window - (end - begin), prefix_end);
        int64_t prefix_begin = MAX(segment[HONE_SEGMENT_PREFIX_BEGIN], prefix_end - room);
        views[0].ranges[token] = (key_range){(int32_t)begin, (int32_t)end};
        views[1].ranges[token] = (key_range){(int32_t)prefix_begin, (int32_t)prefix_end};
    }
}

// Returns the bytes of scratch that it takes.
static size_t lay_out(segments_job *job, const cpu_pool *pool, const hone_launch *launch) {
    attention_shape shape = attention_shape_of(launch);
    cpu_rows q = rows_of(launch->input[HONE_ATTENTION_Q]);
    cpu_rows y = rows_of(launch->output[HONE_ATTENTION_Y]);
    float *log_sums = (float *)rows_of(launch->output[HONE_ATTENTION_LOG_SUM]).data;
    job->k = rows_of(launch->input[HONE_ATTENTION_K]);
    job->v = rows_of(launch->input[HONE_ATTENTION_V]);
    job->forward = (forward_job){shape, q, y, log_sums};
    job->backward = (backward_job){shape,
                                   q,
                                   job->k,
                                   job->v,
                                   y,
                                   rows_of(launch->output_gradient[HONE_ATTENTION_Y]),
                                   rows_of_gradient(launch, HONE_ATTENTION_Q),
                                   rows_of_gradient(launch, HONE_ATTENTION_K),
                                   rows_of_gradient(launch, HONE_ATTENTION_V),
                                   log_sums};
    cpu_scratch scratch = scratch_of(launch);
    for (int range = 0; range < RANGES; range++)
        job->backward.ranges[range] = job->forward.views[range].ranges =
            scratch_take(&scratch, (size_t)shape.tokens * sizeof(key_range));
    if (launch->backward)
        backward_lay_out(&job->backward, pool, &scratch);
    else
        forward_lay_out(&job->forward, pool, shape.tokens, &scratch);
    return scratch.used;
}

static void pack_task(const void *shared, int64_t task, int thread) {
    const segments_job *job = shared;
    const forward_job *forward = &job->forward;
    const attention_shape *shape = &forward->shape;
    float *stage = scratch_for(forward->work, thread);
    int64_t kv_head = task % shape->kv_heads;
    int64_t first = task / shape->kv_heads * BLOCK;
    stage_keys(shape, kv_head, first, job->k, stage);
    pack_along(shape, stage, forward->views[0].keys + packed_offset(forward, kv_head, first));
    stage_keys(shape, kv_head, first, job->v, stage);
    pack_across(shape, stage, forward->values + packed_offset(forward, kv_head, first));
}

static void run(cpu_pool *pool, const hone_launch *launch) {
    segments_job job;
    lay_out(&job, pool, launch);
    find_ranges(&job.forward.shape, launch, job.forward.views);
    if (launch->backward) {
        backward_run(&job.backward, launch->precision, pool);
        return;
    }
    pool_run(pool, job.forward.shape.kv_heads * job.forward.key_rows / BLOCK, pack_task, &job);
    forward_run(&job.forward, pool);
}

static size_t scratch_bytes(const cpu_pool *pool, const hone_launch *launch) {
    segments_job job;
    return lay_out(&job, pool, launch);
}

const cpu_op ISA(cpu_attention) = {run, run, scratch_bytes};
