#include "projection.h"

static void multiply_one(const matrix_work *work, cpu_rows out, matrix_left left, cpu_rows right) {
    matrix_multiply(work, &(matrix_product){.out = out, .term_count = 1, .terms = {{left, right}}});
}

void projection_forward(matrix_work *work, matrix_left x, const projection *p) {
    cpu_scratch before = work->scratch;
    matrix_product product = {.out = p->y, .bias = p->bias, .addend = p->addend};
    if (p->lora_a.rows) {
        multiply_one(work, p->low, x, p->lora_a);
        product_add(&product, matrix_pack(work, p->low, LEFT_RIGHT_T, work->float_arithmetic, p->lora_scale),
                    p->lora_b);
    }
    product_add(&product, x, p->weight);
    matrix_multiply(work, &product);
    work->scratch = before;
}

// out = factor * left^T right, or its transpose.
static void sum_over_tokens(matrix_work *work, cpu_rows out, bool transposed, cpu_rows left, float factor,
                            cpu_rows right) {
    if (!out.rows)
        return;
    cpu_scratch before = work->scratch;
    matrix_product product = {.out = out, .transposed = transposed};
    product_add(&product, matrix_pack(work, left, LEFT_T_RIGHT, work->float_arithmetic, factor), right);
    matrix_multiply(work, &product);
    work->scratch = before;
}

void projection_backward(matrix_work *work, cpu_rows x, const projection *p, matrix_product *x_gradient) {
    if (p->bias_gradient.rows)
        matrix_sum_columns(work, p->y, p->bias_gradient);
    sum_over_tokens(work, p->weight_gradient, false, p->y, 1, x);
    // Transposed, so that the narrow operand is the one that is packed whole.
    sum_over_tokens(work, p->lora_b_gradient, true, p->low, p->lora_scale, p->y);

    bool through_weight = x_gradient->out.rows && p->weight.rows;
    bool through_lora = x_gradient->out.rows && p->lora_a.rows;
    if (!through_weight && !through_lora && !p->lora_a_gradient.rows)
        return;
    matrix_left y = matrix_pack(work, p->y, LEFT_RIGHT, work->arithmetic, 1);
    if (through_lora || p->lora_a_gradient.rows) {
        cpu_rows low_gradient = matrix_take_rows(work, p->y.rows, p->lora_a.rows);
        multiply_one(work, low_gradient, y, p->lora_b);
        sum_over_tokens(work, p->lora_a_gradient, false, low_gradient, p->lora_scale, x);
        if (through_lora)
            product_add(x_gradient,
                        matrix_pack(work, low_gradient, LEFT_RIGHT, work->float_arithmetic, p->lora_scale),
                        p->lora_a);
    }
    if (through_weight)
        product_add(x_gradient, y, p->weight);
}

size_t projection_slices(const cpu_pool *pool, const hone_launch *launch, bool planning,
                         slice_function *run) {
    matrix_work work = matrix_begin(pool, launch, planning);
    cpu_scratch before = work.scratch;
    int64_t tokens = launch->input[0]->shape.rows;
    int64_t length = divide_up(tokens, divide_up(tokens, MATRIX_ROWS));
    for (int64_t first = 0; first < tokens; first += length, work.scratch = before)
        run(&work, launch, first, length);
    return work.peak;
}
