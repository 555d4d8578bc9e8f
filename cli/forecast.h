// What training would take, and on which devices, without doing it.
#pragma once

#include "setup.h"

// The data of -f or, without it, made-up sequences as long as -c.
hone_data *forecast_data(const options *given, const loaded_model *loaded, hone_error *error);
// Plans the run that the options describe, and prints it.
bool forecast_show(const options *given, const loaded_model *loaded, hone_data *data, hone_error *error);
// Only each device's layers and memory.
bool forecast_devices(const hone_runtime *runtime, const hone_trainer *trainer, bool json, hone_error *error);
