// hone eval
#include "commands.h"

#include "samples.h"

#include <inttypes.h>
#include <math.h>

// With no adapter there is only the side "after".
typedef struct scores {
    bool json;
    bool compared;
    double loss[SAMPLE_SIDES];
    uint64_t matches[SAMPLE_SIDES];
    samples few;
} scores;

static bool on_answer(void *user, const hone_graded_answer *answer, hone_error *error) {
    scores *found = user;
    found->matches[found->few.side] += answer->matches;
    if (!found->json)
        return samples_keep(&found->few, answer, error);
    line_begin(found->few.side == SAMPLE_BEFORE ? "base_answer" : "answer");
    line_text("file", answer->sequence->file);
    line_integer("line", (int64_t)answer->sequence->line);
    line_text("expected", answer->expected);
    line_text("text", answer->text);
    line_flag("exact_match", answer->matches);
    return line_end(error);
}

static bool measure(const options *given, const loaded_model *loaded, hone_runtime *runtime,
                    const hone_data *data, scores *found, hone_error *error) {
    if (given->generate.on && !hone_data_summarize(data)->prompts)
        return HONE_FAIL(error, HONE_INVALID,
                         "--generate needs rows with a prompt and an answer, and %s has none",
                         given->file.text);
    hone_chat_format_options chat = setup_chat_format(given);
    hone_generator_options generator = setup_generator_options(given, loaded, &chat);
    hone_eval_options ask = {sizeof ask, &generator, .max_tokens = (int)MAX(given->n_predict.integer, 0)};
    bool ok = true;
    for (sample_side side = found->compared ? SAMPLE_BEFORE : SAMPLE_AFTER; ok && side < SAMPLE_SIDES;
         side++) {
        ask.without_adapters = side == SAMPLE_BEFORE;
        found->few.side = side;
        ok = hone_eval_loss(loaded->model, runtime, data, &ask, &found->loss[side], error) &&
             (!given->generate.on ||
              hone_eval_answers(loaded->model, runtime, data, &ask, on_answer, found, error));
    }
    return ok;
}

static bool print_json(const scores *found, const hone_data_summary *data, bool answered, hone_error *error) {
    line_begin("done");
    line_number("loss", found->loss[SAMPLE_AFTER]);
    line_integer("labelled_tokens", (int64_t)data->labelled);
    line_number("perplexity", exp(found->loss[SAMPLE_AFTER]));
    if (found->compared) {
        line_number("base_loss", found->loss[SAMPLE_BEFORE]);
        line_number("base_perplexity", exp(found->loss[SAMPLE_BEFORE]));
    }
    if (answered) {
        line_integer("prompts", (int64_t)data->prompts);
        line_integer("exact_matches", (int64_t)found->matches[SAMPLE_AFTER]);
    }
    if (answered && found->compared)
        line_integer("base_exact_matches", (int64_t)found->matches[SAMPLE_BEFORE]);
    return line_end(error);
}

static void print_table(const scores *found, const hone_data_summary *data, bool answered) {
    const char *names[] = {"base", found->compared ? "tuned" : "model"};
    samples_print(&found->few, names[SAMPLE_BEFORE], names[SAMPLE_AFTER]);
    terminal_print("%s%" PRIu64 " labelled tokens in %" PRIu64 " sequence%s\n", answered ? "\n" : "",
                   data->labelled, data->sequences, plural(data->sequences));
    terminal_print("%-6s %9s %12s%s\n", "", "loss", "perplexity", answered ? "   exact matches" : "");
    for (int side = found->compared ? SAMPLE_BEFORE : SAMPLE_AFTER; side < SAMPLE_SIDES; side++) {
        terminal_print("%-6s %9.4f %12.4f", names[side], found->loss[side], exp(found->loss[side]));
        if (answered)
            terminal_print("   %" PRIu64 " of %" PRIu64 " (%.1f%%)", found->matches[side], data->prompts,
                           100.0 * (double)found->matches[side] / (double)data->prompts);
        terminal_print("\n");
    }
}

bool command_eval(const options *given, hone_error *error) {
    loaded_model loaded = {0};
    hone_runtime *runtime = setup_model(given, &loaded, error) ? setup_runtime(given, error) : NULL;
    hone_data *data = runtime ? setup_data(given, &given->file, &loaded, error) : NULL;
    scores found = {given->json.on, loaded.adapter_count > 0};
    bool ok = data && measure(given, &loaded, runtime, data, &found, error);
    if (ok && found.json)
        ok = print_json(&found, hone_data_summarize(data), given->generate.on, error);
    else if (ok)
        print_table(&found, hone_data_summarize(data), given->generate.on);
    samples_clear(&found.few);
    hone_data_free(data);
    hone_runtime_free(runtime);
    loaded_model_free(&loaded);
    return ok;
}
