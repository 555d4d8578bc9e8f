#include "kernels/norm.h"
#include "ops.h"

static void run_piece(gpu_job *job, int64_t first, int64_t count) {
    gpu_matrix weight = gpu_input(job, HONE_NORM_WEIGHT);
#define RUNS(matrix) gpu_rows(gpu_reshape(matrix, weight.columns), first, count)
    gpu_matrix x = RUNS(gpu_input(job, HONE_NORM_X));
    norm_parameters p = {x.rows, x.columns, 1, job->launch->attribute[HONE_NORM_EPSILON]};
    while (p.team < GROUP_THREADS && p.team * OCTET < p.run_length)
        p.team *= 2;
    int64_t groups = divide_up(x.rows * p.team, GROUP_THREADS);
    if (!job->launch->backward) {
        gpu_run(job, &(gpu_dispatch){"norm_forward", .groups = groups, GPU_PARAMETERS(p),
                                     .operand = {x, weight, RUNS(gpu_input(job, HONE_NORM_RESIDUAL)),
                                                 RUNS(gpu_output(job, 0))}});
        return;
    }
    gpu_matrix dy = RUNS(gpu_output_gradient(job, 0));
    gpu_matrix dweight = gpu_input_gradient(job, HONE_NORM_WEIGHT);
    gpu_matrix factors = gpu_scratch(job, HONE_F32, dweight.rows ? x.rows : 0, 1);
    gpu_run(job, &(gpu_dispatch){"norm_backward", .groups = groups, GPU_PARAMETERS(p),
                                 .operand = {x, weight, dy, RUNS(gpu_input_gradient(job, HONE_NORM_X)),
                                             RUNS(gpu_input_gradient(job, HONE_NORM_RESIDUAL)), factors}});
    dweight.adds |= first > 0;
    gpu_sum_rows(job, dweight, dy, x, factors);
    job->scratch_used = 0;
#undef RUNS
}

void gpu_norm(gpu_job *job) {
    gpu_matrix runs = gpu_reshape(gpu_input(job, HONE_NORM_X), gpu_input(job, HONE_NORM_WEIGHT).columns);
    int64_t piece = gpu_piece_rows(job, runs.columns);
    for (int64_t first = 0; first < runs.rows; first += piece)
        run_piece(job, first, piece);
}
