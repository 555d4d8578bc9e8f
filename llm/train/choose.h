// From what the caller asked for to the settings of a run.
#pragma once

#include "order.h"

#include <hone/train.h>

// Refuses options that are out of range or contradict each other.
bool choose_check(const hone_train_options *options, hone_error *error);

// The peak learning rate, which may be 0.
double choose_rate(const hone_train_options *settings, const hone_model *model,
                   const hone_listener *listener);

// The part of the data to hold out for validation, which may be 0.
double choose_validation_split(const hone_train_options *settings, const hone_data *data);

// Fills in the other defaults, turns NONE into zero and epochs into steps, and lays out the two orders. The
// validation order is empty where settings->validation is NULL.
bool choose_settings(hone_train_options *settings, const hone_data *data, order *training, order *validation,
                     const hone_listener *listener, hone_error *error);
