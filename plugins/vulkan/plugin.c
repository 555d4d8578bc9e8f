// The Vulkan plugin: the kernels of plugins/gpu on any device with Vulkan 1.1.
#include "device.h"

static const hone_driver driver;

static bool describe(int index, hone_device_info *info, hone_error *error) {
    vulkan_api vk = {0};
    vulkan_hardware hardware = {0};
    bool ok = vulkan_api_open(&vk, error) && vulkan_find_hardware(&vk, index, false, &hardware, info, error);
    info->precision = vulkan_default_precision(hardware.features);
    vulkan_api_close(&vk);
    return ok;
}

static void *open_device(const hone_host *host, int index, const hone_device_option *options,
                         hone_device_info *info, hone_error *error) {
    vulkan_device *self = vulkan_open(host, index, options, info, error);
    if (!self)
        return NULL;
    if (!gpu_self_test(&self->gpu, &driver, host, error)) {
        vulkan_close(self);
        return NULL;
    }
    info->precision = vulkan_default_precision(self->gpu.features);
    return self;
}

// The host waits for an event as soon as it has signalled it, so each stands for the whole queue.
static uint64_t signal_event(void *device) {
    return ((vulkan_device *)device)->finishes + 1;
}

static bool wait_for_event(void *device, uint64_t event, hone_error *error) {
    (void)event;
    return vulkan_finish(device, error);
}

static const char *const option_keys[] = {"baseline", "submission_ms", NULL};
static const hone_driver driver = {.size = sizeof driver,
                                   .name = "vulkan",
                                   .option_keys = option_keys,
                                   .describe = describe,
                                   .open = open_device,
                                   .close = vulkan_close,
                                   .allocate = vulkan_allocate,
                                   .release = vulkan_release,
                                   .upload = vulkan_upload,
                                   .download = vulkan_download,
                                   .clear = vulkan_clear,
                                   .import = vulkan_import,
                                   .signal = signal_event,
                                   .wait = wait_for_event,
                                   .begin_capture = vulkan_begin_capture,
                                   .end_capture = vulkan_end_capture,
                                   .replay = vulkan_replay,
                                   .release_capture = vulkan_release_capture};

bool hone_plugin_entry(const hone_host *host, hone_error *error) {
    return host->add_driver(host, &driver, error) && gpu_add_kernels(host, error);
}
