// "linear": projections that share one packed x, a slice of tokens at a time.
#include "projection.h"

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

static void forward_slice(matrix_work *work, const hone_launch *launch, cpu_rows x, int64_t first) {
    // Dot products, which serve few rows, take the weight as it is anyway.
    if (launch->attribute[HONE_LINEAR_SENSITIVE] && x.rows > FEW_ROWS)
        work->arithmetic = work->float_arithmetic;
    matrix_left packed = matrix_pack(work, x, LEFT_RIGHT_T, work->arithmetic, 1);
    for (int index = 0; index < HONE_LINEAR_PROJECTIONS; index++) {
        projection p = projection_of(launch, index, first, x.rows);
        if (!p.weight.rows)
            break;
        projection_forward(work, packed, &p);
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
                matrix_copy(work, (cpu_rows){0}, unused[i]);
        }
    }
    if (x_gradient.term_count)
        matrix_multiply(work, &x_gradient);
    else
        matrix_copy(work, (cpu_rows){0}, x_gradient.out);
    matrix_copy(work, projection_of(launch, 0, first, x.rows).y,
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
