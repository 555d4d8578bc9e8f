// From the common options to the library's objects.
#pragma once

#include "options.h"
#include <hone/data.h>
#include <hone/generate.h>
#include <hone/model.h>
#include <hone/runtime.h>
#include <hone/train.h>

// The config's plugin directories and devices, as changed by --device, -ngl and -t: JSON for
// hone_runtime_new and hone_survey, to free().
char *setup_runtime_config(const options *given, hone_error *error);
// Opens those devices, and says which they are.
hone_runtime *setup_runtime(const options *given, hone_error *error);

// Starts zeroed, and ends with loaded_model_free whether or not it was opened.
typedef struct loaded_model {
    hone_model *model;
    hone_scaled_adapter *adapters; // those of --lora, then those of --lora-scaled
    size_t adapter_count;
} loaded_model;

// Opens --model with --override-kv, and the adapters.
bool setup_model(const options *given, loaded_model *loaded, hone_error *error);
void loaded_model_free(loaded_model *loaded);

// From --chat-template and --template-var.
hone_chat_format_options setup_chat_format(const options *given);
// Opens `files` (&given->file or &given->val_file) with -c, --raw, the columns and the chat format.
hone_data *setup_data(const options *given, const setting *files, const loaded_model *loaded,
                      hone_error *error);

// All but the output, the inputs and the validation data.
hone_train_options setup_train_options(const options *given, const loaded_model *loaded);

// With the adapters, the chat format, -c, -b, -ub, the cache's type and Self-Extend.
hone_generator_options setup_generator_options(const options *given, const loaded_model *loaded,
                                               const hone_chat_format_options *chat);
// From the sampling options, -n and -r. The seed is a new one unless it was given.
hone_answer_options setup_answers(const options *given);

static inline hone_precision setup_precision(const options *given) {
    return (hone_precision)given->precision.integer;
}
