#include "choose.h"

#include "core/support/report.h"
#include "llm/model/model.h"
#include "llm/model/preset.h"

#include <inttypes.h>
#include <math.h>

// docs/fine-tuning.md gives the reasons for these.
enum {
    DEFAULT_RANK = 16,
    FEWEST_STEP_TOKENS = 256,
    FEWEST_STEP_SEQUENCES = 2,
    MOST_STEP_SEQUENCES = 16,
    ENOUGH_STEPS = 250, // the default step size and epochs aim at this many
    MOST_DEFAULT_EPOCHS = 4,
    WARMUP_PART = 20,
    LONGEST_WARMUP = 100,
    FEWEST_TO_SPLIT = 10,
    SPLIT_PART = 20,
    MOST_SPLIT_SEQUENCES = 200,
    CHEAP_VALIDATION_TOKENS = 32768,
    MOST_VALIDATIONS = 20,
    SMALL_MODEL_PARAMETERS = 100000000,
};
static const double LORA_RATE = 2e-4, FULL_RATE = 2e-5, UNTRAINED_RATE_BY_WIDTH = 0.25;

bool choose_check(const hone_train_options *options, hone_error *error) {
    const struct {
        const char *name;
        double value, most;
        bool takes_none;
    } ranges[] = {
        {"rank", options->rank, 4096},
        {"alpha", options->alpha, 1e6},
        {"epochs", options->epochs, 1e6},
        {"steps", (double)options->steps, 1e12, true},
        {"step_tokens", options->step_tokens, 1 << 30},
        {"pass_tokens", options->pass_tokens, 1 << 24},
        {"optimizer", options->optimizer, HONE_SGD},
        {"schedule", options->schedule, HONE_CONSTANT},
        {"rate", options->rate, 1e30, true},
        {"warmup", (double)options->warmup, 1e12, true},
        {"weight_decay", options->weight_decay, 1e3},
        {"clip", options->clip, 1e30, true},
        {"validation_split", options->validation_split, 0.99, true},
        {"validate_every", (double)options->validate_every, 1e12},
        {"precision", options->precision, HONE_PRECISION_INT8},
        {"save_every", (double)options->save_every, 1e12},
    };
    for (size_t i = 0; i < COUNT_OF(ranges); i++) {
        double value = ranges[i].value;
        if (!(value >= 0 && value <= ranges[i].most) && !(ranges[i].takes_none && value == HONE_TRAIN_NONE))
            return HONE_FAIL(error, HONE_INVALID, "%s is %g, and must be from 0 to %g", ranges[i].name, value,
                             ranges[i].most);
    }
    if (options->full && options->adapter)
        return HONE_FAIL(error, HONE_INVALID,
                         "--full trains no adapter; put the one from --lora into the model with hone merge");
    if (options->resume && options->overwrite)
        return HONE_FAIL(error, HONE_INVALID, "--resume keeps a run and --overwrite discards it; give one");
    if (options->resume && !options->output)
        return HONE_FAIL(error, HONE_INVALID, "resuming needs the output of the run that stopped");
    return true;
}

static double or_default(double value, double fallback) {
    return value == HONE_TRAIN_NONE ? 0 : value ? value : fallback;
}

static double clamp(double value, double least, double most) {
    return fmax(least, fmin(value, most));
}

double choose_rate(const hone_train_options *settings, const hone_model *model,
                   const hone_listener *listener) {
    bool untrained = metadata_flag(&model->source->metadata, MODEL_UNTRAINED_KEY, false);
    if (untrained && !settings->full)
        report_note(listener, "%s has random weights, so an adapter will learn little; add --full",
                    model->info.name);
    double highest = UNTRAINED_RATE_BY_WIDTH / model->info.width;
    double scaled = FULL_RATE * fmax(1, SMALL_MODEL_PARAMETERS / (double)model->info.parameters);
    double full_rate = untrained ? highest : fmin(highest, scaled);
    return or_default(settings->rate, settings->full ? full_rate : LORA_RATE);
}

double choose_validation_split(const hone_train_options *settings, const hone_data *data) {
    double count = (double)hone_data_summarize(data)->sequences;
    double fallback =
        count < FEWEST_TO_SPLIT ? 0 : clamp(count / SPLIT_PART, 1, MOST_SPLIT_SEQUENCES) / count;
    return settings->validation ? 0 : or_default(settings->validation_split, fallback);
}

static int at_least_context(int asked, int fallback, const char *option, const hone_data *data,
                            const hone_listener *listener) {
    const hone_data_summary *summary = hone_data_summarize(data);
    if (!asked)
        return MAX(fallback, summary->longest);
    if (asked < summary->context)
        report_note(listener, "%s %d is raised to %d, the context: it counts tokens, of whole sequences",
                    option, asked, summary->context);
    return MAX(asked, summary->context);
}

// Small data needs small steps to get enough of them, and large data can afford steadier ones.
static int default_step_tokens(const hone_data_summary *data) {
    double count = (double)data->sequences, mean_length = (double)data->tokens / count;
    double sequences = clamp(count / ENOUGH_STEPS, FEWEST_STEP_SEQUENCES, MOST_STEP_SEQUENCES);
    return (int)round_up((size_t)clamp(sequences * mean_length, FEWEST_STEP_TOKENS, 1 << 24), 64);
}

static void choose_portions(hone_train_options *settings, const hone_data *data,
                            const hone_listener *listener) {
    int fallback = MAX(default_step_tokens(hone_data_summarize(data)), settings->pass_tokens);
    settings->step_tokens = at_least_context(settings->step_tokens, fallback, "-b", data, listener);
    if (settings->pass_tokens)
        settings->pass_tokens =
            MIN(at_least_context(settings->pass_tokens, 0, "-ub", data, listener), settings->step_tokens);
}

static double steps_in_epoch(const hone_train_options *settings, const hone_data *data) {
    return fmax(1, (double)hone_data_summarize(data)->tokens / settings->step_tokens);
}

static bool choose_length(hone_train_options *settings, order *training, hone_error *error) {
    if (settings->steps) {
        settings->steps = MAX(settings->steps, 0);
        settings->epochs = 0;
        training->end = UINT64_MAX;
        return true;
    }
    double enough = round(ENOUGH_STEPS / steps_in_epoch(settings, training->data));
    settings->epochs = or_default(settings->epochs, clamp(enough, 1, MOST_DEFAULT_EPOCHS));
    double sequences = settings->epochs * (double)hone_data_summarize(training->data)->sequences;
    training->end = (uint64_t)fmax(1, round(sequences));
    return order_count_steps(training, settings->step_tokens, &settings->steps, error);
}

static void choose_adapter(hone_train_options *settings, const hone_listener *listener) {
    if (!settings->full && !settings->adapter) {
        settings->rank = (int)or_default(settings->rank, DEFAULT_RANK);
        settings->alpha = or_default(settings->alpha, 2 * settings->rank);
        return;
    }
    if (settings->rank || settings->alpha || settings->targets)
        report_note(listener, "--rank, --alpha and --targets shape a new adapter, and are not used with %s",
                    settings->full ? "--full" : "--lora");
    settings->rank = settings->full ? 0 : hone_adapter_describe(settings->adapter)->rank;
    settings->alpha = settings->full ? 0 : hone_adapter_describe(settings->adapter)->alpha;
    settings->targets = NULL;
}

// A token costs at most half as much to validate as to train. So the validations before and after take
// a tenth of a long run's time at most, and those in between another tenth.
static bool choose_validation(hone_train_options *settings, const hone_data *data, order *validation,
                              const hone_listener *listener, hone_error *error) {
    const hone_data_summary *held = hone_data_summarize(settings->validation);
    double step_tokens = (double)hone_data_summarize(data)->tokens / steps_in_epoch(settings, data);
    double run_tokens = (double)settings->steps * step_tokens;
    double tokens = fmin((double)held->tokens, fmax(CHEAP_VALIDATION_TOKENS, run_tokens / 10));
    *validation = (order){settings->validation, tokens < (double)held->tokens, .end = held->sequences};
    uint64_t sequences = 0;
    if (!order_advance(validation, (int64_t)tokens, &sequences, error))
        return false;
    validation->end = sequences;
    if (sequences < held->sequences)
        report_note(listener, "validating on a fixed %" PRIu64 " of %" PRIu64 " sequences, to save time",
                    sequences, held->sequences);
    double count = clamp(floor(run_tokens / (5 * tokens)), 1, MOST_VALIDATIONS);
    double every = fmax(1, ceil((double)settings->steps / count));
    settings->validate_every = (int64_t)or_default((double)settings->validate_every, every);
    return true;
}

bool choose_settings(hone_train_options *settings, const hone_data *data, order *training, order *validation,
                     const hone_listener *listener, hone_error *error) {
    choose_adapter(settings, listener);
    choose_portions(settings, data, listener);
    *training = (order){data, !settings->in_order, settings->seed};
    if (!choose_length(settings, training, error))
        return false;
    int64_t warmup = MIN(settings->steps / WARMUP_PART, LONGEST_WARMUP);
    settings->warmup = (int64_t)or_default((double)settings->warmup, (double)warmup);
    settings->clip = or_default(settings->clip, 1);
    return !settings->validation || choose_validation(settings, data, validation, listener, error);
}
