// A folder that appears under its name whole or not at all. It never replaces one that has anything in it.
#pragma once

#include <hone/error.h>

// Calls `fill` with an empty folder beside `path`, to put files in, and then renames that.
bool folder_output(const char *path, bool (*fill)(const void *user, const char *folder, hone_error *error),
                   const void *user, hone_error *error);
