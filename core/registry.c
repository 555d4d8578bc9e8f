#include "registry.h"

#include "core/support/report.h"
#include <dlfcn.h>

#define QUOTE(word) #word
#define SYMBOL_NAME(macro) QUOTE(macro)

const hone_op *registry_op(const registry *self, const char *name) {
    for (size_t i = 0; i < self->ops.count; i++)
        if (!strcmp(self->ops.items[i].name, name))
            return &self->ops.items[i];
    return NULL;
}

const plugin *registry_plugin(const registry *self, const char *name) {
    for (size_t i = 0; i < self->plugins.count; i++) {
        const plugin *candidate = &self->plugins.items[i];
        if (!candidate->problem && !strcmp(candidate->name, name))
            return candidate;
    }
    return NULL;
}

static bool is_loading(const registry *self, hone_error *error) {
    return self->loading || HONE_FAIL(error, HONE_INVALID, "a plugin may register only inside its entry");
}

static bool claim_name(const registry *self, const char *name, hone_error *error) {
    if (!is_loading(self, error))
        return false;
    if (self->loading->name)
        return HONE_FAIL(error, HONE_INVALID, "it registers more than one driver or collective");
    const plugin *earlier = registry_plugin(self, name);
    if (earlier)
        return HONE_FAIL(error, HONE_INVALID, "\"%s\" is already loaded from %s", name, earlier->path);
    self->loading->name = name;
    return true;
}

static bool add_collective(const hone_host *host, const hone_collective *given, hone_error *error) {
    const registry *self = (const registry *)host;
    hone_collective collective;
    copy_sized(&collective, sizeof collective, given);
    if (!collective.name || !collective.join || !collective.all_reduce || !collective.wait ||
        !collective.leave)
        return HONE_FAIL(error, HONE_INVALID, "its collective lacks a name or a function");
    if (!claim_name(self, collective.name, error))
        return false;
    self->loading->collective = collective;
    return true;
}

static bool add_driver(const hone_host *host, const hone_driver *given, hone_error *error) {
    const registry *self = (const registry *)host;
    hone_driver driver;
    copy_sized(&driver, sizeof driver, given);
    bool memory = !driver.allocate || (driver.release && driver.upload && driver.download && driver.clear);
    bool capture = !driver.begin_capture || (driver.end_capture && driver.replay && driver.release_capture);
    if (!driver.name || !driver.describe || !driver.open || !driver.close || !memory || !capture ||
        !driver.signal != !driver.wait)
        return HONE_FAIL(error, HONE_INVALID, "its driver lacks a name or a function that it must have");
    if (!claim_name(self, driver.name, error))
        return false;
    self->loading->driver = driver;
    return true;
}

// Several plugins may bring the same op; the first schema stands.
static bool add_op(const hone_host *host, const hone_op *given, hone_error *error) {
    registry *self = (registry *)host;
    hone_op op;
    copy_sized(&op, sizeof op, given);
    if (!op.name || !op.infer || op.input_count > HONE_MAX_INPUTS || op.attribute_count > HONE_MAX_ATTRIBUTES)
        return HONE_FAIL(error, HONE_INVALID,
                         "one of its ops lacks a name or a shape rule, or has too many slots");
    return is_loading(self, error) && (registry_op(self, op.name) || LIST_PUSH(&self->ops, op, error));
}

static bool add_kernel(const hone_host *host, const hone_kernel *given, hone_error *error) {
    const registry *self = (const registry *)host;
    hone_kernel kernel;
    copy_sized(&kernel, sizeof kernel, given);
    if (!kernel.op || !kernel.forward)
        return HONE_FAIL(error, HONE_INVALID, "one of its kernels lacks an op or a forward");
    return is_loading(self, error) && LIST_PUSH(&self->loading->kernels, kernel, error);
}

static void log_line(const hone_host *host, const char *line) {
    report_note(&((const registry *)host)->listener, "%s", line);
}

bool registry_start(registry *self, const hone_listener *listener, hone_error *error) {
    self->host =
        (hone_host){sizeof self->host, add_driver, add_op, add_kernel, log_line, add_collective, &self->team};
    self->team = (hone_team){sizeof self->team, .ranks = 1, .local_ranks = 1};
    if (listener)
        self->listener = *listener;
    for (const hone_op *op = builtin_ops; op->name; op++)
        if (!LIST_PUSH(&self->ops, *op, error))
            return false;
    return true;
}

static void plugin_clear(plugin *self) {
    free(self->path);
    free(self->problem);
    free(self->kernels.items);
}

void registry_clear(registry *self) {
    for (size_t i = 0; i < self->plugins.count; i++)
        plugin_clear(&self->plugins.items[i]);
    free(self->plugins.items);
    free(self->ops.items);
}

// Libraries are never unloaded: vendor runtimes leave threads and exit handlers behind.
static bool enter_plugin(registry *self, plugin *loaded, hone_error *error) {
    void *library = dlopen(loaded->path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return HONE_FAIL(error, HONE_INVALID, "%s", dlerror());
    bool (*entry)(const hone_host *, hone_error *);
    *(void **)&entry = dlsym(library, SYMBOL_NAME(hone_plugin_entry));
    if (!entry)
        return HONE_FAIL(error, HONE_INVALID, "it is no hone plugin of ABI %d", HONE_PLUGIN_ABI);
    self->loading = loaded;
    bool ok = entry(&self->host, error);
    self->loading = NULL;
    return ok && (loaded->name || HONE_FAIL(error, HONE_INVALID, "it registers no driver"));
}

bool registry_load(registry *self, const char *path, hone_error *error) {
    plugin loaded = {.path = copy_string(path, error)};
    hone_error problem = {HONE_INVALID, "its entry failed"};
    size_t ops = self->ops.count;
    bool ok = loaded.path;
    if (ok && !enter_plugin(self, &loaded, &problem)) {
        self->ops.count = ops;
        loaded.problem = copy_string(problem.message, error);
        ok = loaded.problem;
    }
    if (ok && LIST_PUSH(&self->plugins, loaded, error))
        return true;
    plugin_clear(&loaded);
    return false;
}
