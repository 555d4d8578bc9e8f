// Ollama's store has manifests/HOST/OWNER/NAME/TAG, whose layers are the files blobs/sha256-HEX.
#include "stores.h"

#include "core/support/report.h"
#include "llm/base/file.h"
#include "llm/base/json.h"
#include "llm/base/text.h"

static char *manifest_name(const char *name, hone_error *error) {
    static const char *const missing_parts[] = {"registry.ollama.ai/library/", "registry.ollama.ai/", ""};
    size_t slashes = 0;
    for (const char *at = name; *at; at++)
        slashes += *at == '/';
    const char *colon = strchr(file_base_name(name), ':');
    int length = (int)(colon ? (size_t)(colon - name) : strlen(name));
    char *manifest = format_string(error, "manifests/%s%.*s/%s", missing_parts[MIN(slashes, 2)], length, name,
                                   colon ? colon + 1 : "latest");
    if (!manifest || file_stays_inside(manifest))
        return manifest;
    hone_error_set(error, HONE_INVALID, "ollama:%s is not of the form ollama:NAME[:TAG]", name);
    free(manifest);
    return NULL;
}

// The hexadecimal digest of the layer of that kind, or NULL.
static const char *find_layer(const cJSON *manifest, const char *media_type) {
    const cJSON *layer, *layers = json_member(manifest, "layers");
    cJSON_ArrayForEach(layer, layers) {
        const char *digest = json_string(layer, "digest", "");
        if (!strcmp(json_string(layer, "mediaType", ""), media_type) && !strncmp(digest, "sha256:", 7) &&
            !strchr(digest, '/'))
            return digest + 7;
    }
    return NULL;
}

static char *find_weights(const char *store, const cJSON *manifest, const char *name,
                          const hone_listener *listener, hone_error *error) {
    const char *weights = find_layer(manifest, "application/vnd.ollama.image.model");
    const char *adapter = find_layer(manifest, "application/vnd.ollama.image.adapter");
    if (!weights) {
        hone_error_set(error, HONE_INVALID, "ollama:%s has no GGUF weights on this machine", name);
        return NULL;
    }
    if (adapter)
        report_note(listener,
                    "ollama:%s has an adapter, which hone applies only with --lora %s/blobs/sha256-%s", name,
                    store, adapter);
    return format_string(error, "%s/blobs/sha256-%s", store, weights);
}

char *ollama_locate(const char *name, const hone_listener *listener, hone_error *error) {
    const char *chosen = getenv("OLLAMA_MODELS"), *home = getenv("HOME");
    char *relative = manifest_name(name, error), *path = NULL;
    char *own = relative ? format_string(error, "%s/.ollama/models", home ? home : "") : NULL;
    // The last is where Linux's system service keeps them.
    const char *stores[] = {chosen && *chosen ? chosen : own, "/usr/share/ollama/.ollama/models"};
    size_t count = stores[0] == chosen ? 1 : COUNT_OF(stores);
    cJSON *manifest = NULL;
    bool ok = own;
    for (size_t i = 0; ok && !manifest && i < count; i++) {
        ok = json_read_optional(stores[i], relative, &manifest, error);
        path = manifest ? find_weights(stores[i], manifest, name, listener, error) : NULL;
    }
    if (ok && !manifest)
        hone_error_set(error, HONE_INVALID,
                       "ollama:%s is not in %s; run `ollama pull %s`, or set OLLAMA_MODELS", name, stores[0],
                       name);
    cJSON_Delete(manifest);
    free(own);
    free(relative);
    return path;
}
