// Loading and launching. The plugin's real image must have the kernel for this card; then the same kernel,
// compiled for the host, runs in its place.
#include "driver.h"

#include "core/support/memory.h"
#include "fibers.h"
#include "host_kernel.h"
#include "instructions.h"
#include <stdio.h>
#include <zstd.h>

typedef struct module {
    const char *code; // NULL where it cannot be read
    size_t bytes;
    size_t unpacked_bytes; // if it is compressed with Zstandard
    char *unpacked;
} module;

typedef struct launch {
    const host_kernel *kernel;
    uint32_t groups, threads;
    stream_arguments arguments;
} launch;

host_kernel *host_kernels;

static uint64_t read_number(const char *at, size_t bytes) {
    uint64_t value = 0;
    memcpy(&value, at, bytes);
    return value;
}

// Machine code runs on later cards of its major version, and PTX on all later cards.
static bool search_fatbin(const char *image, module *found) {
    enum { PTX = 1, LZ4 = 0x2000, ZSTANDARD = 0x8000 };
    standin_require(read_number(image, 4) == 0xba55ed50, "the image is not a fatbin");
    const char *entry = image + read_number(image + 6, 2), *end = entry + read_number(image + 8, 8);
    int own = standin.card.capability, best = 0;
    for (; entry < end; entry += read_number(entry + 4, 4) + read_number(entry + 8, 8)) {
        int capability = read_number(entry + 28, 4);
        bool is_ptx = read_number(entry, 2) == PTX;
        int merit = is_ptx ? capability : 1000 + capability;
        if (capability > own || (!is_ptx && capability / 10 != own / 10) || merit < best)
            continue;
        best = merit;
        uint64_t flags = read_number(entry + 40, 8);
        *found = (module){flags & LZ4 ? NULL : entry + read_number(entry + 4, 4), read_number(entry + 8, 8)};
        if (flags & ZSTANDARD)
            *found = (module){found->code, read_number(entry + 16, 4), read_number(entry + 56, 8)};
    }
    return best > 0;
}

static bool search_bundle(const char *image, module *found) {
    static const char magic[] = "__CLANG_OFFLOAD_BUNDLE__";
    standin_require(memcmp(image, magic, strlen(magic)) == 0, "the image is not an offload bundle");
    char target[64];
    size_t length = snprintf(target, sizeof target, "-amdgcn-amd-amdhsa--%s", standin.card.name);
    const char *entry = image + strlen(magic) + 8;
    for (uint64_t left = read_number(entry - 8, 8); left > 0; left--) {
        const char *next = entry + 24 + read_number(entry + 16, 8);
        if (memcmp(next - length, target, length) == 0) {
            *found = (module){image + read_number(entry, 8), read_number(entry + 8, 8)};
            return true;
        }
        entry = next;
    }
    return false;
}

vendor_result driver_load_module(vendor_module *loaded, const void *image) {
    module found;
    vendor_result result = forbid_capture();
    if (result)
        return result;
    if (!(IS_HIP ? search_bundle : search_fatbin)(image, &found))
        return fail(NO_BINARY_FOR_GPU);
    if (found.unpacked_bytes) {
        found.unpacked = standin_new(found.unpacked_bytes);
        found.bytes = ZSTD_decompress(found.unpacked, found.unpacked_bytes, found.code, found.bytes);
        standin_require(!ZSTD_isError(found.bytes), "the image is damaged");
        found.code = found.unpacked;
    }
    *loaded = standin_new(sizeof found);
    **loaded = found;
    return SUCCESS;
}

vendor_result driver_unload_module(vendor_module m) {
    standin_require(m, "there is no module to unload");
    free(m->unpacked);
    free(m);
    return SUCCESS;
}

// A name ends with a zero in a table of symbols, and with a parenthesis in PTX.
static bool has_entry(const module *m, const char *name) {
    char declared[160];
    size_t length = snprintf(declared, sizeof declared, "%s(", name);
    return !m->code || memmem(m->code, m->bytes, name, length) || memmem(m->code, m->bytes, declared, length);
}

static const host_kernel *find_kernel(const char *name, const char *family) {
    const host_kernel *kernel = host_kernels;
    while (kernel && (strcmp(kernel->name, name) != 0 || strcmp(kernel->family, family) != 0))
        kernel = kernel->next;
    return kernel;
}

vendor_result driver_get_function(vendor_function *function, vendor_module m, const char *name) {
    vendor_result result = forbid_capture(); // it may load the kernel
    if (result || !has_entry(m, name))
        return result ? result : fail(NOT_FOUND);
    *function = find_kernel(name, standin.card.family);
    if (!*function)
        *function = find_kernel(name, "");
    standin_require(*function, "%s was not compiled for the host", name);
    return SUCCESS;
}

static void run_thread(const void *arguments) {
    const launch *l = arguments;
    l->kernel->entry(l->arguments);
    require_no_pending_copies();
}

static void run_launch(int device, const void *arguments) {
    static bool descending;
    const launch *l = arguments;
    const char *name = l->kernel->name;
    for (int i = 0; i < STREAM_OPERANDS; i++)
        if (l->arguments.operand[i].address)
            require_device_memory(device, l->arguments.operand[i].address, 1, name);
    descending = !descending;
    for (uint32_t i = 0; i < l->groups; i++) {
        uint32_t group = descending ? l->groups - 1 - i : i;
        poison_shared_memory(l->kernel);
        const char *fault = fibers_run(run_thread, l, group, l->threads);
        standin_require(!fault, "in group %u of %s, %s", group, name, fault);
    }
}

vendor_result driver_launch(vendor_function kernel, unsigned groups_x, unsigned groups_y, unsigned groups_z,
                            unsigned threads_x, unsigned threads_y, unsigned threads_z, unsigned shared_bytes,
                            vendor_stream stream, void **arguments, void **extra) {
    standin_require(groups_y * groups_z * threads_y * threads_z == 1 && !shared_bytes && arguments && !extra,
                    "%s is launched in a way that is not emulated", kernel->name);
    // HIP counts a launch's threads in 32 bits.
    uint32_t most_groups = IS_HIP ? UINT32_MAX / MAX(threads_x, 1) : INT32_MAX;
    standin_require(groups_x > 0 && groups_x <= most_groups && threads_x == kernel->threads &&
                        threads_x <= MOST_THREADS,
                    "%s is launched with %u groups of %u threads", kernel->name, groups_x, threads_x);
    launch queued = {kernel, groups_x, threads_x, *(const stream_arguments *)arguments[0]};
    return enqueue(stream, kernel->name, run_launch, &queued, sizeof queued);
}
