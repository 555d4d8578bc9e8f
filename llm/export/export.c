#include "core/support/report.h"
#include "folder_output.h"
#include "llm/chat/chat.h"
#include "llm/files/gguf.h"
#include "llm/tokenizer/keys.h"
#include "transformers.h"

#include <strings.h>

static bool names_gguf(const char *path) {
    const char *dot = strrchr(path, '.');
    return dot && !strcasecmp(dot, ".gguf");
}

static bool check_output(const hone_model *model, const hone_export_options *options, const char *path,
                         hone_error *error) {
    for (size_t i = 0; i < options->adapter_count; i++) {
        const source *file = options->adapters[i].adapter->source;
        if (file && !source_check_output(file, path, error))
            return false;
    }
    return source_check_output(model->source, path, error);
}

// A folder has one type: the model's own where that serves.
static const recipe *folder_recipe(const hone_model *model, const hone_export_options *options) {
    const uint64_t *bytes = model->info.bytes_by_type;
    if (bytes[HONE_F32] > model->info.bytes / 2)
        return recipe_of_type(HONE_F32);
    return recipe_of_type(bytes[HONE_BF16] > model->info.bytes / 2 && !options->adapter_count ? HONE_BF16
                                                                                              : HONE_F16);
}

static bool choose_recipe(export_weights *weights, bool gguf, hone_error *error) {
    const char *type = weights->options->type;
    if (!type) {
        weights->mix = gguf ? NULL : folder_recipe(weights->model, weights->options);
        return true;
    }
    weights->mix = recipe_find(type, error);
    return weights->mix &&
           (gguf || hone_type_describe(weights->mix->type).block_elements == 1 ||
            HONE_FAIL(error, HONE_INVALID,
                      "a folder holds F32, F16 or BF16; for %s, give an output that ends in .gguf",
                      weights->mix->name));
}

// The one that the adapters were trained with, or NULL.
static bool find_trained_template(const hone_export_options *options, const char **found, hone_error *error) {
    for (size_t i = 0; i < options->adapter_count; i++) {
        const char *own =
            options->adapters[i].scale != 0 ? options->adapters[i].adapter->chat_template : NULL;
        if (own && *found && strcmp(own, *found) != 0)
            return HONE_FAIL(
                error, HONE_INVALID,
                "the adapters were trained with different chat templates; choose one with --chat-template");
        *found = own ? own : *found;
    }
    return true;
}

static bool set_template(hone_model *model, const hone_export_options *options, metadata *keys,
                         hone_error *error) {
    hone_chat_format_options named = {sizeof named, options->chat_template};
    const hone_tokenizer *tokenizer = NULL;
    chat_format *format = NULL;
    const char *text = NULL;
    bool ok = options->chat_template ? (tokenizer = hone_model_tokenizer(model, error)) &&
                                           (format = chat_format_new(tokenizer, keys, &named, error)) &&
                                           (text = chat_format_source(format))
                                     : find_trained_template(options, &text, error);
    if (ok && text && !format && strcmp(text, metadata_string(keys, KEY_CHAT_TEMPLATE, "")) != 0)
        report_note(&model->listener, "%s",
                    *text ? "storing the chat template that the adapter was trained with"
                          : "storing no chat template, as the adapter was trained with --raw");
    ok = ok && chat_store_template(keys, text, error);
    chat_format_free(format);
    return ok;
}

static void warn(const export_weights *weights, const metadata *keys) {
    const hone_listener *listener = &weights->model->listener;
    bool requantised = false;
    for (size_t i = 0; i < weights->model->source->tensors.count; i++)
        requantised |=
            !weights->tensors.items[i].data &&
            hone_type_describe(weights->tensors.items[i].shape.type).block_elements > 1 &&
            hone_type_describe(weights->model->source->tensors.items[i].shape.type).block_elements > 1;
    if (requantised)
        report_note(listener, "the model is already quantised, and rounding it again loses more; for a "
                              "better result, give the unquantised model with -m");
    if (weights->tied != weights->model->info.tied)
        report_note(listener, "the embedding and the output now differ, so each is stored");
    if (!metadata_find(keys, KEY_TOKENS))
        report_note(listener, "the model has no tokenizer, so the result has none");
}

static bool write_gguf(const char *path, export_weights *weights, metadata *keys, hone_error *error) {
    const hone_model *model = weights->model;
    const recipe *label = weights->mix;
    uint64_t total = 0, changed = 0;
    for (size_t i = 0; i < weights->tensors.count; i++) {
        const source_tensor *tensor = &weights->tensors.items[i];
        total += hone_shape_bytes(tensor->shape);
        changed += tensor->shape.type == HONE_F16 ? hone_shape_bytes(tensor->shape) : 0;
    }
    if (!label && changed > total / 2)
        label = recipe_of_type(HONE_F16);
    tensor_stream stream = {weights->tensors.items, weights->tensors.count, export_weights_fill, weights,
                            &model->listener};
    return (!label ||
            metadata_set_number(keys, "general.file_type", METADATA_U32, label->file_type, error)) &&
           gguf_write_model(path, keys, model->source->unpermuted, &stream, error);
}

bool hone_export(hone_model *model, const char *path, const hone_export_options *options, hone_error *error) {
    hone_export_options chosen;
    copy_sized(&chosen, sizeof chosen, options);
    for (size_t i = 0; i < chosen.adapter_count; i++)
        if (chosen.adapters[i].adapter->model != model)
            return HONE_FAIL(error, HONE_INVALID, "an adapter was opened for another model");
    export_weights weights = {model, &chosen};
    metadata keys = {0};
    bool gguf = names_gguf(path);
    bool ok = choose_recipe(&weights, gguf, error) && (!gguf || check_output(model, &chosen, path, error)) &&
              metadata_copy(&keys, &model->source->metadata, error) &&
              set_template(model, &chosen, &keys, error) && export_weights_plan(&weights, error);
    if (ok)
        warn(&weights, &keys);
    ok = ok &&
         (gguf ? write_gguf(path, &weights, &keys, error) : transformers_write(path, &weights, &keys, error));
    export_weights_free(&weights);
    metadata_clear(&keys);
    return ok;
}

static bool fill_peft_folder(const void *adapter, const char *folder, hone_error *error) {
    return hone_adapter_save_peft(adapter, folder, error);
}

bool hone_export_adapter(const hone_adapter *adapter, const char *path, hone_error *error) {
    if (!names_gguf(path))
        return folder_output(path, fill_peft_folder, adapter, error);
    hone_export_options options = {.adapters = &(hone_scaled_adapter){adapter, 1}, .adapter_count = 1};
    return check_output(adapter->model, &options, path, error) &&
           hone_adapter_save_gguf(adapter, path, error);
}
