// A job waits for its tasks and never for a thread, so a worker that is asleep, or that the system
// has set aside, holds nothing up: the others take its share.
#include "pool.h"

#include "core/support/memory.h"
#include "denormals.h"
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

// Longer than the gaps between one token's kernels, and far shorter than a time slice.
enum { SPIN_NANOSECONDS = 200000, WORKER_STACK_BYTES = 1 << 20 };

// Where threads sleep until something comes true.
typedef struct bed {
    pthread_cond_t condition;
    atomic_int sleepers;
} bed;

typedef struct worker {
    cpu_pool *pool;
    pthread_t handle;
} worker;

struct cpu_pool {
    // A thread reads the job only once it holds one of its tasks, which keeps the job from ending.
    pool_task *task;
    const void *job;
    int64_t count;
    _Atomic int64_t untaken;
    _Atomic int64_t unfinished;
    atomic_bool closing;

    pthread_mutex_t mutex;
    bed workers_bed, caller_bed;
    int threads; // that have started; the first is the caller
    worker workers[];
};

static void relax(void) {
#if defined(__x86_64__)
    _mm_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

static int64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static inline void wait_until(cpu_pool *pool, bool (*ready)(cpu_pool *), bed *place) {
    int64_t deadline = 0;
    for (int spins = 1; !ready(pool); spins++) {
        relax();
        if (spins % 64)
            continue;
        if (!deadline)
            deadline = nanoseconds() + SPIN_NANOSECONDS;
        if (nanoseconds() < deadline)
            continue;
        pthread_mutex_lock(&pool->mutex);
        place->sleepers++;
        while (!ready(pool))
            pthread_cond_wait(&place->condition, &pool->mutex);
        place->sleepers--;
        pthread_mutex_unlock(&pool->mutex);
        return;
    }
}

static void wake(cpu_pool *pool, bed *place) {
    if (!place->sleepers)
        return;
    // Taking the mutex waits out a thread that is between its last look and its sleep.
    pthread_mutex_lock(&pool->mutex);
    pthread_mutex_unlock(&pool->mutex);
    pthread_cond_broadcast(&place->condition);
}

static bool has_work(cpu_pool *pool) {
    return pool->untaken > 0 || pool->closing;
}

static bool is_finished(cpu_pool *pool) {
    return pool->unfinished == 0;
}

static void take_tasks(cpu_pool *pool, int thread) {
    int64_t done = 0;
    for (int64_t untaken; (untaken = atomic_fetch_sub(&pool->untaken, 1)) > 0; done++)
        pool->task(pool->job, pool->count - untaken, thread);
    if (done && atomic_fetch_sub(&pool->unfinished, done) == done)
        wake(pool, &pool->caller_bed);
}

static void *work(void *argument) {
    worker *self = argument;
    cpu_pool *pool = self->pool;
    denormals_flush();
    while (!pool->closing) {
        take_tasks(pool, (int)(self - pool->workers));
        wait_until(pool, has_work, &pool->workers_bed);
    }
    return NULL;
}

void pool_run(cpu_pool *pool, int64_t count, pool_task *task, const void *job) {
    if (count <= 1 || pool->threads == 1) {
        for (int64_t index = 0; index < count; index++)
            task(job, index, 0);
        return;
    }
    pool->task = task;
    pool->job = job;
    pool->count = count;
    atomic_store_explicit(&pool->unfinished, count, memory_order_relaxed);
    pool->untaken = count;
    wake(pool, &pool->workers_bed);
    take_tasks(pool, 0);
    wait_until(pool, is_finished, &pool->caller_bed);
}

// Workers block every signal, so that the program's handlers run on its own threads.
static int start_workers(cpu_pool *pool, int threads) {
    pthread_attr_t attributes;
    int failure = pthread_attr_init(&attributes);
    if (failure)
        return failure;
    failure = pthread_attr_setstacksize(&attributes, WORKER_STACK_BYTES);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigdelset(&all, SIGBUS); // a fault belongs to the thread that made it
    sigdelset(&all, SIGSEGV);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    while (!failure && pool->threads < threads) {
        worker *next = &pool->workers[pool->threads];
        next->pool = pool;
        failure = pthread_create(&next->handle, &attributes, work, next);
        pool->threads += !failure;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return failure;
}

cpu_pool *pool_new(int threads, hone_error *error) {
    cpu_pool *pool = allocate(1, sizeof *pool + (size_t)threads * sizeof(worker), error);
    if (!pool)
        return NULL;
    *pool = (cpu_pool){.mutex = PTHREAD_MUTEX_INITIALIZER,
                       .workers_bed = {PTHREAD_COND_INITIALIZER},
                       .caller_bed = {PTHREAD_COND_INITIALIZER},
                       .threads = 1};
    int failure = start_workers(pool, threads);
    if (!failure)
        return pool;
    hone_error_set(error, HONE_DEVICE, "cannot start %d threads (%s); ask for fewer", threads,
                   strerror(failure));
    pool_free(pool);
    return NULL;
}

void pool_free(cpu_pool *pool) {
    if (!pool)
        return;
    pool->closing = true;
    wake(pool, &pool->workers_bed);
    for (int thread = 1; thread < pool->threads; thread++)
        pthread_join(pool->workers[thread].handle, NULL);
    pthread_cond_destroy(&pool->workers_bed.condition);
    pthread_cond_destroy(&pool->caller_bed.condition);
    pthread_mutex_destroy(&pool->mutex);
    free(pool);
}

int pool_threads(const cpu_pool *pool) {
    return pool->threads;
}
