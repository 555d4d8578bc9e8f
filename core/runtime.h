// Devices, the memories that they compute in, and arrays.
#pragma once

#include "registry.h"
#include <hone/runtime.h>

// Memory 0 is the host's. A device with memory of its own has the one after its number.
enum { MAX_MEMORIES = HONE_MAX_DEVICES + 1, HOST_MEMORY = 0 };

typedef struct device {
    hone_device_use use;
    hone_device_info info;
    const plugin *plugin;
    const cJSON *entry; // in the config, or NULL
    void *handle;       // NULL after a failure to reopen
    int memory;
    LIST(const hone_op *) lacking; // ops that the user has been told run elsewhere
} device;

// The working memory that all plans share: `bytes` of address space, cut into buffers of a size
// that the device can allocate.
typedef struct arena {
    LIST(hone_address) pieces;
    size_t bytes;
} arena;

struct hone_runtime {
    registry registry;
    cJSON *config;
    LIST(hone_array *) arrays; // the callers' own, without their views
    int plans;
    device devices[HONE_MAX_DEVICES];
    int device_count;
    device *cpu; // runs what the others lack; NULL when its plugin is not installed
    arena arenas[MAX_MEMORIES];
    uint64_t arena_moves; // a plan's addresses hold until this changes
    const hone_collective *collective;
    void *group; // while it is in a team
};

// Joins the config's "team", if it names one.
bool team_join(hone_runtime *runtime, const cJSON *config, hone_error *error);
void team_release(hone_runtime *runtime, bool together);

// Opens the devices that the config asks for.
bool devices_open(hone_runtime *runtime, const cJSON *config, hone_error *error);
bool device_open(hone_runtime *runtime, device *self, hone_error *error);
void device_close(device *self);
bool device_describe(const plugin *owner, int index, hone_device_info *info, hone_error *error);
// Waits for everything that is queued.
bool device_finish(const device *self, hone_error *error);

// The device that owns a memory; NULL for the host's.
const device *memory_device(const hone_runtime *runtime, int memory);
size_t memory_alignment(const hone_runtime *runtime, int memory);
size_t memory_largest_buffer(const hone_runtime *runtime, int memory);
// Zeroed, once the device's queue gets there.
bool memory_allocate(hone_runtime *runtime, int memory, size_t bytes, hone_address *address,
                     hone_error *error);
void memory_release(hone_runtime *runtime, int memory, hone_address address);
// These three are queued on the memory's device, and immediate in the host's.
bool memory_upload(hone_runtime *runtime, int memory, hone_address to, const void *data, size_t bytes,
                   hone_error *error);
bool memory_download(hone_runtime *runtime, int memory, void *data, hone_address from, size_t bytes,
                     hone_error *error);
bool memory_clear(hone_runtime *runtime, int memory, hone_address to, size_t bytes, hone_error *error);
bool memory_finish(hone_runtime *runtime, int memory, hone_error *error);

// Makes a memory's arena at least this large. Its contents are lost when it grows.
bool arena_reserve(hone_runtime *runtime, int memory, size_t bytes, hone_error *error);
void arena_release(hone_runtime *runtime, int memory);
hone_address arena_address(const hone_runtime *runtime, int memory, size_t offset);

struct hone_array {
    hone_runtime *runtime;
    hone_shape shape;
    hone_array *owner; // itself, unless it is a view
    size_t offset;     // in the owner
    const void *wrapped;
    int sharers; // how many more times the same data was wrapped
    int memory;  // where it lives; wrapped data may have a copy in each
    hone_address addresses[MAX_MEMORIES];
    uint64_t allocated; // a bit for each memory whose address is ours to release
};

bool shape_check(hone_shape shape, hone_error *error);
hone_array *array_new(hone_runtime *runtime, int memory, hone_shape shape, hone_error *error);
// Where the array is in a memory. The first call allocates, imports or uploads it.
bool array_locate(hone_array *array, int memory, hone_address *address, hone_error *error);
