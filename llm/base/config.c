#include <hone/config.h>

#include "core/support/memory.h"
#include "file.h"
#include "json.h"

char *hone_config_read(const char *path, hone_error *error) {
    size_t size;
    char *text = file_read(path, &size, error);
    cJSON *config = text ? json_parse(text, size, path, 1, error) : NULL;
    if (!config) {
        free(text);
        return NULL;
    }
    cJSON_Delete(config);
    return text;
}
