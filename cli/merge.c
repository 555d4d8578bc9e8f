// hone merge: adapters into their model, and a measure of what that lost.
#include "commands.h"

#include "core/support/report.h"
#include <hone/export.h>

static bool print_result(const options *given, uint64_t bytes, const hone_drift *drift, hone_error *error) {
    if (drift->merged_divergence > drift->base_divergence / 20 && drift->merged_divergence > 1e-4 &&
        given->type.given)
        terminal_note(
            "rounding to %s moves the model by more than a twentieth of what the adapter does; check it with "
            "`hone eval`, or merge without --type",
            given->type.text);
    if (given->json.on) {
        line_begin("done");
        line_text("output", given->output.text);
        line_integer("bytes", (int64_t)bytes);
        line_number("drift", drift->merged_divergence);
        line_number("base_drift", drift->base_divergence);
        line_number("agreement", drift->agreement);
        return line_end(error);
    }
    terminal_print("wrote %s (%s)\n", given->output.text, size_text(bytes).text);
    terminal_print("drift from base plus adapter, as KL divergence over %d tokens:\n", drift->tokens);
    terminal_print("  merged      %.6f  (the same likeliest token at %.1f%%)\n", drift->merged_divergence,
                   100 * drift->agreement);
    terminal_print("  base alone  %.6f\n", drift->base_divergence);
    return true;
}

static bool measure(const options *given, const loaded_model *loaded, hone_runtime *runtime,
                    hone_error *error) {
    hone_drift drift;
    terminal_status(-1, "measuring the drift");
    hone_model *merged = hone_model_open(given->output.text, NULL, error);
    bool ok = (merged && hone_measure_drift(loaded->model, loaded->adapters, loaded->adapter_count, merged,
                                            runtime, setup_precision(given), &drift, error)) ||
              HONE_FAIL(error, error->status, "%s is written, but its drift was not measured: %s",
                        given->output.text, error->message);
    ok = ok && print_result(given, hone_model_describe(merged)->bytes, &drift, error);
    hone_model_free(merged);
    return ok;
}

bool command_merge(const options *given, hone_error *error) {
    interrupt_catch();
    loaded_model loaded = {0};
    hone_runtime *runtime = setup_model(given, &loaded, error) ? setup_runtime(given, error) : NULL;
    hone_export_options choices = {.size = sizeof choices,
                                   .type = given->type.text,
                                   .adapters = loaded.adapters,
                                   .adapter_count = loaded.adapter_count,
                                   .chat_template = given->chat_template.text,
                                   .threads = (int)given->threads.integer};
    bool ok = runtime && hone_export(loaded.model, given->output.text, &choices, error) &&
              measure(given, &loaded, runtime, error);
    hone_runtime_free(runtime);
    loaded_model_free(&loaded);
    return ok;
}
