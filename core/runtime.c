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
    cJSON *json = parse_config(config, error);
    hone_runtime *runtime = json ? allocate(1, sizeof *runtime, error) : NULL;
    bool ok = runtime && registry_start(&runtime->registry, listener, error) &&
              registry_search(&runtime->registry, json, error) && team_join(runtime, json, error) &&
              devices_open(runtime, json, error);
    cJSON_Delete(json);
    if (ok)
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
        device *self = &runtime->devices[i];
        self->plugin->driver.close(self->handle);
        free(self->lacking.items);
    }
    registry_clear(&runtime->registry);
    free(runtime);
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
