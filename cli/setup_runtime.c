// Turns --device, -ngl, -t and the config into the list of devices that the runtime opens.
#include "setup.h"

#include "launcher.h"
#include "terminal.h"
#include <limits.h>

typedef struct device_name {
    char plugin[64];
    int index; // -1 where none was given
    hone_device_kind kind;
} device_name;

static bool set_number(cJSON *entry, const char *key, double value, hone_error *error) {
    cJSON_DeleteItemFromObjectCaseSensitive(entry, key);
    return cJSON_AddNumberToObject(entry, key, value) || out_of_memory(error);
}

static bool is_plugin(const cJSON *entry, const char *plugin) {
    const char *name = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(entry, "plugin"));
    return name && !strcmp(name, plugin);
}

// The list's entry for a device, with whatever else the config says of it; added if there is none.
static cJSON *find_entry(cJSON *devices, const device_name *name, hone_error *error) {
    for (cJSON *entry = devices->child; entry; entry = entry->next) {
        const cJSON *index = cJSON_GetObjectItemCaseSensitive(entry, "index");
        if (is_plugin(entry, name->plugin) &&
            (name->index < 0 || name->index == (index ? index->valueint : 0)))
            return entry;
    }
    cJSON *entry = cJSON_CreateObject();
    if (!cJSON_AddItemToArray(devices, entry) || !cJSON_AddStringToObject(entry, "plugin", name->plugin)) {
        out_of_memory(error);
        return NULL;
    }
    return name->index < 0 || set_number(entry, "index", name->index, error) ? entry : NULL;
}

// Leaves the device first in the list, followed only by the CPU's entry if there is one.
static bool choose_device(cJSON *devices, const device_name *name, hone_error *error) {
    cJSON *chosen = find_entry(devices, name, error);
    if (!chosen)
        return false;
    cJSON *cpu = NULL;
    for (cJSON *entry; (entry = cJSON_DetachItemFromArray(devices, 0));) {
        if (entry != chosen && !cpu && is_plugin(entry, "cpu"))
            cpu = entry;
        else if (entry != chosen)
            cJSON_Delete(entry);
    }
    cJSON_DeleteItemFromObjectCaseSensitive(chosen, "layers");
    cJSON_DeleteItemFromObjectCaseSensitive(cpu, "layers");
    cJSON_AddItemToArray(devices, chosen);
    cJSON_AddItemToArray(devices, cpu);
    return true;
}

static bool parse_device(const char *text, device_name *name, hone_error *error) {
    size_t length = strcspn(text, ":");
    const char *digits = text + length + (text[length] == ':');
    char *end;
    long index = strtol(digits, &end, 10);
    if (!length || length >= sizeof name->plugin || *end || index < 0 || index > INT_MAX)
        return HONE_FAIL(error, WRONG_USAGE,
                         "--device takes PLUGIN[:INDEX], such as cpu or cuda:1, not \"%s\"", text);
    snprintf(name->plugin, sizeof name->plugin, "%.*s", (int)length, text);
    name->index = *digits ? (int)index : -1;
    return true;
}

static void consider_gpu(void *user, const hone_finding *finding) {
    device_name *best = user;
    if (finding->info && finding->info->kind != HONE_DEVICE_CPU && finding->info->kind > best->kind) {
        snprintf(best->plugin, sizeof best->plugin, "%s", finding->plugin);
        best->index = finding->index;
        best->kind = finding->info->kind;
    }
}

static char *print_config(const cJSON *config, hone_error *error) {
    char *text = cJSON_PrintUnformatted(config);
    if (!text)
        out_of_memory(error);
    return text;
}

// Gives -ngl to the first GPU of the list or, where no device was named, to the best one present.
static bool place_layers(const options *given, cJSON *config, cJSON *devices, hone_error *error) {
    device_name gpu = {"cpu", -1, HONE_DEVICE_SOFTWARE};
    if (!given->n_gpu_layers.integer)
        return choose_device(devices, &gpu, error);
    if (is_plugin(devices->child, "auto")) {
        char *text = print_config(config, error);
        bool ok = text && hone_survey(text, consider_gpu, &gpu, error) && choose_device(devices, &gpu, error);
        free(text);
        if (!ok)
            return false;
    }
    cJSON *entry = devices->child;
    while (entry && is_plugin(entry, "cpu"))
        entry = entry->next;
    if (!entry)
        terminal_note("-ngl: there is no GPU to use, so every layer runs on the CPU");
    cJSON_DeleteItemFromObjectCaseSensitive(entry, "layers");
    return !entry || given->n_gpu_layers.integer < 0 ||
           set_number(entry, "layers", (double)given->n_gpu_layers.integer, error);
}

static bool apply_options(const options *given, cJSON *config, cJSON *devices, hone_error *error) {
    device_name name = {"auto", -1};
    if (given->device.given && !parse_device(given->device.text, &name, error))
        return false;
    if ((given->device.given || !devices->child) && !choose_device(devices, &name, error))
        return false;
    if (given->n_gpu_layers.given && !place_layers(given, config, devices, error))
        return false;
    if (given->threads.integer <= 0)
        return true;
    cJSON *cpu = find_entry(devices, &(device_name){"cpu", -1}, error);
    return cpu && set_number(cpu, "threads", (double)given->threads.integer, error);
}

static cJSON *copy_list(const options *given, const char *key, cJSON *config) {
    const cJSON *list = cJSON_GetObjectItemCaseSensitive(given->config_json, key);
    cJSON *copy = list ? cJSON_Duplicate(list, true) : cJSON_CreateArray();
    if (cJSON_AddItemToObject(config, key, copy))
        return copy;
    cJSON_Delete(copy);
    return NULL;
}

char *setup_runtime_config(const options *given, hone_error *error) {
    cJSON *config = cJSON_CreateObject();
    cJSON *devices = copy_list(given, "plugin_dirs", config) ? copy_list(given, "devices", config) : NULL;
    bool ok = devices ? apply_options(given, config, devices, error) : out_of_memory(error);
    if (ok && given->as_rank)
        ok = cJSON_AddStringToObject(config, "team", "mpi") || out_of_memory(error);
    char *text = ok ? print_config(config, error) : NULL;
    cJSON_Delete(config);
    return text;
}

hone_runtime *setup_runtime(const options *given, hone_error *error) {
    char *config = setup_runtime_config(given, error);
    hone_runtime *runtime = config ? hone_runtime_new(config, &terminal_listener, error) : NULL;
    free(config);
    if (runtime && given->as_rank && !launcher_check(runtime, error)) {
        hone_runtime_free(runtime);
        return NULL;
    }
    const hone_device_use *use;
    for (int i = 0; runtime && (use = hone_runtime_device(runtime, i)); i++)
        terminal_note("device: %s:%d, %s", use->plugin, use->index, use->info->name);
    return runtime;
}
