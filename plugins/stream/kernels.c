// Loading and launching the entry points of entries.h.
#include "arguments.h"
#include "device.h"

_Static_assert((int)STREAM_OPERANDS == (int)GPU_MOST_OPERANDS &&
                   STREAM_PARAMETER_WORDS * sizeof(uint32_t) >= GPU_MOST_PARAMETER_BYTES,
               "the argument holds any dispatch");

enum { GROUPS_PER_MULTIPROCESSOR = 8 };

static bool find_function(stream_device *self, const char *name, vendor_function *function,
                          hone_error *error) {
    return stream_check(self, self->card.driver.get_function(function, self->module, name), "load a kernel",
                        error);
}

static bool launch(stream_device *self, vendor_function function, int64_t groups, int threads,
                   stream_arguments *arguments, hone_error *error) {
    void *pointers[] = {arguments};
    if (groups > UINT32_MAX / threads) // HIP counts a launch's threads in 32 bits
        return HONE_FAIL(error, HONE_UNSUPPORTED, "a launch has too many threads");
    return stream_check(
        self,
        self->card.driver.launch(function, groups, 1, 1, threads, 1, 1, 0, self->stream, pointers, NULL),
        "launch a kernel", error);
}

// A kernel is looked up when it is first used, which is when CUDA loads it, and never during a capture.
static bool find_kernel(stream_device *self, const gpu_kernel *kernel, vendor_function *function,
                        hone_error *error) {
    char name[128];
    snprintf(name, sizeof name, "hone_%s_%u", kernel->name, kernel->variant);
    return find_function(self, name, function, error);
}

static bool dispatch(gpu_device *device, const gpu_kernel *kernel, const gpu_dispatch *work,
                     hone_error *error) {
    stream_device *self = (stream_device *)device;
    stream_arguments arguments = {0};
    for (int i = 0; i < kernel->operands; i++) {
        const gpu_matrix *operand = &work->operand[i];
        if (operand->rows > 0)
            arguments.operand[i] =
                (stream_operand){stream_pointer(operand->address), operand->type, operand->adds};
    }
    memcpy(arguments.parameters, work->parameters, work->parameter_bytes);
    vendor_function *function = &self->functions[kernel - gpu_kernels];
    return (stream_enter(self, error) && (*function || find_kernel(self, kernel, function, error)) &&
            launch(self, *function, work->groups, kernel->threads, &arguments, error)) ||
           HONE_FAIL(error, error->status, "%s: %s", kernel->name, error->message);
}

static bool ask_tile_type(stream_device *self, hone_type *type, hone_error *error) {
    uint32_t answer = 0;
    vendor_function function = NULL;
    hone_address place = {stream_allocate(self, sizeof answer, error)};
    stream_arguments arguments = {.operand = {{place.buffer}}};
    bool ok = place.buffer && find_function(self, "hone_features", &function, error) &&
              launch(self, function, 1, 1, &arguments, error) &&
              stream_download(self, &answer, place, sizeof answer, error) && stream_finish(self, error);
    stream_release(self, place.buffer);
    *type = answer;
    return ok;
}

static bool load_module(stream_device *self, hone_error *error) {
    vendor_module module = NULL;
    vendor_result result = self->card.driver.load_module(&module, vendor_image);
    if (stream_check(self, result, "load the kernels", error)) {
        self->module = module;
        return true;
    }
    if (result != RESULT_OUT_OF_MEMORY)
        hone_error_set(error, result == RESULT_NO_BINARY ? HONE_UNSUPPORTED : HONE_DEVICE,
                       "%s; this build has them for " VENDOR_ARCHITECTURES
                       ". Add this GPU's architecture to Meson's " VENDOR_OPTION
                       " option, or use the vulkan plugin",
                       error->message);
    return false;
}

bool kernels_open(stream_device *self, hone_error *error) {
    gpu_device *gpu = &self->gpu;
    int multiprocessors = 0;
    self->functions = allocate(gpu_kernel_count, sizeof *self->functions, error);
    if (!self->functions ||
        !card_attribute(&self->card, ATTRIBUTE_MULTIPROCESSORS, &multiprocessors, error) ||
        !load_module(self, error) || !ask_tile_type(self, &gpu->tile_type, error))
        return false;
    gpu->features = GPU_INTEGER_DOT | (gpu->tile_type == HONE_F32 ? 0 : GPU_MATRIX_UNITS);
    gpu->largest_span = (size_t)1 << 31;
    gpu->full_groups = (int64_t)multiprocessors * GROUPS_PER_MULTIPROCESSOR;
    gpu->dispatch = dispatch;
    return true;
}

void kernels_close(stream_device *self) {
    if (self->module)
        self->card.driver.unload_module(self->module);
    free(self->functions);
}
