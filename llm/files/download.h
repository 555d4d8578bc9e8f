// HTTP downloads from a model hub. HF_TOKEN goes to the host of the URL and to no other.
// A failure is HONE_INVALID where the server denies having what was asked for.
#pragma once

#include "llm/base/json.h"

// A file on the hub. Its checksum, in hexadecimal, is its SHA-256 or the SHA-1 that Git gives it.
typedef struct remote_file {
    const char *name;
    uint64_t size;
    const char *checksum;
} remote_file;

// End with cJSON_Delete.
cJSON *download_json(const char *url, hone_error *error);
// Fetches `folder_url`/name. The file appears at `path` only once it is whole and checked; until then,
// a later call or another process goes on from the bytes that have arrived.
bool download_file(const char *folder_url, const remote_file *file, const char *path,
                   const hone_listener *listener, hone_error *error);
