// A plugin for testing the core, built twice. "near" computes in host memory, and passes for a CPU.
// The two devices of "far" behave like GPUs: their buffers are opaque and small, and they capture.
// Nothing runs until the host waits. A device opened with "no_wave" lacks that op.
#include "toy.h"

#include "core/support/memory.h"
#include <math.h>

HONE_API toy_state toy;

typedef void routine(const hone_launch *launch);

typedef struct task {
    routine *run; // NULL for a copy, or a clear when `from` is NULL too
    const hone_launch *launch;
    void *to;
    const void *from;
    size_t bytes;
} task;
typedef LIST(task) task_list;

typedef struct toy_device {
    bool no_wave;
    task_list queue;
    task_list *capture;
} toy_device;

// A remote buffer is a pointer to a pointer, so that treating it as host memory goes wrong at once.
static void *resolve(hone_address address) {
    return (TOY_REMOTE ? *(char **)address.buffer : (char *)address.buffer) + address.offset;
}

static float *floats(const hone_tensor *tensor) {
    return resolve(tensor->address);
}

static int64_t length(const hone_launch *launch) {
    return launch->input[0]->shape.rows * launch->input[0]->shape.columns;
}

static void give(const hone_launch *launch, int input, int64_t i, float gradient) {
    if (!launch->input_gradient[input])
        return;
    float *to = floats(launch->input_gradient[input]) + i;
    *to = launch->accumulate & HONE_SLOT(input) ? *to + gradient : gradient;
}

static void product(const hone_launch *launch) {
    const float *a = floats(launch->input[0]);
    const float *b = floats(launch->input[1]);
    memset(resolve(launch->scratch), 0xff, (size_t)length(launch));
    for (int64_t i = 0; i < length(launch); i++) {
        if (!launch->backward) {
            floats(launch->output[0])[i] = a[i] * b[i];
            continue;
        }
        give(launch, 0, i, floats(launch->output_gradient[0])[i] * b[i]);
        give(launch, 1, i, floats(launch->output_gradient[0])[i] * a[i]);
    }
}

static void wave(const hone_launch *launch) {
    const float *x = floats(launch->input[0]);
    for (int64_t i = 0; i < length(launch); i++) {
        if (launch->backward)
            give(launch, 0, i, floats(launch->output_gradient[0])[i] * cosf(x[i]));
        else
            floats(launch->output[0])[i] = sinf(x[i]);
    }
}

static void twice(const hone_launch *launch) {
    for (int64_t i = 0; i < length(launch); i++)
        floats(launch->output[0])[i] = 2 * floats(launch->input[0])[i];
}

static void total(const hone_launch *launch) {
    float sum = 0;
    for (int64_t i = 0; i < length(launch); i++) {
        sum += floats(launch->input[0])[i];
        give(launch, 0, i, 1);
    }
    *floats(launch->output[0]) = sum;
}

static void bump(const hone_launch *launch) {
    for (int64_t i = 0; i < length(launch); i++)
        floats(launch->input[0])[i]++;
}

static bool capture_call(hone_error *error) {
    return !toy.fail_at_call || --toy.fail_at_call || HONE_FAIL(error, HONE_DEVICE, "injected");
}

static bool enqueue(toy_device *self, task work, hone_error *error) {
    if (self->capture)
        return capture_call(error) && LIST_PUSH(self->capture, work, error);
    return LIST_PUSH(&self->queue, work, error);
}

#define KERNEL(name)                                                                                         \
    static bool queue_##name(void *device, const hone_launch *launch, hone_error *error) {                   \
        return enqueue(device, (task){name, launch}, error);                                                 \
    }
KERNEL(product)
KERNEL(wave)
KERNEL(twice)
KERNEL(total)
KERNEL(bump)

static bool takes_wave(void *device, const hone_launch *launch) {
    return !((toy_device *)device)->no_wave && !(launch->backward && toy.refuses_backward);
}

static size_t product_scratch(void *device, const hone_launch *launch) {
    (void)device;
    return (size_t)length(launch);
}

static bool describe(int index, hone_device_info *info, hone_error *error) {
    snprintf(info->name, sizeof info->name, "toy %d", index);
    info->kind = TOY_REMOTE ? HONE_DEVICE_GPU : HONE_DEVICE_CPU;
    info->memory_bytes = (uint64_t)(index + 1) << 30;
    info->largest_buffer = TOY_REMOTE ? 20000 : 0;
    info->alignment = 256;
    return index <= TOY_REMOTE || HONE_FAIL(error, HONE_DEVICE, "no more toys");
}

static void *open_device(const hone_host *host, int index, const hone_device_option *options,
                         hone_device_info *info, hone_error *error) {
    (void)index;
    (void)info;
    if (options->key)
        host->log(host, options->key);
    if (toy.unsupported) {
        hone_error_set(error, HONE_UNSUPPORTED, "no code for this toy");
        return NULL;
    }
    toy_device *self = allocate(1, sizeof *self, error);
    if (self)
        *self = (toy_device){.no_wave = options->key && !strcmp(options->value, "true")};
    return self;
}

static void close_device(void *device) {
    free(((toy_device *)device)->queue.items);
    free(device);
}

static void *allocate_buffer(void *device, size_t bytes, hone_error *error) {
    (void)device;
    char **buffer = bytes <= 20000 ? malloc(sizeof *buffer + bytes) : NULL;
    if (!buffer) {
        out_of_memory(error);
        return NULL;
    }
    *buffer = memset(buffer + 1, 0xff, bytes);
    toy.allocations++;
    toy.live_buffers++;
    return buffer;
}

static void release_buffer(void *device, void *buffer) {
    (void)device;
    toy.live_buffers--;
    free(buffer);
}

static bool upload(void *device, hone_address to, const void *data, size_t bytes, hone_error *error) {
    toy.uploads++;
    return enqueue(device, (task){.to = resolve(to), .from = data, .bytes = bytes}, error);
}

static bool download(void *device, void *data, hone_address from, size_t bytes, hone_error *error) {
    return enqueue(device, (task){.to = data, .from = resolve(from), .bytes = bytes}, error);
}

static bool clear(void *device, hone_address to, size_t bytes, hone_error *error) {
    return enqueue(device, (task){.to = resolve(to), .bytes = bytes}, error);
}

static uint64_t signal_event(void *device) {
    return ((toy_device *)device)->queue.count;
}

static bool wait_event(void *device, uint64_t event, hone_error *error) {
    (void)error;
    toy_device *self = device;
    for (size_t i = 0; i < event; i++) {
        const task *work = &self->queue.items[i];
        if (work->run)
            work->run(work->launch);
        else if (work->from)
            memcpy(work->to, work->from, work->bytes);
        else
            memset(work->to, 0, work->bytes);
    }
    self->queue.count = 0;
    return true;
}

static bool begin_capture(void *device, hone_error *error) {
    toy_device *self = device;
    self->capture = capture_call(error) ? allocate(1, sizeof *self->capture, error) : NULL;
    toy.live_captures += self->capture != NULL;
    return self->capture;
}

static void release_capture(void *device, void *capture) {
    (void)device;
    toy.live_captures--;
    free(((task_list *)capture)->items);
    free(capture);
}

static void *end_capture(void *device, hone_error *error) {
    toy_device *self = device;
    task_list *capture = self->capture;
    self->capture = NULL;
    if (capture_call(error))
        return capture;
    release_capture(device, capture);
    return NULL;
}

static bool replay(void *device, void *capture, hone_error *error) {
    const task_list *tasks = capture;
    bool ok = true;
    toy.replays++;
    for (size_t i = 0; ok && i < tasks->count; i++)
        ok = enqueue(device, tasks->items[i], error);
    return ok && (!toy.fail_replay || HONE_FAIL(error, HONE_DEVICE, "the replay broke"));
}

static bool infer_same(const hone_shape *const input[], const double attribute[], hone_shape output[],
                       hone_error *error) {
    (void)attribute;
    (void)error;
    output[0] = *input[0];
    return true;
}

static bool infer_one(const hone_shape *const input[], const double attribute[], hone_shape output[],
                      hone_error *error) {
    (void)input;
    return infer_same((const hone_shape *[]){&(hone_shape){HONE_F32, 1, 1}}, attribute, output, error);
}

static const hone_op ops[] = {
    {sizeof(hone_op), "product", 2, 1, .required = 3, .differentiable = 3, .saved_inputs = 3,
     .infer = infer_same},
    {sizeof(hone_op), "wave", 1, 0, HONE_OP_CHEAP, .required = 1, .differentiable = 1, .saved_inputs = 1,
     .infer = infer_same},
    {sizeof(hone_op), "floor", 1, .required = 1, .infer = infer_same},
    {sizeof(hone_op), "twice", 1, .required = 1, .differentiable = 1, .infer = infer_same},
    {sizeof(hone_op), "total", 1, 0, HONE_OP_LOSS, .required = 1, .differentiable = 1, .infer = infer_one},
    {sizeof(hone_op), "bump", 1, .required = 1, .mutated = 1, .infer = infer_one},
};

static const hone_kernel kernels[] = {
    {sizeof(hone_kernel), "product", 2, 0, queue_product, queue_product, .scratch_bytes = product_scratch},
    {sizeof(hone_kernel), "wave", 1, 0, queue_wave, queue_wave, takes_wave},
    {sizeof(hone_kernel), "twice", 1, 0, queue_twice},
    // As from a release whose struct ended before `takes`: what lies beyond must not be read.
    {offsetof(hone_kernel, takes), "total", 1, 0, queue_total, queue_total, takes_wave},
    {sizeof(hone_kernel), "bump", 1, 0, queue_bump},
};

bool hone_plugin_entry(const hone_host *host, hone_error *error) {
    static const char *const keys[] = {"no_wave", NULL};
    hone_driver driver = {
        sizeof driver,          TOY_REMOTE ? "far" : "near", keys, describe, open_device, close_device,
        .signal = signal_event, .wait = wait_event};
    if (TOY_REMOTE) {
        driver.allocate = allocate_buffer;
        driver.release = release_buffer;
        driver.upload = upload;
        driver.download = download;
        driver.clear = clear;
        driver.begin_capture = begin_capture;
        driver.end_capture = end_capture;
        driver.replay = replay;
        driver.release_capture = release_capture;
    }
    bool ok = host->add_driver(host, &driver, error);
    for (size_t i = 0; ok && i < COUNT_OF(ops); i++)
        ok = host->add_op(host, &ops[i], error);
    for (size_t i = 0; ok && i < COUNT_OF(kernels); i++)
        ok = host->add_kernel(host, &kernels[i], error);
    return ok;
}
