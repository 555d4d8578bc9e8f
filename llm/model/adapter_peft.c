// Adapters as PEFT's save_pretrained leaves them.
#include "llm/base/json.h"
#include "llm/base/text.h"
#include "llm/files/hf_folder.h"
#include "llm/files/safetensors.h"
#include "llm/model/adapter_format.h"

#include <math.h>

#define CONFIG_FILE "adapter_config.json"
#define TENSOR_FILE "adapter_model.safetensors"
#define TEMPLATE_FILE "chat_template.jinja"

static const adapter_format format = {
    .order = ORDER_HF,
    .prefix = "base_model.model.",
    .matrix = {{".lora_A.weight"}, {".lora_B.weight"}},
    .embedding = {{".lora_embedding_B", .transposed = true}, {".lora_embedding_A", .transposed = true}},
    .base_suffix = ".base_layer.weight",
};

// ---- Reading ----

// Whether a setting is present, and is not false, empty or "none".
static bool is_set(const cJSON *config, const char *key) {
    const cJSON *value = json_member(config, key);
    if (cJSON_IsArray(value) || cJSON_IsObject(value))
        return value->child != NULL;
    return value && !cJSON_IsFalse(value) && strcmp(json_string(config, key, ""), "none") != 0;
}

// The first setting that makes the adapter more than a sum of plain low-rank updates, or NULL.
static const char *unsupported_setting(const cJSON *config) {
    static const char *const keys[] = {
        "use_dora",          "bias",         "lora_bias",         "alpha_pattern",           "fan_in_fan_out",
        "modules_to_save",   "use_qalora",   "layer_replication", "alora_invocation_tokens", "arrow_config",
        "target_parameters", "loftq_config", "use_bdlora",        "trainable_token_indices",
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (is_set(config, keys[i]))
            return keys[i];
    if (strcmp(json_string(config, "peft_type", ""), "LORA") != 0)
        return "peft_type";
    if (is_set(config, "use_rslora") && is_set(config, "rank_pattern"))
        return "rank_pattern beside use_rslora";
    // The other ways to start, such as PiSSA, change the base's weights too.
    const char *start = json_string(config, "init_lora_weights", "gaussian");
    bool leaves_base = !strcmp(start, "gaussian") || !strcmp(start, "eva") || !strcmp(start, "orthogonal");
    return leaves_base ? NULL : "init_lora_weights";
}

static bool read_alpha(const char *folder, const cJSON *config, double *alpha, hone_error *error) {
    if (!config)
        return HONE_FAIL(error, HONE_INVALID, "%s has no " CONFIG_FILE ", so it is not a PEFT adapter",
                         folder);
    const char *setting = unsupported_setting(config);
    if (setting)
        return HONE_FAIL(error, HONE_UNSUPPORTED,
                         "%s/" CONFIG_FILE ": with this %s it is not plain LoRA; merge it with PEFT instead",
                         folder, setting);
    *alpha = json_number(config, "lora_alpha", NAN);
    if (is_set(config, "use_rslora"))
        *alpha *= sqrt(json_number(config, "r", NAN));
    return (*alpha > 0 && *alpha < 1e9) ||
           HONE_FAIL(error, HONE_INVALID, "%s/" CONFIG_FILE ": lora_alpha and r must be positive numbers",
                     folder);
}

static bool read_template(const char *folder, char **chat_template, hone_error *error) {
    file_mapping file = {0};
    char *path = format_string(error, "%s/" TEMPLATE_FILE, folder);
    bool present = path && file_exists(path);
    bool ok = path && (!present || file_map(path, &file, error));
    if (ok && present) {
        *chat_template =
            format_string(error, "%.*s", (int)MIN(file.size, INT32_MAX), file.size ? file.data : "");
        ok = *chat_template != NULL;
    }
    file_unmap(&file);
    free(path);
    return ok;
}

// An adapter of a model that also sees images becomes one of its text model alone.
static void keep_text_model(source *opened, const family *kind) {
    size_t count = opened->tensors.count;
    size_t skipped = strlen(format.prefix);
    opened->tensors.count = 0;
    for (size_t i = 0; i < count; i++) {
        source_tensor tensor = opened->tensors.items[i];
        if (hf_folder_ignores(tensor.name.text))
            continue;
        if (!strncmp(tensor.name.text, format.prefix, skipped)) {
            char *module = tensor.name.text + skipped;
            tensor_name plain = family_hf_name(kind, family_gguf_name(kind, module).text);
            if (*plain.text && strlen(plain.text) < strlen(module))
                memcpy(module, plain.text, strlen(plain.text) + 1);
        }
        opened->tensors.items[opened->tensors.count++] = tensor;
    }
}

hone_adapter *adapter_open_peft(const hone_model *model, const char *folder, hone_error *error) {
    cJSON *config = NULL;
    char *chat_template = NULL;
    double alpha = 0;
    char *path = format_string(error, "%s/" TENSOR_FILE, folder);
    bool ok = path && json_read_optional(folder, CONFIG_FILE, &config, error) &&
              read_alpha(folder, config, &alpha, error) && read_template(folder, &chat_template, error);
    hone_adapter *adapter = ok ? adapter_new(model, alpha, chat_template, error) : NULL;
    if (adapter)
        adapter->source = safetensors_open(path, error);
    if (adapter && adapter->source)
        keep_text_model(adapter->source, model->settings.family);
    if (adapter && !(adapter->source && adapter_read_pairs(adapter, &format, error))) {
        hone_adapter_free(adapter);
        adapter = NULL;
    }
    free(path);
    free(chat_template);
    cJSON_Delete(config);
    return adapter;
}

// ---- Writing ----

// PEFT's alpha of 0 means no update, and not a scale of 1.
static double peft_alpha(const hone_adapter *adapter, int rank) {
    return adapter->info.alpha == 0 ? rank : adapter->info.alpha;
}

// Modules are listed by their whole names, since an adapter may change only some layers.
static bool describe_pairs(const hone_adapter *adapter, cJSON *config) {
    cJSON *targets = cJSON_AddArrayToObject(config, "target_modules");
    cJSON *ranks = cJSON_AddObjectToObject(config, "rank_pattern");
    cJSON *alphas = cJSON_AddObjectToObject(config, "alpha_pattern");
    bool ok = targets && ranks && alphas;
    for (size_t i = 0; ok && i < adapter->pairs.count; i++) {
        const adapter_pair *pair = &adapter->pairs.items[i];
        tensor_name name = adapter_module_name(adapter->model, &format, pair->name.text);
        double alpha = peft_alpha(adapter, pair->rank);
        ok = cJSON_AddItemToArray(targets, cJSON_CreateString(name.text)) &&
             (pair->rank == adapter->info.rank || cJSON_AddNumberToObject(ranks, name.text, pair->rank)) &&
             (alpha == peft_alpha(adapter, adapter->info.rank) ||
              cJSON_AddNumberToObject(alphas, name.text, alpha));
    }
    return ok;
}

static bool write_config(const hone_adapter *adapter, const char *folder, hone_error *error) {
    cJSON *config = cJSON_CreateObject();
    bool whole = cJSON_AddStringToObject(config, "peft_type", "LORA") &&
                 cJSON_AddStringToObject(config, "task_type", "CAUSAL_LM") &&
                 cJSON_AddNumberToObject(config, "r", adapter->info.rank) &&
                 cJSON_AddNumberToObject(config, "lora_alpha", peft_alpha(adapter, adapter->info.rank)) &&
                 describe_pairs(adapter, config);
    bool ok = json_write(folder, CONFIG_FILE, whole ? config : NULL, error);
    cJSON_Delete(config);
    return ok;
}

static bool write_tensors(const char *path, const metadata *keys, const tensor_stream *stream,
                          hone_error *error) {
    (void)keys;
    return safetensors_write(path, stream, error);
}

bool hone_adapter_save_peft(const hone_adapter *adapter, const char *folder, hone_error *error) {
    const char *model_folder = adapter->model->source->folder;
    if (model_folder && file_same(folder, model_folder))
        return HONE_FAIL(error, HONE_INVALID, "%s is the model's own folder; choose another output", folder);
    const char *chat_template = adapter->chat_template;
    char *tensor_path = format_string(error, "%s/" TENSOR_FILE, folder);
    char *template_path = format_string(error, "%s/" TEMPLATE_FILE, folder);
    bool ok = tensor_path && template_path && file_make_folders(folder, error) &&
              adapter_write_pairs(adapter, &format, write_tensors, tensor_path, NULL, error) &&
              (!chat_template || file_write(template_path, chat_template, strlen(chat_template), error)) &&
              write_config(adapter, folder, error);
    free(tensor_path);
    free(template_path);
    return ok;
}
