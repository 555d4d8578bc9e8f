// "attention": the tiled passes, over packed segments.
#include "kernels/attention.h"
#include "attention.h"
#include "kernels/attention_baseline.h"
#include "kernels/attention_units.h"
#include <math.h>

enum { SMALLEST_UNITS_HEAD = 64, LARGEST_UNITS_HEAD = 256 };

typedef struct tiled_pass {
    const char *baseline, *units;
    int products;
} tiled_pass;

static const tiled_pass forward_pass = {"baseline_attention", "units_attention", 2};
static const tiled_pass query_pass = {"baseline_attention_dq", "units_attention_dq", 3};
static const tiled_pass key_pass = {"baseline_attention_dkv", "units_attention_dkv", 4};

_Static_assert((int)SEGMENT_COLUMNS == HONE_SEGMENT_COLUMNS && (int)PLACE_COLUMNS == HONE_PLACE_COLUMNS &&
                   (int)HONE_ATTENTION_SEGMENTS == HONE_CACHED_ATTENTION_PLACES,
               "the kernels know the layout of segments and places");

attention_job attention_begin(gpu_job *job, bool may_use_units) {
    const double log2_e = 1.4426950408889634;
    const double *attribute = job->launch->attribute;
    attention_job a = {job, .q = {gpu_input(job, HONE_ATTENTION_Q)}, .k = {gpu_input(job, HONE_ATTENTION_K)},
                       .v = {gpu_input(job, HONE_ATTENTION_V)},
                       .places = gpu_input(job, HONE_ATTENTION_SEGMENTS)};
    uint32_t size = (uint32_t)attribute[HONE_ATTENTION_HEAD_SIZE];
    uint32_t window = (uint32_t)attribute[HONE_ATTENTION_WINDOW];
    a.p = (attention_parameters){.tokens = a.q.values.rows,
                                 .key_rows = a.k.values.rows,
                                 .heads = a.q.values.columns / size,
                                 .kv_heads = a.k.values.columns / size,
                                 .head_size = size,
                                 .window = window ? window : INT32_MAX,
                                 .scale = (float)(attribute[HONE_ATTENTION_SCALE] * log2_e),
                                 .cap = (float)fabs(attribute[HONE_ATTENTION_SOFT_CAP] * log2_e)};
    a.on_units = may_use_units && job->device->features & GPU_MATRIX_UNITS &&
                 job->launch->precision != HONE_PRECISION_F32 && size % OCTET == 0 &&
                 size <= LARGEST_UNITS_HEAD;
    a.scales =
        gpu_scratch(job, HONE_F32, a.on_units && job->device->tile_type == HONE_F16 ? SCALE_COUNT : 0, 1);
    return a;
}

gpu_factor attention_operand(const attention_job *a, gpu_matrix operand) {
    return a->on_units ? gpu_prepare(a->job, operand) : (gpu_factor){operand};
}

static bool is_ready(gpu_matrix result) {
    return result.type == HONE_BF16 && !result.adds;
}

// Where a pass writes a result, until `deliver`.
static gpu_matrix result_place(const attention_job *a, gpu_matrix result) {
    return !a->on_units || is_ready(result) ? result
                                            : gpu_scratch(a->job, HONE_BF16, result.rows, result.columns);
}

static void deliver(const attention_job *a, gpu_matrix result, gpu_matrix place) {
    if (a->on_units && result.rows && !is_ready(result))
        gpu_copy(a->job, result, place, 1);
}

// Segments are data, so the whole launch is taken for one.
double attention_multiplications(const attention_parameters *p) {
    double keys = p->cached ? p->key_rows : p->first_token + (p->tokens + 1) / 2.0;
    return MIN(keys, p->window) * p->tokens * p->heads * p->head_size;
}

static uint32_t units_variant(uint32_t head_size) {
    uint32_t variant = SMALLEST_UNITS_HEAD;
    while (variant < head_size)
        variant *= 2;
    return variant;
}

// `dispatch` has the groups, and the operands that follow q, k and v.
static void run_pass(const attention_job *a, tiled_pass pass, gpu_dispatch dispatch) {
    dispatch.kernel = a->on_units ? pass.units : pass.baseline;
    dispatch.variant = a->on_units ? units_variant(a->p.head_size) : 0;
    dispatch.parameters = &a->p;
    dispatch.parameter_bytes = sizeof a->p;
    dispatch.operand[0] = a->q.values;
    dispatch.operand[1] = a->k.values;
    dispatch.operand[2] = a->v.values;
    dispatch.multiplications = pass.products * attention_multiplications(&a->p);
    gpu_run(a->job, &dispatch);
}

static gpu_matrix new_spans(const attention_job *a, int64_t rows) {
    return gpu_scratch(a->job, HONE_I32, divide_up(rows, a->p.block_rows), RANGE_KINDS * 4L);
}

// Returns the ranges.
static gpu_matrix find_ranges(attention_job *a, uint32_t rows_on_units, gpu_matrix *spans) {
    a->p.block_rows = a->on_units ? rows_on_units : BASELINE_OWN_ROWS;
    gpu_matrix ranges = gpu_scratch(a->job, HONE_I32, a->p.tokens, RANGE_KINDS * 2L);
    *spans = new_spans(a, a->p.tokens);
    gpu_run(a->job,
            &(gpu_dispatch){"attention_ranges", .groups = spans->rows * RANGE_KINDS, GPU_PARAMETERS(a->p),
                            .operand = {a->places, ranges, *spans, a->scales, a->q.largest, a->k.largest,
                                        a->v.largest, a->dy.largest}});
    return ranges;
}

void attention_forward(attention_job *a, gpu_matrix y, gpu_matrix log_sums) {
    gpu_matrix spans;
    gpu_matrix ranges = find_ranges(a, UNITS_FORWARD_ROWS, &spans);
    gpu_matrix y_place = result_place(a, y);
    run_pass(a, forward_pass,
             (gpu_dispatch){.groups = spans.rows * a->p.heads,
                            .operand = {[3] = ranges, spans, a->scales, y_place, log_sums}});
    deliver(a, y, y_place);
}

// The rows of the piece of queries that is under way.
static gpu_matrix piece_of(const attention_job *a, gpu_matrix matrix) {
    return gpu_rows(matrix, a->p.first_token, a->p.tokens);
}

static void find_key_gradients(const attention_job *a, gpu_matrix ranges, gpu_matrix totals) {
    gpu_matrix dk = gpu_input_gradient(a->job, HONE_ATTENTION_K);
    gpu_matrix dv = gpu_input_gradient(a->job, HONE_ATTENTION_V);
    if (!dk.rows && !dv.rows)
        return;
    dk.adds |= a->p.first_token > 0;
    dv.adds |= a->p.first_token > 0;
    gpu_matrix spans = new_spans(a, a->p.key_rows);
    gpu_run(a->job,
            &(gpu_dispatch){"attention_key_spans", .groups = spans.rows * RANGE_KINDS, GPU_PARAMETERS(a->p),
                            .operand = {ranges, spans},
                            .multiplications = (double)spans.rows * RANGE_KINDS * a->p.tokens * OCTET});
    gpu_matrix dk_place = result_place(a, dk);
    gpu_matrix dv_place = result_place(a, dv);
    run_pass(a, key_pass,
             (gpu_dispatch){
                 .groups = spans.rows * a->p.kv_heads,
                 .operand = {[3] = a->dy.values, ranges, spans, totals, a->scales, dk_place, dv_place}});
    deliver(a, dk, dk_place);
    deliver(a, dv, dv_place);
}

static void backward(attention_job *a, gpu_matrix y, gpu_matrix log_sums) {
    gpu_job *job = a->job;
    gpu_matrix dy = piece_of(a, gpu_output_gradient(job, HONE_ATTENTION_Y));
    a->dy = attention_operand(a, dy);
    gpu_matrix spans;
    gpu_matrix ranges = find_ranges(a, UNITS_BACKWARD_ROWS, &spans);
    gpu_matrix totals = gpu_scratch(job, HONE_F32, log_sums.rows * log_sums.columns, 2);
    gpu_run(job,
            &(gpu_dispatch){"attention_totals", .groups = divide_up(totals.rows * DELTA_TEAM, GROUP_THREADS),
                            GPU_PARAMETERS(a->p), .operand = {y, dy, log_sums, a->scales, totals}});
    find_key_gradients(a, ranges, totals);
    gpu_matrix dq = piece_of(a, gpu_input_gradient(job, HONE_ATTENTION_Q));
    gpu_matrix dq_place = result_place(a, dq);
    run_pass(a, query_pass,
             (gpu_dispatch){.groups = dq.rows ? spans.rows * a->p.heads : 0,
                            .operand = {[3] = a->dy.values, ranges, spans, totals, a->scales, dq_place}});
    deliver(a, dq, dq_place);
}

// Queries are taken in pieces. Keys and values are not, since any query may see any of them.
void gpu_attention(gpu_job *job) {
    attention_job whole = attention_begin(job, true);
    whole.k = attention_operand(&whole, whole.k.values);
    whole.v = attention_operand(&whole, whole.v.values);
    size_t scratch = job->scratch_used;
    int64_t piece = gpu_piece_rows(job, MAX(whole.q.values.columns, SEGMENT_COLUMNS));
    for (int64_t first = 0; first < whole.q.values.rows; first += piece, job->scratch_used = scratch) {
        attention_job a = whole;
        a.p.first_token = first;
        a.p.tokens = MIN(piece, whole.q.values.rows - first);
        a.q = attention_operand(&a, piece_of(&a, whole.q.values));
        a.places = piece_of(&a, whole.places);
        gpu_matrix y = piece_of(&a, gpu_output(job, HONE_ATTENTION_Y));
        gpu_matrix log_sums = piece_of(&a, gpu_output(job, HONE_ATTENTION_LOG_SUM));
        (job->launch->backward ? backward : attention_forward)(&a, y, log_sums);
    }
}
