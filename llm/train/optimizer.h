// Turns the gradients that passes have summed into a change of a network's trained weights.
#pragma once

#include "llm/model/network.h"

#include <hone/train.h>

typedef struct optimizer optimizer;

// `settings` has its defaults filled in. It and the network must outlive the optimizer, which takes no
// memory yet.
optimizer *optimizer_new(network *net, const hone_train_options *settings, hone_error *error);
void optimizer_free(optimizer *update);

// What lasts from step to step, for one of the network's groups: array 0 is the weights, and the rest
// are moments laid out alike. NULL past the last one.
hone_array *optimizer_array(const optimizer *update, size_t group, int index);
int optimizer_moments(const hone_train_options *settings);
// The kernels that one update launches on a device.
int optimizer_launches(const optimizer *update, int device);

// The learning rate of a step, counted from 0.
double optimizer_rate(const hone_train_options *settings, int64_t step);

bool optimizer_gradient_norm(optimizer *update, double *norm, hone_error *error);
// Clips the gradients, applies them as update `number` (from 1), and zeroes them.
bool optimizer_apply(optimizer *update, double rate, double norm, int64_t number, hone_error *error);
// Only zeroes them.
bool optimizer_discard(optimizer *update, hone_error *error);
