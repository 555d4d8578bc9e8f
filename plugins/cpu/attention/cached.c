// "cached_attention": stores the new keys and values, then attends by a scan or, where many tokens
// share their keys as a prompt's do, by packing those keys for the tiled forward pass.
#include "cached.h"

// Packing a key and taking it through one block costs about this many scans of it.
enum { TILE_COST = 6, STORE_TOKENS = 16 };

// ---- Storing ----

static void quantise_q8_0(const cpu_rows *from, int64_t row, q8_block *block) {
    for (int64_t first = 0; first < from->columns; first += Q8_VALUES, block++) {
        vf32 values[Q8_VALUES / LANES];
        vf32 sizes = {0};
        for (int i = 0; i < Q8_VALUES / LANES; i++) {
            values[i] = rows_load(from, row, first + i * LANES, LANES);
            sizes = vec_max(sizes, vec_abs(values[i]));
        }
        float scale = vec_largest(sizes) / INT8_MAX;
        block->scale = vec_to_f16(vec_splat(scale))[0];
        for (int i = 0; i < Q8_VALUES / LANES; i++) {
            vi32 codes = vec_round(values[i] * (scale == 0 ? 0 : 1 / scale));
            for (int lane = 0; lane < LANES; lane++)
                block->codes[i * LANES + lane] = (int8_t)codes[lane];
        }
    }
}

static void store_row(cpu_rows from, int64_t token, cpu_rows cache, int64_t row) {
    if (cache.type == HONE_Q8_0)
        quantise_q8_0(&from, token, rows_at(&cache, row));
    else
        for (int64_t i = 0; i < from.columns; i += LANES)
            rows_store(&cache, row, i, from.columns - i, rows_load(&from, token, i, from.columns - i));
}

static void store_task(const void *shared, int64_t task, int thread) {
    (void)thread;
    const cached_job *job = shared;
    for (int64_t token = task * STORE_TOKENS; token < MIN((task + 1) * STORE_TOKENS, job->k.rows); token++) {
        int64_t row = seen_rows(job, token).end - 1;
        if (row < 0)
            continue;
        store_row(job->k, token, job->key_cache, row);
        store_row(job->v, token, job->value_cache, row);
    }
}

// ---- Which rows each token sees ----

static int64_t cache_rows(const cached_job *job) {
    return MIN(job->key_cache.rows, job->value_cache.rows);
}

// A place outside the cache counts as a negative position.
static void find_ranges(const cached_job *job, int64_t neighbours) {
    const key_view *near = &job->forward.views[0];
    const key_view *far = &job->forward.views[1];
    int64_t group = job->divisors[1];
    for (int64_t token = 0; token < job->forward.shape.tokens; token++) {
        int64_t base = job->places[token * HONE_PLACE_COLUMNS + HONE_PLACE_BASE];
        int64_t position = job->places[token * HONE_PLACE_COLUMNS + HONE_PLACE_POSITION];
        int64_t end = base + position + 1;
        if (position < 0 || base < 0 || end > cache_rows(job))
            base = end = position = 0;
        int64_t begin = MAX(base, end - job->forward.shape.window);
        int64_t middle = group > 1 ? MAX(begin, end - neighbours) : begin;
        near->ranges[token] = (key_range){(int32_t)middle, (int32_t)end};
        far->ranges[token] = (key_range){(int32_t)begin, (int32_t)middle};
        near->turns[token] = (int32_t)position;
        far->turns[token] = (int32_t)(position / group + neighbours - neighbours / group);
    }
}

// Whether a token sees no row that the one before it does not, but its own.
static bool continues(const cached_job *job, int64_t token) {
    const int32_t *place = job->places + token * HONE_PLACE_COLUMNS;
    return token > 0 && seen_rows(job, token - 1).end > 0 &&
           place[HONE_PLACE_BASE] == place[HONE_PLACE_BASE - HONE_PLACE_COLUMNS] &&
           seen_rows(job, token).end == seen_rows(job, token - 1).end + 1;
}

static bool tiles_pay(const cached_job *job) {
    int64_t all = 0;
    int64_t distinct = 0;
    for (int64_t token = 0; token < job->forward.shape.tokens; token++) {
        key_range seen = seen_rows(job, token);
        all += seen.end - seen.begin;
        distinct += continues(job, token) ? 1 : seen.end - seen.begin;
    }
    return all > distinct * TILE_COST;
}

// ---- Tiles ----

static void find_positions(const cached_job *job) {
    memset(job->positions, -1, (size_t)job->forward.key_rows * sizeof *job->positions);
    for (int64_t token = 0; token < job->forward.shape.tokens; token++) {
        key_range seen = seen_rows(job, token);
        for (int32_t row = continues(job, token) ? seen.end - 1 : seen.begin; row < seen.end; row++)
            job->positions[row] = row - job->places[token * HONE_PLACE_COLUMNS + HONE_PLACE_BASE];
    }
}

// Stages one head of BLOCK rows: their values for a divisor of zero, and otherwise their keys.
static void stage_cache(const cached_job *job, int64_t kv_head, int64_t first, int64_t divisor,
                        float *stage) {
    attention_shape shape = job->forward.shape;
    rope_table table = job->forward.table;
    for (int64_t row = first; row < first + BLOCK; row++, stage += shape.pitch) {
        if (job->positions[row] < 0)
            continue;
        if (divisor)
            cache_read_key(job->key_cache, row, kv_head, &table,
                           rope_angles(&table, job->positions[row] / divisor), stage);
        else
            cache_read(job->value_cache, row, kv_head * shape.head_size, shape.head_size, stage);
    }
}

static void pack_task(const void *shared, int64_t task, int thread) {
    const cached_job *job = shared;
    const forward_job *forward = &job->forward;
    const attention_shape *shape = &forward->shape;
    int64_t first = task * BLOCK;
    bool seen = false;
    for (int64_t row = first; row < first + BLOCK; row++)
        seen |= job->positions[row] >= 0;
    if (!seen)
        return;
    float *stage = scratch_for(forward->work, thread);
    memset(stage, 0, (size_t)(BLOCK * shape->pitch) * sizeof *stage);
    for (int64_t kv_head = 0; kv_head < shape->kv_heads; kv_head++) {
        int64_t offset = packed_offset(forward, kv_head, first);
        for (int range = 0; range < (job->divisors[1] > 1 ? RANGES : 1); range++) {
            stage_cache(job, kv_head, first, job->divisors[range], stage);
            pack_along(shape, stage, forward->views[range].keys + offset);
        }
        stage_cache(job, kv_head, first, 0, stage);
        pack_across(shape, stage, forward->values + offset);
    }
}

// ---- The op ----

// Returns the bytes of scratch that it takes. A scan and tiles use the same bytes.
static size_t lay_out(cached_job *job, const cpu_pool *pool, const hone_launch *launch) {
    const hone_tensor *const *input = launch->input;
    const double *attribute = launch->attribute;
    *job = (cached_job){.forward = {.shape = attention_shape_of(launch),
                                    .q = rows_of(input[HONE_CACHED_ATTENTION_Q]),
                                    .y = rows_of(launch->output[0]),
                                    .table = rope_table_of(input[HONE_CACHED_ATTENTION_TABLE],
                                                           attribute[HONE_ATTENTION_HEAD_SIZE],
                                                           attribute[HONE_CACHED_ATTENTION_INTERLEAVED])},
                        .k = rows_of(input[HONE_CACHED_ATTENTION_K]),
                        .v = rows_of(input[HONE_CACHED_ATTENTION_V]),
                        .key_cache = rows_of(input[HONE_CACHED_ATTENTION_KEY_CACHE]),
                        .value_cache = rows_of(input[HONE_CACHED_ATTENTION_VALUE_CACHE]),
                        .places = hone_host_pointer(input[HONE_CACHED_ATTENTION_PLACES]->address),
                        .divisors = {1, (int64_t)MAX(attribute[HONE_CACHED_ATTENTION_GROUP], 1)}};
    forward_job *forward = &job->forward;
    cpu_scratch scan = scratch_of(launch);
    for (int range = 0; range < RANGES; range++) {
        forward->views[range].ranges = scratch_take(&scan, (size_t)job->k.rows * sizeof(key_range));
        forward->views[range].turns = scratch_take(&scan, (size_t)job->k.rows * sizeof(int32_t));
    }
    cpu_scratch tiles = scan;
    scan_lay_out(job, pool, &scan);
    if (job->k.rows > TILE_COST) {
        forward_lay_out(forward, pool, cache_rows(job), &tiles);
        job->positions = scratch_take(&tiles, (size_t)forward->key_rows * sizeof *job->positions);
        if (job->divisors[1] > 1)
            forward->views[1].keys = scratch_take(&tiles, packed_bytes(forward));
    }
    return MAX(scan.used, tiles.used);
}

static void run(cpu_pool *pool, const hone_launch *launch) {
    cached_job job;
    lay_out(&job, pool, launch);
    find_ranges(&job, (int64_t)MAX(launch->attribute[HONE_CACHED_ATTENTION_NEIGHBOURS], 0));
    pool_run(pool, divide_up(job.k.rows, STORE_TOKENS), store_task, &job);
    if (!job.positions || !tiles_pay(&job)) {
        scan_run(&job, pool);
        return;
    }
    find_positions(&job);
    pool_run(pool, job.forward.key_rows / BLOCK, pack_task, &job);
    forward_run(&job.forward, pool);
}

static size_t scratch_bytes(const cpu_pool *pool, const hone_launch *launch) {
    cached_job job;
    return lay_out(&job, pool, launch);
}

const cpu_op ISA(cpu_cached_attention) = {run, NULL, scratch_bytes};
