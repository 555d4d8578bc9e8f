// The config.json of an exported model, in the spellings that transformers 4 and 5 both read.
#pragma once

#include "llm/base/json.h"
#include "llm/files/family.h"
#include "weights.h"

// `keys` are the exported ones. The weights must have a mix. End with cJSON_Delete.
cJSON *config_create(const export_weights *weights, const metadata *keys, hone_error *error);
// The family under which transformers knows the model.
const family *config_family(const hone_model *model, hone_error *error);
