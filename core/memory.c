// Host memory and devices' own memories behind one interface, and the arenas in them.
#define _DEFAULT_SOURCE // madvise
#include "runtime.h"

#include "core/support/report.h"
#include <sys/mman.h>

enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20 };

const device *memory_device(const hone_runtime *runtime, int memory) {
    return memory == HOST_MEMORY ? NULL : &runtime->devices[memory - 1];
}

size_t memory_alignment(const hone_runtime *runtime, int memory) {
    size_t alignment = CACHE_LINE;
    for (int i = 0; i < runtime->device_count; i++)
        if (runtime->devices[i].memory == memory)
            alignment = MAX(alignment, runtime->devices[i].info.alignment);
    return alignment;
}

size_t memory_largest_buffer(const hone_runtime *runtime, int memory) {
    size_t alignment = memory_alignment(runtime, memory);
    const device *owner = memory_device(runtime, memory);
    uint64_t limit = owner && owner->info.largest_buffer ? owner->info.largest_buffer : UINT64_MAX;
    return MIN(limit, SIZE_MAX / 2) & ~(alignment - 1);
}

// calloc takes pages only as they are touched. Huge ones spare the kernels most TLB misses.
static bool host_allocate(size_t bytes, size_t alignment, hone_address *address, hone_error *error) {
    bool huge = bytes >= 8 * (size_t)HUGE_PAGE;
    alignment = huge ? HUGE_PAGE : alignment;
    char *buffer = calloc(bytes + alignment, 1);
    if (!buffer)
        return HONE_FAIL(error, HONE_NO_MEMORY, "out of memory: %s more was needed", size_text(bytes).text);
    *address = (hone_address){buffer, -(uintptr_t)buffer % alignment};
#ifdef MADV_HUGEPAGE
    if (huge)
        madvise(buffer + address->offset, bytes, MADV_HUGEPAGE);
#endif
    return true;
}

bool memory_allocate(hone_runtime *runtime, int memory, size_t bytes, hone_address *address,
                     hone_error *error) {
    const device *owner = memory_device(runtime, memory);
    if (memory == HOST_MEMORY)
        return host_allocate(bytes, memory_alignment(runtime, memory), address, error);
    hone_address taken = {owner->plugin->driver.allocate(owner->handle, bytes, error)};
    if (taken.buffer && memory_clear(runtime, memory, taken, bytes, error)) {
        *address = taken;
        return true;
    }
    memory_release(runtime, memory, taken);
    return false;
}

void memory_release(hone_runtime *runtime, int memory, hone_address address) {
    const device *owner = memory_device(runtime, memory);
    if (!owner)
        free(address.buffer);
    else if (address.buffer)
        owner->plugin->driver.release(owner->handle, address.buffer);
}

bool memory_upload(hone_runtime *runtime, int memory, hone_address to, const void *data, size_t bytes,
                   hone_error *error) {
    const device *owner = memory_device(runtime, memory);
    if (owner)
        return owner->plugin->driver.upload(owner->handle, to, data, bytes, error);
    memcpy((char *)to.buffer + to.offset, data, bytes);
    return true;
}

bool memory_download(hone_runtime *runtime, int memory, void *data, hone_address from, size_t bytes,
                     hone_error *error) {
    const device *owner = memory_device(runtime, memory);
    if (owner)
        return owner->plugin->driver.download(owner->handle, data, from, bytes, error);
    memcpy(data, (char *)from.buffer + from.offset, bytes);
    return true;
}

bool memory_clear(hone_runtime *runtime, int memory, hone_address to, size_t bytes, hone_error *error) {
    const device *owner = memory_device(runtime, memory);
    if (owner)
        return owner->plugin->driver.clear(owner->handle, to, bytes, error);
    memset((char *)to.buffer + to.offset, 0, bytes);
    return true;
}

bool memory_finish(hone_runtime *runtime, int memory, hone_error *error) {
    const device *owner = memory_device(runtime, memory);
    return !owner || device_finish(owner, error);
}

void arena_release(hone_runtime *runtime, int memory) {
    arena *self = &runtime->arenas[memory];
    for (size_t i = 0; i < self->pieces.count; i++)
        memory_release(runtime, memory, self->pieces.items[i]);
    free(self->pieces.items);
    *self = (arena){0};
    runtime->arena_moves++;
}

bool arena_reserve(hone_runtime *runtime, int memory, size_t bytes, hone_error *error) {
    arena *self = &runtime->arenas[memory];
    if (bytes <= self->bytes)
        return true;
    arena_release(runtime, memory);
    // Growing means faulting every page in again, and the host's pages cost nothing until they are touched.
    if (memory == HOST_MEMORY)
        bytes += bytes / 4;
    while (self->bytes < bytes) {
        size_t piece = MIN(bytes - self->bytes, memory_largest_buffer(runtime, memory));
        if (!LIST_RESERVE(&self->pieces, self->pieces.count + 1, error) ||
            !memory_allocate(runtime, memory, piece, &self->pieces.items[self->pieces.count], error))
            return false;
        self->pieces.count++;
        self->bytes += piece;
    }
    return true;
}

hone_address arena_address(const hone_runtime *runtime, int memory, size_t offset) {
    size_t piece_bytes = memory_largest_buffer(runtime, memory);
    hone_address address = runtime->arenas[memory].pieces.items[offset / piece_bytes];
    address.offset += offset % piece_bytes;
    return address;
}
