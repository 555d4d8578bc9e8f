#include "harness.h"

static const hone_type activation_types[] = {HONE_F32, HONE_BF16};

static double tolerance_of(hone_type type) {
    return type == HONE_F32 ? 2e-6 : 8e-3;
}

static void norm(const hone_launch *launch, double *const input[], double *y) {
    int64_t length = launch->input[HONE_NORM_WEIGHT]->shape.columns;
    const double *x = input[HONE_NORM_X];
    for (int64_t first = 0; first < tensor_count(launch->output[0]); first += length) {
        double mean = 0;
        for (int64_t i = first; i < first + length; i++)
            mean += x[i] * x[i] / (double)length;
        for (int64_t i = first; i < first + length; i++)
            y[i] = x[i] / sqrt(mean + launch->attribute[HONE_NORM_EPSILON]) *
                       input[HONE_NORM_WEIGHT][i - first] +
                   (input[HONE_NORM_RESIDUAL] ? input[HONE_NORM_RESIDUAL][i] : 0);
    }
}

static void norm_follows_its_formula_over_rows_and_heads(void **state) {
    (void)state;
    static const struct {
        int64_t rows, columns, length;
        bool residual;
    } cases[] = {{1, 3, 3}, {70, 290, 290, true}, {9, 256, 64}, {5, 66, 22, true}};
    for (size_t i = 0; i < COUNT_OF(cases) * 2; i++) {
        hone_type type = activation_types[i % 2];
        int64_t rows = cases[i / 2].rows;
        int64_t columns = cases[i / 2].columns;
        test_call call = {"norm", {.attribute[HONE_NORM_EPSILON] = 0.1}};
        call.launch.input[HONE_NORM_X] = call_tensor(&call, HONE_F32, rows, columns, 2);
        call.launch.input[HONE_NORM_WEIGHT] = call_tensor(&call, HONE_F32, 1, cases[i / 2].length, 1);
        if (cases[i / 2].residual)
            call.launch.input[HONE_NORM_RESIDUAL] = call_tensor(&call, type, rows, columns, 1);
        call.launch.output[0] = call_tensor(&call, type, rows, columns, 1);
        assert_follows(&call, norm, UINT32_MAX, tolerance_of(type));
    }
}

static void rope(const hone_launch *launch, double *const input[], double *y) {
    int64_t columns = launch->output[0]->shape.columns;
    int64_t pairs = launch->input[HONE_ROPE_TABLE]->shape.columns / 2;
    int64_t count = tensor_count(launch->output[0]);
    memcpy(y, input[HONE_ROPE_X], (size_t)count * sizeof *y);
    for (int64_t i = 0; i < count; i += (int64_t)launch->attribute[HONE_ROPE_HEAD_SIZE])
        formula_turn(input[HONE_ROPE_TABLE] + (int64_t)input[HONE_ROPE_POSITIONS][i / columns] * 2 * pairs,
                     pairs, launch->attribute[HONE_ROPE_INTERLEAVED] != 0, y + i);
}

static void rope_turns_whole_and_partial_heads_in_both_layouts(void **state) {
    (void)state;
    static const struct {
        int64_t rows, head_size, pairs;
    } cases[] = {{3, 2, 1}, {50, 128, 64}, {7, 80, 40}, {7, 80, 13}, {4, 54, 27}};
    for (size_t i = 0; i < COUNT_OF(cases) * 4; i++) {
        hone_type type = activation_types[i % 2];
        int64_t rows = cases[i / 4].rows;
        int64_t head_size = cases[i / 4].head_size;
        test_call call = {"rope", {.attribute = {(double)head_size, i % 4 >= 2}}};
        call.launch.input[HONE_ROPE_X] = call_tensor(&call, type, rows, 3 * head_size, 1);
        call.launch.input[HONE_ROPE_TABLE] = call_tensor(&call, HONE_F32, 11, 2 * cases[i / 4].pairs, 0.7);
        call.launch.input[HONE_ROPE_POSITIONS] = call_tensor(&call, HONE_I32, rows, 1, 0);
        call.launch.output[0] = call_tensor(&call, type, rows, 3 * head_size, 1);
        for (int row = 0; row < rows; row++)
            ((int32_t *)tensor_data(call.launch.input[HONE_ROPE_POSITIONS]))[row] = row * 7 % 11;
        assert_follows(&call, rope, HONE_SLOT(HONE_ROPE_X), tolerance_of(type));
    }
}

static void glu(const hone_launch *launch, double *const input[], double *y) {
    for (int64_t i = 0; i < tensor_count(launch->output[0]); i++) {
        double x = input[HONE_GLU_GATE][i];
        double silu = x / (1 + exp(-x));
        double gelu = x / 2 * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
        y[i] = (launch->attribute[HONE_GLU_ACTIVATION] == HONE_GELU ? gelu : silu) * input[HONE_GLU_UP][i];
    }
}

static void glu_follows_its_formula_for_small_and_huge_gates(void **state) {
    (void)state;
    for (int i = 0; i < 8; i++) {
        hone_type type = activation_types[i % 2];
        int64_t rows = i < 4 ? 53 : 2;
        test_call call = {"glu", {.attribute[HONE_GLU_ACTIVATION] = i / 2 % 2 ? HONE_GELU : HONE_SILU}};
        call.launch.input[HONE_GLU_GATE] = call_tensor(&call, type, rows, 317, i < 4 ? 2 : 200);
        call.launch.input[HONE_GLU_UP] = call_tensor(&call, HONE_F32, rows, 317, 1);
        call.launch.output[0] = call_tensor(&call, type, rows, 317, 1);
        assert_follows(&call, glu, UINT32_MAX, tolerance_of(type));
    }
}

static void sum_squares(const hone_launch *launch, double *const input[], double *sum) {
    *sum = 0;
    for (int64_t i = 0; i < tensor_count(launch->input[0]); i++)
        *sum += input[0][i] * input[0][i];
}

static void sum_squares_adds_every_element(void **state) {
    (void)state;
    test_call call = {"sum_squares"};
    call.launch.input[0] = call_tensor(&call, HONE_F32, 7, 10001, 3);
    call.launch.output[0] = call_tensor(&call, HONE_F32, 1, 1, 1);
    assert_follows(&call, sum_squares, 0, 1e-5);
}

static void optimizer(const hone_launch *launch, double *const input[], double *unused) {
    (void)unused;
    const double *step = input[HONE_OPTIMIZER_STEP];
    const double *attribute = launch->attribute;
    for (int64_t i = 0; i < tensor_count(launch->input[0]); i++) {
        double g = input[HONE_OPTIMIZER_GRADIENT][i] * step[HONE_STEP_GRADIENT_SCALE];
        if (input[HONE_ADAMW_M]) {
            double *m = &input[HONE_ADAMW_M][i];
            double *v = &input[HONE_ADAMW_V][i];
            *m = attribute[HONE_ADAMW_BETA1] * *m + (1 - attribute[HONE_ADAMW_BETA1]) * g;
            *v = attribute[HONE_ADAMW_BETA2] * *v + (1 - attribute[HONE_ADAMW_BETA2]) * g * g;
            g = *m / step[HONE_STEP_CORRECTION1] /
                (sqrt(*v / step[HONE_STEP_CORRECTION2]) + attribute[HONE_ADAMW_EPSILON]);
        }
        input[HONE_OPTIMIZER_WEIGHTS][i] *= 1 - step[HONE_STEP_RATE] * attribute[HONE_OPTIMIZER_WEIGHT_DECAY];
        input[HONE_OPTIMIZER_WEIGHTS][i] -= step[HONE_STEP_RATE] * g;
        input[HONE_OPTIMIZER_GRADIENT][i] = 0;
    }
}

static void optimizers_step_and_zero_the_gradient(void **state) {
    (void)state;
    enum { COUNT = 70001 };
    static const float step[HONE_STEP_COLUMNS] = {0.3F, 0.5F, 0.19F, 0.02F};
    for (int adamw = 0; adamw < 2; adamw++) {
        test_call call = {adamw ? "adamw" : "sgd",
                          {.attribute = {0.1, 0.9 * adamw, 0.99 * adamw, 0.01 * adamw}}};
        for (int slot = 0; slot < (adamw ? HONE_ADAMW_INPUTS : HONE_SGD_INPUTS); slot++)
            call.launch.input[slot] =
                call_tensor(&call, HONE_F32, 1, slot == HONE_OPTIMIZER_STEP ? HONE_STEP_COLUMNS : COUNT, 1);
        memcpy(tensor_data(call.launch.input[HONE_OPTIMIZER_STEP]), step, sizeof step);
        for (int i = 0; adamw && i < COUNT; i++) {
            float *v = (float *)tensor_data(call.launch.input[HONE_ADAMW_V]) + i;
            *v *= *v;
        }
        assert_follows(&call, optimizer, 0, 1e-6);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(norm_follows_its_formula_over_rows_and_heads),
        cmocka_unit_test(rope_turns_whole_and_partial_heads_in_both_layouts),
        cmocka_unit_test(glu_follows_its_formula_for_small_and_huge_gates),
        cmocka_unit_test(sum_squares_adds_every_element),
        cmocka_unit_test(optimizers_step_and_zero_the_gradient),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
