// What this process may use of the machine.
#pragma once

#include <stdint.h>

typedef struct cpu_machine {
    char name[64];
    int threads;           // one for each physical core in the affinity mask, within the cgroup's quota
    uint64_t memory_bytes; // within the cgroup's limit
} cpu_machine;

// Reads Linux's proc and sys folders under `root`, which is "" but for tests. Where they are missing
// it falls back on what POSIX tells.
cpu_machine machine_survey(const char *root);
