// The tables of cosines and sines that the "rope" op takes.
#pragma once

#include <stdbool.h>

// How angles follow from a position: at each, pair j turns by base^(-2j / size), divided by `stretch`
// and by the pair's divisor.
typedef struct rope_settings {
    int size; // the elements of a head that turn
    double base;
    double stretch;
    double magnitude;           // multiplies cosines and sines
    const float *divisors;      // one for each pair, or NULL
    const float *long_divisors; // LongRoPE's, for a table that is longer than the original context
    int original_context;
    // YaRN leaves alone the pairs that turn more than `beta_fast` times in the original context, and
    // stretches fully only those that turn less than `beta_slow` times.
    bool yarn;
    double beta_fast;
    double beta_slow;
} rope_settings;

// Fills in positions x size floats.
void rope_fill_table(const rope_settings *rope, int positions, float *table);
