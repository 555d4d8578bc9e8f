#include "train_report.h"

#include "core/support/report.h"
#include "llm/base/clock.h"
#include "terminal.h"

#include <inttypes.h>
#include <math.h>

enum { CURVE_HEIGHT = 8, SECONDS_BETWEEN_LINES = 10 };

typedef struct duration_words {
    char text[32];
} duration_words;

static duration_words duration_text(double seconds) {
    duration_words words;
    int64_t whole = (int64_t)(seconds + 0.5);
    if (whole >= 3600)
        snprintf(words.text, sizeof words.text, "%" PRId64 "h%02dm", whole / 3600, (int)(whole / 60 % 60));
    else if (whole >= 60)
        snprintf(words.text, sizeof words.text, "%dm%02ds", (int)(whole / 60), (int)(whole % 60));
    else
        snprintf(words.text, sizeof words.text, "%ds", (int)whole);
    return words;
}

static void report_data(const char *title, const hone_data *data) {
    const hone_data_summary *summary = hone_data_summarize(data);
    terminal_note("%-11s %" PRIu64 " sequence%s of up to %d tokens; %" PRIu64 " tokens, %" PRIu64 " labelled",
                  title, summary->sequences, plural(summary->sequences), summary->longest, summary->tokens,
                  summary->labelled);
}

void report_settings(const char *name, const loaded_model *loaded, const hone_data *data,
                     const hone_train_info *info) {
    static const char *const optimizers[] = {[HONE_ADAMW] = "AdamW", [HONE_SGD] = "SGD"};
    static const char *const schedules[] = {
        [HONE_COSINE] = "cosine", [HONE_LINEAR] = "linear", [HONE_CONSTANT] = "constant"};
    const hone_train_options *run = info->options;
    const hone_model_info *model = hone_model_describe(loaded->model);
    terminal_note("model       %s: %s, %.1fM parameters in %s", name, model->architecture,
                  (double)model->parameters / 1e6, size_text(model->bytes).text);
    report_data("data", data);
    if (run->validation)
        report_data("validation", run->validation);
    if (run->full)
        terminal_note("training    every weight");
    else
        terminal_note("training    LoRA of rank %d and alpha %g on %s: %.2fM parameters", run->rank,
                      run->alpha,
                      run->adapter   ? "the adapter's matrices"
                      : run->targets ? run->targets
                                     : "every linear layer",
                      (double)info->trained_parameters / 1e6);
    char epochs[48] = "";
    if (run->epochs)
        snprintf(epochs, sizeof epochs, "%g epoch%s in ", run->epochs, run->epochs == 1 ? "" : "s");
    terminal_note("length      %s%" PRId64 " step%s of up to %d tokens, in passes of up to %d", epochs,
                  run->steps, plural(run->steps), run->step_tokens, run->pass_tokens);
    terminal_note("optimizer   %s at %.4g, %s, warm-up %" PRId64 ", clip %g, weight decay %g",
                  optimizers[run->optimizer], run->rate, schedules[run->schedule], run->warmup, run->clip,
                  run->weight_decay);
    terminal_note("memory      about %s%s", size_text(info->memory_bytes).text,
                  info->recomputed_blocks ? ", with some layers computed twice to fit" : "");
    terminal_note("output      %s", run->output);
}

void report_step(const hone_train_progress *now, int64_t steps) {
    static double last_line;
    char line[128];
    snprintf(line, sizeof line, "step %" PRId64 "/%" PRId64 "  loss %.4f  %.0f tokens/s  %s left", now->step,
             steps, now->loss, now->tokens_per_second, duration_text(now->seconds_left).text);
    bool due = clock_seconds() - last_line >= SECONDS_BETWEEN_LINES || now->step == steps;
    if (now->validated)
        terminal_note("%s  validation loss %.4f", line, now->validation_loss);
    else if (due && !terminal_has_status())
        terminal_note("%s", line);
    if (due || now->validated)
        last_line = clock_seconds();
    terminal_status((double)now->step / (double)steps, "%s", line);
}

void report_curve(const hone_train_progress *end, int64_t steps) {
    // fmin and fmax pass over the NaN of a point that has no step.
    double low = INFINITY, high = -INFINITY;
    for (int i = 0; i < HONE_CURVE_POINTS; i++) {
        low = fmin(low, end->curve[i]);
        high = fmax(high, end->curve[i]);
    }
    if (!(high > low))
        return;
    double band = (high - low) / (CURVE_HEIGHT - 1);
    terminal_print("\nTraining loss\n");
    for (int row = CURVE_HEIGHT - 1; row >= 0; row--) {
        char marks[HONE_CURVE_POINTS];
        int length = 0;
        for (int i = 0; i < HONE_CURVE_POINTS; i++) {
            bool here = round((end->curve[i] - low) / band) == row;
            marks[i] = here ? '*' : ' ';
            length = here ? i + 1 : length;
        }
        terminal_print("%8.3f |%.*s\n", low + row * band, length, marks);
    }
    char axis[HONE_CURVE_POINTS];
    memset(axis, '-', sizeof axis);
    terminal_print("%8s +%.*s\n%10sstep 1%*" PRId64 "\n", "", HONE_CURVE_POINTS, axis, "",
                   HONE_CURVE_POINTS - 6, steps);
}

void report_outcome(const hone_train_progress *end, const hone_train_info *info, double seconds) {
    terminal_print("\nWrote %s after %s, at %.0f tokens/s and in %s of memory.\n", info->options->output,
                   duration_text(seconds).text, end->tokens_per_second, size_text(end->peak_bytes).text);
    if (!info->options->validation)
        return;
    terminal_print("Validation loss: %.4f before, %.4f after.\n", end->first_validation_loss,
                   end->validation_loss);
    if (end->best_step && end->best_step < end->step)
        terminal_print("It was lowest, %.4f, at step %" PRId64 "; those weights are in %s.\n",
                       end->best_validation_loss, end->best_step, info->best_path);
}

// Between single quotes a shell changes nothing, and only the quote itself needs care.
static void print_argument(const char *before, const char *value) {
    static const char plain[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-+=.,:/@%";
    terminal_print("%s", before);
    if (*value && !value[strspn(value, plain)]) {
        terminal_print("%s", value);
        return;
    }
    terminal_print("'");
    for (size_t length; *value; value += length + (value[length] != '\0')) {
        length = strcspn(value, "'");
        terminal_write(value, length);
        if (value[length])
            terminal_print("'\\''");
    }
    terminal_print("'");
}

static void print_arguments(const char *before, const setting *values) {
    for (size_t i = 0; i < values->texts.count; i++)
        print_argument(before, values->texts.items[i]);
}

void report_command(const options *given, const hone_data *data, const char *output) {
    bool raw = given->raw.on || !hone_data_summarize(data)->rows; // plain text is continued, not answered
    print_argument("\nTry it:\n  ", given->program);
    print_argument(" run -m ", given->full.on ? output : given->model.text);
    if (!given->full.on) {
        print_argument(" --lora ", output);
        print_arguments(" --override-kv ", &given->override_kv);
    }
    print_arguments(" --template-var ", &given->template_var);
    terminal_print("%s -p 'Your prompt'\n", raw ? " --raw" : "");
}
