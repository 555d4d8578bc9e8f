// "embed", "refine", and copying, which is picking each row for itself.
#include "kernels/gather.h"
#include "ops.h"

// Linking takes time by the square of the rows.
enum { MOST_LINKED_ROWS = 16384 };

static int64_t piece_rows(const gpu_job *job, gpu_matrix matrix) {
    return gpu_piece_rows(job, MAX(divide_up((int64_t)matrix.stride, sizeof(float)), 1));
}

static gather_parameters describe(gpu_matrix y, gpu_matrix table, int64_t first, int64_t count, float scale) {
    return (gather_parameters){.rows = y.rows,
                               .columns = y.columns,
                               .y_stride = y.stride,
                               .table_stride = table.stride,
                               .first_entry = first,
                               .piece_entries = MIN(count, table.rows - first),
                               .entries = table.rows,
                               .scale = scale};
}

static void gather(gpu_job *job, gpu_matrix y, gpu_matrix table, gpu_matrix ids, float scale,
                   gpu_matrix others) {
    int64_t piece = piece_rows(job, table);
    for (int64_t first = 0; first == 0 || first < table.rows; first += piece) {
        gather_parameters p = describe(y, table, first, piece, scale);
        gpu_run(job, &(gpu_dispatch){"gather", gpu_weight_variant(table), gpu_octet_groups(y.rows, y.columns),
                                     GPU_PARAMETERS(p),
                                     .operand = {gpu_rows(table, first, piece), ids, y, others}});
    }
}

static void scatter(gpu_job *job, gpu_matrix dy, gpu_matrix dtable, gpu_matrix ids, float scale) {
    gpu_matrix links = gpu_scratch(job, HONE_I32, dy.rows, 1);
    int64_t piece = piece_rows(job, dtable);
    gather_parameters p = {.rows = dy.rows};
    gpu_run(job,
            &(gpu_dispatch){"scatter_link", .groups = dy.rows, GPU_PARAMETERS(p), .operand = {ids, links},
                            .multiplications = (double)dy.rows * (double)dy.rows});
    for (int64_t first = 0; first < dtable.rows; first += piece) {
        p = describe(dy, dtable, first, piece, scale);
        gpu_run(job,
                &(gpu_dispatch){"scatter", .groups = gpu_octet_groups(dy.rows, dy.columns), GPU_PARAMETERS(p),
                                .operand = {dy, ids, links, gpu_rows(dtable, first, piece)}});
    }
    job->scratch_used = 0;
}

void gpu_copy(gpu_job *job, gpu_matrix to, gpu_matrix from, float scale) {
    int64_t piece = MIN(piece_rows(job, to), piece_rows(job, from));
    for (int64_t first = 0; (from.rows || !to.adds) && first < to.rows; first += piece)
        gather(job, gpu_rows(to, first, piece), gpu_rows(from, first, piece), (gpu_matrix){0}, scale,
               (gpu_matrix){0});
}

void gpu_embed(gpu_job *job) {
    bool backward = job->launch->backward;
    gpu_matrix table =
        backward ? gpu_input_gradient(job, HONE_EMBED_TABLE) : gpu_input(job, HONE_EMBED_TABLE);
    gpu_matrix y = backward ? gpu_output_gradient(job, 0) : gpu_output(job, 0);
    if (backward) {
        gpu_copy(job, table, (gpu_matrix){0}, 1);
        table.adds = true;
    }
    int64_t piece = MIN(piece_rows(job, y), MOST_LINKED_ROWS);
    float scale = (float)job->launch->attribute[HONE_EMBED_SCALE];
    for (int64_t first = 0; table.rows && first < y.rows; first += piece) {
        gpu_matrix ids = gpu_rows(gpu_input(job, HONE_EMBED_IDS), first, piece);
        if (backward)
            scatter(job, gpu_rows(y, first, piece), table, ids, scale);
        else
            gather(job, gpu_rows(y, first, piece), table, ids, scale, (gpu_matrix){0});
    }
}

void gpu_refine(gpu_job *job) {
    if (job->launch->backward) {
        gpu_copy(job, gpu_input_gradient(job, HONE_REFINE_X), gpu_output_gradient(job, 0), 1);
        return;
    }
    gpu_matrix y = gpu_output(job, 0);
    int64_t piece = piece_rows(job, y);
    for (int64_t first = 0; first < y.rows; first += piece)
        gather(job, gpu_rows(y, first, piece), gpu_input(job, HONE_REFINE_EXACT),
               gpu_rows(gpu_input(job, HONE_REFINE_IDS), first, piece), 1,
               gpu_rows(gpu_input(job, HONE_REFINE_X), first, piece));
}
