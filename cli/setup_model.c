// Opens the model, adapters and data that the options name.
#include "setup.h"

#include "interrupt.h"
#include "terminal.h"

static bool add_adapters(const setting *names, loaded_model *loaded, hone_error *error) {
    for (size_t i = 0; i < names->texts.count; i++) {
        hone_adapter *adapter = hone_adapter_open(loaded->model, names->texts.items[i], error);
        if (!adapter)
            return false;
        double scale = names->scales.count ? names->scales.items[i] : 1;
        loaded->adapters[loaded->adapter_count++] = (hone_scaled_adapter){adapter, scale};
    }
    return true;
}

bool setup_model(const options *given, loaded_model *loaded, hone_error *error) {
    hone_model_options choices = {
        .size = sizeof choices, .overrides = given->override_kv.texts.items, .listener = &terminal_listener};
    size_t count = given->lora.texts.count + given->lora_scaled.texts.count;
    loaded->model = hone_model_open(given->model.text, &choices, error);
    loaded->adapters = loaded->model ? allocate(count, sizeof *loaded->adapters, error) : NULL;
    return loaded->adapters && add_adapters(&given->lora, loaded, error) &&
           add_adapters(&given->lora_scaled, loaded, error);
}

void loaded_model_free(loaded_model *loaded) {
    for (size_t i = 0; i < loaded->adapter_count; i++)
        hone_adapter_free((hone_adapter *)loaded->adapters[i].adapter);
    free(loaded->adapters);
    hone_model_free(loaded->model);
}

hone_chat_format_options setup_chat_format(const options *given) {
    return (hone_chat_format_options){.size = sizeof(hone_chat_format_options),
                                      .chat_template = given->chat_template.text,
                                      .variables = given->template_var.texts.items};
}

hone_data *setup_data(const options *given, const setting *files, const loaded_model *loaded,
                      hone_error *error) {
    hone_chat_format_options chat = setup_chat_format(given);
    hone_data_options choices = {.size = sizeof choices,
                                 .files = files->texts.items,
                                 .context = (int)given->ctx_size.integer,
                                 .raw = given->raw.on,
                                 .prompt_column = given->prompt_column.text,
                                 .completion_column = given->completion_column.text,
                                 .chat = &chat,
                                 .adapters = loaded->adapters,
                                 .adapter_count = loaded->adapter_count,
                                 .threads = (int)given->threads.integer};
    interrupt_catch(); // so that a half-written cache is removed
    hone_data *data = hone_data_open(loaded->model, &choices, &terminal_listener, error);
    int longest = data ? hone_data_summarize(data)->longest : 0;
    int known = hone_model_describe(loaded->model)->context;
    if (longest > known && given->grp_attn_n.integer <= 1)
        terminal_note("the model knows %d positions, and -c lets sequences reach %d; expect a higher loss",
                      known, longest);
    return data;
}
