// From the name that a user gives to an opened model.
#include "gguf.h"
#include "hf_folder.h"
#include "ollama_gemma.h"
#include "stores.h"

static const struct {
    const char *prefix;
    char *(*locate)(const char *name, const hone_listener *listener, hone_error *error);
} stores[] = {{"hf:", hub_locate}, {"ollama:", ollama_locate}};

static bool check_is_model(const source *opened, hone_error *error) {
    const metadata *keys = &opened->metadata;
    if (!strcmp(metadata_string(keys, "general.type", ""), "adapter"))
        return HONE_FAIL(error, HONE_INVALID,
                         "%s is an adapter, not a model; give it with --lora, and its base model with -m",
                         opened->path);
    if (!metadata_string(keys, "general.architecture", NULL))
        return HONE_FAIL(error, HONE_INVALID, "%s is not a model: it has no general.architecture",
                         opened->path);
    if (metadata_integer(keys, ".expert_count", 0) > 1)
        return HONE_FAIL(error, HONE_UNSUPPORTED,
                         "%s is a mixture of experts, and hone has dense models only", opened->path);
    return true;
}

static bool widen_vectors(source *opened, hone_error *error) {
    for (size_t i = 0; i < opened->tensors.count; i++) {
        source_tensor *tensor = &opened->tensors.items[i];
        if (tensor->shape.type == HONE_I32)
            return HONE_FAIL(error, HONE_UNSUPPORTED, "%s: tensor %s has type I32, which no weight may have",
                             opened->path, tensor->name.text);
        if (tensor->shape.rows == 1 && tensor->shape.type != HONE_F32 && !source_widen(opened, tensor, error))
            return false;
    }
    return true;
}

static source *open_path(const char *path, hone_error *error) {
    if (file_is_folder(path))
        return hf_folder_open(path, error);
    if (!file_exists(path) && strstr(path, "://")) {
        hone_error_set(error, HONE_INVALID,
                       "%s is an address; name a model on Hugging Face as hf:owner/name[/file]", path);
        return NULL;
    }
    if (!file_exists(path)) {
        const char *slash = strchr(path, '/');
        bool like_repository = slash && slash + 1 == file_base_name(path) && file_stays_inside(path) &&
                               !file_has_suffix(path, ".gguf");
        hone_error_set(error, HONE_INVALID, "there is no file or folder %s%s%s", path,
                       like_repository ? "; to download it from Hugging Face, write hf:" : "",
                       like_repository ? path : "");
        return NULL;
    }
    if (file_has_suffix(path, ".safetensors") || file_has_suffix(path, ".json")) {
        hone_error_set(error, HONE_INVALID, "%s is only part of a model; give the folder that holds it",
                       path);
        return NULL;
    }
    return gguf_open(path, error);
}

static source *open_named(const char *name, const hone_listener *listener, hone_error *error) {
    for (size_t i = 0; i < COUNT_OF(stores); i++) {
        size_t length = strlen(stores[i].prefix);
        if (strncmp(name, stores[i].prefix, length) != 0)
            continue;
        char *path = stores[i].locate(name + length, listener, error);
        source *opened = path ? open_path(path, error) : NULL;
        free(path);
        return opened;
    }
    return open_path(name, error);
}

// A folder has no key for its name. That of a downloaded one is only a commit's number.
static bool name_folder(source *opened, const char *name, hone_error *error) {
    char *path = realpath(name, NULL);
    bool ok =
        metadata_set_string(&opened->metadata, "general.name", file_base_name(path ? path : name), error);
    free(path);
    return ok;
}

source *source_open(const char *name, const hone_listener *listener, hone_error *error) {
    source *opened = open_named(name, listener, error);
    if (opened && check_is_model(opened, error) && ollama_gemma_mend(opened, error) &&
        widen_vectors(opened, error) && (!opened->folder || name_folder(opened, name, error)))
        return opened;
    source_free(opened);
    return NULL;
}
