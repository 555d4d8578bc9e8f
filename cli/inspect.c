// hone inspect: what is in a model, exactly what data will teach it, and the memory that would take.
#include "commands.h"
#include "forecast.h"

#include "core/support/report.h"
#include <hone/train.h>
#include <inttypes.h>

enum { DEFAULT_SAMPLES = 3 };

// ---- The model ----

static bool model_line(const hone_model_info *model, hone_error *error) {
    line_begin("model");
    line_text("architecture", model->architecture);
    line_integer("layers", model->layers);
    line_integer("width", model->width);
    line_integer("feed_forward", model->feed_forward);
    line_integer("heads", model->heads);
    line_integer("kv_heads", model->kv_heads);
    line_integer("head_size", model->head_size);
    line_integer("vocabulary", model->vocabulary);
    line_integer("context", model->context);
    line_flag("tied", model->tied);
    line_flag("chat_template", model->chat_template);
    line_integer("parameters", (int64_t)model->parameters);
    line_integer("bytes", (int64_t)model->bytes);
    line_object_begin("bytes_by_type");
    for (hone_type type = 0; type < HONE_TYPE_LIMIT; type++)
        if (model->bytes_by_type[type])
            line_integer(hone_type_describe(type).name, (int64_t)model->bytes_by_type[type]);
    line_object_end();
    return line_end(error);
}

static bool print_model(const hone_model_info *model, hone_error *error) {
    terminal_print("model       %s\n", model->name);
    terminal_print("  shape     %s, %d layer%s, width %d, feed-forward %d\n", model->architecture,
                   model->layers, plural(model->layers), model->width, model->feed_forward);
    terminal_print("  attention %d head%s of %d, %d for keys and values; context %d\n", model->heads,
                   plural(model->heads), model->head_size, model->kv_heads, model->context);
    terminal_print("  tokens    %d, %s; %s chat template\n", model->vocabulary,
                   model->tied ? "tied to the output" : "with a separate output",
                   model->chat_template ? "a" : "no");
    terminal_print("  weights   %.1f million in %s", (double)model->parameters / 1e6,
                   size_text(model->bytes).text);
    for (hone_type type = 0; type < HONE_TYPE_LIMIT; type++) {
        const char *name = hone_type_describe(type).name;
        if (name && model->bytes_by_type[type])
            terminal_print("; %s %s", name, size_text(model->bytes_by_type[type]).text);
    }
    terminal_print("\n");
    return terminal_check(error);
}

// ---- The data ----

typedef struct spread {
    int shortest, median, p95;
} spread;

static bool measure_spread(const hone_data *data, spread *lengths, hone_error *error) {
    const hone_data_summary *summary = hone_data_summarize(data);
    uint64_t *counts = allocate((size_t)summary->longest + 1, sizeof *counts, error);
    bool ok = counts;
    for (uint64_t i = 0; ok && i < summary->sequences; i++) {
        hone_sequence sequence;
        if ((ok = hone_data_describe(data, i, &sequence, error)))
            counts[sequence.length]++;
    }
    uint64_t shorter = 0;
    for (int length = 0; ok && length <= summary->longest; shorter += counts[length++]) {
        lengths->shortest = shorter ? lengths->shortest : length;
        lengths->median = 2 * shorter < summary->sequences ? length : lengths->median;
        lengths->p95 = 20 * shorter < 19 * summary->sequences ? length : lengths->p95;
    }
    free(counts);
    return ok;
}

static bool data_line(const hone_data_summary *data, spread lengths, hone_error *error) {
    line_begin("data");
    line_integer("rows", (int64_t)data->rows);
    line_integer("sequences", (int64_t)data->sequences);
    line_integer("tokens", (int64_t)data->tokens);
    line_integer("labelled_tokens", (int64_t)data->labelled);
    line_integer("shortest", lengths.shortest);
    line_integer("median", lengths.median);
    line_integer("p95", lengths.p95);
    line_integer("longest", data->longest);
    line_integer("context", data->context);
    line_integer("longest_row", (int64_t)data->longest_row);
    line_integer("cut_rows", (int64_t)data->cut_rows);
    line_integer("windowed_rows", (int64_t)data->windowed_rows);
    line_integer("dropped_rows", (int64_t)data->dropped_rows);
    line_integer("empty_rows", (int64_t)data->empty_rows);
    return line_end(error);
}

static bool print_data(const hone_data_summary *data, spread lengths, hone_error *error) {
    terminal_print("data        %" PRIu64 " sequence%s, in a context of %d\n", data->sequences,
                   plural(data->sequences), data->context);
    terminal_print("  tokens    %" PRIu64 ", of which %" PRIu64 " are learned (%.1f%%)\n", data->tokens,
                   data->labelled, 100 * (double)data->labelled / (double)data->tokens);
    terminal_print("  lengths   shortest %d, median %d, 95th percentile %d, longest %d\n", lengths.shortest,
                   lengths.median, lengths.p95, data->longest);
    if (data->rows)
        terminal_print("  rows      %" PRIu64 ": %" PRIu64 " cut, %" PRIu64 " dropped, %" PRIu64
                       " with nothing to learn\n",
                       data->rows, data->cut_rows, data->dropped_rows, data->empty_rows);
    return terminal_check(error);
}

// ---- Samples ----

static bool sequence_line(const hone_sequence *sequence, const int32_t *ids, const int32_t *labels,
                          hone_error *error) {
    line_begin("sequence");
    line_text("file", sequence->file);
    line_integer("line", (int64_t)sequence->line);
    line_flag("cut", sequence->cut);
    line_integer("prompt_length", sequence->prompt_length);
    line_ids("ids", ids, (size_t)sequence->length);
    line_ids("labels", labels, (size_t)sequence->length);
    return line_end(error);
}

// Each run of tokens is printed at once, as a character may be split between two of them.
static bool print_sequence(const hone_tokenizer *tokenizer, const hone_sequence *sequence, const int32_t *ids,
                           const int32_t *labels, hone_error *error) {
    terminal_set_color(stdout, COLOR_BOLD);
    terminal_print(sequence->line ? "\n%s:%" PRIu64 : "\n%s", sequence->file, sequence->line);
    terminal_print(": %d tokens%s, %d ⟦learned⟧\n", sequence->length, sequence->cut ? " after the cut" : "",
                   sequence->labelled);
    LIST(char) run = {0};
    bool ok = true;
    for (int i = 0; ok && i < sequence->length; i++) {
        size_t length;
        const char *bytes = hone_token_bytes(tokenizer, ids[i], &length);
        for (size_t at = 0; ok && at < length; at++)
            ok = !bytes[at] || LIST_PUSH(&run, bytes[at], error);
        bool learned = labels[i] != HONE_NO_LOSS;
        if (i + 1 == sequence->length || learned != (labels[i + 1] != HONE_NO_LOSS)) {
            terminal_set_color(stdout, learned ? COLOR_GREEN : COLOR_NONE);
            terminal_print(learned ? "⟦%.*s⟧" : "%.*s", (int)run.count, run.count ? run.items : "");
            run.count = 0;
        }
    }
    free(run.items);
    terminal_set_color(stdout, COLOR_NONE);
    terminal_print("\n");
    return ok && terminal_check(error);
}

// Evenly spaced, since the end of a file is often unlike its beginning.
static bool show_samples(const options *given, hone_model *model, const hone_data *data, hone_error *error) {
    const hone_data_summary *summary = hone_data_summarize(data);
    uint64_t wanted = (uint64_t)integer_or(&given->samples, given->json.on ? -1 : DEFAULT_SAMPLES);
    uint64_t count = MIN(wanted, summary->sequences);
    const hone_tokenizer *tokenizer = hone_model_tokenizer(model, error);
    int32_t *ids = tokenizer ? allocate(2 * (size_t)summary->longest, sizeof *ids, error) : NULL;
    bool ok = ids;
    for (uint64_t i = 0; ok && i < count; i++) {
        uint64_t index = i * (summary->sequences - 1) / MAX(count - 1, 1);
        int32_t *labels = ids + summary->longest;
        hone_sequence sequence;
        ok = hone_data_describe(data, index, &sequence, error) &&
             hone_data_read(data, index, ids, labels, error) &&
             (given->json.on ? sequence_line(&sequence, ids, labels, error)
                             : print_sequence(tokenizer, &sequence, ids, labels, error));
    }
    free(ids);
    if (count && !given->json.on)
        terminal_print("\n");
    return ok;
}

static bool show_data(const options *given, hone_model *model, const hone_data *data, hone_error *error) {
    spread lengths = {0};
    return measure_spread(data, &lengths, error) &&
           (given->json.on ? data_line : print_data)(hone_data_summarize(data), lengths, error) &&
           show_samples(given, model, data, error);
}

bool command_inspect(const options *given, hone_error *error) {
    loaded_model loaded = {0};
    hone_data *data = setup_model(given, &loaded, error) ? forecast_data(given, &loaded, error) : NULL;
    bool ok = data && (given->json.on ? model_line : print_model)(hone_model_describe(loaded.model), error) &&
              (!given->file.given || show_data(given, loaded.model, data, error)) &&
              forecast_show(given, &loaded, data, error);
    hone_data_free(data);
    loaded_model_free(&loaded);
    return ok;
}
