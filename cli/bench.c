// hone bench: the speed of training, of reading a prompt and of generating.
#include "commands.h"

#include "core/support/report.h"
#include "json_lines.h"
#include "setup.h"
#include "terminal.h"
#include <hone/bench.h>

enum { USUAL_CONTEXT = 512, USUAL_GENERATED = 64 };

// In the order of --test's choices.
typedef enum bench_test { TEST_ALL, TEST_TRAIN, TEST_PROMPT, TEST_GENERATE, TEST_COUNT } bench_test;
static const char *const test_names[TEST_COUNT] = {"all", "train", "prompt", "generate"};

static bool open_model(const options *given, loaded_model *loaded, hone_error *error) {
    if (given->model.given == given->shape.given)
        return HONE_FAIL(error, WRONG_USAGE,
                         "give either -m MODEL or --shape NAME, such as --shape qwen3-0.6b");
    if (given->model.given && given->type.given)
        return HONE_FAIL(error, WRONG_USAGE, "--type goes with --shape; a model is timed as it is stored");
    if (given->model.given)
        return setup_model(given, loaded, error);
    loaded->model =
        hone_model_invent(given->shape.text, given->type.given ? given->type.text : "Q4_K_M", error);
    return loaded->model != NULL;
}

static bool measure(const options *given, const loaded_model *loaded, hone_runtime *runtime, bench_test test,
                    hone_speed *speed, hone_error *error) {
    int context = (int)integer_or(&given->timed_context, USUAL_CONTEXT);
    if (test == TEST_TRAIN) {
        hone_train_options training = setup_train_options(given, loaded);
        training.steps = given->rounds.integer;
        return hone_bench_training(loaded->model, runtime, context, &training, speed, error);
    }
    int generated = (int)integer_or(&given->timed_tokens, USUAL_GENERATED);
    hone_generator_options usual = setup_generator_options(given, loaded, NULL);
    hone_bench_options inference = {
        .size = sizeof inference,
        .tokens = test == TEST_PROMPT ? context : generated,
        .pass_tokens = test == TEST_PROMPT ? usual.pass_tokens : 1,
        .depth = (int)given->depth.integer,
        .rounds = (int)given->rounds.integer,
        .precision = usual.precision,
        .cache_type = usual.cache_type,
        .memory_budget = usual.memory_budget,
    };
    return hone_bench_inference(loaded->model, runtime, &inference, speed, error);
}

static bool print_json(bench_test test, const hone_speed *speed, int64_t depth, const hone_model *model,
                       hone_error *error) {
    line_begin(test_names[test]);
    line_integer("model_bytes", (int64_t)hone_model_describe(model)->bytes);
    line_integer("tokens", speed->tokens);
    line_integer("rounds", speed->rounds);
    line_number("tokens_per_second", speed->tokens_per_second);
    line_number("best_tokens_per_second", speed->best_tokens_per_second);
    if (test == TEST_TRAIN) {
        line_integer("peak_bytes", (int64_t)speed->peak_bytes);
        line_integer("forecast_bytes", (int64_t)speed->forecast_bytes);
        line_integer("recomputed_blocks", speed->recomputed_blocks);
    } else {
        line_integer("depth", depth);
    }
    return line_end(error);
}

static bool print_text(bench_test test, const hone_speed *speed, int64_t depth, hone_error *error) {
    terminal_print("%-8s %9.1f tokens/s (best %.1f), %d x %d tokens", test_names[test],
                   speed->tokens_per_second, speed->best_tokens_per_second, speed->rounds, speed->tokens);
    if (test == TEST_TRAIN)
        terminal_print(", peak memory %s (forecast %s)", size_text(speed->peak_bytes).text,
                       size_text(speed->forecast_bytes).text);
    else if (depth)
        terminal_print(" after %d", (int)depth);
    if (speed->recomputed_blocks)
        terminal_print(", %d blocks recomputed", speed->recomputed_blocks);
    terminal_print("\n");
    return terminal_check(error);
}

bool command_bench(const options *given, hone_error *error) {
    loaded_model loaded = {0};
    hone_runtime *runtime = open_model(given, &loaded, error) ? setup_runtime(given, error) : NULL;
    bool ok = runtime != NULL;
    if (ok) {
        const hone_model_info *info = hone_model_describe(loaded.model);
        terminal_note("model: %s, %.1f million parameters in %s", info->name, (double)info->parameters / 1e6,
                      size_text(info->bytes).text);
    }
    for (bench_test test = TEST_TRAIN; ok && test < TEST_COUNT; test++) {
        hone_speed speed;
        if (given->test.integer == TEST_ALL || given->test.integer == test)
            ok = measure(given, &loaded, runtime, test, &speed, error) &&
                 (given->json.on ? print_json(test, &speed, given->depth.integer, loaded.model, error)
                                 : print_text(test, &speed, given->depth.integer, error));
    }
    hone_runtime_free(runtime);
    loaded_model_free(&loaded);
    return ok;
}
