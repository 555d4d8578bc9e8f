// Attention for tokens that do not share their keys, as in generation. A task reads whole rows of the
// cache, one after another, for one part of one token's keys. The parts' softmaxes are then joined.
#include "cached.h"

enum { MOST_PARTS = 64 }; // in a launch, unless it has more tokens

// A head's part is `pitch` sums and a vector of totals, both in units of 2^unit, and then that unit.
enum { TOTALS = 0, UNIT = LANES, PART_EXTRA = 2 * LANES };

// How far a logit may rise above the unit before the part is scaled to a new one.
enum { HEADROOM = 16 };

typedef struct scan_work {
    float *queries; // [head][element], turned
    float *keys;    // [key][element]: LANES keys of one head, turned
    float *weights; // [head][key]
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
    work.keys = scratch_take(scratch, (size_t)(LANES * shape->pitch) * sizeof(float));
    work.weights = scratch_take(scratch, (size_t)(LANES * head_count(shape)) * sizeof(float));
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

// Turns `count` scores into weights, in the units of their part, and adds them to its totals.
INLINE vf32 weigh_scores(const attention_shape *shape, vf32 scores, int32_t count, float *part) {
    vf32 slope;
    vf32 logits = logits_of(shape->scale, shape->soft_cap, scores, &slope);
    logits = vec_select(vec_lane_numbers() < count, logits, vec_splat(-INFINITY));
    float *extra = part + shape->pitch;
    float largest = vec_largest(logits);
    if (largest > extra[UNIT] + HEADROOM) {
        vf32 keep = vec_exp2(vec_splat(extra[UNIT] - largest));
        for (int64_t i = 0; i < shape->pitch + UNIT; i += LANES)
            vec_store(part + i, vec_load(part + i) * keep);
        extra[UNIT] = largest;
    }
    vf32 weights = vec_exp2(logits - extra[UNIT]);
    vec_store(extra + TOTALS, vec_load(extra + TOTALS) + weights);
    return weights;
}

// One task's work on one view.
typedef struct scan {
    attention_shape shape;
    rope_table table;
    cpu_rows keys, values;
    key_range rows;
    int32_t base, divisor;
    scan_work work;
    float *parts;
} scan;

// Asks for `count` elements of the LANES rows after these, as if they were one long row.
INLINE void prefetch_elements(const cpu_rows *cache, int64_t first_row, int64_t first, int64_t count) {
    size_t offset = LANES * cache->stride + hone_row_bytes((hone_shape){cache->type, 1, first});
    for (size_t byte = 0; byte < hone_row_bytes((hone_shape){cache->type, 1, count}); byte += CACHE_LINE)
        __builtin_prefetch((const char *)rows_at(cache, first_row) + offset + byte);
}

// One query's products with LANES keys.
INLINE vf32 score_keys(const attention_shape *shape, const float *query, const float *keys) {
    vf32 products[LANES] = {0};
    for (int64_t i = 0; i < shape->head_size; i += LANES) {
        UNROLLED_FOR (int key = 0; key < LANES; key++) {
            products[key] =
                vec_fma(vec_load(query + i), vec_load(keys + key * shape->pitch + i), products[key]);
        }
    }
    return fold_each(products, false);
}

// Adds one vector of a head's values, in `count` rows, to the sums of its group.
INLINE void add_values(const scan *s, int32_t first, int32_t count, int64_t kv_head, int64_t element) {
    const attention_shape *shape = &s->shape;
    int64_t column = kv_head * shape->head_size + element;
    prefetch_elements(&s->values, first, column * LANES, LANES * LANES);
    vf32 values[LANES];
    UNROLLED_FOR (int key = 0; key < LANES; key++) {
        values[key] = cache_load(&s->values, first + MIN(key, count - 1), column, shape->head_size - element);
    }
    for (int64_t head = kv_head * shape->group; head < (kv_head + 1) * shape->group; head++) {
        float *place = s->parts + head * (shape->pitch + PART_EXTRA) + element;
        vf32 sums[2] = {vec_load(place)};
        UNROLLED_FOR (int key = 0; key < LANES; key++) {
            sums[key % 2] += values[key] * s->work.weights[head * LANES + key];
        }
        vec_store(place, sums[0] + sums[1]);
    }
}

INLINE void scan_rows(const scan *s) {
    const attention_shape *shape = &s->shape;
    for (int32_t first = s->rows.begin; first < s->rows.end; first += LANES) {
        int32_t count = MIN(LANES, s->rows.end - first);
        const float *angles[LANES];
        for (int32_t key = 0, position = first - s->base; key < count; key++, position++)
            angles[key] = rope_angles(&s->table, s->divisor == 1 ? position : position / s->divisor);
        for (int64_t kv_head = 0, head = 0; kv_head < shape->kv_heads; kv_head++) {
            for (int key = 0; key < count; key++) {
                prefetch_elements(&s->keys, first, (kv_head * LANES + key) * shape->head_size,
                                  shape->head_size);
                cache_read_key(s->keys, first + key, kv_head, &s->table, angles[key],
                               s->work.keys + key * shape->pitch);
            }
            for (; head < (kv_head + 1) * shape->group; head++)
                vec_store(s->work.weights + head * LANES,
                          score_keys(shape, s->work.queries + head * shape->pitch, s->work.keys));
        }
        for (int64_t head = 0; head < head_count(shape); head++) {
            float *weights = s->work.weights + head * LANES;
            vec_store(weights, weigh_scores(shape, vec_load(weights), count,
                                            s->parts + head * (shape->pitch + PART_EXTRA)));
        }
        for (int64_t kv_head = 0; kv_head < shape->kv_heads; kv_head++)
            for (int64_t element = 0; element < shape->head_size; element += LANES)
                add_values(s, first, count, kv_head, element);
    }
}

// Scans with these as constants, if they are what the launch has.
INLINE bool scan_if(scan s, hone_type type, int64_t head_size) {
    if (s.keys.type != type || s.values.type != type || s.shape.head_size != head_size ||
        s.table.pairs != head_size / 2)
        return false;
    s.keys.type = s.values.type = type;
    s.shape.head_size = s.shape.pitch = s.table.head_size = head_size;
    s.table.pairs = head_size / 2;
    scan_rows(&s);
    return true;
}

static void scan_view(scan s) {
    if (!scan_if(s, HONE_F16, 64) && !scan_if(s, HONE_F16, 128) && !scan_if(s, HONE_Q8_0, 64) &&
        !scan_if(s, HONE_Q8_0, 128))
        scan_rows(&s);
}

static void part_task(const void *shared, int64_t task, int thread) {
    const cached_job *job = shared;
    const forward_job *forward = &job->forward;
    const attention_shape *shape = &forward->shape;
    cpu_scratch scratch = scratch_within(scratch_for(job->scan_work, thread));
    scan_work work = work_in(shape, &scratch);
    memset(scratch.memory, 0, scratch.used);
    for (int64_t head = 0; head < head_count(shape); head++) {
        float *part = part_of(job, task, head);
        memset(part, 0, (size_t)(shape->pitch + PART_EXTRA) * sizeof *part);
        part[shape->pitch + UNIT] = NO_LOGIT;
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
        scan_view((scan){*shape, forward->table, job->key_cache, job->value_cache, rows,
                         job->places[token * HONE_PLACE_COLUMNS + HONE_PLACE_BASE],
                         (int32_t)job->divisors[range], work, part_of(job, task, 0)});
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
            largest = MAX(largest, part_of(job, task, head)[shape->pitch + UNIT]);
        for (int64_t task = first; task < first + job->splits; task++) {
            const float *part = part_of(job, task, head);
            vf32 share = vec_exp2(vec_splat(part[shape->pitch + UNIT] - largest));
            for (int64_t i = 0; i < shape->pitch + UNIT; i += LANES)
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
    job->splits = 1;
    while (job->splits * job->splits * 64 <= longest && 2 * job->splits * tokens <= MOST_PARTS)
        job->splits *= 2;
    pool_run(pool, tokens * job->splits, part_task, job);
    pool_run(pool, tokens, join_task, job);
}
