#include "kernels/rope.h"
#include "ops.h"

head_layout gpu_head_layout(gpu_matrix table, double head_size, double interleaved) {
    int64_t pairs = table.columns / 2;
    int64_t parts = divide_up(pairs, OCTET) + divide_up((int64_t)head_size - table.columns, 2L * OCTET);
    return (head_layout){(uint32_t)head_size, pairs, parts, interleaved != 0, table.rows};
}

void gpu_rope(gpu_job *job) {
    bool backward = job->launch->backward;
    const double *attribute = job->launch->attribute;
    gpu_matrix x = backward ? gpu_output_gradient(job, 0) : gpu_input(job, HONE_ROPE_X);
    gpu_matrix y = backward ? gpu_input_gradient(job, HONE_ROPE_X) : gpu_output(job, 0);
    gpu_matrix table = gpu_input(job, HONE_ROPE_TABLE);
    head_layout head =
        gpu_head_layout(table, attribute[HONE_ROPE_HEAD_SIZE], attribute[HONE_ROPE_INTERLEAVED]);
    rope_parameters p = {head, .heads = x.columns / head.size, .direction = backward ? -1 : 1};
    int64_t piece = gpu_piece_rows(job, x.columns);
    for (int64_t first = 0; first < y.rows; first += piece) {
        p.tokens = MIN(piece, y.rows - first);
        gpu_run(job, &(gpu_dispatch){
                         "rope", .groups = divide_up((int64_t)p.tokens * p.heads * head.parts, GROUP_THREADS),
                         GPU_PARAMETERS(p),
                         .operand = {gpu_rows(x, first, piece), table,
                                     gpu_rows(gpu_input(job, HONE_ROPE_POSITIONS), first, piece),
                                     gpu_rows(y, first, piece)}});
    }
}
