// A runtime: the plugins that were loaded, the devices in use, and arrays in their memory.
//
// One thread at a time may use a runtime and what was made from it. Free those things before it.
// Every _free function takes NULL.
#ifndef HONE_RUNTIME_H
#define HONE_RUNTIME_H

#include <hone/plugin.h>

typedef struct hone_runtime hone_runtime;

// Loads plugins and opens devices. `config` is NULL, or a JSON object of which these keys are read,
// and the "team" of <hone/team.h>:
//
//     {"plugin_dirs": ["./my-plugins"],
//      "devices": [{"plugin": "hip", "index": 0, "layers": 20, "graph_capture": true},
//                  {"plugin": "cpu", "threads": 8}]}
//
// A device that is listed and missing is an error. An entry whose plugin is "auto", or no list at
// all, takes the best device present. The CPU is added last when it is not listed, to run the ops
// that the others lack. The listener is copied.
HONE_API hone_runtime *hone_runtime_new(const char *config, const hone_listener *listener, hone_error *error);
HONE_API void hone_runtime_free(hone_runtime *runtime);
// After HONE_DEVICE_LOST: closes and opens again each device with memory of its own. Every array and plan
// must be freed first. If a device does not come back, the runtime can only be freed.
HONE_API bool hone_runtime_reopen(hone_runtime *runtime, hone_error *error);
HONE_API const hone_listener *hone_runtime_listener(const hone_runtime *runtime);

// A runtime has at most this many devices, counting a CPU that it adds.
enum { HONE_MAX_DEVICES = 32 };

// A device in use. Devices are numbered from 0, in the config's order.
typedef struct hone_device_use {
    const char *plugin;
    int index;        // among its plugin's devices
    int layers;       // the config's "layers"; -1 where it gave none, and 0 for a CPU that was added
    bool host_memory; // all such devices share one memory
    bool captures;    // it replays plans, so that each new plan has a cost
    const hone_device_info *info;
} hone_device_use;

// NULL past the last one. The runtime owns the result.
HONE_API const hone_device_use *hone_runtime_device(const hone_runtime *runtime, int device);

// One finding of a survey: a device, a plugin that has none, or a file that was skipped.
typedef struct hone_finding {
    const char *path;
    const char *plugin; // NULL for a file that is no usable plugin
    int index;
    const hone_device_info *info; // NULL where there is a problem instead
    const char *problem;
} hone_finding;

// Reports every plugin file on the config's search path and every device behind it; opens none.
HONE_API bool hone_survey(const char *config, void (*visit)(void *user, const hone_finding *finding),
                          void *user, hone_error *error);

// ---- Arrays: tensors that outlive a plan's run ----

typedef struct hone_array hone_array;

// Read-only host data, such as a mapped weight, which must outlive the array. A device that needs
// it imports or copies it once, however often it is wrapped; in host memory it is used where it lies.
HONE_API hone_array *hone_array_wrap(hone_runtime *runtime, hone_shape shape, const void *data,
                                     hone_error *error);
// Zeros on one device. The memory is taken at first use, so a job can be planned and refused first.
HONE_API hone_array *hone_array_new(hone_runtime *runtime, int device, hone_shape shape, hone_error *error);
// Part of another array's memory, which must outlive it, from `offset` bytes on. A view of a view
// is allowed. Offsets that are multiples of HONE_VIEW_ALIGNMENT suit every device.
enum { HONE_VIEW_ALIGNMENT = 256 };
HONE_API hone_array *hone_array_view(hone_array *whole, size_t offset, hone_shape shape, hone_error *error);
HONE_API void hone_array_free(hone_array *array);

HONE_API hone_shape hone_array_shape(const hone_array *array);
// These three finish before they return. Offsets and sizes are in bytes.
HONE_API bool hone_array_read(hone_array *array, size_t offset, void *data, size_t bytes, hone_error *error);
HONE_API bool hone_array_write(hone_array *array, size_t offset, const void *data, size_t bytes,
                               hone_error *error);
HONE_API bool hone_array_clear(hone_array *array, hone_error *error);

#endif
