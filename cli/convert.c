// hone convert: a model or an adapter in another format or type.
#include "commands.h"

#include <hone/export.h>
#include <sys/stat.h>

bool command_convert(const options *given, hone_error *error) {
    if (given->lora.texts.count > 1 || (given->lora.given && given->type.given))
        return HONE_FAIL(
            error, WRONG_USAGE,
            "convert takes one adapter and keeps it in F32; to put adapters into the model, use merge");
    interrupt_catch();
    const char *path = given->output.text;
    hone_export_options choices = {
        .size = sizeof choices, .type = given->type.text, .threads = (int)given->threads.integer};
    loaded_model loaded = {0};
    bool ok = setup_model(given, &loaded, error) &&
              (loaded.adapter_count ? hone_export_adapter(loaded.adapters->adapter, path, error)
                                    : hone_export(loaded.model, path, &choices, error));
    loaded_model_free(&loaded);
    if (!ok)
        return false;
    if (!given->json.on) {
        struct stat made;
        bool folder = !stat(path, &made) && S_ISDIR(made.st_mode);
        terminal_print("wrote the %s %s, as a %s\n", given->lora.given ? "adapter" : "model", path,
                       folder ? "Hugging Face folder" : "GGUF file");
        return true;
    }
    line_begin("done");
    line_text("output", path);
    return line_end(error);
}
