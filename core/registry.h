// What plugins have registered: op schemas, drivers and kernels.
#pragma once

#include "core/support/memory.h"
#include <cJSON.h>
#include <hone/plugin.h>

typedef struct plugin {
    char *path;
    char *problem;    // why the file was skipped, or NULL
    const char *name; // its driver's or its collective's
    bool declined;    // it cannot drive the device that was chosen for the user
    hone_driver driver;
    hone_collective collective;
    LIST(hone_kernel) kernels;
} plugin;

// Nothing is added once loading is over, so pointers into the lists stay valid.
typedef struct registry {
    hone_host host; // first, so that the host's services find the registry from it
    hone_listener listener;
    hone_team team;
    LIST(plugin) plugins;
    LIST(hone_op) ops;
    plugin *loading; // the plugin whose entry is running
} registry;

// Starts a zeroed registry, which must not move afterwards, with the built-in ops.
bool registry_start(registry *self, const hone_listener *listener, hone_error *error);
void registry_clear(registry *self);
// Loads one file. A file that is no usable plugin is recorded with its problem, and is no failure.
bool registry_load(registry *self, const char *path, hone_error *error);
// Loads every plugin on the search path, starting with the config's "plugin_dirs".
bool registry_search(registry *self, const cJSON *config, hone_error *error);

// NULL when there is none of that name.
const hone_op *registry_op(const registry *self, const char *name);
const plugin *registry_plugin(const registry *self, const char *name);

// The schemas of <hone/ops.h>, ending with one that has no name.
extern const hone_op builtin_ops[];
