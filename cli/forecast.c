#include "forecast.h"

#include "core/support/report.h"
#include "json_lines.h"
#include "terminal.h"

enum { FORECAST_CONTEXT = 512, FORECAST_SEQUENCES = 64 };

bool forecast_devices(const hone_runtime *runtime, const hone_trainer *trainer, bool json,
                      hone_error *error) {
    const hone_device_use *use;
    for (int device = 0; (use = hone_runtime_device(runtime, device)); device++) {
        const hone_train_share *share = hone_trainer_share(trainer, device);
        if (!json) {
            terminal_print("  %s:%d  %d layer%s, in %s of its %s\n", use->plugin, use->index, share->layers,
                           plural(share->layers), size_text(share->memory_bytes).text,
                           size_text(use->info->memory_bytes).text);
            continue;
        }
        line_begin("placement");
        line_text("plugin", use->plugin);
        line_integer("index", use->index);
        line_integer("layers", share->layers);
        line_integer("memory_bytes", (int64_t)share->memory_bytes);
        if (!line_end(error))
            return false;
    }
    return terminal_check(error);
}

static bool forecast_line(const hone_train_info *plan, hone_error *error) {
    line_begin("done");
    line_integer("memory_bytes", (int64_t)plan->memory_bytes);
    line_integer("trained_parameters", (int64_t)plan->trained_parameters);
    line_integer("pass_tokens", plan->options->pass_tokens);
    line_integer("recomputed_blocks", plan->recomputed_blocks);
    return line_end(error);
}

static bool print_forecast(const hone_train_info *plan, hone_error *error) {
    if (plan->options->full)
        terminal_print("training    every weight\n");
    else
        terminal_print("training    an adapter of rank %d, with %.2f million weights\n", plan->options->rank,
                       (double)plan->trained_parameters / 1e6);
    terminal_print("  memory    %s, in passes of %d tokens", size_text(plan->memory_bytes).text,
                   plan->options->pass_tokens);
    terminal_print(plan->recomputed_blocks ? ", recomputing %d blocks\n" : "\n", plan->recomputed_blocks);
    return terminal_check(error);
}

// Without --memory there is no budget, so that a job too large for this machine still gets its figure.
bool forecast_show(const options *given, const loaded_model *loaded, hone_data *data, hone_error *error) {
    hone_train_options run = setup_train_options(given, loaded);
    run.memory_budget = given->memory.given ? run.memory_budget : UINT64_MAX;
    hone_runtime *runtime = setup_runtime(given, error);
    hone_trainer *trainer = runtime ? hone_trainer_new(loaded->model, runtime, data, &run, error) : NULL;
    bool json = given->json.on;
    bool ok = trainer && (json || print_forecast(hone_trainer_describe(trainer), error)) &&
              forecast_devices(runtime, trainer, json, error) &&
              (!json || forecast_line(hone_trainer_describe(trainer), error));
    hone_trainer_free(trainer);
    hone_runtime_free(runtime);
    return ok;
}

hone_data *forecast_data(const options *given, const loaded_model *loaded, hone_error *error) {
    if (given->file.given)
        return setup_data(given, &given->file, loaded, error);
    int usual = MIN(FORECAST_CONTEXT, hone_model_describe(loaded->model)->context);
    int context = given->ctx_size.integer ? (int)given->ctx_size.integer : usual;
    return hone_data_invent(loaded->model, FORECAST_SEQUENCES, context, error);
}
