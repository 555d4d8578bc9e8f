// The order in which a run meets its sequences, and where its steps end. It holds nothing for each one.
#pragma once

#include <hone/data.h>

// A "place" counts the sequences met so far, over all epochs.
typedef struct order {
    const hone_data *data; // not empty
    bool shuffled;         // anew in each epoch
    uint64_t seed;
    uint64_t end; // the place where it stops
} order;

// The index of the sequence at a place.
uint64_t order_index(const order *walk, uint64_t place);
// Moves a place past as many sequences as fit in `tokens`: at least one, and none of a later epoch.
bool order_advance(const order *walk, int64_t tokens, uint64_t *place, hone_error *error);
// How many such moves reach the end. Where walking all the epochs would take long, the later ones are
// estimated from the first, and the end is lifted, so that the count alone ends the run.
bool order_count_steps(order *walk, int64_t tokens, int64_t *steps, hone_error *error);
