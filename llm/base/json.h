// cJSON, with errors that give the place and the cause.
#pragma once

#include <cJSON.h>
#include <hone/error.h>

// Parses one value that fills the bytes, after any byte-order mark; end with cJSON_Delete. The bytes
// need no NUL. An error begins "NAME:LINE:", where the first line is numbered `first_line`.
cJSON *json_parse(const char *bytes, size_t size, const char *name, size_t first_line, hone_error *error);
cJSON *json_read(const char *path, hone_error *error);
// As json_read on folder/name. A missing file is no failure, and leaves *json NULL.
bool json_read_optional(const char *folder, const char *name, cJSON **json, hone_error *error);
// Writes folder/name atomically. A NULL `json` is reported as a lack of memory.
bool json_write(const char *folder, const char *name, const cJSON *json, hone_error *error);

// An object's member, or NULL where it is missing or null. These all take a NULL object.
const cJSON *json_member(const cJSON *object, const char *key);
// The member, or `fallback` where it is missing or of another type.
const char *json_string(const cJSON *object, const char *key, const char *fallback);
double json_number(const cJSON *object, const char *key, double fallback);
bool json_flag(const cJSON *object, const char *key, bool fallback);

// Sets a member, whether or not there is one. It takes `value`, where NULL is a lack of memory.
bool json_put(cJSON *object, const char *key, cJSON *value, hone_error *error);
