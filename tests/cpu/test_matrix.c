// "linear", "head_loss", "embed" and "refine" against their formulas in double precision.
#include "harness.h"

#include "plugins/common/dequantize.h"

#define TYPE(name, ...) HONE_##name,
static const hone_type WEIGHT_TYPES[] = {HONE_F32, HONE_F16, HONE_BF16, BLOCK_FORMATS(TYPE)};

// Relative errors. bf16 keeps 8 bits; int8 rounds both operands of up to two products in a row.
static const double TOLERANCES[] = {
    [HONE_PRECISION_F32] = 2e-5, [HONE_PRECISION_BF16] = 8e-3, [HONE_PRECISION_INT8] = 3e-2};

// ---- Matrices of doubles ----

typedef struct matrix {
    double *values;
    int64_t rows, columns, row_stride, column_stride;
} matrix;

// A call, the values that some of its tensors must end with, and the matrices to free afterwards.
typedef struct trial {
    test_call call;
    double *expected[COUNT_OF(((test_call *)0)->tensors)];
    double *owned[128];
    int owned_count;
} trial;

static matrix own(trial *t, double *values, int64_t rows, int64_t columns) {
    t->owned[t->owned_count++] = values;
    return (matrix){values, rows, columns, columns, 1};
}

static matrix zeros(trial *t, int64_t rows, int64_t columns) {
    return own(t, calloc((size_t)(rows * columns) + 1, sizeof(double)), rows, columns);
}

// An absent tensor has no rows.
static matrix values(trial *t, const hone_tensor *tensor) {
    return tensor ? own(t, tensor_values(tensor), tensor->shape.rows, tensor->shape.columns) : (matrix){0};
}

static double *at(matrix m, int64_t row, int64_t column) {
    return m.values + row * m.row_stride + column * m.column_stride;
}

static matrix transposed(matrix m) {
    return (matrix){m.values, m.columns, m.rows, m.column_stride, m.row_stride};
}

static void add_product(matrix sum, double factor, matrix left, matrix right) {
    for (int64_t i = 0; i < sum.rows; i++)
        for (int64_t j = 0; j < sum.columns; j++)
            for (int64_t k = 0; k < left.columns; k++)
                *at(sum, i, j) += factor * *at(left, i, k) * *at(right, k, j);
}

// Adds each element of `m` to `sum`; the one that has a single row stands for all the other's rows.
static void add(matrix sum, matrix m) {
    for (int64_t i = 0; sum.rows && m.rows && i < MAX(sum.rows, m.rows); i++)
        for (int64_t j = 0; j < sum.columns; j++)
            *at(sum, i % sum.rows, j) += *at(m, i % m.rows, j);
}

// Where to sum what a tensor must end with.
static matrix expect(trial *t, const hone_tensor *tensor, bool accumulate) {
    if (!tensor)
        return (matrix){0};
    matrix sum = accumulate ? values(t, tensor) : zeros(t, tensor->shape.rows, tensor->shape.columns);
    t->expected[tensor - t->call.tensors] = sum.values;
    return sum;
}

static matrix expect_gradient(trial *t, int slot) {
    return expect(t, t->call.launch.input_gradient[slot], t->call.launch.accumulate & HONE_SLOT(slot));
}

// ---- Running ----

static void trial_free(trial *t) {
    while (t->owned_count)
        free(t->owned[--t->owned_count]);
    call_free(&t->call);
}

static void copy_results(const trial *t, void *copies[], bool restore) {
    for (int i = 0; i < t->call.count; i++) {
        size_t bytes = hone_shape_bytes(t->call.tensors[i].shape);
        if (!restore)
            copies[i] = memcpy(realloc(copies[i], bytes + 1), tensor_data(&t->call.tensors[i]), bytes);
        else if (t->expected[i] && copies[i])
            memcpy(tensor_data(&t->call.tensors[i]), copies[i], bytes);
    }
}

static void run_both_ways(trial *t, void *start[], const char *isa, int threads) {
    copy_results(t, start, true);
    test_call forward = t->call;
    forward.launch.backward = false;
    memset(forward.launch.input_gradient, 0, sizeof forward.launch.input_gradient);
    memset(forward.launch.output_gradient, 0, sizeof forward.launch.output_gradient);
    call_run(&forward, isa, threads);
    if (t->call.launch.backward)
        call_run(&t->call, isa, threads);
}

// Holds every instruction set and precision to what is expected, with the same bits at 1 and 3 threads.
static void assert_expected(trial *t) {
    void *start[COUNT_OF(t->expected)] = {0};
    void *alone[COUNT_OF(t->expected)] = {0};
    copy_results(t, start, false);
    for (int isa = 0; plugin_isa(isa); isa++)
        for (hone_precision precision = HONE_PRECISION_F32; precision <= HONE_PRECISION_INT8; precision++) {
            t->call.launch.precision = precision;
            run_both_ways(t, start, plugin_isa(isa), 1);
            copy_results(t, alone, false);
            run_both_ways(t, start, plugin_isa(isa), 3);
            for (int i = 0; i < t->call.count; i++) {
                const hone_tensor *tensor = &t->call.tensors[i];
                assert_true(alone[i] &&
                            memcmp(tensor_data(tensor), alone[i], hone_shape_bytes(tensor->shape)) == 0);
                double rounding = tensor->shape.type == HONE_BF16 ? 4e-3 : 0;
                if (t->expected[i])
                    assert_values(tensor, t->expected[i], TOLERANCES[precision] + rounding, plugin_isa(isa));
            }
        }
    for (int i = 0; i < t->call.count; i++) {
        free(start[i]);
        free(alone[i]);
    }
    trial_free(t);
}

// ---- Operands ----

typedef struct shape {
    hone_type weight, activations;
    int64_t tokens, in, out[HONE_LINEAR_PROJECTIONS], rank;
    bool extras;     // a bias and an addend, or a soft cap
    bool trained;    // the weights have gradients
    bool accumulate; // every gradient
} shape;

// Random blocks, with scales that make the values about as large as `spread`.
static hone_tensor *random_weight(trial *t, hone_type type, int64_t rows, int64_t columns, double spread) {
    hone_tensor *weight = call_tensor(&t->call, type, rows, columns, spread);
    block_format format = block_describe(type);
    hone_type_info info = hone_type_describe(type);
    if (!format.group)
        return weight;
    double largest = format.largest_code * (info.block_elements == BLOCK_RUN ? 1
                                            : type == HONE_Q2_K              ? 8
                                                                             : 32);
    hone_tensor *scales = call_tensor(&t->call, HONE_F16, 1, 61, MAX(4 * spread / largest, 0x1p-12));
    uint8_t *block = tensor_data(weight);
    for (int64_t i = 0; i < rows * columns / info.block_elements; i++, block += info.block_bytes) {
        memcpy(block + format.scale_offset, (uint16_t *)tensor_data(scales) + i % 61, 2);
        if (format.minimum_offset >= 0)
            memcpy(block + format.minimum_offset, (uint16_t *)tensor_data(scales) + i % 59, 2);
    }
    return weight;
}

static void set_input(trial *t, const shape *s, int slot, hone_tensor *tensor, bool differentiated) {
    hone_launch *launch = &t->call.launch;
    launch->input[slot] = tensor;
    if (!differentiated)
        return;
    launch->backward = true;
    launch->input_gradient[slot] =
        call_tensor(&t->call, tensor->shape.type, tensor->shape.rows, tensor->shape.columns, 0.1);
    launch->accumulate |= s->accumulate ? HONE_SLOT(slot) : 0;
}

static void set_lora(trial *t, const shape *s, int a_slot, int64_t out) {
    if (!s->rank)
        return;
    set_input(t, s, a_slot, call_tensor(&t->call, HONE_F32, s->rank, s->in, 1 / sqrt(s->in)), true);
    set_input(t, s, a_slot + 1, call_tensor(&t->call, HONE_F32, out, s->rank, 0.5 / sqrt(s->rank)), true);
}

// Adds x weight^T + scale * low lora_b^T to y, and x lora_a^T to low. lora_b's slot follows lora_a's.
static void project(trial *t, int weight_slot, int a_slot, double scale, matrix x, matrix low, matrix y) {
    const hone_launch *launch = &t->call.launch;
    add_product(low, 1, x, transposed(values(t, launch->input[a_slot])));
    add_product(y, 1, x, transposed(values(t, launch->input[weight_slot])));
    add_product(y, scale, low, transposed(values(t, launch->input[a_slot + 1])));
}

static void project_back(trial *t, int weight_slot, int a_slot, double scale, matrix x, matrix low, matrix dy,
                         matrix dx) {
    const hone_launch *launch = &t->call.launch;
    matrix dlow = zeros(t, low.rows, low.columns);
    add_product(dlow, scale, dy, values(t, launch->input[a_slot + 1]));
    add_product(dx, 1, dy, values(t, launch->input[weight_slot]));
    add_product(dx, 1, dlow, values(t, launch->input[a_slot]));
    add_product(expect_gradient(t, weight_slot), 1, transposed(dy), x);
    add_product(expect_gradient(t, a_slot), 1, transposed(dlow), x);
    add_product(expect_gradient(t, a_slot + 1), scale, transposed(dy), low);
}

// ---- linear ----

static trial *linear_trial(trial *t, shape s) {
    *t = (trial){{"linear"}};
    hone_launch *launch = &t->call.launch;
    set_input(t, &s, HONE_LINEAR_X, call_tensor(&t->call, s.activations, s.tokens, s.in, 1), true);
    if (s.extras)
        set_input(t, &s, HONE_LINEAR_ADDEND, call_tensor(&t->call, HONE_F32, s.tokens, s.out[0], 1), true);
    for (int p = 0; p < HONE_LINEAR_PROJECTIONS && s.out[p]; p++) {
        int slot = p * HONE_LINEAR_STRIDE;
        set_input(t, &s, slot + HONE_LINEAR_WEIGHT,
                  random_weight(t, s.weight, s.out[p], s.in, 1 / sqrt(s.in)), s.trained);
        if (s.extras)
            set_input(t, &s, slot + HONE_LINEAR_BIAS, call_tensor(&t->call, HONE_F32, 1, s.out[p], 1), true);
        set_lora(t, &s, slot + HONE_LINEAR_LORA_A, s.out[p]);
        launch->attribute[HONE_LINEAR_LORA_SCALE + p] = 2 - 0.75 * p;
        launch->output[p] = call_tensor(&t->call, s.activations, s.tokens, s.out[p], 1);
        launch->output_gradient[p] = call_tensor(&t->call, s.activations, s.tokens, s.out[p], 1);
        if (s.rank)
            launch->output[HONE_LINEAR_LOW + p] = call_tensor(&t->call, HONE_F32, s.tokens, s.rank, 1);
    }
    return t;
}

static void assert_linear(trial *t) {
    const hone_launch *launch = &t->call.launch;
    matrix x = values(t, launch->input[HONE_LINEAR_X]);
    matrix dx = expect_gradient(t, HONE_LINEAR_X);
    for (int p = 0; p < HONE_LINEAR_PROJECTIONS && launch->output[p]; p++) {
        int slot = p * HONE_LINEAR_STRIDE;
        double scale = launch->attribute[HONE_LINEAR_LORA_SCALE + p];
        matrix y = expect(t, launch->output[p], false);
        matrix low = expect(t, launch->output[HONE_LINEAR_LOW + p], false);
        matrix dy =
            launch->output_gradient[p] ? values(t, launch->output_gradient[p]) : zeros(t, y.rows, y.columns);
        project(t, slot + HONE_LINEAR_WEIGHT, slot + HONE_LINEAR_LORA_A, scale, x, low, y);
        project_back(t, slot + HONE_LINEAR_WEIGHT, slot + HONE_LINEAR_LORA_A, scale, x, low, dy, dx);
        add(y, values(t, launch->input[slot + HONE_LINEAR_BIAS]));
        add(expect_gradient(t, slot + HONE_LINEAR_BIAS), dy);
        if (p == 0) {
            add(y, values(t, launch->input[HONE_LINEAR_ADDEND]));
            add(expect_gradient(t, HONE_LINEAR_ADDEND), dy);
        }
    }
    assert_expected(t);
}

static void linear_takes_every_weight_type_with_few_and_many_tokens(void **state) {
    for (size_t i = 0; i < COUNT_OF(WEIGHT_TYPES); i++) {
        int block = hone_type_describe(WEIGHT_TYPES[i]).block_elements;
        int64_t in = block == 1 ? 301 : block == BLOCK_RUN ? 352 : 512;
        assert_linear(linear_trial(*state, (shape){WEIGHT_TYPES[i], HONE_F32, 7, in, {37}}));
        assert_linear(linear_trial(*state, (shape){WEIGHT_TYPES[i], HONE_F32, 26, in, {70}}));
    }
}

static void linear_gives_every_gradient_of_ragged_shapes(void **state) {
    static const shape shapes[] = {
        {HONE_F32, HONE_F32, 1, 33, {47}, 9, true, true},
        {HONE_F32, HONE_F32, 131, 70, {130, 17, 64}, 5, true, true},
        {HONE_F32, HONE_BF16, 45, 96, {160, 32}, 16, true, true, true},
        {HONE_Q8_0, HONE_BF16, 3, 160, {96, 40, 24}, 16, true, false, true},
        {HONE_Q4_K, HONE_BF16, 64, 256, {300}, 80},
    };
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        assert_linear(linear_trial(*state, shapes[i]));
}

static void linear_slices_long_inputs_and_tall_weights(void **state) {
    assert_linear(linear_trial(*state, (shape){HONE_F32, HONE_F32, 1061, 24, {20}, 4, true, true}));
    assert_linear(linear_trial(*state, (shape){HONE_F32, HONE_F32, 19, 24, {1100}, 4, true, true}));
}

static void linear_counts_an_unused_output_as_zero_gradient(void **state) {
    for (int64_t second = 0; second <= 24; second += 24) {
        trial *t = linear_trial(*state, (shape){HONE_F32, HONE_F32, 20, 40, {30, second}, 4, true, true});
        t->call.launch.output_gradient[0] = NULL;
        assert_linear(t);
    }
}

static void linear_gives_lora_gradients_without_the_inputs(void **state) {
    trial *t = linear_trial(*state, (shape){HONE_Q4_0, HONE_F32, 20, 64, {48}, 8});
    t->call.launch.input_gradient[HONE_LINEAR_X] = NULL;
    assert_linear(t);
}

// The outlier meets zero weights, so whatever it adds to y is error.
static void linear_is_not_swamped_by_an_outlier_column(void **state) {
    trial *t = linear_trial(*state, (shape){HONE_F32, HONE_F32, 32, 256, {64}});
    float *x = tensor_data(t->call.launch.input[HONE_LINEAR_X]);
    float *weight = tensor_data(t->call.launch.input[HONE_LINEAR_WEIGHT]);
    for (int row = 0; row < 64; row++) {
        x[row / 2 * 256 + 77] = row % 4 < 2 ? 200 : -200;
        weight[row * 256 + 77] = 0;
    }
    assert_linear(t);
}

static void a_sensitive_forward_in_int8_is_the_one_in_bf16(void **state) {
    enum { TOKENS = 40, OUT = 50 };
    trial *t = linear_trial(*state, (shape){HONE_Q8_0, HONE_F32, TOKENS, 96, {OUT, 20}, 4, true});
    hone_launch *launch = &t->call.launch;
    launch->attribute[HONE_LINEAR_SENSITIVE] = true;
    for (int isa = 0; plugin_isa(isa); isa++) {
        float in_bf16[TOKENS * OUT];
        launch->precision = HONE_PRECISION_BF16;
        run_both_ways(t, NULL, plugin_isa(isa), 1);
        memcpy(in_bf16, tensor_data(launch->output[0]), sizeof in_bf16);
        launch->precision = HONE_PRECISION_INT8;
        run_both_ways(t, NULL, plugin_isa(isa), 1);
        assert_memory_equal(in_bf16, tensor_data(launch->output[0]), sizeof in_bf16);
    }
    assert_linear(t);
}

static void assert_only_row_is_spoilt(const hone_tensor *tensor, int64_t row) {
    const float *data = tensor_data(tensor);
    for (int64_t i = 0; i < tensor_count(tensor); i++)
        assert_int_equal(!isfinite(data[i]), i / tensor->shape.columns == row);
}

static void linear_keeps_nan_and_infinity_in_their_own_row(void **state) {
    for (int variant = 0; variant < 4; variant++) {
        trial *t = linear_trial(*state, (shape){HONE_Q4_0, HONE_F32, variant % 2 ? 3 : 30, 96, {40}});
        hone_launch *launch = &t->call.launch;
        ((float *)tensor_data(launch->input[HONE_LINEAR_X]))[96 + 50] = variant / 2 ? NAN : -INFINITY;
        ((float *)tensor_data(launch->output_gradient[0]))[2 * 40 + 3] = variant / 2 ? NAN : INFINITY;
        for (int isa = 0; plugin_isa(isa); isa++)
            for (launch->precision = HONE_PRECISION_F32; launch->precision <= HONE_PRECISION_INT8;
                 launch->precision++) {
                run_both_ways(t, NULL, plugin_isa(isa), 1);
                assert_only_row_is_spoilt(launch->output[0], 1);
                assert_only_row_is_spoilt(launch->input_gradient[HONE_LINEAR_X], 2);
            }
        trial_free(t);
    }
}

// ---- head_loss ----

// Replaces a token's logits with their gradient, and returns its loss.
static double cross_entropy(double *logits, int64_t count, int32_t target, double share, double cap) {
    bool labelled = target >= 0 && target < count;
    double sum = 0;
    for (int64_t i = 0; i < count; i++) {
        logits[i] = cap ? cap * tanh(logits[i] / cap) : logits[i];
        sum += exp(logits[i]);
    }
    double loss = labelled ? log(sum) - logits[target] : 0;
    for (int64_t i = 0; i < count; i++)
        logits[i] = labelled * share * (exp(logits[i]) / sum - (i == target)) *
                    (cap ? 1 - logits[i] * logits[i] / (cap * cap) : 1);
    return loss;
}

static trial *head_trial(trial *t, shape s) {
    *t = (trial){
        {"head_loss",
         {.attribute = {[HONE_HEAD_LOSS_SOFT_CAP] = s.extras ? 3 : 0, [HONE_HEAD_LOSS_LORA_SCALE] = 1.5}}}};
    hone_launch *launch = &t->call.launch;
    set_input(t, &s, HONE_HEAD_LOSS_X, call_tensor(&t->call, s.activations, s.tokens, s.in, 1), true);
    set_input(t, &s, HONE_HEAD_LOSS_WEIGHT, random_weight(t, s.weight, s.out[0], s.in, 1 / sqrt(s.in)),
              s.trained);
    set_lora(t, &s, HONE_HEAD_LOSS_LORA_A, s.out[0]);
    launch->input[HONE_HEAD_LOSS_TARGETS] = call_tensor(&t->call, HONE_I32, s.tokens, 1, 0);
    launch->input[HONE_HEAD_LOSS_SHARES] = call_tensor(&t->call, HONE_F32, s.tokens, 1, 1);
    launch->output[0] = call_tensor(&t->call, HONE_F32, s.tokens, 1, 1);
    int32_t *targets = tensor_data(launch->input[HONE_HEAD_LOSS_TARGETS]);
    const int64_t edges[] = {s.out[0] - 1, 0, -100, s.out[0]};
    for (int64_t i = 0; i < s.tokens; i++)
        targets[i] = (int32_t)(i < 4 ? edges[i] : i * 997 % s.out[0]);
    return t;
}

static void assert_head(trial *t) {
    const hone_launch *launch = &t->call.launch;
    const hone_tensor *lora_a = launch->input[HONE_HEAD_LOSS_LORA_A];
    double scale = launch->attribute[HONE_HEAD_LOSS_LORA_SCALE];
    matrix x = values(t, launch->input[HONE_HEAD_LOSS_X]);
    matrix low = zeros(t, x.rows, lora_a ? lora_a->shape.rows : 0);
    matrix logits = zeros(t, x.rows, launch->input[HONE_HEAD_LOSS_WEIGHT]->shape.rows);
    matrix loss = expect(t, launch->output[0], false);
    const int32_t *targets = tensor_data(launch->input[HONE_HEAD_LOSS_TARGETS]);
    const float *shares = tensor_data(launch->input[HONE_HEAD_LOSS_SHARES]);
    project(t, HONE_HEAD_LOSS_WEIGHT, HONE_HEAD_LOSS_LORA_A, scale, x, low, logits);
    for (int64_t i = 0; i < loss.rows; i++)
        *at(loss, i, 0) = cross_entropy(at(logits, i, 0), logits.columns, targets[i], shares[i],
                                        launch->attribute[HONE_HEAD_LOSS_SOFT_CAP]);
    project_back(t, HONE_HEAD_LOSS_WEIGHT, HONE_HEAD_LOSS_LORA_A, scale, x, low, logits,
                 expect_gradient(t, HONE_HEAD_LOSS_X));
    assert_expected(t);
}

static void head_loss_is_the_cross_entropy_across_slabs_of_vocabulary(void **state) {
    static const shape shapes[] = {
        {HONE_Q8_0, HONE_F32, 21, 96, {4300}},
        {HONE_Q6_K, HONE_BF16, 5, 256, {333}, 0, true, false, true},
        {HONE_F32, HONE_F32, 17, 40, {2101}, 6, true, true},
        {HONE_BF16, HONE_F32, 6, 300, {2049}, 16, false, false, true},
        {HONE_F32, HONE_F32, 1030, 16, {37}, 4, false, true},
    };
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        assert_head(head_trial(*state, shapes[i]));
}

// Every gradient here is a thousandth of the target's row, far below that row's rounding in int8.
static void head_loss_keeps_the_small_gradient_of_a_sure_token(void **state) {
    trial *t = head_trial(*state, (shape){HONE_F32, HONE_F32, 16, 256, {500}});
    float *x = tensor_data(t->call.launch.input[HONE_HEAD_LOSS_X]);
    const float *weight = tensor_data(t->call.launch.input[HONE_HEAD_LOSS_WEIGHT]);
    int32_t *targets = tensor_data(t->call.launch.input[HONE_HEAD_LOSS_TARGETS]);
    for (int i = 0; i < 16 * 256; i++) {
        targets[i / 256] = i / 256;
        x[i] = 13 * weight[i];
    }
    assert_head(t);
}

// ---- embed ----

static void assert_embed(trial *t, shape s) {
    *t = (trial){{"embed", {.attribute = {[HONE_EMBED_SCALE] = 1.5}}}};
    hone_launch *launch = &t->call.launch;
    set_input(t, &s, HONE_EMBED_TABLE, random_weight(t, s.weight, s.out[0], s.in, 1), s.trained);
    launch->input[HONE_EMBED_IDS] = call_tensor(&t->call, HONE_I32, s.tokens, 1, 0);
    launch->output[0] = call_tensor(&t->call, s.activations, s.tokens, s.in, 1);
    launch->output_gradient[0] = call_tensor(&t->call, s.activations, s.tokens, s.in, 1);
    int32_t *ids = tensor_data(launch->input[HONE_EMBED_IDS]);
    matrix picks = zeros(t, s.tokens, s.out[0]);
    for (int64_t i = 0; i < s.tokens; i++) {
        ids[i] = (int32_t)(i * 3 % (s.out[0] + 2)) - 1;
        if (ids[i] >= 0 && ids[i] < s.out[0])
            *at(picks, i, ids[i]) = 1;
    }
    add_product(expect(t, launch->output[0], false), 1.5, picks, values(t, launch->input[HONE_EMBED_TABLE]));
    add_product(expect_gradient(t, HONE_EMBED_TABLE), 1.5, transposed(picks),
                values(t, launch->output_gradient[0]));
    assert_expected(t);
}

static void embed_picks_rows_of_every_type_and_zeros_outside(void **state) {
    for (size_t i = 0; i < COUNT_OF(WEIGHT_TYPES); i++)
        assert_embed(*state, (shape){WEIGHT_TYPES[i], HONE_F32, 20, 512, {9}});
}

static void embed_sums_the_gradients_of_repeated_ids(void **state) {
    assert_embed(*state, (shape){HONE_F32, HONE_BF16, 40, 301, {10}, .trained = true});
    assert_embed(*state, (shape){HONE_BF16, HONE_F32, 7, 70, {30}, .trained = true, .accumulate = true});
}

static void refine_replaces_rows_and_gives_x_the_whole_gradient(void **state) {
    enum { TOKENS = 37, WIDTH = 300, ENTRIES = 3 };
    trial *t = *state;
    *t = (trial){{"refine"}};
    hone_launch *launch = &t->call.launch;
    set_input(t, &(shape){.accumulate = true}, HONE_REFINE_X,
              call_tensor(&t->call, HONE_F32, TOKENS, WIDTH, 1), true);
    launch->input[HONE_REFINE_EXACT] = call_tensor(&t->call, HONE_F32, ENTRIES, WIDTH, 1);
    launch->input[HONE_REFINE_IDS] = call_tensor(&t->call, HONE_I32, TOKENS, 1, 0);
    launch->output[0] = call_tensor(&t->call, HONE_F32, TOKENS, WIDTH, 1);
    launch->output_gradient[0] = call_tensor(&t->call, HONE_F32, TOKENS, WIDTH, 1);
    int32_t *ids = tensor_data(launch->input[HONE_REFINE_IDS]);
    matrix x = values(t, launch->input[HONE_REFINE_X]);
    matrix exact = values(t, launch->input[HONE_REFINE_EXACT]);
    matrix y = expect(t, launch->output[0], false);
    for (int i = 0; i < TOKENS; i++) {
        ids[i] = i % 7 - 2;
        for (int j = 0; j < WIDTH; j++)
            *at(y, i, j) = ids[i] >= 0 && ids[i] < ENTRIES ? *at(exact, ids[i], j) : *at(x, i, j);
    }
    add(expect_gradient(t, HONE_REFINE_X), values(t, launch->output_gradient[0]));
    assert_expected(t);
}

int main(void) {
    static trial t;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(linear_takes_every_weight_type_with_few_and_many_tokens, &t),
        cmocka_unit_test_prestate(linear_gives_every_gradient_of_ragged_shapes, &t),
        cmocka_unit_test_prestate(linear_slices_long_inputs_and_tall_weights, &t),
        cmocka_unit_test_prestate(linear_counts_an_unused_output_as_zero_gradient, &t),
        cmocka_unit_test_prestate(linear_gives_lora_gradients_without_the_inputs, &t),
        cmocka_unit_test_prestate(linear_is_not_swamped_by_an_outlier_column, &t),
        cmocka_unit_test_prestate(a_sensitive_forward_in_int8_is_the_one_in_bf16, &t),
        cmocka_unit_test_prestate(linear_keeps_nan_and_infinity_in_their_own_row, &t),
        cmocka_unit_test_prestate(head_loss_is_the_cross_entropy_across_slabs_of_vocabulary, &t),
        cmocka_unit_test_prestate(head_loss_keeps_the_small_gradient_of_a_sure_token, &t),
        cmocka_unit_test_prestate(embed_picks_rows_of_every_type_and_zeros_outside, &t),
        cmocka_unit_test_prestate(embed_sums_the_gradients_of_repeated_ids, &t),
        cmocka_unit_test_prestate(refine_replaces_rows_and_gives_x_the_whole_gradient, &t),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
