// Makes a trainer: settles its options, and builds its network.
#include "trainer.h"

#include "choose.h"
#include "core/support/report.h"
#include "llm/model/model.h"

#include <math.h>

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

bool trainer_make_network(hone_trainer *trainer, hone_error *error) {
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
    trainer->launches.count = 0;
    for (int device = 0; ok && hone_runtime_device(trainer->runtime, device); device++)
        ok = LIST_PUSH(&trainer->launches, 0, error);
    return ok;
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
        .state = CHECKPOINT_FIRST_STATE,
        .progress = {.loss = NAN, .first_validation_loss = NAN, NAN, NAN},
    };
    hone_train_options *settings = &trainer->settings;
    copy_sized(settings, sizeof *settings, options);
    settings->size = sizeof *settings;
    if (!settle(trainer, data, error) || !trainer_make_network(trainer, error) ||
        !budget_fit(trainer, error)) {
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
