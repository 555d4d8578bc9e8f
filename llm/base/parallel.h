// A parallel loop for work on the host, such as tokenizing and quantising.
#pragma once

#include <stddef.h>

// `threads` if it is positive, else the number of processors that this process may use.
int parallel_threads(int threads);

// Calls work once for each index below `count`, in no fixed order, and returns when all are done.
// `worker` is below parallel_threads(threads), and no two calls share one at the same time. Threads
// are started for each loop, so a loop should be worth a millisecond or more.
void parallel_for(int threads, size_t count, void (*work)(void *user, size_t index, int worker), void *user);
