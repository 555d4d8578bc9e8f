#include "runtime.h"

static cJSON *parse_config(const char *text, hone_error *error) {
    cJSON *config = cJSON_ParseWithOpts(text ? text : "{}", NULL, true);
    if (cJSON_IsObject(config))
        return config;
    cJSON_Delete(config);
    hone_error_set(error, HONE_INVALID, "the device config is not a JSON object");
    return NULL;
}

hone_runtime *hone_runtime_new(const char *config, const hone_listener *listener, hone_error *error) {
    hone_runtime *runtime = allocate(1, sizeof *runtime, error);
    const cJSON *json = runtime ? runtime->config = parse_config(config, error) : NULL;
    if (json && registry_start(&runtime->registry, listener, error) &&
        registry_search(&runtime->registry, json, error) && team_join(runtime, json, error) &&
        devices_open(runtime, json, error))
        return runtime;
    hone_runtime_free(runtime);
    return NULL;
}

void hone_runtime_free(hone_runtime *runtime) {
    if (!runtime)
        return;
    team_release(runtime, false);
    for (int memory = 0; memory < MAX_MEMORIES; memory++)
        arena_release(runtime, memory);
    for (int i = 0; i < runtime->device_count; i++) {
        device_close(&runtime->devices[i]);
        free(runtime->devices[i].lacking.items);
    }
    registry_clear(&runtime->registry);
    cJSON_Delete(runtime->config);
    free(runtime->arrays.items);
    free(runtime);
}

bool hone_runtime_reopen(hone_runtime *runtime, hone_error *error) {
    if (runtime->arrays.count || runtime->plans)
        return HONE_FAIL(error, HONE_INVALID, "devices cannot be reopened while arrays or plans use them");
    for (device *self = runtime->devices; self < runtime->devices + runtime->device_count; self++) {
        if (self->use.host_memory)
            continue;
        arena_release(runtime, self->memory);
        device_close(self);
        if (!device_open(runtime, self, error))
            return false;
    }
    return true;
}

const hone_listener *hone_runtime_listener(const hone_runtime *runtime) {
    return &runtime->registry.listener;
}

const hone_device_use *hone_runtime_device(const hone_runtime *runtime, int index) {
    return index >= 0 && index < runtime->device_count ? &runtime->devices[index].use : NULL;
}

static void survey_plugin(const plugin *self, void (*visit)(void *, const hone_finding *), void *user) {
    if (self->problem) {
        visit(user, &(hone_finding){.path = self->path, .problem = self->problem});
        return;
    }
    hone_device_info info;
    hone_error problem;
    hone_finding finding = {.path = self->path, .plugin = self->name, .info = &info};
    for (; device_describe(self, finding.index, &info, &problem); finding.index++)
        visit(user, &finding);
    if (!finding.index)
        visit(user, &(hone_finding){.path = self->path, .plugin = self->name, .problem = problem.message});
}

bool hone_survey(const char *config, void (*visit)(void *user, const hone_finding *finding), void *user,
                 hone_error *error) {
    registry found = {0};
    cJSON *json = parse_config(config, error);
    bool ok = json && registry_start(&found, NULL, error) && registry_search(&found, json, error);
    for (size_t i = 0; ok && i < found.plugins.count; i++)
        survey_plugin(&found.plugins.items[i], visit, user);
    registry_clear(&found);
    cJSON_Delete(json);
    return ok;
}
