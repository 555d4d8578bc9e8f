// Where plugins are looked for. The first of a name wins, so the user's folders come first.
#define _GNU_SOURCE // dladdr
#include "registry.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <unistd.h>

#define PLUGIN_FOLDER "hone/plugins-1"

typedef bool entry_visitor(registry *self, const char *path, hone_error *error);

static bool join(char path[PATH_MAX], const char *folder, const char *name) {
    return snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX;
}

// Visits what is in folder/below, in order of name. A folder that cannot be read holds nothing.
static bool visit_folder(registry *self, const char *folder, const char *below, entry_visitor *visit,
                         hone_error *error) {
    char joined[PATH_MAX];
    char real[PATH_MAX];
    struct dirent **entries = NULL;
    int count =
        join(joined, folder, below) && realpath(joined, real) ? scandir(real, &entries, NULL, alphasort) : -1;
    bool ok = count >= 0 || errno != ENOMEM || out_of_memory(error);
    for (int i = 0; i < count; i++) {
        if (ok && entries[i]->d_name[0] != '.' && join(joined, real, entries[i]->d_name))
            ok = visit(self, joined, error);
        free(entries[i]);
    }
    free(entries);
    return ok;
}

static bool load_if_library(registry *self, const char *path, hone_error *error) {
    for (size_t i = 0; i < self->plugins.count; i++)
        if (!strcmp(self->plugins.items[i].path, path))
            return true;
    const char *suffix = strrchr(path, '.');
    return !suffix || strcmp(suffix, ".so") != 0 || registry_load(self, path, error);
}

static bool load_folder(registry *self, const char *folder, hone_error *error) {
    return visit_folder(self, folder, ".", load_if_library, error);
}

static bool search_config(registry *self, const cJSON *config, hone_error *error) {
    const cJSON *folders = cJSON_GetObjectItemCaseSensitive(config, "plugin_dirs");
    if (folders && !cJSON_IsArray(folders))
        return HONE_FAIL(error, HONE_INVALID, "\"plugin_dirs\" must be a list of folders");
    const cJSON *folder;
    cJSON_ArrayForEach(folder, folders) {
        if (!cJSON_IsString(folder))
            return HONE_FAIL(error, HONE_INVALID, "\"plugin_dirs\" must be a list of folders");
        if (access(folder->valuestring, R_OK))
            return HONE_FAIL(error, HONE_IO, "\"plugin_dirs\": %s: %s", folder->valuestring, strerror(errno));
        if (!load_folder(self, folder->valuestring, error))
            return false;
    }
    return true;
}

// An empty entry is skipped, where PATH would take it for the working directory.
static bool search_environment(registry *self, hone_error *error) {
    const char *variable = getenv("HONE_PLUGIN_PATH");
    char *list = copy_string(variable ? variable : "", error);
    if (!list)
        return false;
    bool ok = true;
    char *rest;
    for (char *folder = strtok_r(list, ":", &rest); ok && folder; folder = strtok_r(NULL, ":", &rest))
        ok = load_folder(self, folder, error);
    free(list);
    return ok;
}

static bool search_user_data(registry *self, hone_error *error) {
    const char *data = getenv("XDG_DATA_HOME");
    const char *home = getenv("HOME");
    if (data && data[0] == '/')
        return visit_folder(self, data, PLUGIN_FOLDER, load_if_library, error);
    return !home || home[0] != '/' ||
           visit_folder(self, home, ".local/share/" PLUGIN_FOLDER, load_if_library, error);
}

// The build leaves a file named "uninstalled" beside the library, and plugins in ../plugins/NAME/.
static bool search_beside_library(registry *self, hone_error *error) {
    Dl_info library;
    char folder[PATH_MAX];
    char marker[PATH_MAX];
    if (!dladdr(builtin_ops, &library) || !realpath(library.dli_fname, folder))
        return true;
    *strrchr(folder, '/') = '\0';
    if (join(marker, folder, "uninstalled") && !access(marker, F_OK))
        return visit_folder(self, folder, "../plugins", load_folder, error);
    return visit_folder(self, folder, PLUGIN_FOLDER, load_if_library, error);
}

bool registry_search(registry *self, const cJSON *config, hone_error *error) {
    return search_config(self, config, error) && search_environment(self, error) &&
           search_user_data(self, error) && search_beside_library(self, error);
}
