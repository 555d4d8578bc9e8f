// Stands in for download.c in a build without libcurl. Models already in the cache still open.
#include "download.h"

static bool refuse(const char *url, hone_error *error) {
    return HONE_FAIL(
        error, HONE_UNSUPPORTED,
        "cannot fetch %s: this hone was built without libcurl and libcrypto; download the model yourself",
        url);
}

cJSON *download_json(const char *url, hone_error *error) {
    refuse(url, error);
    return NULL;
}

bool download_file(const char *folder_url, const remote_file *file, const char *path,
                   const hone_listener *listener, hone_error *error) {
    (void)file, (void)path, (void)listener;
    return refuse(folder_url, error);
}
