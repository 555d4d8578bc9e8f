// One run of a variant on one runtime.
#pragma once

#include "cases.h"
#include "core/support/memory.h"
#include <hone/runtime.h>

// Something that the op computed.
typedef struct trial_result {
    const char *kind; // such as "gradient of input"
    int slot;
    hone_shape shape;
    void *data;
} trial_result;

// Starts zeroed, and ends with trial_free.
typedef struct trial {
    bool lacking; // device 0 would not run the op, so there are no results
    trial_result results[HONE_MAX_INPUTS + HONE_MAX_OUTPUTS];
    int count;
} trial;

// The same variant and seed give the same operands, and results in the same order.
bool trial_run(hone_runtime *runtime, const check_variant *variant, hone_precision precision, uint64_t seed,
               trial *result, hone_error *error);
void trial_free(trial *result);
