// A driver can report one size of subgroup and run another, which would spoil every kernel. So a norm,
// whose sum passes through every lane, is tried when the device opens.
#include "device.h"

#include "plugins/gpu/ops.h"
#include <math.h>

enum { LENGTH = GROUP_THREADS * OCTET, ROW_BYTES = LENGTH * sizeof(float) };

// y = x * x / sqrt(mean(x^2)), where `buffer` holds x and then y.
static bool run_norm(vulkan_device *self, vulkan_buffer *buffer, float *values, hone_error *error) {
    hone_tensor x = {sizeof x, {HONE_F32, 1, LENGTH}, {buffer, 0}};
    hone_tensor y = {sizeof y, x.shape, {buffer, ROW_BYTES}};
    hone_launch launch = {sizeof launch, .precision = HONE_PRECISION_F32,
                          .input = {[HONE_NORM_X] = &x, [HONE_NORM_WEIGHT] = &x}, .output = {&y}};
    gpu_job job = {&self->gpu, &launch, .error = error};
    if (!vulkan_upload(self, x.address, values, ROW_BYTES, error) ||
        !vulkan_clear(self, y.address, ROW_BYTES, error))
        return false;
    gpu_norm(&job);
    return !job.failed && vulkan_download(self, values, y.address, ROW_BYTES, error);
}

static bool is_right(const float *y) {
    double root_mean = sqrt((LENGTH + 1) * (2 * LENGTH + 1) / 6.0);
    for (int x = 1; x <= LENGTH; x++)
        if (!(fabs(y[x - 1] * root_mean / (x * x) - 1) < 1e-4))
            return false;
    return true;
}

bool vulkan_try_subgroups(vulkan_device *self, const hone_host *host, hone_error *error) {
    if (self->hardware.lanes == 1)
        return true;
    float values[LENGTH];
    for (int x = 1; x <= LENGTH; x++)
        values[x - 1] = (float)x;
    vulkan_buffer *buffer = vulkan_allocate(self, 2 * (size_t)ROW_BYTES, error);
    bool ran = buffer && run_norm(self, buffer, values, error);
    vulkan_release(self, buffer);
    if (!ran || is_right(values))
        return ran;
    char line[128];
    snprintf(line, sizeof line,
             "vulkan:%d does without subgroups, which are not of the %u lanes that it reports", self->index,
             self->hardware.lanes);
    host->log(host, line);
    self->hardware.lanes = 1;
    self->gpu.features &= ~GPU_MATRIX_UNITS;
    vulkan_forget_pipelines(self);
    return true;
}
