// A Hugging Face config.json, to and from GGUF's keys.
#pragma once

#include "llm/base/json.h"
#include "llm/files/family.h"

// A number that has a name on each side, and needs no other translation. An empty row ends a list.
typedef struct config_setting {
    const char *hf;
    const char *gguf;
    metadata_type type;
    bool optional;
} config_setting;

extern const config_setting config_settings[];

// The settings of the text model inside a config.json, completed with its family's defaults. NULL for a
// model that hone cannot compute.
const cJSON *config_complete(cJSON *file, const family **kind, hone_error *error);
// Sets the keys of a source, and adds the tensors that RoPE's scaling needs.
bool config_read(const cJSON *config, const family *kind, source *opened, hone_error *error);
// The reverse, for a model whose weights are saved in `type`. End with cJSON_Delete.
cJSON *config_create(const source *opened, hone_type type, hone_error *error);

// ---- For the two directions ----

bool config_read_settings(const cJSON *object, const config_setting *settings, metadata *keys,
                          hone_error *error);
bool config_read_rope(const cJSON *config, source *opened, hone_error *error);
// Adds RoPE's settings in the spelling that transformers 4 and 5 both read.
bool config_add_rope(const source *opened, cJSON *config, hone_error *error);
bool config_add_settings(const metadata *keys, const config_setting *settings, cJSON *object,
                         hone_error *error);
