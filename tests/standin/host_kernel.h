// The kernels as they are compiled for the host, by kernels.c.
#pragma once

#include "plugins/stream/arguments.h"

typedef struct host_kernel {
    const char *name;
    void (*entry)(stream_arguments arguments);
    uint32_t threads;
    const char *family; // of the cards that it is for; empty is all
    char *shared_start, *shared_end;
    struct host_kernel *next;
} host_kernel;

extern host_kernel *host_kernels;

// The sanitizer keeps its gaps between the arrays, so this must not be seen as a write to them.
__attribute__((no_sanitize("address"))) static inline void poison_shared_memory(const host_kernel *kernel) {
    typedef int32_t line __attribute__((vector_size(32)));
    for (volatile line *at = (line *)kernel->shared_start; (char *)(at + 1) <= kernel->shared_end; at++)
        *at = ~(line){0};
}
