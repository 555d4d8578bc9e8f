// A plugin with one op, "glu", forward and backward. Its device computes in host memory, so hone runs every
// other op on the CPU without copying anything.
//
//     cc -shared -fPIC -O2 plugin.c $(pkg-config --cflags hone) -lm -o my-plugins/example.so
#include <hone/ops.h>
#include <hone/plugin.h>
#include <math.h>

static bool describe(int index, hone_device_info *info, hone_error *error) {
    snprintf(info->name, sizeof info->name, "An example");
    info->kind = HONE_DEVICE_SOFTWARE; // so it is used only when it is named
    info->memory_bytes = UINT64_C(8) << 30;
    return index == 0 || HONE_FAIL(error, HONE_DEVICE, "there is only one example");
}

// Kernels are handed what this returns. These need nothing, but NULL would mean a failure.
static void *open_device(const hone_host *host, int index, const hone_device_option *options,
                         hone_device_info *info, hone_error *error) {
    (void)host, (void)index, (void)options, (void)info, (void)error;
    static int nothing;
    return &nothing;
}

static void close_device(void *device) {
    (void)device;
}

// What this refuses runs on the CPU, and hone tells the user so.
static bool takes(void *device, const hone_launch *launch) {
    (void)device;
    return launch->attribute[HONE_GLU_ACTIVATION] == HONE_SILU &&
           launch->input[HONE_GLU_GATE]->shape.type == HONE_F32 &&
           launch->input[HONE_GLU_UP]->shape.type == HONE_F32;
}

static float *floats(const hone_tensor *tensor) {
    return hone_host_pointer(tensor->address);
}

static int64_t count_values(const hone_launch *launch) {
    hone_shape shape = launch->input[HONE_GLU_GATE]->shape;
    return shape.rows * shape.columns;
}

// y = gate * sigmoid(gate) * up
static bool forward(void *device, const hone_launch *launch, hone_error *error) {
    (void)device, (void)error;
    const float *gate = floats(launch->input[HONE_GLU_GATE]);
    const float *up = floats(launch->input[HONE_GLU_UP]);
    float *y = floats(launch->output[0]);
    for (int64_t i = 0; i < count_values(launch); i++)
        y[i] = gate[i] / (1 + expf(-gate[i])) * up[i];
    return true;
}

// An input's gradient may be unwanted, or already hold another op's share.
static void give_gradient(const hone_launch *launch, int input, int64_t i, float value) {
    if (!launch->input_gradient[input])
        return;
    float *gradient = floats(launch->input_gradient[input]);
    gradient[i] = launch->accumulate & HONE_SLOT(input) ? gradient[i] + value : value;
}

static bool backward(void *device, const hone_launch *launch, hone_error *error) {
    (void)device, (void)error;
    const float *gate = floats(launch->input[HONE_GLU_GATE]);
    const float *up = floats(launch->input[HONE_GLU_UP]);
    const float *dy = floats(launch->output_gradient[0]);
    for (int64_t i = 0; i < count_values(launch); i++) {
        float sigmoid = 1 / (1 + expf(-gate[i]));
        give_gradient(launch, HONE_GLU_GATE, i, dy[i] * up[i] * sigmoid * (1 + gate[i] * (1 - sigmoid)));
        give_gradient(launch, HONE_GLU_UP, i, dy[i] * gate[i] * sigmoid);
    }
    return true;
}

bool hone_plugin_entry(const hone_host *host, hone_error *error) {
    hone_driver driver = {.size = sizeof driver,
                          .name = "example",
                          .describe = describe,
                          .open = open_device,
                          .close = close_device};
    // The counts are written out, since they say which version of the op this code knows.
    hone_kernel kernel = {.size = sizeof kernel,
                          .op = "glu",
                          .input_count = 2,
                          .attribute_count = 1,
                          .forward = forward,
                          .backward = backward,
                          .takes = takes};
    return host->add_driver(host, &driver, error) && host->add_kernel(host, &kernel, error);
}
