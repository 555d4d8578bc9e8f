// The driver that the CUDA and HIP plugins present to hone.
#include "device.h"

enum { MEMORY_ALIGNMENT = 256 };

static const hone_driver driver;

static bool describe(int index, hone_device_info *info, hone_error *error) {
    stream_card card;
    size_t bytes = 0;
    int integrated = 0;
    bool ok = card_find(&card, index, error) &&
              card_check(&card, card.driver.get_name(info->name, sizeof info->name - 1, card.handle),
                         "name the GPU", error) &&
              card_check(&card, card.driver.total_memory(&bytes, card.handle), "measure memory", error) &&
              card_attribute(&card, ATTRIBUTE_INTEGRATED, &integrated, error) &&
              vendor_identify(&card, info, error);
    info->kind = integrated ? HONE_DEVICE_INTEGRATED : HONE_DEVICE_GPU;
    info->memory_bytes = bytes;
    info->alignment = MEMORY_ALIGNMENT;
    return ok;
}

static void close_device(void *device) {
    stream_device *self = device;
    if (self && self->stream) {
        stream_settle(self);
        blas_close(self);
        kernels_close(self);
        staging_close(self);
        self->card.driver.destroy_stream(self->stream);
    }
    if (self)
        vendor_detach(&self->card);
    free(self);
}

// "vendor_gemm" is the only key that the host lets through.
static bool read_options(const hone_device_option *options, bool *vendor_gemm, hone_error *error) {
    for (; options && options->key; options++) {
        *vendor_gemm = strcmp(options->value, "true") == 0;
        if (!*vendor_gemm && strcmp(options->value, "false") != 0)
            return HONE_FAIL(error, HONE_INVALID, "\"vendor_gemm\" must be true or false, not \"%s\"",
                             options->value);
    }
    return true;
}

static bool open_stream(stream_device *self, hone_error *error) {
    vendor_stream stream = NULL;
    bool ok = stream_check(self, vendor_attach(&self->card), "open the GPU", error) &&
              stream_enter(self, error) &&
              stream_check(self, self->card.driver.create_stream(&stream, STREAM_NON_BLOCKING),
                           "create a stream", error);
    self->stream = ok ? stream : NULL;
    return ok;
}

static void try_blas(stream_device *self, const hone_host *host) {
    hone_error cause;
    if (blas_open(self, &cause))
        return;
    hone_error_set(&cause, cause.status, "%s; hone's own kernels will multiply matrices", cause.message);
    host->log(host, cause.message);
}

static bool measure_free_memory(stream_device *self, hone_device_info *info, hone_error *error) {
    size_t free_bytes = 0;
    size_t total = 0;
    bool ok = stream_check(self, self->card.driver.free_memory(&free_bytes, &total), "measure memory", error);
    info->free_bytes = free_bytes;
    return ok;
}

static void *open_device(const hone_host *host, int index, const hone_device_option *options,
                         hone_device_info *info, hone_error *error) {
    bool vendor_gemm = true;
    stream_device *self = allocate(1, sizeof *self, error);
    bool ok = self && read_options(options, &vendor_gemm, error) && card_find(&self->card, index, error) &&
              open_stream(self, error) && staging_open(self, error) && kernels_open(self, error);
    if (ok && vendor_gemm)
        try_blas(self, host);
    if (ok && gpu_self_test(&self->gpu, &driver, host, error) && measure_free_memory(self, info, error))
        return self;
    close_device(self);
    return NULL;
}

// The host waits as soon as it has signalled, so waiting for the whole stream loses nothing.
static uint64_t signal_event(void *device) {
    (void)device;
    return 0;
}

static bool wait_for_event(void *device, uint64_t event, hone_error *error) {
    (void)event;
    return stream_finish(device, error);
}

static const char *const option_keys[] = {"vendor_gemm", NULL};
static const hone_driver driver = {.size = sizeof driver,
                                   .name = VENDOR_PLUGIN,
                                   .option_keys = option_keys,
                                   .describe = describe,
                                   .open = open_device,
                                   .close = close_device,
                                   .allocate = stream_allocate,
                                   .release = stream_release,
                                   .upload = stream_upload,
                                   .download = stream_download,
                                   .clear = stream_clear,
                                   .signal = signal_event,
                                   .wait = wait_for_event,
                                   .begin_capture = stream_begin_capture,
                                   .end_capture = stream_end_capture,
                                   .replay = stream_replay,
                                   .release_capture = stream_release_capture};

bool hone_plugin_entry(const hone_host *host, hone_error *error) {
    return host->add_driver(host, &driver, error) && gpu_add_kernels(host, error);
}
