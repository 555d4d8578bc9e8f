// Adapters as llama.cpp's --lora takes them.
#include "llm/files/gguf.h"
#include "llm/model/adapter_format.h"

#include <math.h>

// llama.cpp looks a token up in the embedding's lora_a, so there the two change places.
static const adapter_format format = {
    .order = ORDER_GGUF,
    .prefix = "",
    .matrix = {{".weight.lora_a"}, {".weight.lora_b"}},
    .embedding = {{".weight.lora_b", .transposed = true}, {".weight.lora_a"}},
};

static bool check_keys(const hone_model *model, const source *opened, double *alpha, hone_error *error) {
    const metadata *keys = &opened->metadata;
    const char *path = opened->path;
    if (strcmp(metadata_string(keys, "general.type", ""), "adapter") != 0)
        return HONE_FAIL(error, HONE_INVALID, "%s is not an adapter; a whole model goes with -m", path);
    if (strcmp(metadata_string(keys, "adapter.type", ""), "lora") != 0 ||
        metadata_find(keys, "adapter.alora.invocation_tokens"))
        return HONE_FAIL(error, HONE_UNSUPPORTED, "%s is an adapter of another kind than plain LoRA", path);
    const char *made_for = metadata_string(keys, "general.architecture", "nameless");
    if (strcmp(made_for, model->info.architecture) != 0)
        return HONE_FAIL(error, HONE_INVALID, "%s is for a %.64s model, and %s is %s", path, made_for,
                         model->info.name, model->info.architecture);
    const char *key = "adapter.lora.alpha";
    *alpha = metadata_number(keys, key, metadata_find(keys, key) ? NAN : 0);
    return fabs(*alpha) < 1e9 ||
           HONE_FAIL(error, HONE_INVALID, "%s: %s must be a number below 1e9", path, key);
}

hone_adapter *hone_adapter_open(const hone_model *model, const char *name, hone_error *error) {
    if (file_is_folder(name))
        return adapter_open_peft(model, name, error);
    if (file_has_suffix(name, ".safetensors")) {
        hone_error_set(error, HONE_INVALID, "%s: name the folder that holds it and adapter_config.json",
                       name);
        return NULL;
    }
    source *opened = gguf_open(name, error);
    double alpha = 0;
    hone_adapter *adapter = NULL;
    if (opened && check_keys(model, opened, &alpha, error))
        adapter = adapter_new(model, alpha,
                              metadata_string(&opened->metadata, "tokenizer.chat_template", NULL), error);
    if (!adapter) {
        source_free(opened);
        return NULL;
    }
    adapter->source = opened;
    if (adapter_read_pairs(adapter, &format, error))
        return adapter;
    hone_adapter_free(adapter);
    return NULL;
}

bool hone_adapter_save_gguf(const hone_adapter *adapter, const char *path, hone_error *error) {
    metadata keys = {0};
    bool ok = metadata_set_string(&keys, "general.architecture", adapter->model->info.architecture, error) &&
              metadata_set_string(&keys, "general.type", "adapter", error) &&
              metadata_set_string(&keys, "adapter.type", "lora", error) &&
              metadata_set_number(&keys, "adapter.lora.alpha", METADATA_F32, adapter->info.alpha, error) &&
              (!adapter->chat_template ||
               metadata_set_string(&keys, "tokenizer.chat_template", adapter->chat_template, error)) &&
              adapter_write_pairs(adapter, &format, gguf_write, path, &keys, error);
    metadata_clear(&keys);
    return ok;
}
