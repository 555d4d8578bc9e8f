// Makes a trainer: settles its options, and fits its passes into memory.
#include "trainer.h"

#include "choose.h"
#include "core/support/report.h"
#include "llm/model/model.h"

#include <math.h>

// The process beside its arrays and arena, as measured: code and buffers, and a token's share of the
// vocabulary's strings and tables.
enum { PROCESS_BYTES = 6 << 20, BYTES_FOR_TOKEN = 200 };
enum { FORECAST_TOKENS = 1 << 18 };

static bool split_validation(hone_trainer *trainer, hone_data *data, hone_error *error) {
    hone_train_options *settings = &trainer->settings;
    settings->validation_split = choose_validation_split(settings, data);
    if (settings->validation_split) {
        trainer->split = hone_data_split(data, settings->validation_split, error);
        if (!trainer->split)
            return false;
        settings->validation = trainer->split;
    }
    if (settings->validation && !hone_data_summarize(settings->validation)->sequences) {
        report_note(trainer->listener, "there is too little data to hold any out for validation");
        settings->validation = NULL;
    }
    return true;
}

static bool settle(hone_trainer *trainer, hone_data *data, hone_error *error) {
    hone_train_options *settings = &trainer->settings;
    if (!ranks_lead(trainer->runtime)) {
        settings->output = NULL;
        settings->resume = false;
    }
    if (!hone_train_check(trainer->model, settings, error))
        return false;
    if (!hone_data_summarize(data)->sequences)
        return HONE_FAIL(error, HONE_INVALID, "the data is empty");
    settings->rate = choose_rate(settings, trainer->model, trainer->listener);
    return (!settings->output || outputs_name(&trainer->files, settings->output, error)) &&
           split_validation(trainer, data, error) &&
           choose_settings(settings, data, &trainer->training, &trainer->validation, trainer->listener,
                           error);
}

static int longest_of(const hone_data *data) {
    return data ? hone_data_summarize(data)->longest : 0;
}

static bool make_network(hone_trainer *trainer, hone_error *error) {
    const hone_train_options *settings = &trainer->settings;
    network_options options = {
        .role = settings->full ? NETWORK_FULL : NETWORK_LORA,
        .precision = settings->precision,
        .context = MAX(longest_of(trainer->training.data), longest_of(settings->validation)),
        .adapters = &(hone_scaled_adapter){settings->adapter, 1},
        .adapter_count = settings->adapter != NULL,
        .rank = settings->rank,
        .alpha = settings->alpha,
        .targets = settings->targets,
        .seed = settings->seed,
    };
    trainer->net = network_new(trainer->model, trainer->runtime, &options, error);
    trainer->update = trainer->net ? optimizer_new(trainer->net, settings, error) : NULL;
    bool ok = trainer->update;
    for (int device = 0; ok && hone_runtime_device(trainer->runtime, device); device++)
        ok = LIST_PUSH(&trainer->launches, 0, error);
    return ok;
}

// What the run holds in a device's memory that no pass counts.
static uint64_t bytes_beside_passes(const hone_trainer *trainer, int on) {
    if (!hone_runtime_device(trainer->runtime, on)->host_memory)
        return optimizer_moment_bytes(trainer->update, on);
    const hone_model_info *model = hone_model_describe(trainer->model);
    uint64_t bytes = PROCESS_BYTES + (trainer->model->tokenizer ? BYTES_FOR_TOKEN * model->vocabulary : 0);
    for (int device = 0; device < (int)trainer->launches.count; device++)
        if (hone_runtime_device(trainer->runtime, device)->host_memory)
            bytes += optimizer_moment_bytes(trainer->update, device);
    // Full training reads the model's file, and saves a tensor at a time. An adapter is copied to be saved,
    // and may have an original.
    if (trainer->settings.full)
        return bytes + model->bytes + sizeof(float) * model->vocabulary * model->width;
    return bytes + sizeof(float) * network_trained_count(trainer->net) * (1 + !!trainer->settings.adapter);
}

static const hone_plan *plan_largest(hone_trainer *trainer, int tokens, uint64_t budget, hone_error *error) {
    network_request request = {NETWORK_GRADIENTS, tokens, .memory_budget = budget};
    return batch_plan_largest(trainer->net, trainer->training.data, request, error);
}

static uint64_t bytes_of(const hone_plan *plan, int device) {
    return hone_plan_cost_on(plan, device)->array_bytes + hone_plan_cost_on(plan, device)->working_bytes;
}

// The planner names the least that it can do in words only, so this finds it to within a hundredth.
static uint64_t least_budget(hone_trainer *trainer, int tokens, uint64_t too_little) {
    hone_error ignored;
    const hone_plan *unbounded = plan_largest(trainer, tokens, UINT64_MAX, &ignored);
    uint64_t enough = unbounded ? bytes_of(unbounded, 0) : 0;
    while (enough > too_little + enough / 100 + 1) {
        uint64_t middle = too_little + (enough - too_little) / 2;
        *(plan_largest(trainer, tokens, middle, &ignored) ? &enough : &too_little) = middle;
    }
    return enough;
}

static bool refuse_memory(hone_trainer *trainer, int tokens, uint64_t beside, hone_error *error) {
    const hone_train_options *settings = &trainer->settings;
    uint64_t least = least_budget(trainer, tokens, trainer->pass_budget);
    if (least <= trainer->pass_budget) // another device is the one that is full, and the planner said so
        return false;
    int shorter = tokens / 2;
    while (shorter >= 16 && !plan_largest(trainer, shorter, trainer->pass_budget, error))
        shorter /= 2;
    char cure[80];
    if (shorter >= 16)
        snprintf(cure, sizeof cure, "cut sequences with -c %d", shorter);
    else
        snprintf(cure, sizeof cure, "%s",
                 settings->full ? "train an adapter, without --full"
                                : "take a smaller model or a lower --rank");
    return HONE_FAIL(error, HONE_NO_MEMORY,
                     "training on sequences of %d tokens needs %s of memory, and may use %s; allow it with "
                     "--memory %.0fM, or %s",
                     tokens, size_text(least + beside).text, size_text(settings->memory_budget).text,
                     ceil((double)(least + beside) / 1e6), cure);
}

// The budget holds for any pass, but shared beginnings can keep the real ones well below their limit. So the
// forecast is of the largest among the first steps, or of the longest sequence.
static bool forecast(hone_trainer *trainer, hone_error *error) {
    const hone_train_options *settings = &trainer->settings;
    network_request request = {NETWORK_GRADIENTS, longest_of(trainer->training.data),
                               .memory_budget = trainer->pass_budget};
    uint64_t place = 0;
    for (int64_t step = 0, tokens = 0; step < settings->steps && tokens < FORECAST_TOKENS; step++) {
        if (!batch_gather(&trainer->rows, trainer->net, &trainer->training, settings->step_tokens, &place,
                          error))
            return false;
        batch_measure(&trainer->rows, settings->pass_tokens, &request);
        tokens += trainer->rows.tokens;
    }
    const network_pass *pass = network_prepare(trainer->net, &request, error);
    if (!pass)
        return false;
    for (int device = 0; hone_runtime_device(trainer->runtime, device); device++) {
        hone_train_share share = {network_layers_on(trainer->net, device),
                                  bytes_beside_passes(trainer, device) + bytes_of(pass->plan, device)};
        if (!LIST_PUSH(&trainer->shares, share, error))
            return false;
        trainer->info.recomputed_blocks += hone_plan_cost_on(pass->plan, device)->recomputed_blocks;
    }
    trainer->info.memory_bytes = trainer->shares.items[0].memory_bytes;
    return true;
}

static bool fit_memory(hone_trainer *trainer, hone_error *error) {
    hone_train_options *settings = &trainer->settings;
    uint64_t beside = bytes_beside_passes(trainer, 0);
    if (!settings->memory_budget)
        settings->memory_budget = hone_runtime_device(trainer->runtime, 0)->info->memory_bytes / 10 * 9;
    trainer->pass_budget = settings->memory_budget > beside ? settings->memory_budget - beside : 1;

    network_request request = {NETWORK_GRADIENTS, settings->pass_tokens,
                               .memory_budget = trainer->pass_budget};
    if (!batch_fit(trainer->net, trainer->training.data, &request, error))
        return error->status == HONE_NO_MEMORY && refuse_memory(trainer, request.tokens, beside, error);
    if (request.tokens < settings->pass_tokens)
        report_note(trainer->listener, "passes hold %d tokens, not %d, to stay within %s", request.tokens,
                    settings->pass_tokens, size_text(settings->memory_budget).text);
    settings->pass_tokens = request.tokens;
    if (!forecast(trainer, error))
        return false;

    // A validation sequence may be longer than any that is trained on.
    request = (network_request){NETWORK_LOSSES, longest_of(settings->validation),
                                .memory_budget = trainer->pass_budget};
    return request.tokens <= settings->pass_tokens ||
           batch_fit(trainer->net, settings->validation, &request, error);
}

static void describe(hone_trainer *trainer) {
    hone_train_info *info = &trainer->info;
    info->options = &trainer->settings;
    info->trained_parameters = network_trained_count(trainer->net);
    info->checkpoint_path = trainer->files.path[OUTPUT_CHECKPOINT];
    info->best_path = trainer->files.path[OUTPUT_BEST];
    info->latest_path = trainer->files.path[OUTPUT_LATEST];
    info->metrics_path = trainer->files.path[OUTPUT_METRICS];
}

hone_trainer *hone_trainer_new(const hone_model *model, hone_runtime *runtime, hone_data *data,
                               const hone_train_options *options, hone_error *error) {
    hone_trainer *trainer = allocate(1, sizeof *trainer, error);
    if (!trainer)
        return NULL;
    *trainer = (hone_trainer){
        model,
        runtime,
        hone_runtime_listener(runtime),
        .state = {.validated_step = -1, .first_validation_loss = NAN, NAN, NAN},
        .progress = {.loss = NAN, .first_validation_loss = NAN, NAN, NAN},
    };
    hone_train_options *settings = &trainer->settings;
    copy_sized(settings, sizeof *settings, options);
    settings->size = sizeof *settings;
    if (!settle(trainer, data, error) || !make_network(trainer, error) || !fit_memory(trainer, error)) {
        hone_trainer_free(trainer);
        return NULL;
    }
    describe(trainer);
    return trainer;
}

void hone_trainer_free(hone_trainer *trainer) {
    if (!trainer)
        return;
    if (trainer->metrics)
        fclose(trainer->metrics);
    optimizer_free(trainer->update);
    network_free(trainer->net);
    hone_data_free(trainer->split);
    outputs_clear(&trainer->files);
    batch_clear(&trainer->rows);
    free(trainer->launches.items);
    free(trainer->shares.items);
    free(trainer->identity);
    free(trainer->json);
    free(trainer);
}

const hone_train_info *hone_trainer_describe(const hone_trainer *trainer) {
    return &trainer->info;
}

const hone_train_progress *hone_trainer_progress(const hone_trainer *trainer) {
    return &trainer->progress;
}

const hone_train_share *hone_trainer_share(const hone_trainer *trainer, int device) {
    return device >= 0 && (size_t)device < trainer->shares.count ? &trainer->shares.items[device] : NULL;
}
