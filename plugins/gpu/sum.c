// Sums down columns, in stages of a fixed order.
#include "kernels/sum.h"
#include "ops.h"

enum { THREAD_ROWS = 32 };

// The rows of `a` and `b` are taken to be as long as that of `to`.
static void sum_piece(gpu_job *job, gpu_matrix to, gpu_matrix a, gpu_matrix b, gpu_matrix factors) {
    size_t scratch = job->scratch_used;
    for (bool last = false; !last;) {
        int64_t count = a.rows * a.columns;
        sum_parameters p = {count, to.columns, divide_up(count, to.columns * THREAD_ROWS)};
        last = p.parts == 1;
        gpu_matrix sums = last ? to : gpu_scratch(job, HONE_F32, p.parts, to.columns);
        gpu_run(job, &(gpu_dispatch){"sum_rows", .groups = gpu_octet_groups(p.parts, to.columns),
                                     GPU_PARAMETERS(p), .operand = {a, b, factors, sums}});
        a = sums;
        b = factors = (gpu_matrix){0};
    }
    job->scratch_used = scratch;
}

void gpu_sum_rows(gpu_job *job, gpu_matrix to, gpu_matrix a, gpu_matrix b, gpu_matrix factors) {
    int64_t piece = gpu_piece_rows(job, a.columns);
    for (int64_t first = 0; to.rows && first < a.rows; first += piece, to.adds = true)
        sum_piece(job, to, gpu_rows(a, first, piece), gpu_rows(b, first, piece),
                  gpu_rows(factors, first, piece));
}

void gpu_sum_squares(gpu_job *job) {
    gpu_matrix x = gpu_reshape(gpu_input(job, HONE_SUM_SQUARES_X), 1);
    gpu_matrix sums = gpu_scratch(job, HONE_F32, 1, OCTET);
    gpu_matrix absent = {0};
    gpu_sum_rows(job, sums, x, x, absent);
    gpu_sum_rows(job, gpu_output(job, 0), sums, absent, absent);
}
