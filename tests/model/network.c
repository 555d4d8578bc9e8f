// Networks on models with made-up weights. tests/peers has the comparisons with other implementations.
#include "tests/support/test.h"

#include "llm/model/network_state.h"
#include "plugins/common/dequantize.h"

#include <hone/ops.h>
#include <math.h>

enum { TOKENS = 21 };

typedef struct fixture {
    hone_model *model;
    hone_runtime *runtime;
} fixture;

static int set_up(void **state) {
    static fixture shared;
    hone_error error;
    shared.model = hone_model_invent("tiny-llama", "Q8_0", &error);
    shared.runtime = hone_runtime_new("{\"devices\": [{\"plugin\": \"cpu\", \"threads\": 1}]}", NULL, &error);
    *state = &shared;
    return !shared.model || !shared.runtime;
}

static int tear_down(void **state) {
    fixture *shared = *state;
    hone_runtime_free(shared->runtime);
    hone_model_free(shared->model);
    return 0;
}

static network *new_lora(const fixture *shared, const char *targets, uint64_t seed, hone_error *error) {
    network_options options = {NETWORK_LORA, HONE_PRECISION_F32, 64,          .rank = 4,
                               .alpha = 8,   .targets = targets, .seed = seed};
    return network_new(shared->model, shared->runtime, &options, error);
}

static network *started_lora(const fixture *shared, const char *targets, uint64_t seed) {
    hone_error error;
    network *net = new_lora(shared, targets, seed, &error);
    assert_ok(net && network_initialise(net, &error));
    return net;
}

// The loss after the last of `tokens` ids, which begin at `first` and lie at the cache's row `base`.
static float last_loss(network *net, network_request request, int first, int base) {
    hone_error error;
    request.result = MAX(request.result, NETWORK_LOSSES);
    request.picks = 1;
    const network_pass *pass = network_prepare(net, &request, &error);
    assert_ok(pass);
    for (int i = 0; i < request.tokens; i++) {
        pass->ids[i] = 100 + 7 * (first + i);
        if (request.cached) {
            memcpy(pass->places + i * HONE_PLACE_COLUMNS, (int32_t[]){base, first + i}, 2 * sizeof(int32_t));
        } else {
            memcpy(pass->segments + i * HONE_SEGMENT_COLUMNS, (int32_t[]){0, request.tokens, 0, 0},
                   4 * sizeof(int32_t));
            pass->positions[i] = i;
        }
    }
    pass->picks[0] = request.tokens - 1;
    pass->targets[0] = 5;
    pass->shares[0] = 1;
    assert_ok(network_run(net, &error));
    return pass->results[0];
}

static void a_new_adapter_is_exactly_the_base_model(void **state) {
    network *net = started_lora(*state, "all-linear,token_embd,output", 1);
    float base = last_loss(net, (network_request){.tokens = TOKENS, .without_adapters = true}, 0, 0);
    assert_true(base > 0 && base == last_loss(net, (network_request){.tokens = TOKENS}, 0, 0));
    network_free(net);
}

static hone_adapter *new_adapter(const fixture *shared, const char *targets, uint64_t seed) {
    hone_error error;
    network *net = started_lora(shared, targets, seed);
    hone_adapter *adapter = network_adapter(net, NULL, &error);
    assert_ok(adapter);
    network_free(net);
    return adapter;
}

static void a_is_uniform_as_in_peft_and_follows_from_the_seed_alone(void **state) {
    hone_adapter *adapters[] = {new_adapter(*state, NULL, 1), new_adapter(*state, "down_proj", 1),
                                new_adapter(*state, NULL, 2)};
    const float *a = adapter_find(adapters[0], PART_DOWN, 1)->a;
    enum { COLUMNS = 160, COUNT = 4 * COLUMNS };
    double squares = 0;
    for (int i = 0; i < COUNT; i++) {
        assert_true(fabsf(a[i]) <= 1 / sqrt(COLUMNS));
        squares += a[i] * a[i];
    }
    assert_float_equal(squares / COUNT * 3 * COLUMNS, 1, 0.15);
    assert_memory_equal(a, adapter_find(adapters[1], PART_DOWN, 1)->a, COUNT * sizeof *a);
    assert_memory_not_equal(a, adapter_find(adapters[2], PART_DOWN, 1)->a, COUNT * sizeof *a);
    assert_memory_not_equal(a, adapter_find(adapters[0], PART_DOWN, 0)->a, COUNT * sizeof *a);
    for (size_t i = 0; i < COUNT_OF(adapters); i++)
        hone_adapter_free(adapters[i]);
}

static void targets_take_both_kinds_of_name(void **state) {
    hone_error error;
    hone_adapter *adapter = new_adapter(*state, " attn_q, v_proj,q_proj,lm_head,", 0);
    assert_int_equal(hone_adapter_describe(adapter)->matrices, 5);
    assert_true(adapter_find(adapter, PART_Q, 1) && adapter_find(adapter, PART_V, 0) &&
                adapter_find(adapter, PART_OUTPUT, 0));
    hone_adapter_free(adapter);
    assert_fails(new_lora(*state, "attn_q,qkv_proj", 0, &error), "no matrix named \"qkv_proj\"");
    assert_fails(new_lora(*state, "attn_norm", 0, &error), "ffn_down (down_proj)");
    assert_fails(new_lora(*state, "", 0, &error), "--targets");
}

static void only_matrices_decay_and_spans_do_not_overlap(void **state) {
    const fixture *shared = *state;
    hone_error error;
    network *net = network_new(shared->model, shared->runtime, &(network_options){NETWORK_FULL}, &error);
    assert_ok(net);
    size_t ends[2] = {0};
    size_t undecayed = 0;
    const network_span *span = NULL;
    for (size_t i = 0; (span = network_span_at(net, i)); i++) {
        assert_in_range(span->group, 0, 1);
        assert_true(span->offset >= ends[span->group] &&
                    span->offset * sizeof(float) % HONE_VIEW_ALIGNMENT == 0);
        ends[span->group] = span->offset + span->count;
        undecayed += network_group_at(net, span->group)->decays ? 0 : span->count;
    }
    assert_int_equal(undecayed, 5 * 96);
    assert_int_equal(network_trained_count(net), hone_model_describe(shared->model)->parameters);
    network_free(net);
}

static void read_gradient(const network *net, size_t index, float *values) {
    hone_error error;
    const network_span *span = network_span_at(net, index);
    assert_ok(hone_array_read(network_group_at(net, span->group)->gradients, span->offset * sizeof *values,
                              values, span->count * sizeof *values, &error));
}

// The toy device has memory of its own in small buffers, and leaves the model's ops to the CPU.
static void layers_on_two_devices_give_the_gradients_of_one(void **state) {
    hone_error error;
    fixture split = *(fixture *)*state;
    split.runtime = hone_runtime_new("{\"plugin_dirs\": [\"" TEST_BUILD_DIR "/core\"], \"devices\": ["
                                     "{\"plugin\": \"far\", \"layers\": 1}, {\"plugin\": \"cpu\"}]}",
                                     NULL, &error);
    assert_ok(split.runtime);
    network *nets[] = {started_lora(*state, NULL, 1), started_lora(&split, NULL, 1)};
    for (size_t i = 0; i < COUNT_OF(nets); i++)
        last_loss(nets[i], (network_request){NETWORK_GRADIENTS, 24}, 0, 0);
    enum { SPANS_IN_LAYER = 2 * 7 };
    for (size_t i = 0; network_span_at(nets[0], i); i++) {
        float gradients[2][4 * 160] = {0};
        read_gradient(nets[0], i, gradients[0]);
        read_gradient(nets[1], i, gradients[1]);
        assert_memory_equal(gradients[0], gradients[1], sizeof gradients[0]);
        assert_true(i % 2 == 0 || gradients[0][0] != 0);
        assert_int_equal(network_group_at(nets[1], network_span_at(nets[1], i)->group)->device,
                         i / SPANS_IN_LAYER);
    }
    assert_int_equal(network_group_at(nets[1], 1)->device, 0);
    network_free(nets[0]);
    network_free(nets[1]);
    hone_runtime_free(split.runtime);
}

static void a_pass_does_not_depend_on_those_before_it(void **state) {
    network *net = started_lora(*state, NULL, 1);
    float first = last_loss(net, (network_request){.tokens = TOKENS}, 0, 0);
    last_loss(net, (network_request){.tokens = TOKENS + 3}, 9, 0); // the same plan, with no padding
    assert_true(first == last_loss(net, (network_request){.tokens = TOKENS}, 0, 0));
    for (int i = 0; i < NETWORK_PLANS; i++)
        last_loss(net, (network_request){.tokens = 1 + i / 2, .without_adapters = i % 2}, 0, 0);
    assert_true(first == last_loss(net, (network_request){.tokens = TOKENS}, 0, 0));
    network_free(net);
}

static void a_pass_past_its_budget_is_refused_and_others_go_on(void **state) {
    hone_error error;
    network *net = started_lora(*state, NULL, 1);
    assert_null(
        network_prepare(net, &(network_request){NETWORK_GRADIENTS, 64, 64, .memory_budget = 1000}, &error));
    assert_int_equal(error.status, HONE_NO_MEMORY);
    assert_true(last_loss(net, (network_request){NETWORK_GRADIENTS, TOKENS}, 0, 0) > 0);
    network_free(net);
}

static void a_sequence_goes_on_from_moved_rows_of_the_cache(void **state) {
    hone_error error;
    network *net = started_lora(*state, NULL, 1);
    float packed = last_loss(net, (network_request){.tokens = TOKENS}, 0, 0);
    assert_fails(network_prepare(net, &(network_request){.tokens = 1, .cached = true}, &error),
                 "no KV cache");
    assert_ok(network_set_cache(net, &(network_cache_options){HONE_F32, TOKENS + 3, TOKENS}, &error));
    last_loss(net, (network_request){.tokens = TOKENS - 1, .cached = true}, 0, 3);
    assert_ok(network_move_cache(net, 0, 3, TOKENS - 1, &error));
    assert_float_equal(last_loss(net, (network_request){.tokens = 1, .cached = true}, TOKENS - 1, 0), packed,
                       1e-5);
    assert_fails(network_move_cache(net, 4, 0, TOKENS, &error), "not all in the cache");
    network_free(net);
}

static void made_up_weights_are_as_large_as_real_ones(void **state) {
    (void)state;
    static const char *const types[] = {"F32", "F16", "BF16", "Q8_0", "Q6_K", "Q5_K_M", "Q4_K_M", "Q4_0"};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        hone_error error;
        hone_model *model = hone_model_invent("tiny-qwen3", types[i], &error);
        assert_ok(model);
        for (const model_weight *matrix = NULL; (matrix = model_next_matrix(model, matrix));) {
            float values[8192];
            dequantize_row(matrix->tensor.shape.type, matrix->tensor.data, values, COUNT_OF(values));
            double squares = 0;
            for (size_t j = 0; j < COUNT_OF(values); j++)
                squares += values[j] * values[j];
            assert_float_equal(sqrt(squares / 8192), 0.025, 0.015);
        }
        hone_model_free(model);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_new_adapter_is_exactly_the_base_model),
        cmocka_unit_test(a_is_uniform_as_in_peft_and_follows_from_the_seed_alone),
        cmocka_unit_test(targets_take_both_kinds_of_name),
        cmocka_unit_test(only_matrices_decay_and_spans_do_not_overlap),
        cmocka_unit_test(layers_on_two_devices_give_the_gradients_of_one),
        cmocka_unit_test(a_pass_does_not_depend_on_those_before_it),
        cmocka_unit_test(a_pass_past_its_budget_is_refused_and_others_go_on),
        cmocka_unit_test(a_sequence_goes_on_from_moved_rows_of_the_cache),
        cmocka_unit_test(made_up_weights_are_as_large_as_real_ones),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
