#include "tests/support/test.h"

#include "core/support/memory.h"
#include "llm/base/random.h"
#include "llm/export/fit.h"
#include "llm/export/quantize.h"

enum { COUNT = 256 * 64 };

static const struct {
    hone_type type;
    int bits;
} types[] = {{HONE_Q4_0, 4}, {HONE_Q4_K, 4}, {HONE_Q5_0, 5}, {HONE_Q5_1, 5},
             {HONE_Q5_K, 5}, {HONE_Q6_K, 6}, {HONE_Q8_0, 8}};

static float values[COUNT], decoded[COUNT], encoded[COUNT];

static double round_trip_error(hone_type type) {
    assert_true(quantize_row(type, values, encoded, COUNT));
    dequantize_row(type, encoded, decoded, COUNT);
    double sum = 0;
    for (int i = 0; i < COUNT; i++)
        sum += pow(decoded[i] - values[i], 2);
    return sqrt(sum / COUNT);
}

// 32 normal values span about +-2.35. Plain rounding over that range errs by a step / sqrt(12).
static void each_type_beats_plain_rounding(void **state) {
    (void)state;
    random_stream stream = {1};
    for (int i = 0; i < COUNT; i++)
        values[i] = (float)(0.05 * random_normal(&stream));
    for (size_t i = 0; i < COUNT_OF(types); i++)
        assert_true(round_trip_error(types[i].type) < 0.05 * 4.9 / (1 << types[i].bits) / sqrt(12));
}

static void constant_blocks_keep_their_value(void **state) {
    (void)state;
    static const float constants[] = {0, 1e-30f, 0.75f, -3};
    for (size_t c = 0; c < COUNT_OF(constants); c++) {
        for (int i = 0; i < COUNT; i++)
            values[i] = constants[c];
        for (size_t i = 0; i < COUNT_OF(types); i++)
            assert_true(round_trip_error(types[i].type) < 1e-3 * fabsf(constants[c]) + 1e-20);
    }
}

static void values_that_a_type_cannot_hold_are_refused(void **state) {
    (void)state;
    static const float wrong[] = {NAN, -INFINITY, 9e8f};
    memset(values, 0, sizeof values);
    for (size_t w = 0; w < COUNT_OF(wrong); w++) {
        values[100] = wrong[w];
        assert_false(quantize_row(HONE_F16, values, encoded, 256));
        for (size_t i = 0; i < COUNT_OF(types); i++)
            assert_false(quantize_row(types[i].type, values, encoded, 256));
    }
}

static void halves_round_to_nearest_with_ties_to_even(void **state) {
    (void)state;
    for (uint32_t half = 0; half < 0x7bff; half++) {
        float middle = (float_from_half(half) + float_from_half(half + 1)) / 2;
        assert_int_equal(half_from_float(-float_from_half(half)), half | 0x8000);
        assert_int_equal(half_from_float(nextafterf(middle, 0)), half);
        assert_int_equal(half_from_float(middle), half + half % 2);
        assert_int_equal(half_from_float(nextafterf(middle, INFINITY)), half + 1);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_type_beats_plain_rounding),
        cmocka_unit_test(constant_blocks_keep_their_value),
        cmocka_unit_test(values_that_a_type_cannot_hold_are_refused),
        cmocka_unit_test(halves_round_to_nearest_with_ties_to_even),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
