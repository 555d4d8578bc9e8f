// Config files.
#ifndef HONE_CONFIG_H
#define HONE_CONFIG_H

#include <hone/error.h>

// The JSON in a file or pipe as text for hone_runtime_new, to free(). A fault is reported with its line.
HONE_API char *hone_config_read(const char *path, hone_error *error);

#endif
