// The plugin ABI: all that a backend needs to know. A plugin does not link to hone.
//
// A plugin is a shared object that exports hone_plugin_entry. Given the host's services, it
// registers a driver, a kernel for each op that it has, and any ops of its own; or a collective.
//
// A struct that begins with `size` only ever grows at its end. Set `size` to its sizeof; the host
// reads members beyond it as zero. Before using a member of the host's that a later release added,
// check that `size` covers it. The host copies what is registered, but not the strings inside.
#ifndef HONE_PLUGIN_H
#define HONE_PLUGIN_H

#include <hone/error.h>
#include <hone/tensor.h>

#define HONE_PLUGIN_ABI 1

// ---- Ops ----

// The bit of an operand's slot, in the masks below.
#define HONE_SLOT(index) (UINT32_C(1) << (index))

typedef enum hone_op_flags {
    // Running it again costs less than keeping its outputs until the backward pass.
    HONE_OP_CHEAP = 1,
    // Gradients start here. Its backward runs in place of the forward: it is given every input and
    // no output gradient, and writes the outputs too.
    HONE_OP_LOSS = 2,
} hone_op_flags;

// An op's schema. It grows only by new optional inputs and attributes, where absent and zero mean
// what the op did before, so the two counts are its version. <hone/ops.h> has the built-in ops.
typedef struct hone_op {
    size_t size;
    const char *name;
    int input_count;
    int attribute_count;
    uint32_t flags;
    uint32_t required;       // inputs that must be present
    uint32_t differentiable; // inputs that can have a gradient
    uint32_t mutated;        // inputs that the op changes in place
    uint32_t saved_inputs;   // the inputs and outputs whose data its backward reads
    uint32_t saved_outputs;
    // Checks the operands, once for every backend, and gives the outputs' shapes. An absent input
    // is NULL. An output left with no rows is absent.
    bool (*infer)(const hone_shape *const input[], const double attribute[], hone_shape output[],
                  hone_error *error);
} hone_op;

// ---- Kernels ----

// A place in a device's memory. In host memory, `buffer` is an ordinary pointer.
typedef struct hone_address {
    void *buffer;
    size_t offset;
} hone_address;

static inline void *hone_host_pointer(hone_address address) {
    return address.buffer ? (char *)address.buffer + address.offset : NULL;
}

// An operand. Weights are mapped from files, so expect only the alignment of the type's members.
typedef struct hone_tensor {
    size_t size;
    hone_shape shape;
    hone_address address;
} hone_tensor;

// One call of a kernel. An absent operand is NULL. Outputs never overlap inputs, and start with
// arbitrary contents. Everything here is fixed when the plan is made; what varies between runs is
// in the tensors' data.
typedef struct hone_launch {
    size_t size;
    bool backward;
    hone_precision precision;
    double attribute[HONE_MAX_ATTRIBUTES];
    // A backward sees every operand's shape, and has an address only for those that the op saves.
    const hone_tensor *input[HONE_MAX_INPUTS];
    const hone_tensor *output[HONE_MAX_OUTPUTS];
    // A gradient has the shape and type of its operand. An output's is NULL where nothing used that
    // output, and an input's where none is wanted.
    const hone_tensor *output_gradient[HONE_MAX_OUTPUTS];
    const hone_tensor *input_gradient[HONE_MAX_INPUTS];
    // The input gradients to add to; the others are overwritten, whole. Two that are both added to
    // may be the same memory.
    uint32_t accumulate;
    hone_address scratch; // this launch's own, aligned as the device asks, with arbitrary contents
} hone_launch;

// `device` is what the driver's open returned. The same operands must give the same bits each time:
// the planner relies on that when it runs a forward again instead of keeping its outputs.
typedef struct hone_kernel {
    size_t size;
    const char *op;
    // The op's counts that this kernel was written for. It is never given a launch that uses more.
    int input_count;
    int attribute_count;
    // Each queues its work. With no backward, the kernel serves only where no gradient is needed.
    bool (*forward)(void *device, const hone_launch *launch, hone_error *error);
    bool (*backward)(void *device, const hone_launch *launch, hone_error *error);
    // These two are optional, and are asked at plan time, when operands have no addresses yet.
    bool (*takes)(void *device, const hone_launch *launch);
    size_t (*scratch_bytes)(void *device, const hone_launch *launch);
} hone_kernel;

// ---- Devices ----

typedef struct hone_host hone_host;

// In rising order of preference. The first two are used only when named.
typedef enum hone_device_kind {
    HONE_DEVICE_SOFTWARE,   // an emulator, or a plugin with only a few ops
    HONE_DEVICE_INTEGRATED, // a GPU that may be slower than the CPU beside it
    HONE_DEVICE_CPU,
    HONE_DEVICE_GPU,
} hone_device_kind;

// The host sets `size` and zeroes the rest; the driver fills in what it knows.
typedef struct hone_device_info {
    size_t size;
    char name[128];
    uint8_t uuid[16]; // the same in every plugin that sees this hardware; zero when unknown
    hone_device_kind kind;
    hone_precision precision; // what HONE_PRECISION_AUTO means here; zero is f32
    uint64_t memory_bytes;    // in all, whatever is free at the moment
    uint64_t largest_buffer;  // zero is no limit
    size_t alignment;         // of offsets; a power of two, and zero is 64
    uint64_t free_bytes;      // when it was opened; zero when unknown
    bool replays_in_doubt; // its driver is known to get them wrong, so capture is off unless the config says
                           // true
} hone_device_info;

// A key of the device's entry in the config, with its value as text. A NULL key ends a list.
typedef struct hone_device_option {
    const char *key;
    const char *value;
} hone_device_option;

// A device is one queue: kernels, transfers and replays run in the order given, and may still be
// running when the call returns. The host calls one device from one thread at a time.
typedef struct hone_driver {
    size_t size;
    const char *name;
    const char *const *option_keys; // the config keys that open understands, ending with NULL

    // Fails, saying why, for an index past the last device or when the vendor's runtime is missing.
    bool (*describe)(int index, hone_device_info *info, hone_error *error);
    // `info` arrives as describe left it, and may be refined by the options. `host` outlives the device.
    void *(*open)(const hone_host *host, int index, const hone_device_option *options, hone_device_info *info,
                  hone_error *error);
    void (*close)(void *device);

    // Memory of the device's own. A device that computes in host memory leaves these NULL.
    void *(*allocate)(void *device, size_t bytes, hone_error *error);
    void (*release)(void *device, void *buffer);
    // The host leaves `data` alone until it has waited for a later event.
    bool (*upload)(void *device, hone_address to, const void *data, size_t bytes, hone_error *error);
    bool (*download)(void *device, void *data, hone_address from, size_t bytes, hone_error *error);
    bool (*clear)(void *device, hone_address to, size_t bytes, hone_error *error);
    // Optional: makes read-only host memory usable in place, as a buffer that the host will release.
    // On false the host uploads a copy.
    bool (*import)(void *device, const void *data, size_t bytes, hone_address *address);

    // Events. `signal` queues one and returns its number; `wait` blocks until all that was queued
    // before it is done, and reports any failure of that work. NULL where kernels finish in the call.
    uint64_t (*signal)(void *device);
    bool (*wait)(void *device, uint64_t event, hone_error *error);

    // Optional capture. Between begin and end, kernels are recorded and do not run. The host runs
    // launches once before it captures them, stops at the first failure, and always calls end after
    // a begin that succeeded. If anything failed it runs those launches directly from then on, so a
    // failed begin or end must leave the device usable.
    bool (*begin_capture)(void *device, hone_error *error);
    void *(*end_capture)(void *device, hone_error *error);
    bool (*replay)(void *device, void *capture, hone_error *error);
    void (*release_capture)(void *device, void *capture);
} hone_driver;

// ---- Collectives ----

// A process's place among those that work on one job. The host sets `size`.
typedef struct hone_team {
    size_t size;
    int rank;
    int ranks;
    int local_rank; // among the ranks on this machine
    int local_ranks;
} hone_team;

// Sums over ranks. Like a device, it is one queue.
typedef struct hone_collective {
    size_t size;
    const char *name;
    void *(*join)(hone_team *team, hone_error *error);
    // Queues the sum, in place, of floats or doubles in host memory. Every rank gets the same bits.
    bool (*all_reduce)(void *group, void *data, size_t count, size_t element_bytes, hone_error *error);
    bool (*wait)(void *group, hone_error *error);
    // Unless all ranks leave `together`, it must not wait for them, and gives up what is queued.
    void (*leave)(void *group, bool together);
} hone_collective;

// ---- Loading ----

// The host's services. A plugin may register only during hone_plugin_entry.
struct hone_host {
    size_t size;
    // A plugin has one driver, and its kernels run on that driver's devices.
    bool (*add_driver)(const hone_host *host, const hone_driver *driver, hone_error *error);
    bool (*add_op)(const hone_host *host, const hone_op *op, hone_error *error);
    // Of several kernels for one op, the first that takes a launch gets it.
    bool (*add_kernel)(const hone_host *host, const hone_kernel *kernel, hone_error *error);
    // One line for the user, from the thread that the host called the plugin on.
    void (*log)(const hone_host *host, const char *line);
    // In place of a driver.
    bool (*add_collective)(const hone_host *host, const hone_collective *collective, hone_error *error);
    // Settled before any device opens, so that a device can leave room for the other local ranks.
    const hone_team *team;
};

// The one symbol that a plugin exports. It is called once for each runtime that loads the plugin,
// and must not touch hardware yet. The number in its linker name is the ABI.
#define hone_plugin_entry hone_plugin_entry_1
HONE_API bool hone_plugin_entry(const hone_host *host, hone_error *error);

#endif
