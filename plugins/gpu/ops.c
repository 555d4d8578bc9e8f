// Presents each op to the host as a kernel.
#include "ops.h"

// A view can begin anywhere in an array, but kernels take a matrix to be as aligned as the length of its
// rows.
static bool are_aligned(const hone_launch *launch, hone_error *error) {
    for (int slot = 0; slot < HONE_MAX_INPUTS; slot++) {
        const hone_tensor *input = launch->input[slot];
        size_t bytes = input && input->shape.rows > 1 ? hone_row_bytes(input->shape) | GPU_ALIGNMENT : 0;
        if (bytes && input->address.offset % (bytes & -bytes))
            return HONE_FAIL(error, HONE_UNSUPPORTED, "input %d must begin at a multiple of %zu bytes", slot,
                             bytes & -bytes);
    }
    return true;
}

static gpu_job run(void (*op)(gpu_job *), void *device, const hone_launch *launch, hone_error *error) {
    hone_error unread;
    gpu_job job = {device, launch, .planning = !error, .error = error ? error : &unread};
    job.failed = !are_aligned(launch, job.error);
    op(&job);
    job.error = NULL;
    return job;
}

#define ENTRIES(name, ...)                                                                                   \
    static bool name##_run(void *device, const hone_launch *launch, hone_error *error) {                     \
        return !run(gpu_##name, device, launch, error).failed;                                               \
    }                                                                                                        \
    static bool name##_takes(void *device, const hone_launch *launch) {                                      \
        return name##_run(device, launch, NULL);                                                             \
    }                                                                                                        \
    static size_t name##_scratch(void *device, const hone_launch *launch) {                                  \
        return run(gpu_##name, device, launch, NULL).scratch_peak;                                           \
    }
GPU_OPS(ENTRIES)

#define ROW(name, inputs, attributes, backward)                                                              \
    {sizeof(hone_kernel), #name,         inputs, attributes, name##_run, (backward) ? name##_run : NULL,     \
     name##_takes,        name##_scratch},
static const hone_kernel kernels[] = {GPU_OPS(ROW)};

bool gpu_add_kernels(const hone_host *host, hone_error *error) {
    for (size_t i = 0; i < COUNT_OF(kernels); i++)
        if (!host->add_kernel(host, &kernels[i], error))
            return false;
    return true;
}
