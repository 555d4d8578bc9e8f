#define _GNU_SOURCE // for the affinity mask, where there is one
#include "parallel.h"

#include "core/support/memory.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

enum { MOST_THREADS = 256 };

typedef struct loop {
    size_t count;
    void (*work)(void *user, size_t index, int worker);
    void *user;
    atomic_size_t next_index;
    atomic_int next_worker;
} loop;

int parallel_threads(int threads) {
#ifdef CPU_COUNT
    cpu_set_t allowed;
    if (threads <= 0 && !sched_getaffinity(0, sizeof allowed, &allowed))
        threads = CPU_COUNT(&allowed);
#endif
    if (threads <= 0)
        threads = (int)sysconf(_SC_NPROCESSORS_ONLN);
    return MAX(1, MIN(threads, MOST_THREADS));
}

static void *run_worker(void *argument) {
    loop *shared = argument;
    int worker = shared->next_worker++;
    for (size_t index = shared->next_index++; index < shared->count; index = shared->next_index++)
        shared->work(shared->user, index, worker);
    return NULL;
}

void parallel_for(int threads, size_t count, void (*work)(void *user, size_t index, int worker), void *user) {
    loop shared = {count, work, user, 0, 0};
    pthread_t others[MOST_THREADS];
    size_t wanted = MIN((size_t)parallel_threads(threads), count), started = 0;
    // The share of a thread that cannot start goes to the rest.
    while (started + 1 < wanted && !pthread_create(&others[started], NULL, run_worker, &shared))
        started++;
    run_worker(&shared);
    while (started)
        pthread_join(others[--started], NULL);
}
