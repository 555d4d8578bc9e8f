#include "hf_folder.h"

#include "hf_config.h"
#include "llm/base/text.h"
#include "safetensors.h"

const char *const hf_folder_files[] = {"config.json",
                                       "generation_config.json",
                                       "tokenizer.json",
                                       "tokenizer_config.json",
                                       "tokenizer.model",
                                       "chat_template.jinja",
                                       "special_tokens_map.json",
                                       "added_tokens.json",
                                       "chat_template.json",
                                       NULL};

bool hf_folder_ignores(const char *name) {
    return strstr(name, "vision_tower.") || strstr(name, "multi_modal_projector.") ||
           strstr(name, ".rotary_emb.");
}

// What a folder may hold in place of a model, and what to say of it.
static const char *const other_contents[][2] = {
    {"adapter_config.json", "holds an adapter, not a model; give it with --lora, and its base model with -m"},
    {"pytorch_model.bin",
     "has its weights as pytorch_model.bin, which hone does not read; save them as safetensors"},
    {"pytorch_model.bin.index.json",
     "has its weights as pytorch_model-*.bin, which hone does not read; save them as safetensors"},
    {"config.json", "has no model.safetensors"},
};

// The path of a file that exists in the folder, to free(); else NULL.
static char *find_file(const char *folder, const char *name) {
    hone_error unused;
    char *path = format_string(&unused, "%s/%s", folder, name);
    if (path && file_exists(path))
        return path;
    free(path);
    return NULL;
}

static bool explain_contents(const char *folder, hone_error *error) {
    for (size_t i = 0; i < COUNT_OF(other_contents); i++) {
        char *path = find_file(folder, other_contents[i][0]);
        bool found = path;
        free(path);
        if (found)
            return HONE_FAIL(error, HONE_INVALID, "%s %s", folder, other_contents[i][1]);
    }
    return HONE_FAIL(error, HONE_INVALID,
                     "the folder %s has no config.json; if it holds a GGUF, give that file", folder);
}

static source *open_weights(const char *folder, hone_error *error) {
    char *path = find_file(folder, "model.safetensors");
    if (!path && !(path = find_file(folder, "model.safetensors.index.json"))) {
        explain_contents(folder, error);
        return NULL;
    }
    source *opened = safetensors_open(path, error);
    free(path);
    return opened;
}

static bool rename_tensors(source *opened, const family *kind, hone_error *error) {
    size_t count = opened->tensors.count;
    opened->tensors.count = 0;
    for (size_t i = 0; i < count; i++) {
        source_tensor tensor = opened->tensors.items[i];
        if (hf_folder_ignores(tensor.name.text))
            continue;
        tensor_name name = family_gguf_name(kind, tensor.name.text);
        if (!*name.text || source_find(opened, name.text))
            return HONE_FAIL(error, HONE_UNSUPPORTED, "%s: tensor %s has no place in a %s", opened->folder,
                             tensor.name.text, kind->class_name);
        tensor.name = name;
        if (kind->norms_from_one && file_has_suffix(name.text, "norm.weight")) {
            float *weights = source_widen(opened, &tensor, error);
            if (!weights)
                return false;
            for (int64_t j = 0; j < tensor.shape.columns; j++)
                weights[j] += 1;
        }
        opened->tensors.items[opened->tensors.count++] = tensor;
    }
    return true;
}

// Compares rows spread over both, so that opening does not read them whole.
static bool look_alike(const source_tensor *a, const source_tensor *b) {
    size_t size = hone_row_bytes(a->shape);
    bool alike = a->shape.type == b->shape.type && a->shape.rows == b->shape.rows &&
                 a->shape.columns == b->shape.columns;
    for (int64_t row = a->shape.rows - 1; alike && row >= 0; row -= a->shape.rows / 64 + 1)
        alike = !memcmp((const char *)a->data + row * size, (const char *)b->data + row * size, size);
    return alike;
}

// Some tied models store the matrix twice. As in transformers, two that differ are not tied.
static bool settle_output(source *opened, bool tied, hone_error *error) {
    source_tensor *output = (source_tensor *)source_find(opened, "output.weight");
    const source_tensor *embedding = source_find(opened, "token_embd.weight");
    if (!embedding || (!output && !tied))
        return HONE_FAIL(error, HONE_INVALID, "%s has no tensor %s", opened->folder,
                         embedding ? "lm_head.weight, and tie_word_embeddings is not set"
                                   : "model.embed_tokens.weight");
    if (tied && output && look_alike(output, embedding))
        *output = opened->tensors.items[--opened->tensors.count];
    return true;
}

// Gives the source its folder's name, and counts the folder's other files among its inputs.
static bool adopt_folder(source *opened, const char *folder, hone_error *error) {
    free(opened->path);
    opened->path = copy_string(folder, error);
    bool ok = opened->path && (opened->folder = copy_string(folder, error));
    for (const char *const *name = hf_folder_files; ok && *name; name++) {
        char *path = find_file(folder, *name);
        ok = !path || LIST_PUSH(&opened->files, (source_file){path}, error);
        if (!ok)
            free(path);
    }
    return ok;
}

static bool blame_config(const char *folder, hone_error *error) {
    return HONE_FAIL(error, error->status, "%s/config.json: %s", folder, error->message);
}

source *hf_folder_open(const char *folder, hone_error *error) {
    cJSON *file;
    const cJSON *config = NULL;
    const family *kind = NULL;
    source *opened = NULL;
    bool ok =
        json_read_optional(folder, "config.json", &file, error) &&
        (file || explain_contents(folder, error)) &&
        ((config = config_complete(file, &kind, error)) || blame_config(folder, error)) &&
        (opened = open_weights(folder, error)) && adopt_folder(opened, folder, error) &&
        rename_tensors(opened, kind, error) &&
        settle_output(opened,
                      json_flag(file, "tie_word_embeddings", json_flag(config, "tie_word_embeddings", false)),
                      error) &&
        (config_read(config, kind, opened, error) || blame_config(folder, error));
    cJSON_Delete(file);
    if (!ok) {
        source_free(opened);
        return NULL;
    }
    opened->unpermuted = kind->interleaved;
    return opened;
}
