#define _GNU_SOURCE // for sched_getaffinity
#include "machine.h"

#include "core/support/memory.h"
#include <math.h>
#include <sched.h>
#include <unistd.h>

enum { LINE_BYTES = 1024 };

// Copies the rest of the file's first line that contains `key`. It is "" where there is none.
HONE_PRINTF(3, 4) static void read_line(char rest[LINE_BYTES], const char *key, const char *format, ...) {
    char line[LINE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    rest[0] = '\0';
    FILE *file = fopen(line, "r");
    if (!file)
        return;
    const char *found = NULL;
    while (!found && fgets(line, sizeof line, file))
        found = strstr(line, key);
    if (found) {
        found += strlen(key);
        snprintf(rest, LINE_BYTES, "%.*s", (int)strcspn(found, "\n"), found);
    }
    fclose(file);
}

// A limit of one version of cgroups: a file's number, or its ratio to a period.
typedef struct cgroup_limit {
    const char *key; // before the group's path, in /proc/self/cgroup
    const char *mount;
    const char *file;
    const char *period_file; // where the period is not the file's second number
} cgroup_limit;

enum { CGROUP_VERSIONS = 2 };
static const cgroup_limit cpu_limits[CGROUP_VERSIONS] = {
    {"0::", "", "cpu.max"},
    {"cpuacct:", "/cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"},
};
static const cgroup_limit memory_limits[CGROUP_VERSIONS] = {
    {"0::", "", "memory.max"},
    {":memory:", "/memory", "memory.limit_in_bytes"},
};

static double limit_of_group(const char *root, const cgroup_limit *limit, const char *group) {
    char line[LINE_BYTES];
    char *rest = NULL;
    read_line(line, "", "%s/sys/fs/cgroup%s%s/%s", root, limit->mount, group, limit->file);
    double amount = (double)strtoll(line, &rest, 10);
    if (limit->period_file) {
        read_line(line, "", "%s/sys/fs/cgroup%s%s/%s", root, limit->mount, group, limit->period_file);
        rest = line;
    }
    double period = (double)strtoll(rest, NULL, 10);
    return amount > 0 ? amount / fmax(period, 1) : INFINITY;
}

// The least of `most` and the limits on this process's group and on each group above it.
static double within_cgroups(const char *root, const cgroup_limit *limits, double most) {
    for (int version = 0; version < CGROUP_VERSIONS; version++) {
        char group[LINE_BYTES];
        read_line(group, limits[version].key, "%s/proc/self/cgroup", root);
        for (char *end = strchr(group, '\0'); end; end = strrchr(group, '/')) {
            *end = '\0';
            most = fmin(most, limit_of_group(root, &limits[version], group));
        }
    }
    return most;
}

// A core's two hardware threads share its vector units, so the second adds little.
static long physical_cores(const char *root) {
#if defined(__linux__)
    cpu_set_t allowed;
    cpu_set_t cores;
    CPU_ZERO(&cores);
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
        for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
            if (!CPU_ISSET(cpu, &allowed))
                continue;
            char siblings[LINE_BYTES];
            read_line(siblings, "", "%s/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", root,
                      cpu);
            CPU_SET(*siblings ? strtol(siblings, NULL, 10) : cpu, &cores);
        }
        return CPU_COUNT(&cores);
    }
#endif
    (void)root;
    return sysconf(_SC_NPROCESSORS_ONLN);
}

cpu_machine machine_survey(const char *root) {
    double cores = within_cgroups(root, cpu_limits, (double)physical_cores(root));
    double memory = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    cpu_machine machine = {.threads = (int)fmax(ceil(cores), 1),
                           .memory_bytes = (uint64_t)within_cgroups(root, memory_limits, fmax(memory, 0))};
    char name[LINE_BYTES];
    read_line(name, "model name\t: ", "%s/proc/cpuinfo", root);
    snprintf(machine.name, sizeof machine.name, "%.63s", *name ? name : "CPU");
    return machine;
}
