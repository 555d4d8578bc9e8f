// From a Hugging Face config.json to GGUF's keys.
#pragma once

#include "llm/base/json.h"
#include "llm/files/family.h"

// The settings of the text model inside a config.json, completed with its family's defaults. NULL for a
// model that hone cannot compute.
const cJSON *config_complete(cJSON *file, const family **kind, hone_error *error);
// Sets the keys of a source, and adds the tensors that RoPE's scaling needs.
bool config_read(const cJSON *config, const family *kind, source *opened, hone_error *error);
// The part of that which concerns RoPE.
bool config_read_rope(const cJSON *config, source *opened, hone_error *error);

// A positive number that needs no translation but its name's. An empty row ends a list.
typedef struct config_setting {
    const char *hf;
    const char *gguf;
    metadata_type type;
    bool optional;
} config_setting;

bool config_read_settings(const cJSON *object, const config_setting *settings, metadata *keys,
                          hone_error *error);

// Pairs that turn more than `high` times in the original context keep their speed, and those that turn
// less than `low` times are slowed by the factor.
typedef struct llama3_scaling {
    double factor, low, high, original_context;
} llama3_scaling;

// An element of rope_freqs.weight.
float llama3_divisor(llama3_scaling scaling, double base, int pair, int pairs);
