// A plugin of two devices that have memory of their own, and compute with the CPU plugin's kernels. The
// core must then copy everything that crosses to or from them. "free" sets their free bytes. Each
// number in "lose" is how many downloads the device manages, after it is opened, before it is lost.
#include "core/support/memory.h"
#include <dlfcn.h>
#include <hone/plugin.h>
#include <limits.h>

static hone_driver cpu;
static const hone_host *real_host;
static int openings;
static long downloads_left;

static long next_loss(char *list) {
    for (int i = openings++; i > 0; i--)
        strtol(list, &list, 10);
    return *list ? strtol(list, NULL, 10) : LONG_MAX;
}

static bool describe(int index, hone_device_info *info, hone_error *error) {
    bool ok = cpu.describe(index == 1 ? 0 : index, info, error);
    info->kind = HONE_DEVICE_GPU;
    return ok;
}

static void *open_device(const hone_host *host, int index, const hone_device_option *options,
                         hone_device_info *info, hone_error *error) {
    (void)index;
    void *device = cpu.open(host, 0, (hone_device_option[]){{"threads", "1"}, {0}}, info, error);
    info->kind = HONE_DEVICE_GPU;
    downloads_left = LONG_MAX;
    for (; options->key; options++) {
        if (!strcmp(options->key, "lose"))
            downloads_left = next_loss((char *)options->value);
        else
            info->free_bytes = strtoull(options->value, NULL, 10);
    }
    return device;
}

static void *allocate_buffer(void *device, size_t bytes, hone_error *error) {
    (void)device;
    void *buffer = aligned_alloc(64, round_up(bytes, 64));
    if (!buffer)
        out_of_memory(error);
    return buffer;
}

static void release_buffer(void *device, void *buffer) {
    (void)device;
    free(buffer);
}

static bool upload(void *device, hone_address to, const void *data, size_t bytes, hone_error *error) {
    (void)device;
    (void)error;
    return memcpy((char *)to.buffer + to.offset, data, bytes);
}

static bool download(void *device, void *data, hone_address from, size_t bytes, hone_error *error) {
    if (downloads_left-- <= 0)
        return HONE_FAIL(error, HONE_DEVICE_LOST, "the device was lost");
    return upload(device, (hone_address){data}, (char *)from.buffer + from.offset, bytes, error);
}

static bool clear(void *device, hone_address to, size_t bytes, hone_error *error) {
    (void)device;
    (void)error;
    return memset((char *)to.buffer + to.offset, 0, bytes);
}

static bool add_driver(const hone_host *host, const hone_driver *driver, hone_error *error) {
    (void)host;
    static const char *const keys[] = {"free", "lose", NULL};
    cpu = *driver;
    hone_driver ours = {sizeof ours,     "pretend",      keys,   describe, open_device, cpu.close,
                        allocate_buffer, release_buffer, upload, download, clear};
    return real_host->add_driver(real_host, &ours, error);
}

static bool add_kernel(const hone_host *host, const hone_kernel *kernel, hone_error *error) {
    (void)host;
    return real_host->add_kernel(real_host, kernel, error);
}

bool hone_plugin_entry(const hone_host *host, hone_error *error) {
    void *library = dlopen(CPU_PLUGIN, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return HONE_FAIL(error, HONE_DEVICE, "%s", dlerror());
    bool (*entry)(const hone_host *, hone_error *);
    *(void **)&entry = dlsym(library, "hone_plugin_entry_1");
    real_host = host;
    return entry(&(hone_host){sizeof *host, add_driver, .add_kernel = add_kernel}, error);
}
