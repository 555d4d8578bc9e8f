// The card that is pretended, and what else the environment asks for. README.md lists the variables.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default) // the vendor's matrix library is a file of its own

typedef struct card {
    const char *name;
    const char *family; // whose matrix instructions it has; empty is none
    int capability;     // major * 10 + minor
    uint32_t lanes;
    bool integrated;
} card;

typedef struct machine {
    card card;
    int count;   // of cards
    int version; // of the driver, as its vendor numbers it
    size_t memory;
    bool has_blas, has_wrong_blas, has_wrong_matrix_units, replay_loses_device;
    long failing_capture_call, failing_replay; // counted from one
} machine;

extern machine standin;

// Adds a line to the file that STANDIN_LOG names.
__attribute__((format(printf, 1, 2))) void standin_log(const char *format, ...);

// Ends the process with a message. An error code could be taken for a reason to fall back, and go unseen.
__attribute__((format(printf, 1, 2))) _Noreturn void standin_refuse(const char *format, ...);
#define standin_require(holds, ...) ((holds) ? (void)0 : standin_refuse(__VA_ARGS__))

// Zeroed host memory, to free().
void *standin_new(size_t bytes);

#pragma GCC visibility pop
