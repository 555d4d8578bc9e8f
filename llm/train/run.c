// The training loop.
#include "trainer.h"

#include "core/support/report.h"
#include "llm/base/clock.h"

#include <hone/team.h>
#include <inttypes.h>
#include <math.h>
#include <sys/resource.h>

enum { MOST_SKIPS_IN_A_ROW = 3, SURE_LOSS = 1 };

// Zero where the system has no such file.
static uint64_t peak_in_proc(void) {
    static const char key[] = "VmHWM:";
    FILE *status = fopen("/proc/self/status", "r");
    if (!status)
        return 0;
    uint64_t kibibytes = 0;
    for (char line[256]; !kibibytes && fgets(line, sizeof line, status);)
        if (!strncmp(line, key, sizeof key - 1))
            kibibytes = strtoull(line + sizeof key - 1, NULL, 10);
    fclose(status);
    return kibibytes * 1024;
}

// Linux's getrusage also counts the program that this one replaced, which is a copy of its parent.
static uint64_t peak_resident_bytes(void) {
    uint64_t peak = peak_in_proc();
    if (peak)
        return peak;
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
#ifdef __APPLE__
    return (uint64_t)usage.ru_maxrss;
#else
    return (uint64_t)usage.ru_maxrss * 1024;
#endif
}

// Brings what the caller sees up to date with the state.
static void publish(hone_trainer *trainer) {
    const checkpoint_state *state = &trainer->state;
    hone_train_progress *progress = &trainer->progress;
    progress->step = state->step;
    progress->epoch = (double)state->place / (double)hone_data_summarize(trainer->training.data)->sequences;
    progress->validated = state->validated_step == state->step;
    progress->tokens_per_second = state->step ? (double)state->tokens / state->seconds : 0;
    progress->seconds_left =
        state->step ? state->seconds / (double)state->step * (double)(trainer->settings.steps - state->step)
                    : NAN;
    progress->peak_bytes = peak_resident_bytes();
    progress->first_validation_loss = state->first_validation_loss;
    progress->validation_loss = state->validation_loss;
    progress->best_validation_loss = state->best_validation_loss;
    progress->best_step = state->best_step;
    for (int i = 0; i < HONE_CURVE_POINTS; i++)
        progress->curve[i] = state->curve_labelled[i] ? state->curve_sums[i] / state->curve_labelled[i] : NAN;
}

// Ranks have different numbers of passes, so they can agree to stop only between steps.
static bool tell(hone_trainer *trainer, hone_train_event event, hone_error *error) {
    trainer->stopping |= trainer->callback && !trainer->callback(trainer->user, event, &trainer->progress);
    if (event == HONE_TRAIN_WORKING && hone_runtime_team(trainer->runtime)->ranks > 1)
        return true;
    if (!ranks_any(trainer, &trainer->stopping, error))
        return false;
    return !trainer->stopping ||
           HONE_FAIL(error, HONE_CANCELLED, "training stopped after step %" PRId64 " of %" PRId64,
                     trainer->state.step, trainer->settings.steps);
}

static bool before_validation_pass(void *user, const hone_plan *plan, hone_error *error) {
    (void)plan;
    return tell(user, HONE_TRAIN_WORKING, error);
}

static bool before_training_pass(void *user, const hone_plan *plan, hone_error *error) {
    hone_trainer *trainer = user;
    for (int device = 0; device < (int)trainer->launches.count; device++)
        trainer->launches.items[device] += hone_plan_cost_on(plan, device)->launches;
    return tell(trainer, HONE_TRAIN_WORKING, error);
}

static batch_runner runner_for(hone_trainer *trainer, network_result result) {
    network_request request = {result, trainer->settings.pass_tokens, .memory_budget = trainer->pass_budget};
    return (batch_runner){trainer->net, request,
                          result == NETWORK_GRADIENTS ? before_training_pass : before_validation_pass,
                          trainer};
}

static void record_step(hone_trainer *trainer, uint64_t place, double loss_sum) {
    checkpoint_state *state = &trainer->state;
    const hone_train_progress *step = &trainer->progress;
    if (!step->skipped) {
        int64_t point = state->step * HONE_CURVE_POINTS / trainer->settings.steps;
        state->curve_sums[point] += loss_sum;
        state->curve_labelled[point] += trainer->rows.labelled;
        state->updates++;
    }
    state->skips_in_a_row = step->skipped ? state->skips_in_a_row + 1 : 0;
    state->step++;
    state->place = place;
    state->tokens += step->tokens;
    state->seconds += step->seconds;
}

// A model that is sure of most tokens gets its gradient from a handful, each in proportion to the exponential
// of a margin between logits. The errors of an int8 forward are then too large, and do not average out.
static bool may_be_sure(const checkpoint_state *state) {
    int point = HONE_CURVE_POINTS - 1;
    while (point > 0 && state->curve_labelled[point] == 0)
        point--;
    return state->curve_sums[point] <= SURE_LOSS * state->curve_labelled[point];
}

// A step that fails before its update has changed nothing but the gradients.
static bool take_step(hone_trainer *trainer, hone_error *error) {
    const hone_train_options *settings = &trainer->settings;
    double began = clock_seconds(), loss_sum = 0, norm = 0;
    uint64_t place = trainer->state.place;
    for (int device = 0; device < (int)trainer->launches.count; device++)
        trainer->launches.items[device] = optimizer_launches(trainer->update, device);

    batch_runner runner = runner_for(trainer, NETWORK_GRADIENTS);
    runner.request.sensitive = settings->precision == HONE_PRECISION_AUTO && may_be_sure(&trainer->state);
    if (!batch_gather(&trainer->rows, trainer->net, &trainer->training, settings->step_tokens, &place,
                      error) ||
        !batch_run(&trainer->rows, &runner, &loss_sum, error) ||
        !optimizer_gradient_norm(trainer->update, &norm, error))
        return false;

    bool finite = isfinite(norm) && isfinite(loss_sum);
    double rate = optimizer_rate(settings, trainer->state.step);
    if (finite ? !optimizer_apply(trainer->update, rate, norm, trainer->state.updates + 1, error)
               : !optimizer_discard(trainer->update, error))
        return false;

    hone_train_progress *progress = &trainer->progress;
    progress->loss = loss_sum / trainer->rows.labelled;
    progress->rate = rate;
    progress->gradient_norm = norm;
    progress->tokens = trainer->rows.tokens;
    progress->seconds = clock_seconds() - began;
    progress->skipped = !finite;
    record_step(trainer, place, loss_sum);
    return true;
}

static bool validate_if_due(hone_trainer *trainer, hone_error *error) {
    const hone_train_options *settings = &trainer->settings;
    checkpoint_state *state = &trainer->state;
    if (!settings->validation || state->validated_step == state->step ||
        (state->step < settings->steps && state->step % settings->validate_every))
        return true;
    batch_runner runner = runner_for(trainer, NETWORK_LOSSES);
    uint64_t done;
    if (!batch_mean_loss(&trainer->validation, &runner, &done, &state->validation_loss, error))
        return false;
    state->validated_step = state->step;
    if (!state->step)
        state->first_validation_loss = state->validation_loss;
    if (!state->step || !(state->validation_loss < fmin(state->best_validation_loss, INFINITY)))
        return true;
    state->best_validation_loss = state->validation_loss;
    state->best_step = state->step;
    return storage_save(trainer, OUTPUT_BEST, error);
}

// A step is reported even when its validation is cancelled, which is then still due at a resume.
static bool report_step(hone_trainer *trainer, hone_error *error) {
    if (trainer->progress.skipped)
        report_note(trainer->listener, "step %" PRId64 " is skipped: its loss or gradient is not finite",
                    trainer->state.step);
    bool validated = validate_if_due(trainer, error);
    publish(trainer);
    return (validated || error->status == HONE_CANCELLED) && metrics_step(trainer, error) &&
           tell(trainer, HONE_TRAIN_STEPPED, error) && validated;
}

static bool checkpoint_if_due(hone_trainer *trainer, hone_error *error) {
    const hone_train_options *settings = &trainer->settings;
    bool due = clock_seconds() >= trainer->checkpoint_due ||
               (settings->save_every && trainer->state.step % settings->save_every == 0);
    return !due || trainer->state.step == settings->steps || storage_checkpoint(trainer, error);
}

static bool has_diverged(const hone_trainer *trainer) {
    const checkpoint_state *state = &trainer->state;
    if (state->skips_in_a_row >= MOST_SKIPS_IN_A_ROW)
        return true;
    bool invalid = trainer->settings.validation && !isfinite(state->validation_loss);
    return state->step && state->step == trainer->settings.steps && (!state->updates || invalid);
}

static bool train(hone_trainer *trainer, hone_error *error) {
    bool ok = validate_if_due(trainer, error);
    publish(trainer);
    ok = ok && metrics_start(trainer, error) && tell(trainer, HONE_TRAIN_STARTED, error);
    while (ok && trainer->state.step < trainer->settings.steps && !has_diverged(trainer))
        ok = take_step(trainer, error) && report_step(trainer, error) && checkpoint_if_due(trainer, error);
    return ok;
}

// Keeps the state of a run that cannot go on, and fails with the reason unless that fails too.
static bool stop_early(hone_trainer *trainer, hone_error *error) {
    if (!optimizer_discard(trainer->update, error) || !trainer->settings.output || !trainer->state.updates)
        return false;
    if (storage_checkpoint(trainer, error) && storage_save(trainer, OUTPUT_LATEST, error))
        hone_error_set(error, error->status, "%s. The last good weights are in %s; %s", error->message,
                       trainer->info.latest_path,
                       error->status == HONE_CANCELLED ? "add --resume to the same command to go on"
                                                       : "add --overwrite to start again");
    return false;
}

static bool train_and_save(hone_trainer *trainer, hone_error *error) {
    if (!train(trainer, error))
        return error->status == HONE_CANCELLED && stop_early(trainer, error);
    if (has_diverged(trainer)) {
        hone_error_set(error, HONE_DIVERGED,
                       "training stopped at step %" PRId64
                       ", as the loss or its gradient is no longer finite "
                       "(NaN); try a lower --lr, or --precision f32",
                       trainer->state.step);
        return stop_early(trainer, error);
    }
    return storage_finish(trainer, error);
}

bool hone_trainer_run(hone_trainer *trainer, hone_train_callback *callback, void *user, hone_error *error) {
    trainer->callback = callback;
    trainer->user = user;
    trainer->stopping = false;
    if (!ranks_start(trainer, error))
        return false;
    if (trainer->finished)
        return true;
    if (!storage_begin(trainer, error))
        return false;
    while (!train_and_save(trainer, error))
        if (!recovery_attempt(trainer, error))
            return false;
    // The moments make room for whatever the caller does with the result.
    optimizer_free(trainer->update);
    trainer->update = NULL;
    trainer->finished = true;
    return true;
}
