// How often each token is chosen, against probabilities worked out by hand.
#include "tests/support/test.h"

#include "llm/generate/sampler.h"

static hone_error error;

enum { VOCABULARY = 200, LIKELY = 4, DRAWS = 10000 };

// These four have probabilities of 0.5, 0.25, 0.15 and 0.1, and the rest next to none.
static const int32_t likely[LIKELY] = {150, 3, 199, 70};

static void fill(float *logits) {
    static const double probabilities[LIKELY] = {0.5, 0.25, 0.15, 0.1};
    for (int id = 0; id < VOCABULARY; id++)
        logits[id] = -60 + (float)id / 10;
    for (int i = 0; i < LIKELY; i++)
        logits[likely[i]] = (float)log(probabilities[i]);
}

// `weights` need not sum to 1. A token of no weight must never come.
static void check_shares(hone_answer_options options, const token_list *before, const double *weights) {
    sampler *choose = sampler_new(&options, VOCABULARY, &error);
    assert_ok(choose);
    random_stream random = {1};
    int counts[VOCABULARY] = {0};
    for (int i = 0; i < DRAWS; i++) {
        float logits[VOCABULARY];
        int32_t id = 0;
        fill(logits);
        assert_ok(sampler_next(choose, logits, before, &random, &id, &error));
        counts[id]++;
    }
    double total = weights[0] + weights[1] + weights[2] + weights[3];
    for (int i = 0; i < LIKELY; i++) {
        double share = weights[i] / total;
        assert_true(fabs(counts[likely[i]] - DRAWS * share) <= 4 * sqrt(DRAWS * share * (1 - share)));
    }
    sampler_free(choose);
}

#define CHECK(weights, ...) check_shares((hone_answer_options){__VA_ARGS__}, &(token_list){0}, weights)
#define WEIGHTS(...) ((const double[LIKELY]){__VA_ARGS__})

static void no_temperature_is_greedy(void **state) {
    (void)state;
    CHECK(WEIGHTS(1), .top_k = 3);
}

static void temperature_raises_probabilities_to_a_power(void **state) {
    (void)state;
    CHECK(WEIGHTS(50, 25, 15, 10), .temperature = 1);
    CHECK(WEIGHTS(2500, 625, 225, 100), .temperature = 0.5);
}

static void top_k_keeps_the_likeliest(void **state) {
    (void)state;
    CHECK(WEIGHTS(50, 25, 15), .temperature = 1, .top_k = 3);
    CHECK(WEIGHTS(50, 25, 15, 10), .temperature = 1, .top_k = INT32_MAX);
}

static void top_p_keeps_the_fewest_that_reach_it(void **state) {
    (void)state;
    CHECK(WEIGHTS(50, 25), .temperature = 1, .top_p = 0.7);
    CHECK(WEIGHTS(50, 25, 15), .temperature = 1, .top_p = 0.8);
    CHECK(WEIGHTS(1), .temperature = 1, .top_p = 1e-9);
    // After top-k the two are 0.83 of what is left.
    CHECK(WEIGHTS(50, 25), .temperature = 1, .top_k = 3, .top_p = 0.8);
}

static void min_p_is_relative_to_the_likeliest_before_temperature(void **state) {
    (void)state;
    CHECK(WEIGHTS(2500, 625, 225), .temperature = 0.5, .min_p = 0.25);
    CHECK(WEIGHTS(1), .temperature = 1, .min_p = 1);
}

static void a_recent_token_is_penalised_once(void **state) {
    (void)state;
    // Doubling a negative logit squares its probability.
    token_list before = {(int32_t[]){likely[1], likely[0], likely[0]}, 3};
    hone_answer_options options = {.temperature = 1, .repeat_penalty = 2, .repeat_last_n = 2};
    check_shares(options, &before, WEIGHTS(25, 25, 15, 10));
    options.repeat_last_n = -1;
    check_shares(options, &before, WEIGHTS(25, 6.25, 15, 10));
}

static void logits_that_are_not_numbers_are_an_error(void **state) {
    (void)state;
    sampler *choose = sampler_new(&(hone_answer_options){.temperature = 1}, 2, &error);
    int32_t id;
    assert_fails(
        sampler_next(choose, (float[]){NAN, NAN}, &(token_list){0}, &(random_stream){0}, &id, &error),
        "not a number");
    sampler_free(choose);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_temperature_is_greedy),
        cmocka_unit_test(temperature_raises_probabilities_to_a_power),
        cmocka_unit_test(top_k_keeps_the_likeliest),
        cmocka_unit_test(top_p_keeps_the_fewest_that_reach_it),
        cmocka_unit_test(min_p_is_relative_to_the_likeliest_before_temperature),
        cmocka_unit_test(a_recent_token_is_penalised_once),
        cmocka_unit_test(logits_that_are_not_numbers_are_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
