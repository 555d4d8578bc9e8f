// Each thread has a share of a job's tasks, the same run of them every time, so that it mostly finds its rows
// in its own cache. A job waits for its tasks and never for a thread, so a worker that is asleep, or that the
// system has set aside, holds nothing up: the others take its share.
#include "pool.h"

#include "core/support/memory.h"
#include "denormals.h"
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

// Longer than the gaps between one token's kernels, and far shorter than a time slice.
enum { SPIN_NANOSECONDS = 200000, WORKER_STACK_BYTES = 1 << 20 };

// Keeps what one thread writes out of another's cache lines, which are fetched in pairs.
enum { CACHE_GAP = 128 };

// Where threads sleep until something comes true.
typedef struct bed {
    pthread_cond_t condition;
    atomic_int sleepers;
} bed;

typedef struct worker {
    cpu_pool *pool;
    pthread_t handle;
    // A thread reads the job only once it holds one of its tasks, which keeps the job from ending.
    _Atomic int64_t untaken; // of this worker's share, which any thread may take from
    int64_t end;             // of the share
    pool_task *task;
    const void *job;
    char gap[CACHE_GAP];
} worker;

struct cpu_pool {
    _Atomic int64_t unfinished;
    char gap[CACHE_GAP];
    atomic_bool closing;

    pthread_mutex_t mutex;
    bed workers_bed, caller_bed;
    int threads; // that have started; the first is the caller
    char workers_gap[CACHE_GAP];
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

static inline void wait_until(worker *self, bool (*ready)(worker *), bed *place) {
    cpu_pool *pool = self->pool;
    int64_t deadline = 0;
    for (int spins = 1; !ready(self); spins++) {
        relax();
        if (spins % 64)
            continue;
        if (!deadline)
            deadline = nanoseconds() + SPIN_NANOSECONDS;
        else // the thread that it waits for may need this very core
            sched_yield();
        if (nanoseconds() < deadline)
            continue;
        pthread_mutex_lock(&pool->mutex);
        place->sleepers++;
        while (!ready(self))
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

static bool has_work(worker *self) {
    return self->untaken > 0 || self->pool->closing;
}

static bool is_finished(worker *self) {
    return self->pool->unfinished == 0;
}

// Its own share first, and then what is left of the others'.
static void take_tasks(cpu_pool *pool, int thread) {
    int64_t done = 0;
    for (int i = 0; i < pool->threads; i++) {
        worker *owner = &pool->workers[(thread + i) % pool->threads];
        for (int64_t untaken; owner->untaken > 0 && (untaken = atomic_fetch_sub(&owner->untaken, 1)) > 0;
             done++)
            owner->task(owner->job, owner->end - untaken, thread);
    }
    if (done && atomic_fetch_sub(&pool->unfinished, done) == done)
        wake(pool, &pool->caller_bed);
}

static void *work(void *argument) {
    worker *self = argument;
    cpu_pool *pool = self->pool;
    denormals_flush();
    for (;;) {
        wait_until(self, has_work, &pool->workers_bed);
        if (pool->closing)
            return NULL;
        take_tasks(pool, (int)(self - pool->workers));
    }
}

void pool_run(cpu_pool *pool, int64_t count, pool_task *task, const void *job) {
    if (count <= 1 || pool->threads == 1) {
        for (int64_t index = 0; index < count; index++)
            task(job, index, 0);
        return;
    }
    atomic_store_explicit(&pool->unfinished, count, memory_order_relaxed);
    for (int64_t thread = 0, begin = 0; thread < pool->threads; thread++) {
        worker *owner = &pool->workers[thread];
        owner->task = task;
        owner->job = job;
        owner->end = (count * (thread + 1) + pool->threads - 1) / pool->threads;
        atomic_store_explicit(&owner->untaken, owner->end - begin, memory_order_release);
        begin = owner->end;
    }
    atomic_thread_fence(memory_order_seq_cst); // against a worker that is about to sleep
    wake(pool, &pool->workers_bed);
    take_tasks(pool, 0);
    wait_until(pool->workers, is_finished, &pool->caller_bed);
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
    pool->workers[0].pool = pool;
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
