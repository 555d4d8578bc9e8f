// What the kernels stand on: the driver, the thread pool, the survey of the machine, and vectors.
#include "harness.h"

#include "plugins/cpu/machine.h"
#include "plugins/cpu/pool.h"
#include "plugins/cpu/simd.h"
#include <float.h>
#include <ftw.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

// ---- The driver ----

static bool opens(const char *key, const char *value, hone_device_info *info, hone_error *error) {
    void *device = plugin_driver()->open(&(hone_host){.team = &(hone_team){.local_ranks = 1}}, 0,
                                         (hone_device_option[]){{key, value}, {0}}, info, error);
    bool opened = device;
    plugin_driver()->close(device);
    return opened;
}

static void options_show_in_the_name_and_bad_ones_are_refused(void **state) {
    (void)state;
    hone_error error;
    hone_device_info info = {sizeof info};
    assert_ok(opens("threads", "3", &info, &error));
    assert_non_null(strstr(info.name, "3 threads"));
    assert_ok(opens("isa", "portable", &info, &error));
    assert_non_null(strstr(info.name, "portable"));
    assert_fails(opens("isa", "mmx", &info, &error), "portable");
    static const char *const counts[] = {"-1", "1.5", "", "many", "99999999999999999999"};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        assert_fails(opens("threads", counts[i], &info, &error), "\"threads\" must be");
}

static void kernels_flush_denormals_and_leave_the_caller_alone(void **state) {
    (void)state;
    test_call call = {"sum_squares"};
    call.launch.input[0] = call_tensor(&call, HONE_F32, 8, 32768, 1e-21);
    call.launch.output[0] = call_tensor(&call, HONE_F32, 1, 1, 1);
    call_run(&call, plugin_isa(0), 3);
    assert_true(*(float *)tensor_data(call.launch.output[0]) == 0);
    volatile float smallest = FLT_MIN;
    assert_true(smallest / 2 > 0);
    call_free(&call);
}

// ---- The pool ----

enum { THREADS = 9, MOST_TASKS = 40 };

typedef struct tally {
    int runs[MOST_TASKS];
    atomic_int busy[THREADS];
    atomic_int clashes, on_workers, interruptible;
} tally;

static void count_task(const void *job, int64_t index, int thread) {
    tally *t = (tally *)job;
    t->clashes += t->busy[thread]++;
    t->runs[index]++;
    t->busy[thread]--;
}

static void every_task_runs_once_with_more_threads_than_cores(void **state) {
    (void)state;
    hone_error error;
    cpu_pool *pool = pool_new(THREADS, &error);
    assert_ok(pool);
    for (int job = 0; job < 3000; job++) {
        tally t = {0};
        if (job % 100 == 0) // long enough for the workers to fall asleep
            nanosleep(&(struct timespec){0, 1000000}, NULL);
        pool_run(pool, job % MOST_TASKS, count_task, &t);
        for (int task = 0; task < MOST_TASKS; task++)
            assert_int_equal(t.runs[task], task < job % MOST_TASKS);
        assert_int_equal(t.clashes, 0);
    }
    pool_free(pool);
}

static void signal_task(const void *job, int64_t index, int thread) {
    (void)index;
    tally *t = (tally *)job;
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    t->interruptible += !sigismember(&blocked, SIGINT);
    t->on_workers += thread != 0;
    do
        nanosleep(&(struct timespec){0, thread ? 5000000 : 100000}, NULL);
    while (!t->on_workers);
}

static void only_the_caller_takes_signals(void **state) {
    (void)state;
    hone_error error;
    tally t = {0};
    cpu_pool *pool = pool_new(2, &error);
    assert_ok(pool);
    pool_run(pool, 4, signal_task, &t);
    assert_int_equal(t.interruptible, 4 - t.on_workers);
    pool_free(pool);
}

// ---- The machine ----

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    (void)status, (void)type, (void)place;
    return remove(path);
}

// Surveys a made-up root, which holds these paths and contents.
static cpu_machine survey_of(const char *const files[]) {
    char root[] = TEST_BUILD_DIR "/machine-XXXXXX";
    assert_non_null(mkdtemp(root));
    for (; *files; files += 2) {
        char path[1024];
        snprintf(path, sizeof path, "%s/%s", root, files[0]);
        for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
            *slash = '\0';
            mkdir(path, 0700);
        }
        FILE *file = fopen(path, "w");
        assert_true(file && fputs(files[1], file) >= 0 && fclose(file) == 0);
    }
    cpu_machine machine = machine_survey(root);
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    return machine;
}

static void the_tightest_limit_of_any_cgroup_above_holds(void **state) {
    (void)state;
    // clang-format off
    cpu_machine version2 = survey_of((const char *[]){
        "proc/self/cgroup", "0::/user/job\n",
        "sys/fs/cgroup/user/job/cpu.max", "max 100000\n",
        "sys/fs/cgroup/user/cpu.max", "50000 100000\n",
        "sys/fs/cgroup/user/job/memory.max", "300000000\n",
        "sys/fs/cgroup/user/memory.max", "max\n",
        "sys/fs/cgroup/memory.max", "200000000\n", NULL});
    cpu_machine version1 = survey_of((const char *[]){
        "proc/self/cgroup", "5:memory:/docker/1\n4:cpu,cpuacct:/docker/1\n",
        "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000\n",
        "sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n",
        "sys/fs/cgroup/memory/docker/1/memory.limit_in_bytes", "100000000\n", NULL});
    cpu_machine unlimited = survey_of((const char *[]){
        "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n",
        "sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n", NULL});
    // clang-format on
    assert_int_equal(version2.threads, 1);
    assert_int_equal(version2.memory_bytes, 200000000);
    assert_int_equal(version1.threads, 1);
    assert_int_equal(version1.memory_bytes, 100000000);
    assert_int_equal(unlimited.threads, survey_of((const char *[]){NULL}).threads);
    assert_int_equal(unlimited.memory_bytes, sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
}

static void two_hardware_threads_of_a_core_count_once(void **state) {
    (void)state;
    int all = survey_of((const char *[]){NULL}).threads;
    if (all < 2 || all != sysconf(_SC_NPROCESSORS_CONF))
        skip();
    cpu_machine machine = survey_of(
        (const char *[]){"sys/devices/system/cpu/cpu1/topology/thread_siblings_list", "0-1\n", NULL});
    assert_int_equal(machine.threads, all - 1);
}

// ---- Portable vectors ----

static void every_finite_f16_converts_exactly_and_ties_go_to_even(void **state) {
    (void)state;
    for (uint16_t half = 0; half < 0x7bff; half++) {
        int exponent = half >> 10;
        double unit = ldexp(1, MAX(exponent, 1) - 25);
        float value = (float)(unit * ((half & 0x3ff) + (exponent ? 0x400 : 0)));
        assert_true(vec_from_f16((vu16){half | 0x8000})[0] == -value);
        assert_int_equal(vec_to_f16(vec_splat(value))[0], half);
        assert_int_equal(vec_to_f16(vec_splat((float)(value + unit / 2)))[0], half + half % 2);
    }
    assert_int_equal(vec_to_f16(vec_splat(-1e9F))[0], 0xfbff);
}

static void exp2_and_tanh_match_the_c_library(void **state) {
    (void)state;
    for (int i = -100000; i <= 100000; i++) {
        float x = (float)i / 997;
        assert_true(fabs(vec_exp2(vec_splat(x))[0] / exp2((double)x) - 1) < 3e-7);
        x /= 10;
        assert_true(fabs(vec_tanh(vec_splat(x))[0] - tanh((double)x)) <= 2e-6 * fabs(tanh((double)x)));
    }
    assert_true(vec_exp2(vec_splat(-INFINITY))[0] == 0);
    assert_true(vec_tanh(vec_splat(INFINITY))[0] == 1);
}

static void a_nan_is_never_lost(void **state) {
    (void)state;
    vf32 nans = (vf32)((vu32){0} + 0x7fffffff);
    assert_true(isnan(vec_exp2(nans)[0]) && isnan(vec_tanh(nans)[0]));
    assert_true(isnan(vec_from_bf16(vec_to_bf16(nans))[0]) && isnan(vec_from_f16(vec_to_f16(nans))[0]));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(options_show_in_the_name_and_bad_ones_are_refused),
        cmocka_unit_test(kernels_flush_denormals_and_leave_the_caller_alone),
        cmocka_unit_test(every_task_runs_once_with_more_threads_than_cores),
        cmocka_unit_test(only_the_caller_takes_signals),
        cmocka_unit_test(the_tightest_limit_of_any_cgroup_above_holds),
        cmocka_unit_test(two_hardware_threads_of_a_core_count_once),
        cmocka_unit_test(every_finite_f16_converts_exactly_and_ties_go_to_even),
        cmocka_unit_test(exp2_and_tanh_match_the_c_library),
        cmocka_unit_test(a_nan_is_never_lost),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
