// We cannot try every GPU and driver. So when a device opens, each faster path runs a small launch, and is
// given up if its results are not those of the plain kernels.
#include "ops.h"

#include <math.h>

enum { VENDOR_PRODUCT = 1 << 16 }; // beside the bits of gpu_feature
enum { MOST_SLOTS = 6, TENSOR_ALIGNMENT = 256 };
static const double TOLERANCE = 0.03;

typedef struct problem {
    void (*op)(gpu_job *job);
    bool backward; // as well
    hone_shape input[MOST_SLOTS], output[MOST_SLOTS];
    double attribute[HONE_MAX_ATTRIBUTES];
} problem;

// clang-format off
#define FLOATS(rows, columns) {HONE_F32, rows, columns}

// It meets square and narrow tiles in each orientation.
static const problem training = {
    gpu_linear, true,
    {FLOATS(72, 80), FLOATS(72, 88), FLOATS(88, 80), [HONE_LINEAR_LORA_A] = FLOATS(8, 80), FLOATS(88, 8)},
    {FLOATS(72, 88)}, {[HONE_LINEAR_LORA_SCALE] = 0.5}};
// It takes several tiles, with and without a mask.
static const problem attending = {
    gpu_attention, true,
    {FLOATS(72, 128), FLOATS(72, 128), FLOATS(72, 128), {HONE_I32, 72, HONE_SEGMENT_COLUMNS}},
    {FLOATS(72, 128), FLOATS(72, 1)}, {[HONE_ATTENTION_HEAD_SIZE] = 128, [HONE_ATTENTION_SCALE] = 0.3}};
static const problem one_token = {
    gpu_linear, false, {FLOATS(1, 64), [HONE_LINEAR_WEIGHT] = {HONE_Q8_0, 16, 64}}, {FLOATS(1, 16)}};
// clang-format on

typedef struct trial {
    const char *name;
    const problem *problem;
    uint32_t path;
    uint32_t unless; // one that is always preferred to it
} trial;

static const trial trials[] = {
    {"the vendor's matrix product", &training, VENDOR_PRODUCT},
    {"its matrix units", &training, GPU_MATRIX_UNITS},
    {"its matrix units", &attending, GPU_MATRIX_UNITS},
    {"f16 arithmetic", &training, GPU_HALF_ARITHMETIC, GPU_MATRIX_UNITS},
    {"integer dot products", &one_token, GPU_INTEGER_DOT},
};

// A problem's tensors lie one after another in one buffer, and scratch follows them.
typedef struct bench {
    gpu_device *device;
    const hone_driver *driver;
    const problem *problem;
    hone_tensor tensors[4 * MOST_SLOTS];
    int count;
    size_t bytes;
    hone_launch launch;
} bench;

static uint32_t paths_of(const gpu_device *device) {
    return device->features | (device->takes_product ? VENDOR_PRODUCT : 0);
}

static void keep_paths(gpu_device *device, uint32_t paths) {
    device->features &= paths;
    if (!(paths & VENDOR_PRODUCT))
        device->takes_product = NULL;
}

static const hone_tensor *add_tensor(bench *b, hone_shape shape) {
    if (!shape.rows)
        return NULL;
    b->tensors[b->count] = (hone_tensor){sizeof(hone_tensor), shape, {NULL, b->bytes}};
    b->bytes += round_up(hone_shape_bytes(shape), TENSOR_ALIGNMENT);
    return &b->tensors[b->count++];
}

static void lay_out(bench *b) {
    const problem *p = b->problem;
    b->launch.size = sizeof b->launch;
    memcpy(b->launch.attribute, p->attribute, sizeof p->attribute);
    for (int slot = 0; slot < MOST_SLOTS; slot++) {
        b->launch.input[slot] = add_tensor(b, p->input[slot]);
        b->launch.output[slot] = add_tensor(b, p->output[slot]);
        if (p->backward && p->input[slot].type == HONE_F32)
            b->launch.input_gradient[slot] = add_tensor(b, p->input[slot]);
    }
    if (p->backward)
        b->launch.output_gradient[0] = add_tensor(b, p->output[0]);
}

// Floats between -1 and 1; blocks with a scale of one; or a segment that has all the tokens.
static void fill(const hone_tensor *tensor, char *memory) {
    hone_shape shape = tensor->shape;
    char *data = memory + tensor->address.offset;
    uint32_t random = tensor->address.offset;
    for (size_t i = 0; i < hone_shape_bytes(shape) / sizeof(float); i++) {
        random = random * 1664525 + 1013904223;
        if (shape.type == HONE_F32)
            ((float *)data)[i] = (float)random * 0x1p-31F - 1;
        else if (shape.type == HONE_I32)
            ((uint32_t *)data)[i] = i % HONE_SEGMENT_COLUMNS == HONE_SEGMENT_END ? shape.rows : 0;
        else
            ((uint32_t *)data)[i] = random;
    }
    size_t block_bytes = hone_type_describe(shape.type).block_bytes;
    for (size_t i = 0; shape.type == HONE_Q8_0 && i < hone_shape_bytes(shape); i += block_bytes)
        memcpy(data + i, &(uint16_t){0x3c00}, sizeof(uint16_t));
}

static gpu_job run_op(bench *b, bool planning, hone_error *error) {
    gpu_job job = {b->device, &b->launch, planning, .error = error};
    for (int pass = 0; pass <= b->problem->backward; pass++, job.scratch_used = 0) {
        b->launch.backward = pass;
        b->problem->op(&job);
    }
    return job;
}

// With one path, or with none. `memory` gets all the tensors as that leaves them.
static bool run(bench *b, uint32_t path, char *memory, hone_error *error) {
    const hone_driver *driver = b->driver;
    gpu_device whole = *b->device;
    keep_paths(b->device, path);
    b->launch.precision = path ? HONE_PRECISION_BF16 : HONE_PRECISION_F32;
    hone_address start = {driver->allocate(b->device, b->bytes + run_op(b, true, error).scratch_peak, error)};
    b->launch.scratch = (hone_address){start.buffer, b->bytes};
    for (int i = 0; i < b->count; i++) {
        b->tensors[i].address.buffer = start.buffer;
        fill(&b->tensors[i], memory);
    }
    bool ok = start.buffer && driver->upload(b->device, start, memory, b->bytes, error) &&
              !run_op(b, false, error).failed && driver->download(b->device, memory, start, b->bytes, error);
    ok = driver->wait(b->device, driver->signal(b->device), ok ? error : &(hone_error){0}) && ok;
    if (start.buffer)
        driver->release(b->device, start.buffer);
    *b->device = whole;
    return ok;
}

static bool agree(const bench *b, const char *got, const char *expected, hone_error *error) {
    for (const hone_tensor *tensor = b->tensors; tensor < b->tensors + b->count; tensor++) {
        const float *own = (const float *)(got + tensor->address.offset);
        const float *plain = (const float *)(expected + tensor->address.offset);
        int64_t count = tensor->shape.type == HONE_F32 ? tensor->shape.rows * tensor->shape.columns : 0;
        float largest = 0;
        for (int64_t i = 0; i < count; i++)
            largest = fmaxf(largest, fabsf(plain[i]));
        for (int64_t i = 0; i < count; i++)
            if (!(fabsf(own[i] - plain[i]) <= TOLERANCE * largest))
                return HONE_FAIL(error, HONE_DEVICE, "a self-test gave wrong results");
    }
    return true;
}

// Whatever goes wrong on the faster path only costs that path. A lost device fails the next thing tried.
static bool try_path(bench *b, const trial *t, const hone_host *host, hone_error *error) {
    lay_out(b);
    char *memory = allocate(2, b->bytes, error);
    bool ok = memory && run(b, 0, memory, error);
    hone_error cause;
    if (ok && !(run(b, t->path, memory + b->bytes, &cause) && agree(b, memory + b->bytes, memory, &cause))) {
        keep_paths(b->device, ~t->path);
        hone_error_set(&cause, cause.status, "the GPU will do without %s: %s", t->name, cause.message);
        host->log(host, cause.message);
    }
    free(memory);
    return ok;
}

bool gpu_self_test(gpu_device *device, const hone_driver *driver, const hone_host *host, hone_error *error) {
    for (const trial *t = trials; t < trials + COUNT_OF(trials); t++)
        if ((paths_of(device) & (t->path | t->unless)) == t->path &&
            !try_path(&(bench){device, driver, t->problem}, t, host, error))
            return false;
    return true;
}
