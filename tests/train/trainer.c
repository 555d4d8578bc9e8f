// The trainer as a program that embeds it sees it, and the work that passes save.
#include "llm/model/adapter.h"
#include "llm/train/batch.h"
#include "tests/support/test.h"

#include <hone/train.h>

enum { LENGTH = 6 };

static hone_error error;
static hone_runtime *runtime;
static hone_model *model;

static bool stop_at_every_fifth_chance(void *user, hone_train_event event, const hone_train_progress *now) {
    (void)now;
    return event != HONE_TRAIN_WORKING || ++*(int *)user % 5;
}

// Three passes a step and two a validation, so that the stops fall inside both.
static hone_adapter *train(hone_train_callback *callback, int *stops) {
    hone_data *data = hone_data_invent(model, 9, LENGTH, &error);
    hone_data *validation = hone_data_invent(model, 2, LENGTH, &error);
    assert_ok(data && validation);
    hone_train_options options = {
        sizeof options,          .rank = 2, .steps = 3, .step_tokens = 3 * LENGTH, .pass_tokens = LENGTH,
        .validation = validation};
    hone_trainer *trainer = hone_trainer_new(model, runtime, data, &options, &error);
    assert_ok(trainer);
    for (int chances = 0; !hone_trainer_run(trainer, callback, &chances, &error); ++*stops)
        assert_int_equal(error.status, HONE_CANCELLED);
    assert_true(hone_trainer_progress(trainer)->validated);
    hone_adapter *adapter = hone_trainer_adapter(trainer, &error);
    assert_ok(adapter);
    hone_trainer_free(trainer);
    hone_data_free(validation);
    hone_data_free(data);
    return adapter;
}

static void a_run_cancelled_between_passes_goes_on_to_the_same_bits(void **state) {
    (void)state;
    int stops = 0;
    hone_adapter *steady = train(NULL, &stops), *stopped = train(stop_at_every_fifth_chance, &stops);
    assert_true(stops >= 3);
    for (size_t i = 0; i < steady->pairs.count; i++) {
        const adapter_pair *a = &steady->pairs.items[i], *b = &stopped->pairs.items[i];
        assert_true(a->b[0] != 0);
        assert_memory_equal(a->a, b->a, sizeof(float) * a->rank * a->columns);
        assert_memory_equal(a->b, b->b, sizeof(float) * a->rank * a->rows);
    }
    hone_adapter_free(steady);
    hone_adapter_free(stopped);
}

static void options_out_of_range_are_refused_by_name(void **state) {
    (void)state;
    hone_data *data = hone_data_invent(model, 1, LENGTH, &error);
    const struct {
        hone_train_options options;
        const char *words;
    } cases[] = {
        {{sizeof(hone_train_options), .rate = -0.5}, "rate is -0.5"},
        {{sizeof(hone_train_options), .rank = HONE_TRAIN_NONE}, "rank is -1"},
        {{sizeof(hone_train_options), .schedule = 9}, "schedule is 9"},
        {{sizeof(hone_train_options), .resume = true}, "needs the output"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(hone_trainer_new(model, runtime, data, &cases[i].options, &error), cases[i].words);
    hone_data_free(data);
}

static bool count_pass(void *user, const hone_plan *plan, hone_error *unused) {
    (void)plan, (void)unused;
    ++*(int *)user;
    return true;
}

static void a_shared_beginning_takes_room_in_a_pass_once(void **state) {
    (void)state;
    enum { SHARED = 20, OWN = 2, ROWS = 3 };
    int32_t ids[ROWS][SHARED + OWN] = {0}, targets[SHARED + OWN] = {0};
    batch_row items[ROWS];
    for (int i = 0; i < SHARED + OWN - 1; i++)
        targets[i] = HONE_NO_LOSS;
    for (int row = 0; row < ROWS; row++) {
        ids[row][SHARED] = row;
        items[row] = (batch_row){ids[row], targets, SHARED + OWN, SHARED + OWN - 1, 1};
    }
    batch rows = {.rows = {items, ROWS}, .labelled = ROWS};
    int passes = 0;
    double loss = 0;
    network *net = network_new(model, runtime, &(network_options){.context = SHARED + OWN}, &error);
    batch_runner runner = {net, {NETWORK_LOSSES, SHARED + ROWS * OWN}, count_pass, &passes};
    assert_ok(net && batch_run(&rows, &runner, &loss, &error));
    assert_int_equal(passes, 1);
    network_free(net);
}

static int open_both(void **state) {
    (void)state;
    runtime = hone_runtime_new("{\"devices\": [{\"plugin\": \"cpu\", \"threads\": 1}]}", NULL, &error);
    model = hone_model_invent("tiny-qwen2", "Q8_0", &error);
    return !runtime || !model;
}

static int close_both(void **state) {
    (void)state;
    hone_model_free(model);
    hone_runtime_free(runtime);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_run_cancelled_between_passes_goes_on_to_the_same_bits),
        cmocka_unit_test(options_out_of_range_are_refused_by_name),
        cmocka_unit_test(a_shared_beginning_takes_room_in_a_pass_once),
    };
    return cmocka_run_group_tests(tests, open_both, close_both);
}
