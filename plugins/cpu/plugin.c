// The CPU plugin's driver, and its kernels' way in to the instruction set that a device chose.
#include "denormals.h"
#include "isa.h"
#include "machine.h"

#include <unistd.h>

enum { MOST_THREADS = 1024 };

typedef struct cpu_device {
    const cpu_isa *isa;
    cpu_pool *pool;
} cpu_device;

static const char *option_value(const hone_device_option *options, const char *key) {
    for (; options && options->key; options++)
        if (strcmp(options->key, key) == 0)
            return options->value;
    return NULL;
}

// Zero leaves the default.
static bool read_threads(const char *text, int *threads, hone_error *error) {
    char *end = NULL;
    long count = strtol(text, &end, 10);
    if (end == text || *end || count < 0 || count > MOST_THREADS)
        return HONE_FAIL(error, HONE_INVALID, "\"threads\" must be a whole number from 1 to %d, not \"%s\"",
                         MOST_THREADS, text);
    if (count)
        *threads = (int)count;
    return true;
}

// Applies the options to what the machine has, and describes the result.
static const cpu_isa *configure(const hone_device_option *options, int ranks, int *threads,
                                hone_device_info *info, hone_error *error) {
    cpu_machine machine = machine_survey("");
    const char *thread_text = option_value(options, "threads");
    const char *isa_name = option_value(options, "isa");
    const cpu_isa *isa = isa_choose(isa_name ? isa_name : getenv("HONE_CPU_ISA"), error);
    // A launcher may or may not have bound each rank to cores of its own.
    *threads = ranks > 1 ? MAX(1, MIN(machine.threads, (int)sysconf(_SC_NPROCESSORS_ONLN) / ranks))
                         : machine.threads;
    if (!isa || (thread_text && !read_threads(thread_text, threads, error)))
        return NULL;
    snprintf(info->name, sizeof info->name, "%s, %s, %d thread%s", machine.name, isa->name, *threads,
             *threads == 1 ? "" : "s");
    info->kind = HONE_DEVICE_CPU;
    info->precision = isa->precision;
    info->memory_bytes = machine.memory_bytes / (uint64_t)ranks;
    info->alignment = CACHE_LINE;
    return isa;
}

static bool describe(int index, hone_device_info *info, hone_error *error) {
    if (index != 0)
        return HONE_FAIL(error, HONE_DEVICE, "the CPU is device 0, and there is no device %d", index);
    int threads = 0;
    return configure(NULL, 1, &threads, info, error);
}

static void close_device(void *device) {
    cpu_device *cpu = device;
    if (cpu)
        pool_free(cpu->pool);
    free(cpu);
}

static void *open_device(const hone_host *host, int index, const hone_device_option *options,
                         hone_device_info *info, hone_error *error) {
    (void)index;
    int threads = 0;
    cpu_device *cpu = allocate(1, sizeof *cpu, error);
    if (cpu)
        cpu->isa = configure(options, host->team->local_ranks, &threads, info, error);
    if (cpu && cpu->isa)
        cpu->pool = pool_new(threads, error);
    if (cpu && cpu->pool)
        return cpu;
    close_device(cpu);
    return NULL;
}

#define NUMBER(name, inputs, attributes) OP_##name,
enum { CPU_OPS(NUMBER) OP_COUNT };

static bool run(const cpu_device *cpu, int number, const hone_launch *launch) {
    const cpu_op *op = cpu->isa->ops[number];
    uint64_t mode = denormals_flush();
    (launch->backward ? op->backward : op->forward)(cpu->pool, launch);
    float_mode_set(mode);
    return true;
}

static size_t measure(const cpu_device *cpu, int number, const hone_launch *launch) {
    const cpu_op *op = cpu->isa->ops[number];
    return op->scratch_bytes ? op->scratch_bytes(cpu->pool, launch) : 0;
}

#define ENTRIES(name, inputs, attributes)                                                                    \
    static bool run_##name(void *device, const hone_launch *launch, hone_error *error) {                     \
        (void)error;                                                                                         \
        return run(device, OP_##name, launch);                                                               \
    }                                                                                                        \
    static size_t measure_##name(void *device, const hone_launch *launch) {                                  \
        return measure(device, OP_##name, launch);                                                           \
    }
CPU_OPS(ENTRIES)

#define KERNEL(name, inputs, attributes)                                                                     \
    {sizeof(hone_kernel), #name, inputs, attributes, run_##name, run_##name, NULL, measure_##name},
static const hone_kernel kernels[] = {CPU_OPS(KERNEL)};

bool hone_plugin_entry(const hone_host *host, hone_error *error) {
    static const char *const option_keys[] = {"threads", "isa", NULL};
    hone_driver driver = {.size = sizeof driver,
                          .name = "cpu",
                          .option_keys = option_keys,
                          .describe = describe,
                          .open = open_device,
                          .close = close_device};
    const cpu_isa *portable = isa_choose("portable", error);
    bool ok = portable && host->add_driver(host, &driver, error);
    for (int number = 0; ok && number < OP_COUNT; number++) {
        hone_kernel kernel = kernels[number];
        if (!portable->ops[number]->backward)
            kernel.backward = NULL;
        ok = host->add_kernel(host, &kernel, error);
    }
    return ok;
}
