// "linear": projections that share one prepared x. The outputs `low` are left alone, since the backward has
// to read x anyway, and forms them again.
#include "ops.h"
#include "projection.h"

enum { MOST_SLAB_VALUES = 64 << 20 };

typedef struct tokens {
    int64_t first, count;
} tokens;

static gpu_matrix rows_of(gpu_matrix matrix, tokens piece) {
    return gpu_rows(matrix, piece.first, piece.count);
}

static gpu_projection projection_of(const gpu_job *job, int index, tokens piece) {
    int slot = index * HONE_LINEAR_STRIDE;
    return gpu_projection_of(job, slot + HONE_LINEAR_WEIGHT, slot + HONE_LINEAR_LORA_A,
                             HONE_LINEAR_LORA_SCALE + index, piece.first);
}

static int64_t slab_rows(const gpu_job *job, const gpu_projection *p) {
    return gpu_slab_rows(job, p, MOST_SLAB_VALUES / p->weight.base.columns);
}

// The bias becomes the addend. Where there are both, y begins as the one.
static gpu_linear_part begin_part(gpu_job *job, int index, tokens piece) {
    gpu_linear_part part = {projection_of(job, index, piece).weight,
                            rows_of(gpu_output(job, HONE_LINEAR_Y + index), piece)};
    gpu_matrix bias = gpu_input(job, index * HONE_LINEAR_STRIDE + HONE_LINEAR_BIAS);
    if (index == 0)
        part.addend = rows_of(gpu_input(job, HONE_LINEAR_ADDEND), piece);
    if (!bias.rows)
        return part;
    if (part.addend.rows) {
        gpu_copy(job, part.y, part.addend, 1);
        part.y.adds = true;
    }
    bias.rows = part.y.rows;
    bias.stride = 0;
    part.addend = bias;
    return part;
}

static void project(gpu_job *job, gpu_factor x, gpu_linear_part part) {
    gpu_projection p = {part.weight};
    size_t scratch = job->scratch_used;
    int64_t slab = slab_rows(job, &p);
    for (int64_t first = 0; first < part.y.columns; first += slab, job->scratch_used = scratch)
        gpu_multiply(job, gpu_columns(part.y, first, slab), x,
                     gpu_prepare_weight(job, gpu_slab(p, first, slab).weight), 1,
                     gpu_columns(part.addend, first, slab));
}

static void forward(gpu_job *job, gpu_matrix x, tokens piece) {
    gpu_linear_part parts[HONE_LINEAR_PROJECTIONS];
    for (int index = 0; index < HONE_LINEAR_PROJECTIONS; index++)
        parts[index] = begin_part(job, index, piece);
    if (x.rows <= GPU_FEW_TOKENS) {
        gpu_project_few(job, x, parts);
        return;
    }
    gpu_factor prepared = gpu_prepare(job, x);
    for (int index = 0; index < HONE_LINEAR_PROJECTIONS && parts[index].y.rows; index++)
        project(job, prepared, parts[index]);
}

// Leaves dx one that adds.
static void differentiate(gpu_job *job, const gpu_projection *p, gpu_factor x, gpu_matrix dy,
                          gpu_matrix *dx) {
    gpu_factor whole = gpu_prepare(job, dy);
    size_t scratch = job->scratch_used;
    int64_t count = slab_rows(job, p);
    for (int64_t first = 0; first < dy.columns; first += count, job->scratch_used = scratch) {
        gpu_projection slab = gpu_slab(*p, first, count);
        gpu_factor part = {gpu_columns(whole.values, first, count), whole.largest};
        gpu_projection_gradients(job, &slab, x, part);
        if (dx->rows)
            gpu_multiply(job, *dx, part, gpu_transpose(gpu_prepare_weight(job, slab.weight)), 1,
                         (gpu_matrix){0});
        dx->adds = true;
    }
}

static void backward(gpu_job *job, gpu_matrix x, tokens piece) {
    gpu_matrix absent = {0};
    gpu_matrix dx = rows_of(gpu_input_gradient(job, HONE_LINEAR_X), piece);
    gpu_factor prepared = {0};
    for (int index = 0; index < HONE_LINEAR_PROJECTIONS; index++) {
        gpu_projection p = projection_of(job, index, piece);
        gpu_matrix dy = rows_of(gpu_output_gradient(job, HONE_LINEAR_Y + index), piece);
        gpu_matrix dbias = gpu_input_gradient(job, index * HONE_LINEAR_STRIDE + HONE_LINEAR_BIAS);
        dbias.adds |= piece.first > 0;
        if (!dy.rows) { // nothing used this output
            gpu_matrix unused[] = {p.base_gradient, dbias, p.lora_a_gradient, p.lora_b_gradient};
            for (size_t i = 0; i < COUNT_OF(unused); i++)
                gpu_copy(job, unused[i], absent, 1);
            continue;
        }
        if (gpu_is_trained(&p) && !prepared.values.rows)
            prepared = gpu_prepare(job, x);
        size_t scratch = job->scratch_used;
        gpu_sum_rows(job, dbias, dy, absent, absent);
        if (dx.rows || gpu_is_trained(&p))
            differentiate(job, &p, prepared, dy, &dx);
        job->scratch_used = scratch;
    }
    gpu_copy(job, dx, absent, 1); // zeros, if nothing was written
    gpu_copy(job, rows_of(gpu_input_gradient(job, HONE_LINEAR_ADDEND), piece),
             rows_of(gpu_output_gradient(job, HONE_LINEAR_Y), piece), 1);
}

void gpu_linear(gpu_job *job) {
    gpu_matrix x = gpu_input(job, HONE_LINEAR_X);
    int64_t widest = x.columns;
    for (int index = 0; index < HONE_LINEAR_PROJECTIONS; index++) {
        gpu_weight weight = projection_of(job, index, (tokens){0}).weight;
        widest = MAX(widest, MAX(weight.base.rows, weight.lora_a.rows));
    }
    tokens piece = {0, gpu_piece_rows(job, widest + OCTET)};
    for (; piece.first < x.rows; piece.first += piece.count, job->scratch_used = 0)
        (job->launch->backward ? backward : forward)(job, rows_of(x, piece), piece);
}
