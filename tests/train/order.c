// The shuffle, and where steps end.
#include "llm/train/order.h"
#include "tests/support/test.h"

#include <stdlib.h>

enum { LENGTH = 10 };

static hone_error error;

static hone_data *invent(void **model, uint64_t sequences) {
    hone_data *data = hone_data_invent(*model, sequences, LENGTH, &error);
    assert_ok(data);
    return data;
}

static void every_epoch_is_a_permutation_whatever_the_count(void **model) {
    static const uint64_t counts[] = {1, 2, 3, 15, 16, 17, 64, 65, 1000, 4097};
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        hone_data *data = invent(model, counts[i]);
        order walk = {data, true, 7};
        uint64_t *met = test_calloc(counts[i], sizeof *met);
        for (uint64_t place = 0; place < 3 * counts[i]; place++) {
            uint64_t index = order_index(&walk, place);
            assert_true(index < counts[i]);
            assert_int_equal(met[index]++, place / counts[i]);
        }
        test_free(met);
        hone_data_free(data);
    }
}

static void any_two_sequences_are_equally_likely_to_come_first(void **model) {
    enum { COUNT = 7, PAIRS = COUNT * (COUNT - 1), EACH = 200 };
    hone_data *data = invent(model, COUNT);
    order walk = {data, true};
    int seen[COUNT][COUNT] = {0};
    for (uint64_t epoch = 0; epoch < (uint64_t)PAIRS * EACH; epoch++)
        seen[order_index(&walk, epoch * COUNT)][order_index(&walk, epoch * COUNT + 1)]++;
    double chi_squared = 0;
    for (int first = 0; first < COUNT; first++)
        for (int second = 0; second < COUNT; second++)
            chi_squared += (first != second) * (seen[first][second] - EACH) * (seen[first][second] - EACH);
    assert_true(chi_squared / EACH < 74.7); // the 99.9th percentile, with 41 degrees of freedom
    hone_data_free(data);
}

static void steps_hold_whole_sequences_of_one_epoch(void **model) {
    hone_data *data = invent(model, 7);
    order walk = {data, .end = 11};
    static const uint64_t ends[] = {3, 6, 7, 10, 11};
    uint64_t place = 0;
    for (size_t i = 0; i < sizeof ends / sizeof *ends; i++) {
        assert_ok(order_advance(&walk, 4 * LENGTH - 1, &place, &error));
        assert_int_equal(place, ends[i]);
    }
    int64_t steps;
    assert_ok(order_count_steps(&walk, 4 * LENGTH - 1, &steps, &error));
    assert_int_equal(steps, 5);
    assert_ok(order_count_steps(&walk, 1, &steps, &error));
    assert_int_equal(steps, 11);
    walk.end = 7 * UINT64_C(1000000000);
    assert_ok(order_count_steps(&walk, 4 * LENGTH - 1, &steps, &error));
    assert_int_equal(steps, 3 * INT64_C(1000000000));
    hone_data_free(data);
}

static int make_model(void **model) {
    *model = hone_model_invent("tiny-qwen2", "Q8_0", &error);
    return !*model;
}

static int free_model(void **model) {
    hone_model_free(*model);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_epoch_is_a_permutation_whatever_the_count),
        cmocka_unit_test(any_two_sequences_are_equally_likely_to_come_first),
        cmocka_unit_test(steps_hold_whole_sequences_of_one_epoch),
    };
    return cmocka_run_group_tests(tests, make_model, free_model);
}
