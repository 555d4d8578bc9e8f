// The cache holds OWNER/NAME/listing.json, which pins a commit and lists its files, and beside it
// COMMIT/ with those that were needed. While it has what is asked for, the network is not touched.
#include "stores.h"

#include "core/support/report.h"
#include "download.h"
#include "gguf.h"
#include "hf_config.h"
#include "hf_folder.h"
#include "llm/base/text.h"

#include <strings.h>

enum { LISTING_VERSION = 1, LONGEST_NAME = 512 };

// Among several GGUFs, the first of these that is there.
static const char *const preferred_tags[] = {"Q4_K_M", "Q8_0", "Q5_K_M", "Q6_K", "Q4_K_S",
                                             "Q4_0",   "BF16", "F16",    "F32"};

typedef struct repository {
    char id[LONGEST_NAME];   // OWNER/NAME
    char path[LONGEST_NAME]; // a GGUF file, or a folder with a slash after it, or empty
    char tag[LONGEST_NAME];
    char *cache;
    cJSON *listing;
    const hone_listener *listener;
} repository;

static bool parse_name(const char *name, repository *hub, hone_error *error) {
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    size_t owner = strspn(name, allowed),
           id = name[owner] == '/' ? owner + 1 + strspn(name + owner + 1, allowed) : 0;
    const char *path = name + id + (name[id] == '/'), *tag = path + strcspn(path, ":");
    snprintf(hub->id, sizeof hub->id, "%.*s", (int)id, name);
    snprintf(hub->path, sizeof hub->path, "%.*s", (int)(tag - path), path);
    snprintf(hub->tag, sizeof hub->tag, "%s", *tag ? tag + 1 : "");
    if (strlen(name) >= LONGEST_NAME - 1 || !file_stays_inside(hub->id) || !strchr("/:", name[id]))
        return HONE_FAIL(error, HONE_INVALID, "hf:%s is not of the form hf:OWNER/NAME[/FILE][:TAG]", name);
    if (*file_base_name(hub->path) && !file_has_suffix(hub->path, ".gguf"))
        hub->path[strlen(hub->path)] = '/';
    return true;
}

// The hub's address followed by the given parts.
static char *make_url(const char *before, const repository *hub, const char *between, const char *commit,
                      const char *after, hone_error *error) {
    const char *endpoint = getenv("HF_ENDPOINT");
    if (!endpoint || !*endpoint)
        endpoint = "https://huggingface.co";
    int length = (int)strlen(endpoint) - file_has_suffix(endpoint, "/");
    return format_string(error, "%.*s/%s%s%s%s%s", length, endpoint, before, hub->id, between, commit, after);
}

static cJSON *ask(const repository *hub, const char *between, const char *commit, const char *after,
                  hone_error *error) {
    char *url = make_url("api/models/", hub, between, commit, after, error);
    cJSON *answer = url ? download_json(url, error) : NULL;
    free(url);
    return answer;
}

// NULL unless it is safe as a folder's name.
static const char *commit_of(const cJSON *object) {
    const char *commit = json_string(object, "sha", "");
    return *commit && !commit[strspn(commit, "0123456789abcdef")] ? commit : NULL;
}

static bool fetch_listing(repository *hub, hone_error *error) {
    cJSON_Delete(hub->listing);
    hub->listing = cJSON_CreateObject();
    cJSON *model = ask(hub, "", "", "", error), *files = NULL;
    const char *commit = commit_of(model);
    bool ok = model &&
              (commit || HONE_FAIL(error, HONE_IO, "the server names no commit of hf:%s", hub->id)) &&
              json_put(hub->listing, "version", cJSON_CreateNumber(LISTING_VERSION), error) &&
              json_put(hub->listing, "sha", cJSON_CreateString(commit), error) &&
              (files = ask(hub, "/tree/", commit, "?recursive=true", error)) &&
              json_put(hub->listing, "files", files, error);
    cJSON_Delete(model);
    return ok;
}

// The name is NULL for a folder, and for a file that could not be stored safely.
static remote_file describe(const cJSON *entry) {
    const char *name = json_string(entry, "path", "");
    double size = json_number(entry, "size", -1);
    if (strcmp(json_string(entry, "type", ""), "file") != 0 || !file_stays_inside(name) ||
        !(size >= 0 && size < 0x1p53))
        return (remote_file){0};
    return (remote_file){name, (uint64_t)size,
                         json_string(json_member(entry, "lfs"), "oid", json_string(entry, "oid", ""))};
}

static remote_file find_file(const repository *hub, const char *folder, const char *name) {
    const cJSON *entry, *files = json_member(hub->listing, "files");
    cJSON_ArrayForEach(entry, files) {
        remote_file file = describe(entry);
        if (file.name && !strncmp(file.name, folder, strlen(folder)) &&
            !strcmp(file.name + strlen(folder), name))
            return file;
    }
    return (remote_file){0};
}

static bool has_tag(const char *name, const char *tag) {
    size_t length = strlen(tag);
    for (const char *at = name; *at; at++)
        if ((at == name || strchr("-._/", at[-1])) && !strncasecmp(at, tag, length) &&
            strchr("-.", at[length]))
            return true;
    return !length;
}

// The model with the shortest name among those in the folder that have the tag; NULL if there is none.
static const char *find_gguf(const repository *hub, const char *tag) {
    const char *best = NULL;
    const cJSON *entry, *files = json_member(hub->listing, "files");
    cJSON_ArrayForEach(entry, files) {
        const char *name = describe(entry).name;
        if (name && file_has_suffix(name, ".gguf") && !strncmp(name, hub->path, strlen(hub->path)) &&
            has_tag(name, tag) && !has_tag(name, "mmproj") && !has_tag(name, "imatrix") &&
            (!best || strlen(name) < strlen(best)))
            best = name;
    }
    return best;
}

static bool has_folder(const repository *hub) {
    return find_file(hub, hub->path, "config.json").name &&
           (find_file(hub, hub->path, "model.safetensors").name ||
            find_file(hub, hub->path, "model.safetensors.index.json").name);
}

// A GGUF's path in the repository, or a folder's, or NULL.
static const char *choose(const repository *hub) {
    if (file_has_suffix(hub->path, ".gguf"))
        return find_file(hub, "", hub->path).name;
    if (*hub->tag)
        return find_gguf(hub, hub->tag);
    const char *chosen = has_folder(hub) ? hub->path : NULL;
    for (size_t i = 0; !chosen && i < COUNT_OF(preferred_tags); i++)
        chosen = find_gguf(hub, preferred_tags[i]);
    return chosen ? chosen : find_gguf(hub, "");
}

static void explain_no_choice(const repository *hub, const char *name, hone_error *error) {
    if (find_file(hub, hub->path, "adapter_config.json").name) {
        hone_error_set(error, HONE_INVALID,
                       "hf:%s is an adapter, not a model; download it and give it with --lora", name);
        return;
    }
    hone_error_set(error, HONE_INVALID, "hf:%s names no GGUF file or safetensors model", name);
    const char *separator = "; the repository has ";
    const cJSON *entry, *files = json_member(hub->listing, "files");
    cJSON_ArrayForEach(entry, files) {
        const char *file = describe(entry).name;
        if (file && (file_has_suffix(file, ".gguf") || file_has_suffix(file, ".safetensors") ||
                     file_has_suffix(file, ".bin"))) {
            hone_error_set(error, HONE_INVALID, "%s%s%s", error->message, separator, file);
            separator = ", ";
        }
    }
}

static char *cached_path(const repository *hub, const char *name, hone_error *error) {
    return format_string(error, "%s/%s/%s", hub->cache, commit_of(hub->listing), name);
}

static bool fetch_file(const repository *hub, const char *folder, const char *name, hone_error *error) {
    remote_file file = find_file(hub, folder, name);
    if (!file.name)
        return HONE_FAIL(error, HONE_INVALID, "hf:%s lacks %s%s", hub->id, folder, name);
    char *path = cached_path(hub, file.name, error), *parent = NULL, *url = NULL;
    bool ok = path && (file_exists(path) ||
                       ((parent = format_string(error, "%.*s", (int)(file_base_name(path) - path), path)) &&
                        file_make_folders(parent, error) &&
                        (url = make_url("", hub, "/resolve/", commit_of(hub->listing), "", error)) &&
                        download_file(url, &file, path, hub->listener, error)));
    free(url);
    free(parent);
    free(path);
    return ok;
}

static bool fetch_gguf(const repository *hub, const char *name, hone_error *error) {
    int parts = gguf_part_count(name);
    bool ok = parts || fetch_file(hub, "", name, error);
    for (int part = 0; ok && part < parts; part++) {
        char *part_name = gguf_part_path(name, part, error);
        ok = part_name && fetch_file(hub, "", part_name, error);
        free(part_name);
    }
    return ok;
}

static bool fetch_json(const repository *hub, const char *local, const char *name, cJSON **json,
                       hone_error *error) {
    return fetch_file(hub, hub->path, name, error) && json_read_optional(local, name, json, error);
}

static bool fetch_shards(const repository *hub, const char *local, hone_error *error) {
    cJSON *index = NULL;
    bool ok = fetch_json(hub, local, "model.safetensors.index.json", &index, error);
    const cJSON *entry, *map = json_member(index, "weight_map");
    cJSON_ArrayForEach(entry, map) {
        ok = ok && (!cJSON_IsString(entry) || fetch_file(hub, hub->path, entry->valuestring, error));
    }
    cJSON_Delete(index);
    return ok;
}

// The config comes first, so that an unsupported model is refused before its weights are fetched.
static bool fetch_folder(const repository *hub, const char *local, hone_error *error) {
    cJSON *config = NULL;
    const family *kind;
    bool ok = fetch_json(hub, local, "config.json", &config, error) &&
              (config_complete(config, &kind, error) ||
               HONE_FAIL(error, error->status, "hf:%s: %s", hub->id, error->message));
    cJSON_Delete(config);
    for (const char *const *name = hf_folder_files; ok && *name; name++)
        ok = !find_file(hub, hub->path, *name).name || fetch_file(hub, hub->path, *name, error);
    return ok && (find_file(hub, hub->path, "model.safetensors").name
                      ? fetch_file(hub, hub->path, "model.safetensors", error)
                      : fetch_shards(hub, local, error));
}

static char *fetch_model(const repository *hub, const char *name, hone_error *error) {
    const char *chosen = choose(hub);
    if (!chosen)
        explain_no_choice(hub, name, error);
    char *local = chosen ? cached_path(hub, chosen, error) : NULL;
    if (!local)
        return NULL;
    if (strcmp(chosen, hub->path) != 0 && !*hub->tag)
        report_note(hub->listener, "using %s; add a tag such as :Q8_0, or a file's name, to choose another",
                    chosen);
    if (file_has_suffix(chosen, ".gguf") ? fetch_gguf(hub, chosen, error) : fetch_folder(hub, local, error))
        return local;
    free(local);
    return NULL;
}

// The pinned commit may lack the file, or be gone from the hub. Only then is the present one taken.
static char *fetch_pinned_or_present(repository *hub, const char *name, hone_error *error) {
    hone_error ignored;
    if (json_read_optional(hub->cache, "listing.json", &hub->listing, &ignored) &&
        json_number(hub->listing, "version", 0) == LISTING_VERSION && commit_of(hub->listing)) {
        hone_error first;
        char *local = fetch_model(hub, name, &first);
        if (local)
            return local;
        if (first.status != HONE_INVALID) {
            *error = first;
            return NULL;
        }
    }
    // Only a listing that has served is pinned: one given to a caller without access may lack its checksums.
    // Another process may be writing the same listing; and without one, the next run just asks again.
    char *local = fetch_listing(hub, error) ? fetch_model(hub, name, error) : NULL;
    if (local)
        json_write(hub->cache, "listing.json", hub->listing, &ignored);
    return local;
}

char *hub_locate(const char *name, const hone_listener *listener, hone_error *error) {
    repository hub = {.listener = listener};
    char *models = parse_name(name, &hub, error) ? file_cache_folder("models", error) : NULL;
    hub.cache = models ? format_string(error, "%s/%s", models, hub.id) : NULL;
    char *local = hub.cache ? fetch_pinned_or_present(&hub, name, error) : NULL;
    cJSON_Delete(hub.listing);
    free(hub.cache);
    free(models);
    return local;
}
