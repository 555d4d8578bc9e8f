// hone init: a new model with random weights.
#include "commands.h"

#include <hone/init.h>

static bool report(const options *given, const hone_model_info *made, hone_error *error) {
    if (given->json.on) {
        line_begin("done");
        line_text("output", made->name);
        line_integer("parameters", (int64_t)made->parameters);
        line_integer("vocabulary", made->vocabulary);
        return line_end(error);
    }
    terminal_print("wrote %s: %s, %.1f million parameters, %d layer%s of width %d, %d tokens, context %d\n",
                   made->name, made->architecture, (double)made->parameters / 1e6, made->layers,
                   plural(made->layers), made->width, made->vocabulary, made->context);
    terminal_note("its weights are random; train them with hone train --full");
    return true;
}

bool command_init(const options *given, hone_error *error) {
    interrupt_catch();
    hone_init_options choices = {
        .size = sizeof choices,
        .preset = given->shape.text,
        .architecture = given->architecture.text,
        .width = (int)given->width.integer,
        .layers = (int)given->layers.integer,
        .feed_forward = (int)given->feed_forward.integer,
        .heads = (int)given->heads.integer,
        .kv_heads = (int)given->kv_heads.integer,
        .head_size = (int)given->head_size.integer,
        .context = (int)given->ctx_size.integer,
        .tokenizer = given->tokenizer.text,
        .files = given->file.texts.items,
        .vocabulary = (int)given->vocab_size.integer,
        .chat_template = given->chat_template.text,
        .seed = (uint64_t)given->seed.integer,
        .threads = (int)given->threads.integer,
    };
    if (!hone_init(given->output.text, &choices, &terminal_listener, error))
        return false;
    hone_model *model = hone_model_open(given->output.text, NULL, error);
    bool ok = model && report(given, hone_model_describe(model), error);
    hone_model_free(model);
    return ok;
}
