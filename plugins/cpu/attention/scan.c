// Attention for tokens that do not share their keys, as in generation. A task reads whole rows of the
// cache, one after another, for one part of one token's keys. The parts' softmaxes are then joined.
#include "cached.h"

enum { MOST_PARTS = 64 }; // in a launch, unless it has more tokens

// A head's part is `pitch` sums in units of 2^largest, then a vector of totals and one of that largest.
enum { TOTALS = 0, LARGEST = LANES, PART_EXTRA = 2 * LANES };

typedef struct scan_work {
    float *queries; // [head][element], turned
    float *heads;   // [key][element]: LANES keys of one head, and then their values
    float *weights; // [member of the group][key]
} scan_work;

static int64_t head_count(const attention_shape *shape) {
    return shape->kv_heads * shape->group;
}

static float *part_of(const cached_job *job, int64_t task, int64_t head) {
    const attention_shape *shape = &job->forward.shape;
    return job->parts + (task * head_count(shape) + head) * (shape->pitch + PART_EXTRA);
}

static scan_work work_in(const attention_shape *shape, cpu_scratch *scratch) {
    scan_work work;
    work.queries = scratch_take(scratch, (size_t)(head_count(shape) * shape->pitch) * sizeof(float));
    work.heads = scratch_take(scratch, (size_t)(LANES * shape->pitch) * sizeof(float));
    work.weights = scratch_take(scratch, (size_t)(LANES * shape->group) * sizeof(float));
    return work;
}

void scan_lay_out(cached_job *job, const cpu_pool *pool, cpu_scratch *scratch) {
    const attention_shape *shape = &job->forward.shape;
    cpu_scratch work = {0};
    work_in(shape, &work);
    job->scan_work = scratch_take_each(scratch, pool, work.used);
    int64_t parts = MAX(MOST_PARTS, shape->tokens) * head_count(shape);
    job->parts = scratch_take(scratch, (size_t)(parts * (shape->pitch + PART_EXTRA)) * sizeof(float));
}

// Lane i of the result is the sum of vectors[i].
INLINE vf32 sum_each(vf32 vectors[LANES]) {
    UNROLLED for (int count = LANES / 2; count > 0; count /= 2) {
        UNROLLED for (int i = 0; i < count; i++) vectors[i] =
            __builtin_shufflevector(vectors[2 * i], vectors[2 * i + 1], EACH_LANE(EVEN_LANES)) +
            __builtin_shufflevector(vectors[2 * i], vectors[2 * i + 1], EACH_LANE(ODD_LANES));
    }
    return vectors[0];
}

// One query's weights for `count` keys. Brings its part's totals and sums up to date with their largest.
INLINE vf32 weigh_keys(const attention_shape *shape, const float *query, const float *keys, int32_t count,
                       float *part) {
    vf32 products[LANES] = {0};
    for (int64_t i = 0; i < shape->head_size; i += LANES) {
        UNROLLED for (int key = 0; key < LANES; key++) products[key] =
            vec_fma(vec_load(query + i), vec_load(keys + key * shape->pitch + i), products[key]);
    }
    vf32 slope;
    vf32 logits = logits_of(shape->scale, shape->soft_cap, sum_each(products), &slope);
    logits = vec_select(vec_lane_numbers() < count, logits, vec_splat(-INFINITY));
    float *extra = part + shape->pitch;
    float largest = vec_largest(logits);
    if (largest > extra[LARGEST]) {
        vf32 keep = vec_exp2(vec_splat(extra[LARGEST] - largest));
        for (int64_t i = 0; i < shape->pitch + LARGEST; i += LANES)
            vec_store(part + i, vec_load(part + i) * keep);
        extra[LARGEST] = largest;
    }
    vf32 weights = vec_exp2(logits - extra[LARGEST]);
    vec_store(extra + TOTALS, vec_load(extra + TOTALS) + weights);
    return weights;
}

INLINE void add_values(const attention_shape *shape, const float *weights, const float *values, float *part) {
    vf32 each[LANES];
    UNROLLED for (int key = 0; key < LANES; key++) each[key] = vec_splat(weights[key]);
    for (int64_t i = 0; i < shape->head_size; i += LANES) {
        vf32 sums[2] = {vec_load(part + i)};
        UNROLLED for (int key = 0; key < LANES; key++) sums[key % 2] =
            vec_fma(each[key], vec_load(values + key * shape->pitch + i), sums[key % 2]);
        vec_store(part + i, sums[0] + sums[1]);
    }
}

// Asks for the piece that lies as far into the next LANES rows as this head and key do into their work.
INLINE void prefetch_ahead(cpu_rows cache, int64_t first_row, int64_t piece, int64_t piece_bytes) {
    uintptr_t next = (uintptr_t)cache.data + (size_t)(first_row + LANES) * cache.stride;
    for (int64_t byte = 0; byte < piece_bytes; byte += CACHE_LINE)
        __builtin_prefetch((const void *)(next + (uintptr_t)(piece * piece_bytes + byte)), 0, 2); // NOLINT
}

// Adds rows of one view to a task's parts.
INLINE void scan_rows(const cached_job *job, attention_shape shape, cpu_rows keys, cpu_rows values,
                      key_range rows, int64_t divisor, int64_t task, scan_work work) {
    rope_table table = job->forward.table;
    table.head_size = shape.head_size;
    int64_t base = job->places[task / job->splits * HONE_PLACE_COLUMNS + HONE_PLACE_BASE];
    int64_t key_bytes = (int64_t)keys.stride / shape.kv_heads;
    int64_t value_bytes = (int64_t)values.stride / shape.kv_heads;
    for (int32_t first = rows.begin; first < rows.end; first += LANES) {
        int32_t count = MIN(LANES, rows.end - first);
        const float *angles[LANES];
        for (int key = 0; key < count; key++)
            angles[key] = rope_angles(&table, (first + key - base) / divisor);
        for (int64_t kv_head = 0; kv_head < shape.kv_heads; kv_head++) {
            for (int key = 0; key < count; key++) {
                prefetch_ahead(keys, first, kv_head * LANES + key, key_bytes);
                cache_read_key(keys, first + key, kv_head, &table, angles[key],
                               work.heads + key * shape.pitch);
            }
            for (int64_t member = 0, head = kv_head * shape.group; member < shape.group; member++, head++)
                vec_store(work.weights + member * LANES,
                          weigh_keys(&shape, work.queries + head * shape.pitch, work.heads, count,
                                     part_of(job, task, head)));
            for (int key = 0; key < count; key++) {
                prefetch_ahead(values, first, kv_head * LANES + key, value_bytes);
                cache_read(values, first + key, kv_head * shape.head_size, shape.head_size,
                           work.heads + key * shape.pitch);
            }
            for (int64_t member = 0, head = kv_head * shape.group; member < shape.group; member++, head++)
                add_values(&shape, work.weights + member * LANES, work.heads, part_of(job, task, head));
        }
    }
}

// The commonest head sizes and cache type are compiled as constants.
static void scan_view(const cached_job *job, key_range rows, int64_t divisor, int64_t task, scan_work work) {
    attention_shape shape = job->forward.shape;
    cpu_rows keys = job->key_cache;
    cpu_rows values = job->value_cache;
    bool common = keys.type == HONE_F16 && values.type == HONE_F16;
    if (common && shape.head_size == 64) {
        keys.type = values.type = HONE_F16;
        shape.head_size = shape.pitch = 64;
        scan_rows(job, shape, keys, values, rows, divisor, task, work);
    } else if (common && shape.head_size == 128) {
        keys.type = values.type = HONE_F16;
        shape.head_size = shape.pitch = 128;
        scan_rows(job, shape, keys, values, rows, divisor, task, work);
    } else {
        scan_rows(job, shape, keys, values, rows, divisor, task, work);
    }
}

static void part_task(const void *shared, int64_t task, int thread) {
    const cached_job *job = shared;
    const forward_job *forward = &job->forward;
    const attention_shape *shape = &forward->shape;
    cpu_scratch scratch = {scratch_for(job->scan_work, thread)};
    scan_work work = work_in(shape, &scratch);
    memset(scratch.memory, 0, scratch.used);
    for (int64_t head = 0; head < head_count(shape); head++) {
        float *part = part_of(job, task, head);
        memset(part, 0, (size_t)(shape->pitch + PART_EXTRA) * sizeof *part);
        part[shape->pitch + LARGEST] = NO_LOGIT;
    }
    int64_t token = task / job->splits;
    key_range seen = seen_rows(job, token);
    int64_t tiles = divide_up(seen.end - seen.begin, LANES);
    int64_t begin = seen.begin + tiles * (task % job->splits) / job->splits * LANES;
    int64_t end = seen.begin + tiles * (task % job->splits + 1) / job->splits * LANES;
    for (int range = RANGES - 1; range >= 0; range--) {
        const key_view *view = &forward->views[range];
        key_range rows = {MAX(view->ranges[token].begin, begin), MIN(view->ranges[token].end, end)};
        if (rows.begin >= rows.end)
            continue;
        const float *angles = rope_angles(&forward->table, view->turns[token]);
        for (int64_t head = 0; head < head_count(shape); head++)
            rope_turn(&forward->table, angles, 1, rows_from(forward->q, token, head * shape->head_size),
                      rows_of_floats(work.queries + head * shape->pitch));
        scan_view(job, rows, job->divisors[range], task, work);
    }
}

static void join_task(const void *shared, int64_t token, int thread) {
    (void)thread;
    const cached_job *job = shared;
    const attention_shape *shape = &job->forward.shape;
    int64_t first = token * job->splits;
    for (int64_t head = 0; head < head_count(shape); head++) {
        float *joined = part_of(job, first, head);
        float largest = NO_LOGIT;
        for (int64_t task = first; task < first + job->splits; task++)
            largest = MAX(largest, part_of(job, task, head)[shape->pitch + LARGEST]);
        for (int64_t task = first; task < first + job->splits; task++) {
            const float *part = part_of(job, task, head);
            vf32 share = vec_exp2(vec_splat(part[shape->pitch + LARGEST] - largest));
            for (int64_t i = 0; i < shape->pitch + LARGEST; i += LANES)
                vec_store(joined + i, vec_fma(vec_load(part + i), share,
                                              task > first ? vec_load(joined + i) : (vf32){0}));
        }
        float total = vec_sum(vec_load(joined + shape->pitch + TOTALS));
        for (int64_t i = 0; i < shape->head_size; i += LANES)
            rows_store(&job->forward.y, token, head * shape->head_size + i, shape->head_size - i,
                       vec_load(joined + i) * (total == 0 ? 0 : 1 / total));
    }
}

void scan_run(cached_job *job, cpu_pool *pool) {
    int64_t tokens = job->forward.shape.tokens;
    int64_t longest = 0;
    for (int64_t token = 0; token < tokens; token++)
        longest = MAX(longest, seen_rows(job, token).end - seen_rows(job, token).begin);
    // More parts feed more threads, and take longer to join.
    job->splits = MAX(MIN((int64_t)sqrt((double)longest / 6), MOST_PARTS / tokens), 1);
    pool_run(pool, tokens * job->splits, part_task, job);
    pool_run(pool, tokens, join_task, job);
}
