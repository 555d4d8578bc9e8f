// Sums over ranks, through MPI.
//
// MPI moves data only while someone is inside one of its calls, so a thread of ours stays there while
// the ranks compute. It is the only caller between joining and leaving.
#include "core/support/memory.h"
#include <hone/plugin.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

// MPI counts in ints. It also keeps a copy of what a non-blocking sum sends.
enum { MOST_ELEMENTS = 1 << 24, POLL_NANOSECONDS = 50000, POLLS_BEFORE_SLEEP = 16 };

typedef struct sum {
    void *data;
    int count;
    MPI_Datatype type;
} sum;

typedef struct group {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    LIST(sum) queue;
    size_t done;
    int failure; // MPI's first
    atomic_bool leaving;
} group;

static bool check(int code, hone_error *error) {
    char words[MPI_MAX_ERROR_STRING] = "";
    int length;
    if (code != MPI_SUCCESS)
        MPI_Error_string(code, words, &length);
    return code == MPI_SUCCESS || HONE_FAIL(error, HONE_IO, "MPI: %s", words);
}

// A blocking call would spin on a core that the kernels need, and could not be given up.
static int reduce(group *self, sum job) {
    MPI_Request request;
    int code = MPI_Iallreduce(MPI_IN_PLACE, job.data, job.count, job.type, MPI_SUM, MPI_COMM_WORLD, &request);
    for (int polls = 1, finished = 0; code == MPI_SUCCESS && !finished && !self->leaving; polls++) {
        if (polls % POLLS_BEFORE_SLEEP == 0)
            nanosleep(&(struct timespec){.tv_nsec = POLL_NANOSECONDS}, NULL);
        code = MPI_Test(&request, &finished, MPI_STATUS_IGNORE);
    }
    return code; // NOLINT(clang-analyzer-optin.mpi.MPI-Checker): MPI_Test ends the request
}

static void *serve(void *argument) {
    group *self = argument;
    pthread_mutex_lock(&self->lock);
    while (!self->leaving) {
        if (self->done == self->queue.count) {
            pthread_cond_wait(&self->changed, &self->lock);
            continue;
        }
        sum job = self->queue.items[self->done];
        int failure = self->failure;
        pthread_mutex_unlock(&self->lock);
        failure = failure ? failure : reduce(self, job);
        pthread_mutex_lock(&self->lock);
        self->failure = failure;
        self->done++;
        pthread_cond_broadcast(&self->changed);
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

static bool start_mpi(hone_team *team, hone_error *error) {
    int started;
    int threading;
    MPI_Comm machine;
    if (MPI_Initialized(&started) != MPI_SUCCESS || started)
        return HONE_FAIL(error, HONE_UNSUPPORTED,
                         "MPI has been started before, and a process can join only once");
    if (!check(MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &threading), error))
        return false;
    if (threading < MPI_THREAD_SERIALIZED)
        return HONE_FAIL(error, HONE_UNSUPPORTED, "this MPI was built without support for threads");
    return check(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN), error) &&
           check(MPI_Comm_rank(MPI_COMM_WORLD, &team->rank), error) &&
           check(MPI_Comm_size(MPI_COMM_WORLD, &team->ranks), error) &&
           check(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine),
                 error) &&
           check(MPI_Comm_rank(machine, &team->local_rank), error) &&
           check(MPI_Comm_size(machine, &team->local_ranks), error) && check(MPI_Comm_free(&machine), error);
}

// Signals are left to the program's own thread.
static bool start_thread(group *self, hone_error *error) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = pthread_create(&self->thread, NULL, serve, self);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return !code || HONE_FAIL(error, HONE_NO_MEMORY, "cannot start a thread: %s", strerror(code));
}

static void *join(hone_team *team, hone_error *error) {
    group *self = allocate(1, sizeof *self, error);
    if (!self)
        return NULL;
    *self = (group){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    if (start_mpi(team, error) && start_thread(self, error))
        return self;
    free(self);
    return NULL;
}

static bool all_reduce(void *handle, void *data, size_t count, size_t element_bytes, hone_error *error) {
    group *self = handle;
    pthread_mutex_lock(&self->lock);
    bool ok = LIST_RESERVE(&self->queue, self->queue.count + count / MOST_ELEMENTS + 1, error);
    for (size_t at = 0; ok && at < count; at += MOST_ELEMENTS)
        self->queue.items[self->queue.count++] =
            (sum){(char *)data + at * element_bytes, (int)MIN(count - at, MOST_ELEMENTS),
                  element_bytes == sizeof(float) ? MPI_FLOAT : MPI_DOUBLE};
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
    return ok;
}

static bool wait_for_sums(void *handle, hone_error *error) {
    group *self = handle;
    pthread_mutex_lock(&self->lock);
    while (self->done < self->queue.count)
        pthread_cond_wait(&self->changed, &self->lock);
    self->done = self->queue.count = 0;
    int failure = self->failure;
    pthread_mutex_unlock(&self->lock);
    return check(failure, error);
}

static void leave(void *handle, bool together) {
    group *self = handle;
    pthread_mutex_lock(&self->lock);
    self->leaving = true;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
    pthread_join(self->thread, NULL);
    if (together)
        MPI_Finalize();
    free(self->queue.items);
    free(self);
}

bool hone_plugin_entry(const hone_host *host, hone_error *error) {
    hone_collective collective = {sizeof collective, "mpi", join, all_reduce, wait_for_sums, leave};
    return host->add_collective(host, &collective, error);
}
