// A device with one op, SiLU's "glu" in F32, and whichever fault its "fault" option names.
#include <hone/ops.h>
#include <hone/plugin.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool has(const void *device, const char *fault) {
    return strcmp(device, fault) == 0;
}

static float *floats(const hone_tensor *tensor) {
    return hone_host_pointer(tensor->address);
}

static bool takes(void *device, const hone_launch *launch) {
    (void)device;
    return launch->input[HONE_GLU_GATE]->shape.type == HONE_F32 &&
           launch->attribute[HONE_GLU_ACTIVATION] == HONE_SILU;
}

static void put_gradient(const void *device, const hone_launch *launch, int slot, int64_t i, float value) {
    float *gradient = floats(launch->input_gradient[slot]);
    bool adds = launch->accumulate & HONE_SLOT(slot) && !has(device, "overwrites");
    gradient[i] = adds ? gradient[i] + value : value;
}

static bool glu(void *device, const hone_launch *launch, hone_error *error) {
    (void)error;
    int64_t count = launch->output[0]->shape.rows * launch->output[0]->shape.columns;
    for (int64_t i = 0; i < count; i++) {
        float gate = floats(launch->input[HONE_GLU_GATE])[i];
        float up = floats(launch->input[HONE_GLU_UP])[i];
        float sigmoid = 1 / (1 + expf(-gate));
        if (!launch->backward) {
            floats(launch->output[0])[i] = i == count - 1 && has(device, "nan") ? NAN : gate * sigmoid * up;
            continue;
        }
        float gated = floats(launch->output_gradient[0])[i] * sigmoid;
        put_gradient(device, launch, HONE_GLU_GATE, i, gated * up * (1 + gate * (1 - sigmoid)));
        put_gradient(device, launch, HONE_GLU_UP, i, gated * gate * (has(device, "slope") ? 1.001F : 1));
    }
    return true;
}

static bool describe(int index, hone_device_info *info, hone_error *error) {
    *info = (hone_device_info){sizeof *info, "a faulty device", .memory_bytes = 1 << 30};
    return index == 0 || HONE_FAIL(error, HONE_DEVICE, "there is one faulty device");
}

static void *open_device(const hone_host *host, int index, const hone_device_option *options,
                         hone_device_info *info, hone_error *error) {
    (void)host, (void)index, (void)info, (void)error;
    return strdup(options->key ? options->value : "");
}

bool hone_plugin_entry(const hone_host *host, hone_error *error) {
    static const char *const keys[] = {"fault", NULL};
    hone_driver driver = {sizeof driver, "faulty", keys, describe, open_device, free};
    hone_kernel kernel = {sizeof kernel, "glu", HONE_GLU_INPUTS, HONE_GLU_ATTRIBUTES, glu, glu, takes};
    return host->add_driver(host, &driver, error) && host->add_kernel(host, &kernel, error);
}
