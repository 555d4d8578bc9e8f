// What `hone check` alone does not show of "linear" and "head_loss", on the stand-in's $STANDIN_CARD.
#include "tests/support/test.h"

#include "core/runtime.h"
#include "core/support/memory.h"
#include "plugins/gpu/device.h"
#include <hone/check.h>
#include <hone/graph.h>
#include <hone/ops.h>
#include <math.h>

static hone_error error;

typedef struct fixture {
    hone_runtime *runtime;
    hone_graph *graph;
    hone_plan *plan;
    hone_array *arrays[8];
    size_t count;
} fixture;

static int open_card(void **state) {
    fixture *self = *state = test_calloc(1, sizeof *self);
    const char *config = "{\"devices\": [{\"plugin\": \"cuda\", \"vendor_gemm\": false}]}";
    assert_ok(self->runtime = hone_runtime_new(config, NULL, &error));
    assert_ok(self->graph = hone_graph_new(self->runtime, &error));
    return 0;
}

static int close_card(void **state) {
    fixture *self = *state;
    hone_plan_free(self->plan);
    hone_graph_free(self->graph);
    for (size_t i = 0; i < self->count; i++)
        hone_array_free(self->arrays[i]);
    hone_runtime_free(self->runtime);
    test_free(self);
    return 0;
}

static gpu_device *device_of(const fixture *self) {
    return self->runtime->devices[0].handle;
}

static bool expect_pass(void *user, const hone_check_result *result) {
    ++*(int *)user;
    if (result->outcome != HONE_CHECK_PASSED)
        fail_msg("%s, %s: %s is off by %g", result->op, result->operands, result->worst, result->error);
    return true;
}

static void assert_check_passes(const fixture *self, const char *op) {
    int results = 0;
    hone_check_options options = {sizeof options, op, HONE_PRECISION_BF16, .user = &results, expect_pass};
    hone_runtime *reference = hone_runtime_new(HONE_CHECK_REFERENCE, NULL, &error);
    assert_ok(reference && hone_check(self->runtime, reference, &options, &error));
    assert_true(results > 0);
    hone_runtime_free(reference);
}

// Such a device also gives each thread of a product with few tokens its most rows, and splits no sum.
static void a_small_device_takes_large_operands_in_pieces(void **state) {
    device_of(*state)->largest_span = 64 << 10;
    device_of(*state)->full_groups = 1;
    assert_check_passes(*state, "linear");
    assert_check_passes(*state, "head_loss");
}

// Zeros, without data.
static hone_array *add_array(fixture *self, hone_shape shape, const void *data) {
    hone_array *array = self->arrays[self->count++] = hone_array_new(self->runtime, 0, shape, &error);
    assert_ok(array && (!data || hone_array_write(array, 0, data, hone_shape_bytes(shape), &error)));
    return array;
}

static hone_value add_value(fixture *self, hone_shape shape, const void *data, hone_array *gradient) {
    return hone_graph_array(self->graph, add_array(self, shape, data), gradient);
}

static hone_value add_constant(fixture *self, int64_t rows, int64_t columns, float value) {
    float *data = test_malloc(rows * columns * sizeof *data);
    for (int64_t i = 0; i < rows * columns; i++)
        data[i] = value;
    hone_value constant = add_value(self, (hone_shape){HONE_F32, rows, columns}, data, NULL);
    test_free(data);
    return constant;
}

static const float *run_in_bf16(fixture *self, const hone_node *node) {
    hone_value output = hone_graph_add(self->graph, node);
    hone_graph_output(self->graph, output);
    hone_plan_options options = {sizeof options, HONE_PRECISION_BF16};
    assert_ok((self->plan = hone_plan_new(self->graph, &options, &error)) &&
              hone_plan_run(self->plan, &error));
    return hone_plan_data(self->plan, output);
}

static void assert_close(double got, double expected, double tolerance) {
    if (!(fabs(got / expected - 1) <= tolerance))
        fail_msg("%g is not %g", got, expected);
}

// The logits are 24 and 0, so the target's probability rounds to one even in f32.
static void a_sure_token_keeps_its_small_loss_and_gradient(void **state) {
    fixture *self = *state;
    hone_shape x = {HONE_F32, 1, 2}, weight = {HONE_F32, 2, 2};
    hone_array *dx = add_array(self, x, NULL);
    hone_array *dweight = add_array(self, weight, NULL);
    const float *loss =
        run_in_bf16(self, &(hone_node){"head_loss",
                                       {add_value(self, x, (float[]){24, 0}, dx),
                                        add_value(self, weight, (float[]){1, 0, 0, 1}, dweight),
                                        add_value(self, (hone_shape){HONE_I32, 1, 1}, NULL, NULL),
                                        add_constant(self, 1, 1, 1)}});
    float got[4];
    double other = exp(-24);
    assert_close(*loss, other, 1e-4);
    assert_ok(hone_array_read(dx, 0, got, hone_shape_bytes(x), &error));
    assert_close(got[0], -other, 1e-4);
    assert_close(got[1], other, 1e-4);
    assert_ok(hone_array_read(dweight, 0, got, hone_shape_bytes(weight), &error));
    assert_close(got[0], -24 * other, 1e-2);
    assert_close(got[2], 24 * other, 1e-2);
}

static void an_adapter_smaller_than_the_rounding_of_its_weight_still_counts(void **state) {
    enum { TOKENS = 9, SIDE = 128 };
    fixture *self = *state;
    const float update = 0x1p-13F;
    const float *y =
        run_in_bf16(self, &(hone_node){"linear",
                                       {[HONE_LINEAR_X] = add_constant(self, TOKENS, SIDE, 1),
                                        [HONE_LINEAR_WEIGHT] = add_constant(self, SIDE, SIDE, 1),
                                        [HONE_LINEAR_LORA_A] = add_constant(self, 1, SIDE, 1),
                                        [HONE_LINEAR_LORA_B] = add_constant(self, SIDE, 1, update)},
                                       {[HONE_LINEAR_LORA_SCALE] = 1}});
    double change = 0;
    for (int i = 0; i < SIDE; i++)
        change += y[i] - SIDE;
    assert_close(change / (SIDE * SIDE), update, 0.05);
}

#define ON_CARD(test) cmocka_unit_test_setup_teardown(test, open_card, close_card)

// An argument is a pattern of tests to leave out.
int main(int count, char **arguments) {
    cmocka_set_skip_filter(count > 1 ? arguments[1] : NULL);
    const struct CMUnitTest tests[] = {
        ON_CARD(a_small_device_takes_large_operands_in_pieces),
        ON_CARD(a_sure_token_keeps_its_small_loss_and_gradient),
        ON_CARD(an_adapter_smaller_than_the_rounding_of_its_weight_still_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
