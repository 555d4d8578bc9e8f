// The planner, on a chain of blocks h = wave(h * w * h) * w whose gradient is known in closed form.
#include "fixture.h"

#include <math.h>

enum { WIDTH = 1000, BLOCKS = 8 };
static const hone_shape SHAPE = {HONE_F32, 1, WIDTH};

typedef struct chain {
    hone_runtime *runtime;
    hone_array *weights;
    hone_array *gradient;
    hone_graph *graph;
    hone_value input;
    hone_value loss;
} chain;

typedef struct outcome {
    float loss;
    float gradient[WIDTH];
} outcome;

static float input_at(int i) {
    return 0.9F + 0.0003F * (float)i;
}

static float weight_at(int i) {
    return 1.3F - 0.0002F * (float)i;
}

static hone_value apply(hone_graph *graph, const char *op, hone_value a, hone_value b) {
    return hone_graph_add(graph, &(hone_node){op, {a, b}});
}

static chain start_chain(const char *devices) {
    chain self = {open_runtime(devices)};
    float weights[WIDTH];
    for (int i = 0; i < WIDTH; i++)
        weights[i] = weight_at(i);
    assert_ok(self.weights = hone_array_new(self.runtime, 0, SHAPE, &error));
    assert_ok(self.gradient = hone_array_new(self.runtime, 0, SHAPE, &error));
    assert_ok(hone_array_write(self.weights, 0, weights, sizeof weights, &error));
    assert_ok(self.graph = hone_graph_new(self.runtime, &error));
    self.input = hone_graph_input(self.graph, SHAPE);
    return self;
}

static hone_value trained_weights(const chain *self) {
    return hone_graph_array(self->graph, self->weights, self->gradient);
}

static void end_in_loss(chain *self, hone_value last) {
    self->loss = apply(self->graph, "total", last, 0);
    hone_graph_output(self->graph, self->loss);
}

// The blocks take turns on the first `spread` devices.
static chain make_chain(const char *devices, int spread, int blocks) {
    chain self = start_chain(devices);
    hone_value h = self.input;
    for (int block = 0; block < blocks; block++) {
        hone_graph_block(self.graph, block % spread);
        hone_value w = trained_weights(&self);
        hone_value inner = apply(self.graph, "product", apply(self.graph, "product", h, w), h);
        h = apply(self.graph, "product", apply(self.graph, "wave", inner, 0), w);
    }
    end_in_loss(&self, h);
    return self;
}

static void free_chain(chain *self) {
    hone_graph_free(self->graph);
    hone_array_free(self->weights);
    hone_array_free(self->gradient);
    hone_runtime_free(self->runtime);
    assert_int_equal(far_state()->live_buffers, 0);
    assert_int_equal(far_state()->live_captures, 0);
}

static hone_plan *try_plan(const chain *self, uint64_t budget) {
    return hone_plan_new(self->graph,
                         &(hone_plan_options){sizeof(hone_plan_options), .memory_budget = budget}, &error);
}

static outcome run_plan(const chain *self, hone_plan *plan, int runs) {
    assert_ok(plan);
    float *input = hone_plan_data(plan, self->input);
    for (int i = 0; i < WIDTH; i++)
        input[i] = input_at(i);
    assert_ok(hone_array_clear(self->gradient, &error));
    for (int run = 0; run < runs; run++)
        assert_ok(hone_plan_run(plan, &error));
    outcome result = {*(float *)hone_plan_data(plan, self->loss)};
    assert_ok(hone_array_read(self->gradient, 0, result.gradient, sizeof result.gradient, &error));
    return result;
}

static outcome run_chain(chain self, int runs) {
    hone_plan *plan = try_plan(&self, 0);
    outcome result = run_plan(&self, plan, runs);
    hone_plan_free(plan);
    free_chain(&self);
    return result;
}

static void assert_same_bits(outcome a, outcome b) {
    assert_memory_equal(&a, &b, sizeof a);
}

static void gradients_follow_the_chain_rule_and_add_up_over_runs(void **state) {
    (void)state;
    outcome result = run_chain(make_chain(NEAR, 1, 3), 2);
    double loss = 0;
    for (int i = 0; i < WIDTH; i++) {
        double w = weight_at(i);
        double h = input_at(i);
        double slope = 0;
        for (int block = 0; block < 3; block++) {
            slope = sin(h * h * w) + w * cos(h * h * w) * (2 * h * slope * w + h * h);
            h = sin(h * h * w) * w;
        }
        loss += h;
        assert_true(fabs(result.gradient[i] - 2 * slope) < 1e-4);
    }
    assert_true(fabs(result.loss / loss - 1) < 1e-5);
}

static void a_value_used_twice_by_one_op_gets_both_gradients(void **state) {
    (void)state;
    chain self = start_chain(FAR "," NEAR);
    hone_value wave = apply(self.graph, "wave", trained_weights(&self), 0);
    end_in_loss(&self, apply(self.graph, "product", wave, wave));
    outcome result = run_chain(self, 3);
    for (int i = 0; i < WIDTH; i++)
        assert_true(fabs(result.gradient[i] - 3 * sin(2.0 * weight_at(i))) < 1e-5);
}

static void tighter_budgets_recompute_more_and_change_no_bit(void **state) {
    (void)state;
    chain self = make_chain(NEAR, 1, BLOCKS);
    hone_plan *plan = try_plan(&self, 0);
    outcome expected = run_plan(&self, plan, 1);
    int recomputed = -1;
    int plans = 0;
    for (; plan; plans++) {
        hone_plan_cost cost = *hone_plan_cost_on(plan, 0);
        assert_same_bits(run_plan(&self, plan, 1), expected);
        assert_true(cost.recomputed_blocks > recomputed);
        recomputed = cost.recomputed_blocks;
        hone_plan_free(plan);
        plan = try_plan(&self, cost.array_bytes + cost.working_bytes - 1);
        assert_true(!plan || hone_plan_cost_on(plan, 0)->working_bytes < cost.working_bytes);
    }
    assert_true(plans >= BLOCKS / 2);
    assert_int_equal(error.status, HONE_NO_MEMORY);
    assert_fails(plan, "needs at least");
    free_chain(&self);
}

static void a_deep_graph_fits_in_less_than_a_value_for_each_block(void **state) {
    (void)state;
    enum { DEEP = 40 };
    chain self = make_chain(NEAR, 1, DEEP);
    hone_plan *roomy = try_plan(&self, 0);
    outcome expected = run_plan(&self, roomy, 1);
    hone_plan *tight =
        try_plan(&self, hone_plan_cost_on(roomy, 0)->array_bytes + DEEP * sizeof(float[WIDTH]));
    assert_same_bits(run_plan(&self, tight, 1), expected);
    hone_plan_free(roomy);
    hone_plan_free(tight);
    free_chain(&self);
}

static void working_memory_without_gradients_does_not_grow_with_depth(void **state) {
    (void)state;
    chain self = start_chain(NEAR);
    hone_value h = self.input;
    for (int i = 0; i < 3000; i++)
        h = apply(self.graph, "wave", h, 0);
    end_in_loss(&self, h);
    hone_plan *plan = try_plan(&self, 0);
    assert_ok(plan);
    assert_int_equal(hone_plan_cost_on(plan, 0)->launches, 3001);
    assert_in_range(hone_plan_cost_on(plan, 0)->working_bytes, 2 * sizeof(float[WIDTH]),
                    2 * sizeof(float[WIDTH]) + 256);
    hone_plan_free(plan);
    free_chain(&self);
}

static void nothing_below_the_first_trained_array_has_a_backward(void **state) {
    (void)state;
    chain self = start_chain(NEAR);
    hone_value frozen = apply(self.graph, "twice", apply(self.graph, "twice", self.input, 0), 0);
    end_in_loss(&self, apply(self.graph, "product", frozen, trained_weights(&self)));
    hone_plan *plan = try_plan(&self, 0);
    assert_true(run_plan(&self, plan, 1).gradient[7] == 4 * input_at(7));
    assert_int_equal(hone_plan_cost_on(plan, 0)->launches, 5);
    hone_plan_free(plan);
    free_chain(&self);
}

static void any_split_over_devices_gives_the_same_bits(void **state) {
    (void)state;
    outcome expected = run_chain(make_chain(NEAR, 1, BLOCKS), 3);
    assert_same_bits(run_chain(make_chain(FAR, 1, BLOCKS), 3), expected);
    assert_same_bits(run_chain(make_chain(NEAR "," FAR, 2, BLOCKS), 3), expected);
    assert_same_bits(run_chain(make_chain(FAR "," FAR_1 "," NEAR, 3, BLOCKS), 3), expected);
}

static void an_op_that_a_device_lacks_runs_on_the_cpu_and_is_named_once(void **state) {
    (void)state;
    outcome expected = run_chain(make_chain(NEAR, 1, BLOCKS), 2);
    assert_same_bits(run_chain(make_chain("{\"plugin\": \"far\", \"no_wave\": true}," NEAR, 1, BLOCKS), 2),
                     expected);
    assert_int_equal(count_notes("far:0 does not take these operands for wave, which runs on the CPU"), 1);
    assert_int_equal(count_notes("runs on the CPU"), 1);
}

static int launches_on_first(const char *devices) {
    chain self = make_chain(devices, 1, 2);
    hone_plan *plan = try_plan(&self, 0);
    assert_ok(plan);
    int launches = hone_plan_cost_on(plan, 0)->launches;
    hone_plan_free(plan);
    free_chain(&self);
    return launches;
}

static void a_forward_follows_its_backward_to_the_cpu(void **state) {
    (void)state;
    far_state()->refuses_backward = true;
    int launches = launches_on_first(FAR "," NEAR);
    far_state()->refuses_backward = false;
    assert_int_equal(launches, launches_on_first("{\"plugin\": \"far\", \"no_wave\": true}," NEAR));
    assert_true(launches < launches_on_first(FAR "," NEAR));
}

static void a_capture_that_fails_at_any_call_runs_once_and_says_so_once(void **state) {
    (void)state;
    outcome expected = run_chain(make_chain("{\"plugin\": \"far\", \"graph_capture\": false}", 1, 2), 4);
    int call = 1;
    for (;; call++) {
        *far_state() = (toy_state){.fail_at_call = call};
        assert_same_bits(run_chain(make_chain(FAR, 1, 2), 4), expected);
        if (far_state()->fail_at_call)
            break;
        assert_int_equal(count_notes("could not capture"), 1);
    }
    assert_true(call > 16);
    assert_int_equal(count_notes("could not capture"), 0);
    assert_true(far_state()->replays >= 3);
    *far_state() = (toy_state){0};
}

static void a_replay_that_fails_is_an_error_and_is_not_repeated(void **state) {
    (void)state;
    chain self = start_chain(FAR);
    hone_value counter = hone_graph_array(self.graph, self.gradient, NULL);
    apply(self.graph, "bump", counter, 0);
    end_in_loss(&self, counter);
    hone_plan *plan = try_plan(&self, 0);
    float count = run_plan(&self, plan, 2).gradient[0];
    assert_true(count == 2);
    far_state()->fail_replay = true;
    assert_fails(hone_plan_run(plan, &error), "far:0: the replay broke");
    far_state()->fail_replay = false;
    assert_ok(hone_array_read(self.gradient, 0, &count, sizeof count, &error));
    assert_true(count == 3);
    hone_plan_free(plan);
    free_chain(&self);
}

static void plans_share_an_arena_and_survive_its_growth(void **state) {
    (void)state;
    chain self = make_chain(FAR, 1, BLOCKS);
    int allocations = far_state()->allocations;
    hone_plan *large = try_plan(&self, 0);
    assert_ok(large);
    hone_plan *small = try_plan(&self, hone_plan_cost_on(large, 0)->working_bytes);
    assert_int_equal(far_state()->allocations, allocations);
    outcome expected = run_plan(&self, small, 2);
    assert_same_bits(run_plan(&self, large, 2), expected);
    allocations = far_state()->allocations;
    assert_same_bits(run_plan(&self, small, 2), expected);
    assert_same_bits(run_plan(&self, large, 2), expected);
    assert_int_equal(far_state()->allocations, allocations);
    hone_plan_free(small);
    hone_plan_free(large);
    free_chain(&self);
}

static void data_is_uploaded_once_however_often_it_is_wrapped(void **state) {
    (void)state;
    static const float data[WIDTH] = {3, 4};
    chain self = start_chain(FAR);
    hone_array *wrapped = hone_array_wrap(self.runtime, SHAPE, data, &error);
    hone_array *again = hone_array_wrap(self.runtime, SHAPE, data, &error);
    end_in_loss(&self, apply(self.graph, "product", hone_graph_array(self.graph, wrapped, NULL),
                             hone_graph_array(self.graph, again, NULL)));
    hone_plan *plan = try_plan(&self, 0);
    int uploads = far_state()->uploads;
    assert_true(run_plan(&self, plan, 3).loss == 25);
    assert_int_equal(far_state()->uploads, uploads + 1);
    hone_plan_free(plan);
    hone_array_free(again);
    assert_fails(hone_array_clear(wrapped, &error), "read-only");
    hone_array_free(wrapped);
    free_chain(&self);
}

static void a_change_in_place_reaches_home_and_outdates_copies_of_views(void **state) {
    (void)state;
    chain self = start_chain(FAR "," NEAR);
    hone_array *view = hone_array_view(self.gradient, 256, (hone_shape){HONE_F32, 1, 10}, &error);
    hone_value whole = hone_graph_array(self.graph, self.gradient, NULL);
    hone_graph_block(self.graph, 1);
    apply(self.graph, "total", whole, 0);
    apply(self.graph, "bump", hone_graph_array(self.graph, view, NULL), 0);
    end_in_loss(&self, whole);
    hone_plan *plan = try_plan(&self, 0);
    outcome result = run_plan(&self, plan, 2);
    assert_true(result.loss == 20 && result.gradient[63] == 0 && result.gradient[64] == 2);
    hone_plan_free(plan);
    hone_array_free(view);
    free_chain(&self);
}

static void refuse(const hone_node *node, const char *words) {
    chain self = start_chain(NEAR);
    hone_node on_weights = *node;
    for (int i = 0; i < HONE_MAX_INPUTS; i++)
        on_weights.input[i] = node->input[i] ? trained_weights(&self) : 0;
    end_in_loss(&self, hone_graph_add(self.graph, &on_weights));
    assert_fails(try_plan(&self, 0), words);
    free_chain(&self);
}

static void what_cannot_be_computed_rightly_is_refused(void **state) {
    (void)state;
    refuse(&(hone_node){"floor", {1}}, "op floor has no gradient for its input 0");
    refuse(&(hone_node){"twice", {1}}, "near:0 has no backward kernel for twice");
    refuse(&(hone_node){"product", {1, 1}, {[PRODUCT_BOOST] = 2}}, "only an older kernel for product");
    refuse(&(hone_node){"product", {1, 1}, {0, 2}}, "attribute that it does not have");
    refuse(&(hone_node){"product", {1}}, "op product: input 1 is missing");
    refuse(&(hone_node){"conjure", {1}}, "no op \"conjure\"");
    refuse(&(hone_node){"embed", {1, 1}}, "op embed: ids cannot be F32");
    refuse(&(hone_node){"linear", {1, 1, 1}}, "op linear: the addend is 1 x 1000, and must be 1 x 1");
    refuse(&(hone_node){"attention", {1, 1, 1, 1}, {64}}, "1000 is no multiple of 64");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gradients_follow_the_chain_rule_and_add_up_over_runs),
        cmocka_unit_test(a_value_used_twice_by_one_op_gets_both_gradients),
        cmocka_unit_test(tighter_budgets_recompute_more_and_change_no_bit),
        cmocka_unit_test(a_deep_graph_fits_in_less_than_a_value_for_each_block),
        cmocka_unit_test(working_memory_without_gradients_does_not_grow_with_depth),
        cmocka_unit_test(nothing_below_the_first_trained_array_has_a_backward),
        cmocka_unit_test(any_split_over_devices_gives_the_same_bits),
        cmocka_unit_test(an_op_that_a_device_lacks_runs_on_the_cpu_and_is_named_once),
        cmocka_unit_test(a_forward_follows_its_backward_to_the_cpu),
        cmocka_unit_test(a_capture_that_fails_at_any_call_runs_once_and_says_so_once),
        cmocka_unit_test(a_replay_that_fails_is_an_error_and_is_not_repeated),
        cmocka_unit_test(plans_share_an_arena_and_survive_its_growth),
        cmocka_unit_test(data_is_uploaded_once_however_often_it_is_wrapped),
        cmocka_unit_test(a_change_in_place_reaches_home_and_outdates_copies_of_views),
        cmocka_unit_test(what_cannot_be_computed_rightly_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
