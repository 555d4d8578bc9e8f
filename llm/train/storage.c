// What a run reads from disk and writes to it, in an order that a kill at any moment cannot spoil.
#include "trainer.h"

#include "core/support/report.h"
#include "llm/base/clock.h"
#include "llm/base/file.h"

#include <inttypes.h>

enum {
    CHECKPOINT_SECONDS = 120,
    CHECKPOINT_PART = 50, // where they are slow to write, checkpoints take one part in this of the time
};

bool storage_identify(hone_trainer *trainer, hone_error *error) {
    hone_train_options settings = trainer->settings;
    if (trainer->pass_is_default)
        settings.pass_tokens = 0;
    if (!trainer->identity)
        trainer->identity = checkpoint_identity(trainer->model, trainer->training.data, &settings, error);
    return trainer->identity;
}

static checkpoint checkpoint_of(hone_trainer *trainer) {
    return (checkpoint){trainer->identity, &trainer->state, trainer->net, trainer->update};
}

// What is saved carries the template that the data was rendered with, for generation to use.
static const char *template_of(const hone_trainer *trainer) {
    return hone_data_summarize(trainer->training.data)->chat_template;
}

static bool resume(hone_trainer *trainer, hone_error *error) {
    const char *path = trainer->info.checkpoint_path, *output = trainer->settings.output;
    if (!storage_identify(trainer, error))
        return false;
    if (file_exists(path)) {
        checkpoint run = checkpoint_of(trainer);
        trainer->has_weights = checkpoint_read(&run, path, error);
        if (trainer->has_weights)
            report_note(trainer->listener, "resuming from %s, after step %" PRId64, path,
                        trainer->state.step);
        return trainer->has_weights;
    }
    metrics_ending ending;
    if (!metrics_read_ending(trainer, &ending, error))
        return false;
    if (ending == METRICS_OF_ANOTHER_RUN && file_exists(output))
        return HONE_FAIL(
            error, HONE_INVALID,
            "cannot resume: %s is a finished run with another model, data or settings; to train "
            "it further give it with %s and choose another -o, or leave out --resume to start anew",
            output, trainer->settings.full ? "-m" : "--lora");
    trainer->finished = ending == METRICS_OF_THIS_RUN && file_exists(output);
    if (trainer->finished)
        report_note(trainer->listener, "this run is finished already, and its result is %s", output);
    else
        report_note(trainer->listener, "there is no %s, so the run starts from its beginning", path);
    return true;
}

bool storage_load(hone_trainer *trainer, hone_error *error) {
    if (trainer->broken)
        return HONE_FAIL(error, HONE_DEVICE, "this trainer's device has failed; resume with a new runtime");
    if (!trainer->has_weights && !trainer->finished && trainer->settings.resume && !resume(trainer, error))
        return false;
    if (!trainer->has_weights && !trainer->finished)
        trainer->has_weights = network_initialise(trainer->net, error);
    return trainer->has_weights || trainer->finished;
}

bool storage_rewind(hone_trainer *trainer, hone_error *error) {
    trainer->state = CHECKPOINT_FIRST_STATE;
    bool saved = trainer->metrics && file_exists(trainer->info.checkpoint_path);
    trainer->has_weights = saved ? resume(trainer, error) : network_initialise(trainer->net, error);
    trainer->checkpoint_due = 0;
    return trainer->has_weights && (!trainer->metrics || metrics_rewind(trainer, error));
}

static bool make_way(hone_trainer *trainer, output_file which, hone_error *error) {
    return trainer->settings.overwrite ? outputs_remove(&trainer->files, which, error)
                                       : outputs_set_aside(&trainer->files, which, trainer->listener, error);
}

// The earlier result itself stays where it is, until the new one is whole.
static bool clear_earlier_run(hone_trainer *trainer, hone_error *error) {
    metrics_ending ending;
    if (!metrics_read_ending(trainer, &ending, error))
        return false;
    if (ending != METRICS_UNFINISHED && !make_way(trainer, OUTPUT_METRICS, error))
        return false;
    return metrics_open(trainer, error) && outputs_remove(&trainer->files, OUTPUT_CHECKPOINT, error) &&
           make_way(trainer, OUTPUT_BEST, error) && make_way(trainer, OUTPUT_LATEST, error);
}

bool storage_begin(hone_trainer *trainer, hone_error *error) {
    const hone_train_options *settings = &trainer->settings;
    trainer->checkpoint_due = clock_seconds() + CHECKPOINT_SECONDS;
    if (!settings->output || trainer->metrics)
        return true;
    if (trainer->state.step)
        return metrics_open(trainer, error) && metrics_rewind(trainer, error);
    uint64_t bytes = (2 + optimizer_moments(settings)) * sizeof(float) * trainer->info.trained_parameters;
    return hone_train_check(trainer->model, settings, error) && clear_earlier_run(trainer, error) &&
           metrics_rewind(trainer, error) && outputs_check_room(&trainer->files, bytes, error);
}

bool storage_checkpoint(hone_trainer *trainer, hone_error *error) {
    if (!trainer->settings.output)
        return true;
    double began = clock_seconds();
    if (!storage_identify(trainer, error) || !metrics_sync(trainer, error))
        return false;
    checkpoint run = checkpoint_of(trainer);
    bool ok = checkpoint_write(&run, trainer->info.checkpoint_path, error);
    double now = clock_seconds();
    // A device that was lost once may be lost again soon.
    trainer->checkpoint_due =
        now + MAX(trainer->losses ? 0 : CHECKPOINT_SECONDS, CHECKPOINT_PART * (now - began));
    return ok;
}

bool storage_save(hone_trainer *trainer, output_file which, hone_error *error) {
    return !trainer->settings.output ||
           network_save(trainer->net, trainer->files.path[which], template_of(trainer), error);
}

static bool save_result(hone_trainer *trainer, hone_error *error) {
    const char *output = trainer->settings.output;
    if (trainer->settings.overwrite || !file_exists(output))
        return storage_save(trainer, OUTPUT_RESULT, error);
    return storage_save(trainer, OUTPUT_STAGED, error) && make_way(trainer, OUTPUT_RESULT, error) &&
           outputs_rename(trainer->files.path[OUTPUT_STAGED], output, error);
}

bool storage_finish(hone_trainer *trainer, hone_error *error) {
    if (!trainer->settings.output)
        return metrics_done(trainer, error);
    return save_result(trainer, error) && storage_identify(trainer, error) && metrics_done(trainer, error) &&
           metrics_sync(trainer, error) && outputs_remove(&trainer->files, OUTPUT_LATEST, error) &&
           outputs_remove(&trainer->files, OUTPUT_CHECKPOINT, error);
}

static bool load_weights(hone_trainer *trainer, hone_error *error) {
    return storage_load(trainer, error) &&
           (trainer->has_weights || HONE_FAIL(error, HONE_INVALID, "the run was finished earlier; open %s",
                                              trainer->settings.output));
}

bool hone_trainer_save(hone_trainer *trainer, const char *path, hone_error *error) {
    return outputs_check_path(trainer->model, &trainer->settings, path, error) &&
           load_weights(trainer, error) && network_save(trainer->net, path, template_of(trainer), error);
}

hone_adapter *hone_trainer_adapter(hone_trainer *trainer, hone_error *error) {
    bool ok = (!trainer->settings.full || HONE_FAIL(error, HONE_INVALID, "full training makes no adapter")) &&
              load_weights(trainer, error);
    return ok ? network_adapter(trainer->net, template_of(trainer), error) : NULL;
}
