// hone train
#include "commands.h"

#include "core/support/report.h"
#include "forecast.h"
#include "llm/base/clock.h"
#include "samples.h"
#include "train_report.h"
#include <hone/team.h>

enum { LONGEST_STEM = 80, SAMPLE_TOKENS = 64 };

typedef struct job {
    const options *given;
    hone_train_options run;
    char default_output[2 * LONGEST_STEM + 16];
    LIST(const char *) inputs;
    loaded_model loaded;
    hone_runtime *runtime;
    hone_data *data;
    hone_data *validation;
    hone_trainer *trainer;
    bool leads; // it is rank 0, which reports and writes
    bool started;
    hone_error failure; // of standard output, during the run
} job;

// The last name in a path, or after "hf:" or "ollama:", without its usual ending.
static void append_stem(char *name, const char *path, const char *fallback) {
    static const char *const endings[] = {".gguf", ".jsonl", ".json", ".txt", ".csv"};
    size_t end = strlen(path);
    while (end && strchr("/.", path[end - 1]))
        end--;
    size_t begin = end;
    while (begin && path[begin - 1] != '/')
        begin--;
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        size_t length = strlen(endings[i]);
        if (end - begin > length && !strncmp(path + end - length, endings[i], length))
            end -= length;
    }
    begin += strspn(path + begin, "-.");
    for (end = MIN(end, begin + LONGEST_STEM); (path[end] & 0xc0) == 0x80 && end > begin;)
        end--;
    char *stem = name + strlen(name);
    snprintf(stem, LONGEST_STEM + 2, "%.*s-", begin < end ? (int)(end - begin) : LONGEST_STEM,
             begin < end ? path + begin : fallback);
    while ((stem = strchr(stem, ':')))
        *stem = '-';
}

static const char *name_output(job *work) {
    const options *given = work->given;
    if (given->output.given)
        return given->output.text;
    char *name = work->default_output;
    append_stem(name, given->model.text, "model");
    append_stem(name, given->file.texts.items[0], "data");
    snprintf(name + strlen(name), sizeof "lora.gguf", "%s.gguf", given->full.on ? "full" : "lora");
    return name;
}

static bool list_inputs(job *work, hone_error *error) {
    const options *given = work->given;
    const setting *lists[] = {&given->file, &given->val_file},
                  *singles[] = {&given->chat_template, &given->config};
    bool ok = true;
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (size_t file = 0; ok && file < lists[i]->texts.count; file++)
            ok = LIST_PUSH(&work->inputs, lists[i]->texts.items[file], error);
    for (size_t i = 0; ok && i < COUNT_OF(singles); i++)
        ok = !singles[i]->given || LIST_PUSH(&work->inputs, singles[i]->text, error);
    return ok && LIST_PUSH(&work->inputs, NULL, error);
}

// Quick refusals come before the data is read, which can take long.
static bool prepare(job *work, hone_error *error) {
    const options *given = work->given;
    if (given->lora.texts.count > 1)
        return HONE_FAIL(error, WRONG_USAGE, "training goes on from one adapter, so give --lora once");
    if (!list_inputs(work, error) || !setup_model(given, &work->loaded, error) ||
        !(work->runtime = setup_runtime(given, error)))
        return false;
    work->run = setup_train_options(given, &work->loaded);
    work->run.output = name_output(work);
    work->run.inputs = work->inputs.items;
    work->leads = hone_runtime_team(work->runtime)->rank == 0;
    bool ok = (!work->leads || hone_train_check(work->loaded.model, &work->run, error)) &&
              (work->data = setup_data(given, &given->file, &work->loaded, error)) &&
              (!given->val_file.given ||
               (work->validation = setup_data(given, &given->val_file, &work->loaded, error)));
    work->run.validation = work->validation;
    return ok && (work->trainer =
                      hone_trainer_new(work->loaded.model, work->runtime, work->data, &work->run, error));
}

static bool print_json(const hone_train_progress *now, hone_error *error) {
    terminal_print("%s\n", now->json);
    return terminal_check(error);
}

static bool on_event(void *user, hone_train_event event, const hone_train_progress *now) {
    job *work = user;
    if (event == HONE_TRAIN_STARTED) {
        work->started = true;
        if (!now->step && now->validated)
            terminal_note("validation loss before training %.4f", now->validation_loss);
    } else if (event == HONE_TRAIN_STEPPED) {
        report_step(now, hone_trainer_describe(work->trainer)->options->steps);
        if (work->given->json.on && !print_json(now, &work->failure))
            return false;
    }
    return !interrupt_pending();
}

// Asks the file that was written, so that what is shown is what the user will get.
static bool answer_samples(job *work, const hone_data *prompts, samples *few, hone_error *error) {
    const options *given = work->given;
    hone_model *model = work->loaded.model, *tuned = model;
    hone_adapter *adapter = NULL;
    hone_chat_format_options chat = setup_chat_format(given);
    hone_generator_options generator = setup_generator_options(given, &work->loaded, &chat);
    hone_eval_options ask = {sizeof ask, &generator, .most_prompts = SAMPLE_COUNT,
                             .max_tokens = SAMPLE_TOKENS};
    bool ok = hone_eval_answers(model, work->runtime, prompts, &ask, samples_keep, few, error) &&
              (work->run.full ? (tuned = hone_model_open(work->run.output, NULL, error)) != NULL
                              : (adapter = hone_adapter_open(model, work->run.output, error)) != NULL);
    generator.adapters = &(hone_scaled_adapter){adapter, 1};
    generator.adapter_count = adapter != NULL;
    few->side = SAMPLE_AFTER;
    ok = ok && hone_eval_answers(tuned, work->runtime, prompts, &ask, samples_keep, few, error);
    hone_adapter_free(adapter);
    if (tuned != model)
        hone_model_free(tuned);
    return ok;
}

// The result is safe by now, so nothing here fails the command.
static void report(job *work, double seconds) {
    const hone_train_info *info = hone_trainer_describe(work->trainer);
    const hone_train_progress *end = hone_trainer_progress(work->trainer);
    const hone_data *held = info->options->validation;
    report_curve(end, info->options->steps);
    if (held && hone_data_summarize(held)->prompts) {
        samples few = {0};
        hone_error error;
        if (answer_samples(work, held, &few, &error))
            samples_print(&few, "before", "after");
        else
            terminal_note("no sample answers: %s", error.message);
        samples_clear(&few);
    }
    report_outcome(end, info, seconds);
    report_command(work->given, work->data, work->run.output);
}

static bool train(job *work, double began, hone_error *error) {
    interrupt_catch();
    bool ok = hone_trainer_run(work->trainer, on_event, work, error);
    if (work->failure.status)
        terminal_error(work->failure.message);
    // Ranks finish, stop and diverge together. Then all wait for rank 0 to write, and it speaks for them.
    if (ok || error->status == HONE_CANCELLED || error->status == HONE_DIVERGED) {
        hone_team_leave(work->runtime);
        if (!work->leads)
            return true;
    }
    if (ok && work->given->json.on)
        return print_json(hone_trainer_progress(work->trainer), error);
    if (ok && work->started)
        report(work, clock_seconds() - began);
    return ok;
}

static bool rehearse(job *work, hone_error *error) {
    hone_team_leave(work->runtime);
    return !work->leads || forecast_devices(work->runtime, work->trainer, work->given->json.on, error);
}

bool command_train(const options *given, hone_error *error) {
    double began = clock_seconds();
    job work = {given};
    bool ok = prepare(&work, error);
    if (ok && work.leads)
        report_settings(given->model.text, &work.loaded, work.data, hone_trainer_describe(work.trainer));
    ok = ok && (given->dry_run.on ? rehearse(&work, error) : train(&work, began, error));
    hone_trainer_free(work.trainer);
    hone_data_free(work.validation);
    hone_data_free(work.data);
    hone_runtime_free(work.runtime);
    loaded_model_free(&work.loaded);
    free(work.inputs.items);
    return ok;
}
