// "linear": projections that share one packed x, a slice of tokens at a time.
#include "projection.h"

enum { COPY_ROWS = 32 };

typedef struct copy_job {
    cpu_rows from, to;
} copy_job;

static void copy_task(const void *shared, int64_t task, int thread) {
    (void)thread;
    copy_job job = *(const copy_job *)shared;
    for (int64_t row = task * COPY_ROWS; row < MIN((task + 1) * COPY_ROWS, job.to.rows); row++)
        for (int64_t i = 0, count = job.to.columns; i < count; i += LANES)
            rows_store(&job.to, row, i, count - i,
                       job.from.data ? rows_load(&job.from, row, i, count - i) : (vf32){0});
}

// An absent `from` is zeros.
static void copy(const matrix_work *work, cpu_rows from, cpu_rows to) {
    matrix_run(work, divide_up(to.rows, COPY_ROWS), copy_task, &(copy_job){from, to});
}

static projection projection_of(const hone_launch *launch, int index, int64_t first, int64_t count) {
    int slot = index * HONE_LINEAR_STRIDE;
    const hone_tensor *y =
        (launch->backward ? launch->output_gradient : launch->output)[HONE_LINEAR_Y + index];
    return (projection){
        .y = rows_slice(rows_of(y), first, count),
        .addend = rows_slice(rows_of(index ? NULL : launch->input[HONE_LINEAR_ADDEND]), first, count),
        .weight = rows_of(launch->input[slot + HONE_LINEAR_WEIGHT]),
        .bias = rows_of(launch->input[slot + HONE_LINEAR_BIAS]),
        .lora_a = rows_of(launch->input[slot + HONE_LINEAR_LORA_A]),
        .lora_b = rows_of(launch->input[slot + HONE_LINEAR_LORA_B]),
        .low = rows_slice(rows_of(launch->output[HONE_LINEAR_LOW + index]), first, count),
        .lora_scale = (float)launch->attribute[HONE_LINEAR_LORA_SCALE + index],
        .weight_gradient = parameter_gradient(launch, slot + HONE_LINEAR_WEIGHT, first),
        .bias_gradient = parameter_gradient(launch, slot + HONE_LINEAR_BIAS, first),
        .lora_a_gradient = parameter_gradient(launch, slot + HONE_LINEAR_LORA_A, first),
        .lora_b_gradient = parameter_gradient(launch, slot + HONE_LINEAR_LORA_B, first)};
}

// Rows of a slice, few enough for dot products.
typedef struct row_list {
    int count;
    int64_t rows[FEW_ROWS];
} row_list;

// A first token that nothing follows, such as padding, does not count.
static row_list first_tokens(const matrix_work *work, cpu_rows positions) {
    row_list list = {work->planning && positions.rows ? FEW_ROWS : 0};
    const int32_t *position = (const int32_t *)positions.data;
    for (int64_t row = 0; row + 1 < positions.rows && list.count < FEW_ROWS; row++)
        if (position[row] == 0 && position[row + 1] == 1)
            list.rows[list.count++] = row;
    return list;
}

static cpu_rows gather(matrix_work *work, cpu_rows from, const row_list *list) {
    if (!from.rows)
        return from;
    cpu_rows to = matrix_take_rows(work, list->count, from.columns);
    for (int i = 0; i < to.rows; i++)
        copy(work, rows_slice(from, list->rows[i], 1), rows_slice(to, i, 1));
    return to;
}

static void scatter(const matrix_work *work, cpu_rows from, const row_list *list, cpu_rows to) {
    for (int i = 0; i < from.rows; i++)
        copy(work, rows_slice(from, i, 1), rows_slice(to, list->rows[i], 1));
}

// Computes the listed rows again. Dot products take the weight as it is, and round x very little.
static void refine(matrix_work *work, cpu_rows x, const projection *p, const row_list *list) {
    projection few = *p;
    few.addend = gather(work, p->addend, list);
    few.y = gather(work, p->y, list);
    few.low = gather(work, p->low, list);
    projection_forward(work, matrix_pack(work, gather(work, x, list), LEFT_RIGHT_T, work->arithmetic, 1),
                       &few);
    scatter(work, few.y, list, p->y);
    scatter(work, few.low, list, p->low);
}

static void forward_slice(matrix_work *work, const hone_launch *launch, cpu_rows x, int64_t first) {
    matrix_left packed = matrix_pack(work, x, LEFT_RIGHT_T, work->arithmetic, 1);
    row_list sinks = {0};
    if (work->arithmetic == HONE_PRECISION_INT8 && x.rows > FEW_ROWS)
        sinks = first_tokens(work, rows_slice(rows_of(launch->input[HONE_LINEAR_POSITIONS]), first, x.rows));
    for (int index = 0; index < HONE_LINEAR_PROJECTIONS; index++) {
        projection p = projection_of(launch, index, first, x.rows);
        if (!p.weight.rows)
            break;
        projection_forward(work, packed, &p);
        if (sinks.count)
            refine(work, x, &p, &sinks);
    }
}

static void backward_slice(matrix_work *work, const hone_launch *launch, cpu_rows x, int64_t first) {
    matrix_product x_gradient = {.out = rows_slice(rows_of_gradient(launch, HONE_LINEAR_X), first, x.rows)};
    for (int index = 0; index < HONE_LINEAR_PROJECTIONS; index++) {
        projection p = projection_of(launch, index, first, x.rows);
        if (p.y.rows) {
            projection_backward(work, x, &p, &x_gradient);
        } else { // nothing used this output
            cpu_rows unused[] = {p.weight_gradient, p.bias_gradient, p.lora_a_gradient, p.lora_b_gradient};
            for (size_t i = 0; i < COUNT_OF(unused); i++)
                copy(work, (cpu_rows){0}, unused[i]);
        }
    }
    if (x_gradient.term_count)
        matrix_multiply(work, &x_gradient);
    else
        copy(work, (cpu_rows){0}, x_gradient.out);
    copy(work, projection_of(launch, 0, first, x.rows).y,
         rows_slice(rows_of_gradient(launch, HONE_LINEAR_ADDEND), first, x.rows));
}

static void run_slice(matrix_work *work, const hone_launch *launch, int64_t first, int64_t count) {
    cpu_rows x = rows_slice(rows_of(launch->input[HONE_LINEAR_X]), first, count);
    (launch->backward ? backward_slice : forward_slice)(work, launch, x, first);
}

static void run(cpu_pool *pool, const hone_launch *launch) {
    projection_slices(pool, launch, false, run_slice);
}

static size_t scratch_bytes(const cpu_pool *pool, const hone_launch *launch) {
    return projection_slices(pool, launch, true, run_slice);
}

const cpu_op ISA(cpu_linear) = {run, run, scratch_bytes};
