// What the two ways of "cached_attention" share. The cache holds keys unturned, so each is turned as
// it is read.
#pragma once

#include "forward.h"

typedef struct cached_job {
    forward_job forward; // its views are the near keys and the far, and their ranges are rows of the cache
    cpu_rows k, v, key_cache, value_cache;
    const int32_t *places;
    int64_t divisors[RANGES]; // of a key's position, in each view

    int32_t *positions; // for tiles: each cache row's, or -1 where no token looks

    int64_t splits; // for a scan: the parts that each token's keys are cut into
    float *parts;
    thread_scratch scan_work;
} cached_job;

// Q8_0, which is the one block format that is written here as well as read.
enum { Q8_VALUES = 32 };

typedef struct q8_block {
    uint16_t scale;
    int8_t codes[Q8_VALUES];
} q8_block;

INLINE vf32 q8_scale(const q8_block *block) {
    return vec_from_f16(block->scale + (vu16){0});
}

// Elements of a cache's row from `column` on: LANES of them, or `count` if that is fewer.
INLINE vf32 cache_load(const cpu_rows *cache, int64_t row, int64_t column, int64_t count) {
    if (cache->type != HONE_Q8_0)
        return rows_load(cache, row, column, count);
    const q8_block *blocks = rows_at(cache, row);
    size_t at = (size_t)column;
    if (at % LANES == 0 && count >= LANES) {
        sixteen_bytes codes = {0};
        memcpy(&codes, blocks[at / Q8_VALUES].codes + at % Q8_VALUES, LANES);
        return vec_from_signed_bytes(codes) * q8_scale(blocks + at / Q8_VALUES);
    }
    float values[LANES] = {0};
    for (int64_t i = 0; i < MIN(count, LANES); i++, at++) {
        const q8_block *block = blocks + at / Q8_VALUES;
        values[i] = (float)block->codes[at % Q8_VALUES] * q8_scale(block)[0];
    }
    return vec_load(values);
}

// Fills whole vectors of `to`.
INLINE void cache_read(cpu_rows cache, int64_t row, int64_t column, int64_t count, float *to) {
    for (int64_t i = 0; i < count; i += LANES)
        vec_store(to + i, cache_load(&cache, row, column + i, count - i));
}

// One head of a key, turned by those angles.
INLINE void cache_read_key(cpu_rows cache, int64_t row, int64_t kv_head, const rope_table *table,
                           const float *angles, float *to) {
    int64_t column = kv_head * table->head_size;
    if (cache.type != HONE_Q8_0) {
        rope_turn(table, angles, 1, rows_from(cache, row, column), rows_of_floats(to));
        return;
    }
    cache_read(cache, row, column, table->head_size, to);
    rope_turn(table, angles, 1, rows_of_floats(to), rows_of_floats(to));
}

// The rows that a token sees, far and near together.
static inline key_range seen_rows(const cached_job *job, int64_t token) {
    const key_view *views = job->forward.views;
    return (key_range){views[1].ranges[token].begin, views[0].ranges[token].end};
}

// A scan reads the cache once for each token, at the speed of memory.
#define scan_lay_out ISA(scan_lay_out)
void scan_lay_out(cached_job *job, const cpu_pool *pool, cpu_scratch *scratch);
#define scan_run ISA(scan_run)
void scan_run(cached_job *job, cpu_pool *pool);
