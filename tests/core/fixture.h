// A runtime over the toy plugins, and the notes that it has made.
#pragma once

#include "tests/support/test.h"
#include "toy.h"
#include <dlfcn.h>
#include <hone/graph.h>

#define NEAR "{\"plugin\": \"near\"}"
#define FAR "{\"plugin\": \"far\"}"
#define FAR_1 "{\"plugin\": \"far\", \"index\": 1}"

static hone_error error;
static char notes[4096];

static inline void keep_note(void *user, const char *line) {
    (void)user;
    snprintf(notes + strlen(notes), sizeof notes - strlen(notes), "%s\n", line);
}

static inline int count_notes(const char *words) {
    int count = 0;
    for (const char *at = notes; (at = strstr(at, words)); at++)
        count++;
    return count;
}

static inline hone_runtime *try_runtime(const char *devices) {
    char config[4096];
    snprintf(config, sizeof config, "{\"plugin_dirs\": [\"%s/core\"], \"devices\": [%s]}", TEST_BUILD_DIR,
             devices);
    notes[0] = '\0';
    return hone_runtime_new(config, &(hone_listener){.note = keep_note}, &error);
}

static inline hone_runtime *open_runtime(const char *devices) {
    hone_runtime *runtime = try_runtime(devices);
    assert_ok(runtime);
    return runtime;
}

static inline toy_state *far_state(void) {
    return dlsym(dlopen(TEST_BUILD_DIR "/core/far.so", RTLD_NOW), "toy");
}
