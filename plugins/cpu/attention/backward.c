// With p the softmax, recomputed from its log sum, and ds = p (dy . v - dy . y) times the logit's slope:
//     dv = p^T dy        dk = ds^T q        dq = ds k
//
// A task joins one stripe of queries to one stripe of keys. In round r the keys lie r stripes before the
// queries, so no two tasks of a round share either. Every dq then sums its keys from last to first, and
// every dk and dv its queries from first to last, however the stripes are cut: the bits do not depend
// on the number of threads.
#include "backward.h"

#include "bytes.h"

// The most that a task should expect to keep in cache.
enum { STRIPE_BYTES = 4 << 20 };

// Where the average token sees fewer keys, making bytes costs more than it saves.
enum { FEWEST_KEYS_IN_BYTES = 80 };

// One key head's operands and sums, for all tokens.
typedef struct head_scratch {
    uint32_t *keys, *values; // packed along
    uint32_t *keys_across;
    float *key_sums, *value_sums; // [key][element]
    float *query_sums;            // [block][element][query], kept between rounds
} head_scratch;

typedef struct backward_work {
    float *stage, *query_sums;
    uint32_t *queries, *gradients; // q and dy, packed transposed
    uint32_t *queries_across, *gradients_across;
    float *scores;            // [key][query]; then p, packed along
    float *slopes;            // likewise dy . v; then ds
    uint32_t *slopes_across;  // ds again
    float *log_sums, *deltas; // for each query: in base 2; dy . y
    float *key_mean;
} backward_work;

static size_t stage_bytes(const attention_shape *shape) {
    return (size_t)(BLOCK * shape->pitch) * sizeof(float);
}

static head_scratch head_in(const backward_job *job, cpu_scratch *scratch) {
    const attention_shape *shape = &job->shape;
    size_t sums_bytes = (size_t)divide_up(shape->tokens, BLOCK) * stage_bytes(shape);
    size_t packed_bytes = sums_bytes / (size_t)word_values(shape->arithmetic);
    head_scratch head;
    head.keys = scratch_take(scratch, packed_bytes);
    head.values = scratch_take(scratch, packed_bytes);
    head.keys_across = scratch_take(scratch, packed_bytes);
    head.key_sums = scratch_take(scratch, sums_bytes);
    head.value_sums = scratch_take(scratch, sums_bytes);
    head.query_sums = scratch_take(scratch, job->stripes > 1 ? sums_bytes * (size_t)shape->group : 0);
    return head;
}

static backward_work work_in(const attention_shape *shape, cpu_scratch *scratch) {
    size_t packed_bytes = stage_bytes(shape) / (size_t)word_values(shape->arithmetic);
    backward_work work;
    work.stage = scratch_take(scratch, stage_bytes(shape));
    work.query_sums = scratch_take(scratch, stage_bytes(shape));
    work.queries = scratch_take(scratch, packed_bytes);
    work.gradients = scratch_take(scratch, packed_bytes);
    work.queries_across = scratch_take(scratch, packed_bytes);
    work.gradients_across = scratch_take(scratch, packed_bytes);
    work.scores = scratch_take(scratch, sizeof(float[BLOCK][BLOCK]));
    work.slopes = scratch_take(scratch, sizeof(float[BLOCK][BLOCK]));
    work.slopes_across = scratch_take(scratch, sizeof(float[BLOCK][BLOCK]));
    work.log_sums = scratch_take(scratch, sizeof(float[BLOCK]));
    work.deltas = scratch_take(scratch, sizeof(float[BLOCK]));
    work.key_mean = scratch_take(scratch, (size_t)shape->pitch * sizeof(float));
    return work;
}

void backward_lay_out(backward_job *job, const cpu_pool *pool, cpu_scratch *scratch) {
    const attention_shape *shape = &job->shape;
    int64_t threads = pool_threads(pool);
    bool even = shape->kv_heads % threads == 0;
    job->batch = even ? threads : MIN(shape->kv_heads, 4 * threads);
    int64_t for_threads = even ? 1 : divide_up(3 * threads, job->batch);
    int64_t for_cache = divide_up(shape->tokens * (3 * shape->words + 2 * shape->pitch) * 4, STRIPE_BYTES);
    job->stripe_rows = divide_up(shape->tokens, MAX(for_threads, for_cache) * BLOCK) * BLOCK;
    job->stripes = divide_up(shape->tokens, job->stripe_rows);

    cpu_scratch head = {0};
    cpu_scratch work = {0};
    head_in(job, &head);
    work_in(shape, &work);
    job->head_bytes = head.used;
    job->heads = scratch_take(scratch, head.used * (size_t)job->batch);
    job->work = scratch_take_each(scratch, pool, work.used);
}

// ---- One block of queries ----

static float dot_with_row(const float *a, cpu_rows b, int64_t count) {
    vf32 sum = {0};
    for (int64_t i = 0; i < count; i += LANES)
        sum += vec_load(a + i) * rows_load(&b, 0, i, count - i);
    return vec_sum(sum);
}

static void pack_queries(const backward_job *job, const query_block *block, const backward_work *work) {
    const attention_shape *shape = &job->shape;
    stage_queries(shape, block, job->y_gradient, work->stage);
    for (int i = 0; i < BLOCK; i++) {
        work->log_sums[i] = -NO_LOGIT; // a spare lane has no weight
        work->deltas[i] = 0;
    }
    FOR_EACH_QUERY (query, shape, block) {
        int64_t head = query_head(shape, block, query);
        work->log_sums[query.index] =
            job->log_sums[query.token * shape->kv_heads * shape->group + head] * LOG2_E;
        work->deltas[query.index] =
            dot_with_row(work->stage + query.index * shape->pitch,
                         rows_from(job->y, query.token, head * shape->head_size), shape->head_size);
    }
    if (job->in_bytes) {
        bytes_across(work->stage, shape->pitch, COARSE_RIGHT, work->gradients_across);
        bytes_transposed(work->stage, shape->pitch, work->queries, work->gradients);
    } else {
        pack_across(shape, work->stage, work->gradients_across);
        pack_transposed(shape, work->stage, work->gradients);
    }
    stage_queries(shape, block, job->q, work->stage);
    if (job->in_bytes)
        bytes_across(work->stage, shape->pitch, COARSE_RIGHT, work->queries_across);
    else
        pack_across(shape, work->stage, work->queries_across);
    pack_transposed(shape, work->stage, work->queries);
}

// Replaces the scores by p, and dy . v by ds. In bf16 each row shrinks to its front half.
INLINE void differentiate(hone_precision arithmetic, float scale, float soft_cap, const query_block *block,
                          key_span span, bool masked, backward_work work) {
    hone_type type = arithmetic == HONE_PRECISION_BF16 ? HONE_BF16 : HONE_F32;
    for (int64_t query = 0; query < block->count; query += LANES) {
        vf32 log_sums = vec_load(work.log_sums + query);
        vf32 deltas = vec_load(work.deltas + query);
        for (int64_t key = 0; key < span.count; key += KEY_STEP) {
            vf32 p[KEY_STEP];
            vf32 ds[KEY_STEP];
            UNROLLED_FOR (int i = 0; i < KEY_STEP; i++) {
                vf32 slope;
                vf32 logits =
                    logits_of(scale, soft_cap, vec_load(work.scores + (key + i) * BLOCK + query), &slope);
                if (masked)
                    logits = logits_mask(block, query, span.begin + (int32_t)key + i, logits);
                p[i] = weights_of(arithmetic, logits - log_sums);
                ds[i] = (vec_load(work.slopes + (key + i) * BLOCK + query) - deltas) * slope * p[i];
            }
            UNROLLED_FOR (int i = 0; i < KEY_STEP; i++) {
                elements_store(work.scores + (key + i) * BLOCK, type, query, LANES, p[i]);
                elements_store(work.slopes + (key + i) * BLOCK, type, query, LANES, ds[i]);
                if (i % 2 && arithmetic != HONE_PRECISION_INT8)
                    store_across(arithmetic,
                                 work.slopes_across + (key + i - 1) * (BLOCK / word_values(arithmetic)) +
                                     query,
                                 BLOCK, ds[i - 1], ds[i]);
            }
        }
    }
}

INLINE void differentiate_in(hone_precision arithmetic, const attention_shape *shape,
                             const query_block *block, key_span span, const backward_work *work) {
    if (span.masked || shape->soft_cap != 0)
        differentiate(arithmetic, shape->scale, shape->soft_cap, block, span, true, *work);
    else
        differentiate(arithmetic, shape->scale, 0, block, span, false, *work);
}

static void add_span(const attention_shape *shape, const query_block *block, key_span span,
                     const head_scratch *head, const backward_work *work, float *query_sums) {
    int64_t packed = span.begin * shape->words;
    int64_t sums = span.begin * shape->pitch;
    multiply_scores(shape, block, span, head->keys + packed, work->queries, work->scores);
    multiply_scores(shape, block, span, head->values + packed, work->gradients, work->slopes);
    if (TILE_HAS_BF16 && shape->arithmetic == HONE_PRECISION_BF16)
        differentiate_in(HONE_PRECISION_BF16, shape, block, span, work);
    else
        differentiate_in(HONE_PRECISION_F32, shape, block, span, work);
    add_to_keys(shape, block, span, (uint32_t *)work->scores, work->gradients_across,
                head->value_sums + sums);
    add_to_keys(shape, block, span, (uint32_t *)work->slopes, work->queries_across, head->key_sums + sums);
    add_to_queries(shape, block, span, head->keys_across + packed, work->slopes_across, NULL, query_sums);
}

// The scores must be the forward's, so they alone stay in floats.
static void add_span_in_bytes(const attention_shape *shape, query_block block, key_span span,
                              const head_scratch *head, const backward_work *work, float *query_sums) {
    block.count = BLOCK;
    span = (key_span){span.begin / BLOCK * BLOCK, BLOCK, span.masked || span.count < BLOCK};
    int64_t packed = span.begin * shape->words;
    int64_t sums = span.begin * shape->pitch;
    uint32_t *weights = work->slopes_across;
    multiply_scores(shape, &block, span, head->keys + packed, work->queries, work->scores);
    bytes_multiply_scores(shape, head->values + packed, work->gradients, work->slopes);
    differentiate_in(HONE_PRECISION_INT8, shape, &block, span, work);
    bytes_along(work->scores, BLOCK, FINE_LEFT, weights);
    bytes_add_to_keys(shape, weights, work->gradients_across, head->value_sums + sums);
    bytes_along(work->slopes, BLOCK, FINE_LEFT, weights);
    bytes_add_to_keys(shape, weights, work->queries_across, head->key_sums + sums);
    bytes_across(work->slopes, BLOCK, FINE_RIGHT, weights);
    bytes_add_to_queries(shape, head->keys_across + packed, weights, query_sums);
}

static void add_block(const backward_job *job, int64_t kv_head, int64_t index, key_range stripe,
                      const head_scratch *head, const backward_work *work) {
    const attention_shape *shape = &job->shape;
    float *query_sums = job->stripes > 1 ? head->query_sums + index * BLOCK * shape->pitch : work->query_sums;
    if (job->round == 0)
        memset(query_sums, 0, stage_bytes(shape));
    query_block block;
    bool packed = false;
    for (int range = 0; range < RANGES; range++) {
        block = block_of(shape, kv_head, index, job->ranges[range]);
        for (key_span span = span_before(&block, stripe.end); span.count && span.begin >= stripe.begin;
             span = span_before(&block, span.begin)) {
            if (!packed)
                pack_queries(job, &block, work);
            packed = true;
            if (TILE_HAS_INT8 && job->in_bytes)
                add_span_in_bytes(shape, block, span, head, work, query_sums);
            else
                add_span(shape, &block, span, head, work, query_sums);
        }
    }
    if (stripe.begin == 0 && job->q_gradient.data)
        write_queries(shape, &block, query_sums, work->stage, job->q_gradient);
}

// ---- Stripes ----

static key_range stripe_rows(const backward_job *job, int64_t stripe) {
    int64_t padded = divide_up(job->shape.tokens, BLOCK) * BLOCK;
    return (key_range){(int32_t)(stripe * job->stripe_rows),
                       (int32_t)MIN((stripe + 1) * job->stripe_rows, padded)};
}

// Without a soft cap each query's ds add up to zero, so dq is the same if all keys are moved alike. Moving
// them by the mean of the first few keeps a large bias from using up the range of their bytes.
static void find_key_mean(const backward_job *job, int64_t kv_head, float *stage, float *mean) {
    const attention_shape *shape = &job->shape;
    stage_keys(shape, kv_head, 0, job->k, stage);
    float share = shape->soft_cap == 0 ? 1 / (float)MIN(BLOCK, shape->tokens) : 0;
    for (int64_t i = 0; i < shape->pitch; i += LANES) {
        vf32 sum = {0};
        for (int key = 0; key < BLOCK; key++)
            sum += vec_load(stage + key * shape->pitch + i);
        vec_store(mean + i, sum * share);
    }
}

static void subtract_from_each(float *stage, int64_t count, int64_t pitch, const float *mean) {
    for (; count > 0; count--, stage += pitch)
        for (int64_t i = 0; i < pitch; i += LANES)
            vec_store(stage + i, vec_load(stage + i) - vec_load(mean + i));
}

static void begin_keys(const backward_job *job, int64_t kv_head, key_range stripe, const head_scratch *head,
                       const backward_work *work) {
    const attention_shape *shape = &job->shape;
    float *stage = work->stage;
    if (job->in_bytes)
        find_key_mean(job, kv_head, stage, work->key_mean);
    for (int64_t first = stripe.begin; first < stripe.end; first += BLOCK) {
        int64_t packed = first * shape->words;
        stage_keys(shape, kv_head, first, job->k, stage);
        pack_along(shape, stage, head->keys + packed);
        if (job->in_bytes) {
            subtract_from_each(stage, MIN(BLOCK, shape->tokens - first), shape->pitch, work->key_mean);
            bytes_across(stage, shape->pitch, COARSE_LEFT, head->keys_across + packed);
        } else {
            pack_across(shape, stage, head->keys_across + packed);
        }
        stage_keys(shape, kv_head, first, job->v, stage);
        if (job->in_bytes)
            bytes_along(stage, shape->pitch, COARSE_LEFT, head->values + packed);
        else
            pack_along(shape, stage, head->values + packed);
        memset(head->key_sums + first * shape->pitch, 0, stage_bytes(shape));
        memset(head->value_sums + first * shape->pitch, 0, stage_bytes(shape));
    }
}

static void write_keys(const attention_shape *shape, int64_t kv_head, key_range stripe, const float *sums,
                       cpu_rows gradient) {
    for (int64_t key = stripe.begin; gradient.data && key < MIN(stripe.end, shape->tokens); key++)
        rows_write(gradient, key, kv_head * shape->head_size, shape->head_size, sums + key * shape->pitch);
}

static void stripe_task(const void *shared, int64_t task, int thread) {
    const backward_job *job = shared;
    const attention_shape *shape = &job->shape;
    int64_t pairs = job->stripes - job->round;
    int64_t kv_head = job->first_head + task / pairs;
    cpu_scratch of_head = scratch_within(job->heads + (size_t)(task / pairs) * job->head_bytes);
    cpu_scratch of_thread = scratch_within(scratch_for(job->work, thread));
    head_scratch head = head_in(job, &of_head);
    backward_work work = work_in(shape, &of_thread);
    key_range keys = stripe_rows(job, task % pairs);
    key_range queries = stripe_rows(job, task % pairs + job->round);
    if (job->round == 0)
        begin_keys(job, kv_head, keys, &head, &work);
    int64_t end = MIN(queries.end / BLOCK * shape->group, block_count(shape));
    for (int64_t index = queries.begin / BLOCK * shape->group; index < end; index++)
        add_block(job, kv_head, index, keys, &head, &work);
    if (queries.end >= shape->tokens) {
        write_keys(shape, kv_head, keys, head.key_sums, job->k_gradient);
        write_keys(shape, kv_head, keys, head.value_sums, job->v_gradient);
    }
}

static int64_t keys_seen(const backward_job *job) {
    int64_t count = 0;
    for (int range = 0; range < RANGES; range++)
        for (int64_t token = 0; token < job->shape.tokens; token++)
            count += MAX(job->ranges[range][token].end - job->ranges[range][token].begin, 0);
    return count;
}

void backward_run(backward_job *job, hone_precision precision, cpu_pool *pool) {
    job->in_bytes = tile_arithmetic(precision) == HONE_PRECISION_INT8 &&
                    keys_seen(job) >= job->shape.tokens * FEWEST_KEYS_IN_BYTES;
    for (job->first_head = 0; job->first_head < job->shape.kv_heads; job->first_head += job->batch) {
        int64_t heads = MIN(job->batch, job->shape.kv_heads - job->first_head);
        for (job->round = 0; job->round < job->stripes; job->round++)
            pool_run(pool, heads * (job->stripes - job->round), stripe_task, job);
    }
}
