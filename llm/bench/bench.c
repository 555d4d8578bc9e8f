#include <hone/bench.h>

#include "core/support/report.h"
#include "llm/base/clock.h"
#include "llm/base/random.h"
#include "llm/generate/generator.h"

#include <hone/ops.h>

enum { USUAL_ROUNDS = 3, WARM_UP_TOKENS = 16 };

typedef struct timing {
    hone_speed *speed;
    double seconds;
    const hone_listener *listener;
    int64_t rounds; // that are wanted
    int untimed;    // steps of training before them
} timing;

static void count_round(timing *timer, int tokens, double seconds) {
    hone_speed *speed = timer->speed;
    timer->seconds += seconds;
    speed->tokens = tokens;
    speed->rounds++;
    speed->tokens_per_second = (double)tokens * speed->rounds / timer->seconds;
    speed->best_tokens_per_second = MAX(speed->best_tokens_per_second, tokens / seconds);
}

static bool report_rounds(const timing *timer, hone_error *error) {
    return report_progress(timer->listener, "timing", (uint64_t)timer->speed->rounds, (uint64_t)timer->rounds,
                           error);
}

// ---- Training ----

static bool watch_training(void *user, hone_train_event event, const hone_train_progress *progress) {
    timing *timer = user;
    if (event == HONE_TRAIN_STEPPED && progress->step > timer->untimed)
        count_round(timer, progress->tokens, progress->seconds);
    timer->speed->peak_bytes = progress->peak_bytes;
    hone_error unused; // the trainer reports the cancellation
    return report_rounds(timer, &unused);
}

bool hone_bench_training(const hone_model *model, hone_runtime *runtime, int context,
                         const hone_train_options *options, hone_speed *speed, hone_error *error) {
    if (context < 2)
        return HONE_FAIL(error, HONE_INVALID, "training needs a context of at least 2 tokens");
    hone_train_options own;
    copy_sized(&own, sizeof own, options);
    *speed = (hone_speed){0};
    timing timer = {speed, 0, hone_runtime_listener(runtime), own.steps > 0 ? own.steps : USUAL_ROUNDS};
    own.size = sizeof own;
    timer.untimed = 1 + hone_runtime_device(runtime, 0)->captures; // a plan's second run is its capture
    own.steps = timer.rounds + timer.untimed;
    own.epochs = 0;
    own.step_tokens = own.step_tokens ? own.step_tokens : MAX(context, own.pass_tokens);
    own.validation = NULL;
    own.validation_split = HONE_TRAIN_NONE;
    own.output = NULL;
    own.resume = false;

    hone_data *data = hone_data_invent(model, (uint64_t)MAX(own.step_tokens / context, 1), context, error);
    hone_trainer *trainer = data ? hone_trainer_new(model, runtime, data, &own, error) : NULL;
    bool ok = trainer && hone_trainer_run(trainer, watch_training, &timer, error);
    if (ok) {
        speed->forecast_bytes = hone_trainer_describe(trainer)->memory_bytes;
        speed->recomputed_blocks = hone_trainer_describe(trainer)->recomputed_blocks;
    }
    hone_trainer_free(trainer);
    hone_data_free(data);
    return ok;
}

// ---- Prompts and generation ----

static bool read_tokens(network *net, const hone_bench_options *options, int first, int end,
                        hone_error *error) {
    uint64_t vocabulary = (uint64_t)hone_model_describe(network_model(net))->vocabulary;
    random_stream stream = {(uint64_t)first};
    for (int at = first; at < end; at += options->pass_tokens) {
        network_request request = {NETWORK_LOGITS, MIN(options->pass_tokens, end - at), 1, .cached = true,
                                   .memory_budget = options->memory_budget};
        const network_pass *pass = network_prepare(net, &request, error);
        if (!pass)
            return false;
        for (int i = 0; i < request.tokens; i++) {
            pass->ids[i] = (int32_t)(random_next(&stream) % vocabulary);
            pass->places[i * HONE_PLACE_COLUMNS + HONE_PLACE_BASE] = 0;
            pass->places[i * HONE_PLACE_COLUMNS + HONE_PLACE_POSITION] = at + i;
        }
        pass->picks[0] = request.tokens - 1;
        if (!network_run(net, error))
            return false;
    }
    return true;
}

// Computing a deep cache would take longer than the timing, so a few real rows are copied all through it.
static bool warm_up(network *net, const hone_bench_options *options, int rows, hone_error *error) {
    int filled = MIN(rows, MAX(options->pass_tokens, WARM_UP_TOKENS));
    bool ok = read_tokens(net, options, 0, filled, error);
    for (; ok && filled < rows; filled *= 2)
        ok = network_move_cache(net, filled, 0, MIN(filled, rows - filled), error);
    return ok;
}

bool hone_bench_inference(const hone_model *model, hone_runtime *runtime, const hone_bench_options *options,
                          hone_speed *speed, hone_error *error) {
    hone_bench_options own;
    copy_sized(&own, sizeof own, options);
    if (own.tokens < 1 || own.depth < 0 || own.depth > INT32_MAX - own.tokens)
        return HONE_FAIL(error, HONE_INVALID, "a round needs at least one token, and a depth of 0 or more");
    own.pass_tokens = own.pass_tokens > 0 ? MIN(own.pass_tokens, own.tokens) : own.tokens;
    *speed = (hone_speed){0};
    timing timer = {speed, 0, hone_runtime_listener(runtime), own.rounds > 0 ? own.rounds : USUAL_ROUNDS};

    int rows = own.depth + own.tokens;
    network_cache_options cache = {.rows = rows, .context = rows};
    if (!generator_cache_type(own.cache_type, own.precision, &cache.type, error))
        return false;
    network *net = network_new(model, runtime, &(network_options){.precision = own.precision}, error);
    bool ok = net && network_set_cache(net, &cache, error) && warm_up(net, &own, rows, error);
    while (ok && speed->rounds < timer.rounds) {
        double start = clock_seconds();
        ok = read_tokens(net, &own, own.depth, rows, error);
        count_round(&timer, own.tokens, clock_seconds() - start);
        ok = ok && report_rounds(&timer, error);
    }
    network_free(net);
    return ok;
}
