// Finds what a mistyped name was meant to be. Shared by the libraries; not installed.
#pragma once

#include "core/support/memory.h"

// The Levenshtein distance between the first 63 bytes of two names.
static inline size_t edit_distance(const char *a, const char *b) {
    size_t row[64];
    size_t length = strnlen(b, COUNT_OF(row) - 1);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (size_t i = 0; a[i] && i < COUNT_OF(row) - 1; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + (a[i] != b[j - 1]);
            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

// Whichever of `candidate` and `best`, which may be NULL, is nearer to `name`.
static inline const char *nearer_name(const char *name, const char *candidate, const char *best) {
    return !best || edit_distance(name, candidate) < edit_distance(name, best) ? candidate : best;
}
