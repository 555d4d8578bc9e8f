// The threads that share a kernel's work.
#pragma once

#include <hone/error.h>

typedef struct cpu_pool cpu_pool;

// `threads` counts the caller's own.
cpu_pool *pool_new(int threads, hone_error *error);
void pool_free(cpu_pool *pool);
int pool_threads(const cpu_pool *pool);

// `thread` is below pool_threads, and no two tasks run with the same one at once.
typedef void pool_task(const void *job, int64_t index, int thread);

// Runs tasks 0 to count - 1 and returns when all are done. Each thread goes through an equal run of them
// in order, and then helps the others, so let no result depend on which thread ran what. Tasks cannot nest.
void pool_run(cpu_pool *pool, int64_t count, pool_task *task, const void *job);
