// One driver with two faces: each function here is exported under CUDA's name, or HIP's where IS_HIP.
#pragma once

#include "card.h"
#include "plugins/stream/arguments.h"
#include "plugins/stream/functions.h"

// Both vendors number these alike.
typedef enum vendor_result {
    SUCCESS = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NOT_INITIALIZED = 3,
    NO_DEVICE = 100,
    INVALID_DEVICE = 101,
    NO_BINARY_FOR_GPU = 209,
    ILLEGAL_STATE = 401,
    NOT_FOUND = 500,
    ILLEGAL_ADDRESS = 700,
    CAPTURE_UNSUPPORTED = 900,
    CAPTURE_INVALIDATED = 901,
} vendor_result;

typedef int vendor_attribute, vendor_capture_mode, vendor_capture_status;
typedef void *vendor_pointer, *vendor_context;
typedef const void *vendor_source;
typedef struct stream *vendor_stream;
typedef struct event *vendor_event;
typedef struct module *vendor_module;
typedef const struct host_kernel *vendor_function;
typedef struct graph *vendor_graph, *vendor_executable;
typedef struct vendor_uuid {
    char bytes[16];
} vendor_uuid;

#define EXPORTED __attribute__((visibility("default")))
#if IS_HIP
#define DECLARE_SHARED(ours, cuda, hip, parameters) DECLARE(ours, hip, vendor_result, parameters)
#else
#define DECLARE_SHARED(ours, cuda, hip, parameters) DECLARE(ours, cuda, vendor_result, parameters)
#endif
#define DECLARE(ours, theirs, result, parameters)                                                            \
    EXPORTED result driver_##ours parameters __asm__(#theirs); // NOLINT(bugprone-macro-parentheses)
DRIVER_FUNCTIONS(DECLARE_SHARED)
CUDA_FUNCTIONS(DECLARE)
HIP_FUNCTIONS(DECLARE)

// ---- devices.c ----

// Every error is returned through this, for HIP to remember.
vendor_result fail(vendor_result result);
// Whether an error was returned that hipGetLastError has yet to report.
EXPORTED bool has_unread_error(void);
// After this, as after a fault in a kernel, all work on the device fails.
void lose_device(void);
vendor_result device_state(void);
EXPORTED int current_device(void);

// ---- memory.c ----

// All of the bytes must lie in one allocation of the device's.
EXPORTED void require_device_memory(int device, const void *address, size_t bytes, const char *user);

// ---- streams.c ----

// What a stream or graph holds. `run` is given a copy of the arguments, once somebody waits for it.
// Work with a name is logged then.
typedef void work_function(int device, const void *arguments);
enum { MOST_ARGUMENT_BYTES = sizeof(stream_arguments) + 32 };

EXPORTED vendor_result enqueue(vendor_stream stream, const char *name, work_function *run,
                               const void *arguments, size_t bytes);
// For a call that no capture allows: it invalidates any that is under way, and fails.
vendor_result forbid_capture(void);
void finish_all_streams(void);
