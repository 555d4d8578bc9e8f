// From the config's "devices" to open devices.
#include "runtime.h"

#include "core/support/report.h"
#include "core/support/spelling.h"
#include <math.h>

enum { MAX_OPTIONS = 32, MAX_INDEX = 1 << 20 };

static const char *const host_keys[] = {"plugin", "index", "layers", "graph_capture", NULL};

// An entry of the list. `plugin` is NULL while it stands for "auto".
typedef struct request {
    const cJSON *entry;
    const plugin *plugin;
    int index;
    int layers;
    bool capture;
    hone_device_info info;
} request;

bool device_describe(const plugin *owner, int index, hone_device_info *info, hone_error *error) {
    *info = (hone_device_info){.size = sizeof *info};
    if (!owner->driver.describe)
        return HONE_FAIL(error, HONE_DEVICE, "it joins the ranks of a job, and has no device of its own");
    return owner->driver.describe(index, info, error);
}

bool device_finish(const device *self, hone_error *error) {
    const hone_driver *driver = &self->plugin->driver;
    return !driver->wait || driver->wait(self->handle, driver->signal(self->handle), error);
}

static bool read_count(const cJSON *entry, const char *key, int *count, hone_error *error) {
    const cJSON *item = cJSON_GetObjectItemCaseSensitive(entry, key);
    if (!item)
        return true;
    double number = cJSON_GetNumberValue(item);
    if (!(number >= 0 && number <= MAX_INDEX && number == floor(number)))
        return HONE_FAIL(error, HONE_INVALID, "a device's \"%s\" must be a whole number from 0 to %d", key,
                         MAX_INDEX);
    *count = (int)number;
    return true;
}

static bool find_device(const registry *known, const char *name, request *wanted, hone_error *error) {
    wanted->plugin = registry_plugin(known, name);
    if (!wanted->plugin)
        return HONE_FAIL(error, HONE_DEVICE, "no plugin \"%s\" is installed; `hone devices` lists what is",
                         name);
    return device_describe(wanted->plugin, wanted->index, &wanted->info, error) ||
           HONE_FAIL(error, HONE_DEVICE, "device %s:%d: %s", name, wanted->index, error->message);
}

static bool read_request(const registry *known, const cJSON *entry, request *wanted, hone_error *error) {
    const char *name = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(entry, "plugin"));
    const cJSON *capture = cJSON_GetObjectItemCaseSensitive(entry, "graph_capture");
    *wanted = (request){.entry = entry, .layers = -1, .capture = !cJSON_IsFalse(capture)};
    if (!name)
        return HONE_FAIL(error, HONE_INVALID,
                         "each of \"devices\" needs a \"plugin\", as in {\"plugin\": \"cpu\"}");
    if (capture && !cJSON_IsBool(capture))
        return HONE_FAIL(error, HONE_INVALID, "a device's \"graph_capture\" must be true or false");
    return read_count(entry, "index", &wanted->index, error) &&
           read_count(entry, "layers", &wanted->layers, error) &&
           (!strcmp(name, "auto") || find_device(known, name, wanted, error));
}

static bool same_hardware(const request *a, const request *b) {
    static const uint8_t unknown[sizeof a->info.uuid];
    return (a->plugin == b->plugin && a->index == b->index) ||
           (!memcmp(a->info.uuid, b->info.uuid, sizeof unknown) &&
            memcmp(a->info.uuid, unknown, sizeof unknown) != 0);
}

// Of two plugins that see one GPU the earlier is kept, which by name is the vendor's own.
static bool is_better(const request *candidate, const request *best) {
    if (!best->plugin)
        return candidate->info.kind >= HONE_DEVICE_CPU;
    if (candidate->info.kind != best->info.kind)
        return candidate->info.kind > best->info.kind;
    return !same_hardware(candidate, best) && candidate->info.memory_bytes > best->info.memory_bytes;
}

static bool choose_best(const registry *known, request *best, hone_error *error) {
    hone_error problem;
    hone_error reason = {HONE_DEVICE, "install hone's CPU plugin; `hone devices` tells more"};
    for (size_t i = 0; i < known->plugins.count; i++) {
        request next = *best;
        next.plugin = &known->plugins.items[i];
        bool usable = !next.plugin->problem && !next.plugin->declined;
        for (next.index = 0; usable && device_describe(next.plugin, next.index, &next.info, &problem);
             next.index++)
            if (is_better(&next, best))
                *best = next;
        if (!next.index && next.plugin == registry_plugin(known, "cpu"))
            reason = problem;
    }
    if (best->info.kind == HONE_DEVICE_CPU)
        best->layers = -1; // there is nowhere else for the rest to go
    return best->plugin || HONE_FAIL(error, HONE_DEVICE, "no device was found: %s", reason.message);
}

static bool is_listed(const char *const *keys, const char *key, const char **nearest) {
    for (; keys && *keys; keys++) {
        if (!strcmp(*keys, key))
            return true;
        *nearest = nearer_name(key, *keys, *nearest);
    }
    return false;
}

// The entry's keys that are the plugin's own, as text.
typedef struct option_list {
    hone_device_option items[MAX_OPTIONS + 1];
    char printed[MAX_OPTIONS][64];
} option_list;

static bool read_options(const device *wanted, option_list *options, hone_error *error) {
    const hone_driver *driver = &wanted->plugin->driver;
    int count = 0;
    cJSON *item;
    cJSON_ArrayForEach(item, wanted->entry) {
        const char *nearest = NULL;
        if (is_listed(host_keys, item->string, &nearest))
            continue;
        if (!is_listed(driver->option_keys, item->string, &nearest))
            return HONE_FAIL(error, HONE_INVALID, "unknown key \"%s\"; did you mean \"%s\"?", item->string,
                             nearest);
        if (count == MAX_OPTIONS)
            return HONE_FAIL(error, HONE_INVALID, "it has more than %d keys", MAX_OPTIONS);
        char *value = cJSON_IsString(item) ? item->valuestring : options->printed[count];
        if (!cJSON_IsString(item) && !cJSON_PrintPreallocated(item, value, sizeof *options->printed, false))
            return HONE_FAIL(error, HONE_INVALID, "\"%s\" must be a string, a number, true or false",
                             item->string);
        options->items[count++] = (hone_device_option){item->string, value};
    }
    options->items[count] = (hone_device_option){0};
    return true;
}

bool device_open(hone_runtime *runtime, device *self, hone_error *error) {
    option_list options;
    if (device_describe(self->plugin, self->use.index, &self->info, error) &&
        read_options(self, &options, error))
        self->handle = self->plugin->driver.open(&runtime->registry.host, self->use.index, options.items,
                                                 &self->info, error);
    self->info.precision = MAX(self->info.precision, HONE_PRECISION_F32);
    return self->handle || HONE_FAIL(error, error->status, "device %s:%d: %s", self->use.plugin,
                                     self->use.index, error->message);
}

void device_close(device *self) {
    if (self->handle)
        self->plugin->driver.close(self->handle);
    self->handle = NULL;
}

static bool add_device(hone_runtime *runtime, const request *wanted, hone_error *error) {
    const hone_driver *driver = &wanted->plugin->driver;
    const char *capture = getenv("HONE_GRAPH_CAPTURE");
    device *self = &runtime->devices[runtime->device_count];
    *self = (device){
        .use = {driver->name, wanted->index, wanted->layers, .host_memory = !driver->allocate,
                .info = &self->info,
                .captures = driver->begin_capture && wanted->capture && !(capture && !strcmp(capture, "0"))},
        .plugin = wanted->plugin,
        .entry = wanted->entry,
        .memory = driver->allocate ? runtime->device_count + 1 : HOST_MEMORY,
    };
    if (!device_open(runtime, self, error))
        return false;
    if (self->info.replays_in_doubt && !cJSON_HasObjectItem(wanted->entry, "graph_capture"))
        self->use.captures = false;
    if (!runtime->cpu && self->info.kind == HONE_DEVICE_CPU)
        runtime->cpu = self;
    runtime->device_count++;
    return true;
}

// Another request that names the same hardware.
static const request *find_twin(const request *requests, int count, const request *wanted) {
    for (const request *other = requests; other < requests + count; other++)
        if (other != wanted && other->plugin && same_hardware(other, wanted))
            return other;
    return NULL;
}

// Ranks on one machine take turns over the devices that are like the one found.
static void take_local_turn(const hone_team *team, request *wanted) {
    request alike[HONE_MAX_DEVICES];
    request next = *wanted;
    hone_error ignored;
    int count = 0;
    for (next.index = 0;
         count < HONE_MAX_DEVICES && device_describe(next.plugin, next.index, &next.info, &ignored);
         next.index++)
        if (next.info.kind == wanted->info.kind)
            alike[count++] = next;
    if (count)
        *wanted = alike[team->local_rank % count];
}

static bool open_request(hone_runtime *runtime, const request *requests, int count, request *wanted,
                         hone_error *error) {
    registry *known = &runtime->registry;
    const request asked = *wanted;
    if (!asked.plugin && !choose_best(known, wanted, error))
        return false;
    if (known->team.local_ranks > 1 && !cJSON_HasObjectItem(wanted->entry, "index"))
        take_local_turn(&known->team, wanted);
    const request *twin = find_twin(requests, count, wanted);
    if (twin && asked.plugin)
        return HONE_FAIL(error, HONE_INVALID, "%s:%d and %s:%d are one device; list it once",
                         wanted->plugin->driver.name, wanted->index, twin->plugin->driver.name, twin->index);
    if (twin)
        wanted->plugin = NULL; // the entry that names it says more
    if (twin || add_device(runtime, wanted, error))
        return true;
    if (asked.plugin || error->status != HONE_UNSUPPORTED || wanted->info.kind != HONE_DEVICE_GPU)
        return false;
    report_note(&known->listener, "passing over %s", error->message);
    known->plugins.items[wanted->plugin - known->plugins.items].declined = true;
    *wanted = asked;
    return open_request(runtime, requests, count, wanted, error);
}

bool devices_open(hone_runtime *runtime, const cJSON *config, hone_error *error) {
    const cJSON *list = cJSON_GetObjectItemCaseSensitive(config, "devices");
    if (list && (!cJSON_IsArray(list) || cJSON_GetArraySize(list) >= HONE_MAX_DEVICES))
        return HONE_FAIL(error, HONE_INVALID, "\"devices\" must be a list of at most %d devices",
                         HONE_MAX_DEVICES - 1);
    request requests[HONE_MAX_DEVICES] = {{.layers = -1, .capture = true}};
    int count = 0;
    const cJSON *entry;
    cJSON_ArrayForEach(entry, list) {
        if (!read_request(&runtime->registry, entry, &requests[count++], error))
            return false;
    }
    for (int i = 0; i < MAX(count, 1); i++)
        if (!open_request(runtime, requests, count, &requests[i], error))
            return false;
    if (runtime->cpu || !registry_plugin(&runtime->registry, "cpu"))
        return true;
    request cpu = {0};
    return find_device(&runtime->registry, "cpu", &cpu, error) && add_device(runtime, &cpu, error);
}
