// Each block of queries goes through its spans of keys with a running softmax (Dao et al., FlashAttention).
#include "forward.h"

typedef struct forward_work {
    float *stage;
    float *sums;       // [element][query], in units of 2^largest
    uint32_t *queries; // packed transposed
    float *scores;     // [key][query]; then the weights, packed across
} forward_work;

typedef struct running_softmax {
    float largest[BLOCK], total[BLOCK];
    float keep[BLOCK]; // what the latest span multiplied the earlier sums by
} running_softmax;

static forward_work work_in(const attention_shape *shape, cpu_scratch *scratch) {
    size_t stage_bytes = (size_t)(BLOCK * shape->pitch) * sizeof(float);
    forward_work work;
    work.stage = scratch_take(scratch, stage_bytes);
    work.sums = scratch_take(scratch, stage_bytes);
    work.queries = scratch_take(scratch, stage_bytes);
    work.scores = scratch_take(scratch, sizeof(float[BLOCK][BLOCK]));
    return work;
}

void forward_lay_out(forward_job *job, const cpu_pool *pool, int64_t key_rows, cpu_scratch *scratch) {
    cpu_scratch work = {0};
    work_in(&job->shape, &work);
    job->work = scratch_take_each(scratch, pool, work.used);
    job->key_rows = divide_up(key_rows, BLOCK) * BLOCK;
    job->values = scratch_take(scratch, packed_bytes(job));
    job->views[0].keys = job->views[1].keys = scratch_take(scratch, packed_bytes(job));
}

// Turns a span's scores into logits in place, where a factor alone would not do.
static void make_logits(attention_shape shape, const query_block *block, key_span span, float *scores) {
    for (int64_t query = 0; query < block->count; query += LANES)
        for (int32_t key = 0; key < span.count; key++) {
            float *place = scores + key * BLOCK + query;
            vf32 slope;
            vf32 logits = logits_of(shape.scale, shape.soft_cap, vec_load(place), &slope);
            vec_store(place, logits_mask(block, query, span.begin + key, logits));
        }
}

// Turns the scores of LANES queries into weights, in place. A positive `factor` makes them logits.
INLINE void weigh(hone_precision arithmetic, float factor, int32_t keys, int64_t query, float *scores,
                  running_softmax *softmax) {
    vf32 largest[2] = {vec_splat(-INFINITY), vec_splat(-INFINITY)};
    for (int32_t key = 0; key < keys; key += KEY_STEP) {
        UNROLLED_FOR (int i = 0; i < KEY_STEP; i++) {
            largest[i % 2] = vec_max(largest[i % 2], vec_load(scores + (key + i) * BLOCK + query));
        }
    }
    vf32 before = vec_load(softmax->largest + query);
    vf32 after = vec_max(before, vec_max(largest[0], largest[1]) * factor);
    vf32 keep = weights_of(arithmetic, before - after);
    vf32 total = vec_load(softmax->total + query) * keep;
    uint32_t *packed = (uint32_t *)scores + query;
    for (int32_t key = 0; key < keys; key += KEY_STEP) {
        vf32 weights[KEY_STEP];
        UNROLLED_FOR (int i = 0; i < KEY_STEP; i++) {
            weights[i] =
                weights_of(arithmetic, vec_load(scores + (key + i) * BLOCK + query) * factor - after);
        }
        UNROLLED_FOR (int i = 0; i < KEY_STEP; i += 2, packed += 2 * BLOCK / word_values(arithmetic)) {
            total += weights[i] + weights[i + 1];
            store_across(arithmetic, packed, BLOCK, weights[i], weights[i + 1]);
        }
    }
    vec_store(softmax->largest + query, after);
    vec_store(softmax->total + query, total);
    vec_store(softmax->keep + query, keep);
}

static void weigh_span(const attention_shape *shape, const query_block *block, key_span span, float *scores,
                       running_softmax *softmax) {
    float factor = shape->scale * LOG2_E;
    if (span.masked || shape->soft_cap != 0 || factor <= 0) {
        make_logits(*shape, block, span, scores);
        factor = 1;
    }
    for (int64_t query = 0; query < block->count; query += LANES)
        if (TILE_HAS_BF16 && shape->arithmetic == HONE_PRECISION_BF16)
            weigh(HONE_PRECISION_BF16, factor, span.count, query, scores, softmax);
        else
            weigh(HONE_PRECISION_F32, factor, span.count, query, scores, softmax);
}

static void pack_queries(const forward_job *job, const query_block *block, const int32_t *turns,
                         const forward_work *work) {
    const attention_shape *shape = &job->shape;
    stage_queries(shape, block, job->q, work->stage);
    if (turns) {
        FOR_EACH_QUERY (query, shape, block) {
            cpu_rows head = rows_of_floats(work->stage + query.index * shape->pitch);
            rope_turn(&job->table, rope_angles(&job->table, turns[query.token]), 1, head, head);
        }
    }
    pack_transposed(shape, work->stage, work->queries);
}

static void finish(const forward_job *job, const query_block *block, const running_softmax *softmax,
                   const forward_work *work) {
    const attention_shape *shape = &job->shape;
    for (int64_t query = 0; query < block->count; query += LANES) {
        vf32 total = vec_load(softmax->total + query);
        vf32 inverse = vec_select(total == 0, total, 1 / total);
        float *end = work->sums + shape->head_size * BLOCK;
        for (float *sums = work->sums + query; sums < end; sums += BLOCK)
            vec_store(sums, vec_load(sums) * inverse);
    }
    write_queries(shape, block, work->sums, work->stage, job->y);
    if (!job->log_sums)
        return;
    FOR_EACH_QUERY (query, shape, block) {
        job->log_sums[query.token * shape->kv_heads * shape->group + query_head(shape, block, query)] =
            softmax->largest[query.index] / LOG2_E + logf(softmax->total[query.index]);
    }
}

static void block_task(const void *shared, int64_t task, int thread) {
    const forward_job *job = shared;
    const attention_shape *shape = &job->shape;
    cpu_scratch scratch = scratch_within(scratch_for(job->work, thread));
    forward_work work = work_in(shape, &scratch);
    int64_t blocks = block_count(shape);
    running_softmax softmax = {0};
    for (int i = 0; i < BLOCK; i++)
        softmax.largest[i] = NO_LOGIT;
    memset(work.sums, 0, (size_t)(BLOCK * shape->pitch) * sizeof(float));
    query_block block;
    bool packed = false;
    for (const key_view *view = job->views; view < job->views + RANGES; view++) {
        // Later blocks see more keys, so they go first.
        block = block_of(shape, task / blocks, blocks - 1 - task % blocks, view->ranges);
        key_span span = span_before(&block, (int32_t)job->key_rows);
        if (span.count && (!packed || view->turns)) {
            pack_queries(job, &block, view->turns, &work);
            packed = true;
        }
        for (; span.count; span = span_before(&block, span.begin)) {
            int64_t offset = packed_offset(job, block.kv_head, span.begin);
            multiply_scores(shape, &block, span, view->keys + offset, work.queries, work.scores);
            weigh_span(shape, &block, span, work.scores, &softmax);
            add_to_queries(shape, &block, span, job->values + offset, (uint32_t *)work.scores, softmax.keep,
                           work.sums);
        }
    }
    finish(job, &block, &softmax, &work);
}

void forward_run(const forward_job *job, cpu_pool *pool) {
    pool_run(pool, job->shape.kv_heads * block_count(&job->shape), block_task, job);
}
