#include "kernels/rope.h"
#include "ops.h"

void gpu_rope(gpu_job *job) {
    bool backward = job->launch->backward;
    gpu_matrix x = backward ? gpu_output_gradient(job, 0) : gpu_input(job, HONE_ROPE_X);
    gpu_matrix y = backward ? gpu_input_gradient(job, HONE_ROPE_X) : gpu_output(job, 0);
    gpu_matrix table = gpu_input(job, HONE_ROPE_TABLE);
    int64_t head_size = (int64_t)job->launch->attribute[HONE_ROPE_HEAD_SIZE];
    int64_t head_threads = divide_up(table.columns / 2, OCTET) + divide_up(head_size - table.columns, OCTET);
    rope_parameters p = {.heads = x.columns / head_size,
                         .head_size = head_size,
                         .pairs = table.columns / 2,
                         .table_rows = table.rows,
                         .interleaved = job->launch->attribute[HONE_ROPE_INTERLEAVED] != 0,
                         .direction = backward ? -1 : 1};
    int64_t piece = gpu_piece_rows(job, x.columns);
    for (int64_t first = 0; first < y.rows; first += piece) {
        p.tokens = MIN(piece, y.rows - first);
        gpu_run(job,
                &(gpu_dispatch){"rope", .groups = divide_up(head_threads * p.heads * p.tokens, GROUP_THREADS),
                                GPU_PARAMETERS(p),
                                .operand = {gpu_rows(x, first, piece), table,
                                            gpu_rows(gpu_input(job, HONE_ROPE_POSITIONS), first, piece),
                                            gpu_rows(y, first, piece)}});
    }
}
