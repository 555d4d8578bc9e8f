// "cached_attention": stores the new keys and values, then attends by a scan of the caches or, for a prompt,
// by staging the rows that it sees for the tiled forward pass.
#include "attention.h"
#include "kernels/cache.h"
#include "kernels/scan.h"

// Places are data, so only their number tells a prompt from a token for each of several sequences.
enum { MOST_SCANNED_TOKENS = 32 };

typedef struct cached_job {
    attention_job a;
    cached_parameters c;
    gpu_matrix keys, values, table, y;
} cached_job;

// What brings all that a cache can hold into F16, with room for turning it; or zero, where nothing does.
static float staging_for_halves(gpu_matrix cache) {
    return cache.type == HONE_F16 ? 0x1p-2F : cache.type == HONE_Q8_0 ? 0x1p-9F : 0;
}

static uint32_t scan_variant(const cached_job *j) {
    bool whole = j->c.head.pairs > 0 && j->c.head.pairs % OCTET == 0 && j->c.head.size % (2 * OCTET) == 0;
    bool known = j->keys.type == j->values.type && (j->keys.type == HONE_F16 || j->keys.type == HONE_Q8_0);
    return whole && known ? j->keys.type : ANY_CACHE;
}

static void scan(cached_job *j) {
    gpu_job *job = j->a.job;
    cached_parameters c = j->c;
    for (c.team = 1; c.team < c.head.parts;)
        c.team *= 2;
    int64_t heads = (int64_t)c.p.tokens * c.p.heads;
    int64_t groups = divide_up(c.p.heads / c.p.kv_heads, SCAN_HEADS) * c.p.kv_heads * c.p.tokens;
    int64_t rounds = divide_up(MIN(c.p.key_rows, c.p.window), GROUP_THREADS / c.team);
    // With so many registers, fewer groups fill the device; a second wave of them would be mostly idle.
    c.splits = MIN(MIN(MAX(job->device->full_groups * 3 / 8 / groups, 1), rounds), SCAN_MOST_SPLITS);
    gpu_matrix log_sums = gpu_scratch(job, HONE_F32, c.splits > 1 ? heads * c.splits : 0, 1);
    gpu_matrix results = c.splits > 1 ? gpu_scratch(job, HONE_F32, log_sums.rows, c.head.size) : j->y;
    gpu_run(job, &(gpu_dispatch){
                     "scan", scan_variant(j), groups * c.splits, GPU_PARAMETERS(c),
                     .operand = {j->a.q.values, j->keys, j->values, j->a.places, j->table, results, log_sums},
                     .multiplications = 2 * attention_multiplications(&c.p)});
    gpu_run(job, &(gpu_dispatch){"scan_merge", .groups = c.splits > 1 ? heads : 0, GPU_PARAMETERS(c),
                                 .operand = {results, log_sums, j->a.places, j->y}});
}

static hone_shape staged_keys(const cached_job *j) {
    return (hone_shape){j->a.on_units ? j->a.job->device->tile_type : HONE_F32,
                        j->keys.rows * (j->c.p.divisor > 1 ? RANGE_KINDS : 1), j->keys.columns};
}

static void attend_in_tiles(cached_job *j) {
    attention_job *a = &j->a;
    gpu_job *job = a->job;
    hone_shape keys = staged_keys(j);
    gpu_matrix turned = gpu_scratch(job, keys.type == HONE_BF16 ? HONE_BF16 : HONE_F32,
                                    keys.rows / j->keys.rows * j->y.rows, j->y.columns);
    gpu_run(job,
            &(gpu_dispatch){"cache_turn_queries",
                            .groups = divide_up(turned.rows * a->p.heads * j->c.head.parts, GROUP_THREADS),
                            GPU_PARAMETERS(j->c), .operand = {a->q.values, a->places, j->table, turned}});
    a->q = attention_operand(a, turned);
    gpu_matrix largest = gpu_scratch(job, HONE_F32, a->scales.rows ? 1 : 0, 1);
    a->k = (gpu_factor){gpu_scratch(job, keys.type, keys.rows, keys.columns), largest};
    a->v = (gpu_factor){gpu_scratch(job, keys.type, j->values.rows, keys.columns), largest};
    gpu_run(job,
            &(gpu_dispatch){
                "cache_stage", .groups = divide_up(j->keys.rows, STAGED_ROWS), GPU_PARAMETERS(j->c),
                .operand = {j->keys, j->values, a->places, j->table, a->k.values, a->v.values, largest}});
    attention_forward(a, j->y, (gpu_matrix){0});
}

void gpu_cached_attention(gpu_job *job) {
    const double *attribute = job->launch->attribute;
    cached_job j = {.keys = gpu_input(job, HONE_CACHED_ATTENTION_KEY_CACHE),
                    .values = gpu_input(job, HONE_CACHED_ATTENTION_VALUE_CACHE),
                    .table = gpu_input(job, HONE_CACHED_ATTENTION_TABLE),
                    .y = gpu_output(job, 0)};
    float staging = MIN(staging_for_halves(j.keys), staging_for_halves(j.values));
    j.a = attention_begin(job, job->device->tile_type != HONE_F16 || staging > 0);
    j.a.p.key_rows = j.keys.rows;
    j.a.p.cached = 1;
    j.a.p.divisor = (uint32_t)MAX(attribute[HONE_CACHED_ATTENTION_GROUP], 1);
    j.a.p.neighbours = (uint32_t)attribute[HONE_CACHED_ATTENTION_NEIGHBOURS];
    j.c = (cached_parameters){
        j.a.p, gpu_head_layout(j.table, j.a.p.head_size, attribute[HONE_CACHED_ATTENTION_INTERLEAVED]),
        .staging = j.a.scales.rows ? staging : 1};
    gpu_run(job, &(gpu_dispatch){"cache_store", .groups = gpu_octet_groups(j.y.rows, j.keys.columns),
                                 GPU_PARAMETERS(j.c),
                                 .operand = {j.a.k.values, j.a.v.values, j.a.places, j.keys, j.values}});
    bool tiles_pay =
        j.y.rows > MOST_SCANNED_TOKENS && hone_shape_bytes(staged_keys(&j)) <= job->device->largest_span;
    if (tiles_pay || j.c.head.parts > SCAN_LARGEST_TEAM)
        attend_in_tiles(&j);
    else
        scan(&j);
}
