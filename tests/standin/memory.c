// Device memory starts as NaNs, and lies between pages that cannot be touched.
#include "driver.h"

#include "core/support/memory.h"
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

enum { ALIGNMENT = 256, GUARD_BYTES = 1 << 20, PAGE_BYTES = 1 << 16, PINNED = -1 };

typedef struct allocation {
    struct allocation *next;
    char *mapping, *start;
    size_t bytes;
    int device; // or PINNED
} allocation;

typedef struct transfer {
    void *to;
    const void *from;
    size_t bytes;
    unsigned char value;
} transfer;

static allocation *allocations;

static size_t mapped_bytes(size_t bytes) {
    return round_up(bytes, PAGE_BYTES) + 2 * GUARD_BYTES;
}

static void *map(int device, size_t bytes) {
    char *mapping = mmap(NULL, mapped_bytes(bytes), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    size_t usable = round_up(bytes, PAGE_BYTES), aligned = round_up(bytes, ALIGNMENT);
    standin_require(mapping != MAP_FAILED && !mprotect(mapping + GUARD_BYTES, usable, PROT_READ | PROT_WRITE),
                    "the host is out of memory");
    allocation *added = standin_new(sizeof *added);
    *added = (allocation){allocations, mapping, mapping + GUARD_BYTES + usable - aligned, bytes, device};
    allocations = added;
    if (device != PINNED)
        memset(added->start, 0xff, aligned);
    ASAN_POISON_MEMORY_REGION(added->start + bytes, aligned - bytes);
    return added->start;
}

static vendor_result unmap(int device, void *memory) {
    vendor_result result = forbid_capture();
    if (result || !memory)
        return result;
    finish_all_streams();
    allocation **link = &allocations;
    while (*link && (*link)->start != memory)
        link = &(*link)->next;
    allocation *found = *link;
    standin_require(found && found->device == device, "what is freed is not an allocation of this device's");
    *link = found->next;
    ASAN_UNPOISON_MEMORY_REGION(found->start, round_up(found->bytes, ALIGNMENT));
    munmap(found->mapping, mapped_bytes(found->bytes));
    free(found);
    return SUCCESS;
}

__attribute__((destructor)) static void require_all_freed(void) {
    standin_require(!allocations, "an allocation was never freed");
}

void require_device_memory(int device, const void *address, size_t bytes, const char *user) {
    const allocation *at = allocations;
    while (at && (uintptr_t)address - (uintptr_t)at->start >= at->bytes)
        at = at->next;
    standin_require(at && at->device == device && bytes <= (size_t)(at->start + at->bytes - (char *)address),
                    "%s is given memory that is not its device's", user);
}

vendor_result driver_free_memory(size_t *free, size_t *total) {
    *free = *total = standin.memory;
    for (const allocation *at = allocations; at; at = at->next)
        *free -= at->device == current_device() ? at->bytes : 0;
    return device_state();
}

vendor_result driver_allocate(vendor_pointer *memory, size_t bytes) {
    size_t free, total;
    vendor_result result = forbid_capture();
    if (result || (result = driver_free_memory(&free, &total)))
        return result;
    if (bytes == 0 || bytes > free)
        return fail(bytes ? OUT_OF_MEMORY : INVALID_VALUE);
    *memory = map(current_device(), bytes);
    return SUCCESS;
}

vendor_result driver_release(vendor_pointer memory) {
    return unmap(current_device(), memory);
}

vendor_result driver_allocate_pinned(void **memory, size_t bytes, unsigned flags) {
    (void)flags;
    vendor_result result = forbid_capture();
    if (!result)
        *memory = map(PINNED, bytes);
    return result;
}

vendor_result driver_release_pinned(void *memory) {
    return unmap(PINNED, memory);
}

static void run_upload(int device, const void *arguments) {
    const transfer *t = arguments;
    require_device_memory(device, t->to, t->bytes, "an upload");
    memcpy(t->to, t->from, t->bytes);
}

static void run_download(int device, const void *arguments) {
    const transfer *t = arguments;
    require_device_memory(device, t->from, t->bytes, "a download");
    memcpy(t->to, t->from, t->bytes);
}

static void run_fill(int device, const void *arguments) {
    const transfer *t = arguments;
    require_device_memory(device, t->to, t->bytes, "a fill");
    memset(t->to, t->value, t->bytes);
}

vendor_result driver_upload(vendor_pointer to, vendor_source from, size_t bytes, vendor_stream stream) {
    return enqueue(stream, NULL, run_upload, &(transfer){to, from, bytes}, sizeof(transfer));
}

vendor_result driver_download(void *to, vendor_pointer from, size_t bytes, vendor_stream stream) {
    return enqueue(stream, NULL, run_download, &(transfer){to, from, bytes}, sizeof(transfer));
}

vendor_result driver_fill(vendor_pointer to, unsigned char value, size_t bytes, vendor_stream stream) {
    return enqueue(stream, NULL, run_fill, &(transfer){to, NULL, bytes, value}, sizeof(transfer));
}
