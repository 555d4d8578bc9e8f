// Opening and closing a device.
#include "device.h"

#include "shaders.h"
#include <math.h>

enum { DEFAULT_SUBMISSION_MS = 100, SHRINK_PER_LOSS = 8, INTEL = 0x8086 };

// The speeds are those of the slowest devices of each kind: a cheap phone, and an old card.
static const struct {
    vulkan_speed speed;
    double matrix_unit_gain;
    int64_t full_groups;
} kinds[] = {
    [HONE_DEVICE_SOFTWARE] = {{1e9, 1e9}, 1, 8},
    [HONE_DEVICE_INTEGRATED] = {{2e10, 5e9}, 4, 64},
    [HONE_DEVICE_GPU] = {{5e11, 5e10}, 8, 512},
};

typedef struct settings {
    bool baseline;
    double submission_ms;
} settings;

static bool read_option(hone_device_option option, settings *chosen, hone_error *error) {
    if (strcmp(option.key, "baseline") == 0) {
        chosen->baseline = strcmp(option.value, "true") == 0;
        return chosen->baseline || strcmp(option.value, "false") == 0 ||
               HONE_FAIL(error, HONE_INVALID, "\"baseline\" must be true or false");
    }
    char *end;
    chosen->submission_ms = strtod(option.value, &end);
    return (!*end && chosen->submission_ms > 0 && isfinite(chosen->submission_ms)) ||
           HONE_FAIL(error, HONE_INVALID, "\"submission_ms\" must be a number above 0");
}

static bool read_settings(const hone_device_option *options, settings *chosen, hone_error *error) {
    const char *baseline = getenv("HONE_VULKAN_BASELINE");
    *chosen = (settings){baseline && *baseline && strcmp(baseline, "0") != 0, DEFAULT_SUBMISSION_MS};
    for (; options->key; options++)
        if (!read_option(*options, chosen, error))
            return false;
    return true;
}

hone_precision vulkan_default_precision(uint32_t features) {
    return features & vulkan_built_features() & GPU_MATRIX_UNITS ? HONE_PRECISION_BF16 : HONE_PRECISION_F32;
}

static void configure(vulkan_device *self, const settings *chosen, hone_device_info *info) {
    const vulkan_hardware *hardware = &self->hardware;
    // A binding starts before its operand, and ends after it, by less than the alignment.
    size_t range = MIN(hardware->properties.limits.maxStorageBufferRange, UINT32_C(1) << 31);
    self->gpu = (gpu_device){.features = hardware->features & vulkan_built_features(),
                             .tile_type = HONE_F16,
                             .largest_span = range - 2 * (size_t)VULKAN_ALIGNMENT,
                             .full_groups = kinds[info->kind].full_groups,
                             .dispatch = vulkan_dispatch};
    self->speed = kinds[info->kind].speed;
    self->matrix_unit_gain = kinds[info->kind].matrix_unit_gain;
    self->batch_seconds = chosen->submission_ms / 1000 / pow(SHRINK_PER_LOSS, self->losses);
    self->unified = info->kind != HONE_DEVICE_GPU;
    // Intel's kernel driver pins imported pages for writing only once they are used, and read-only ones
    // then cost the device. Any device that was lost is spared imports, in case it does the same.
    self->imports = self->unified && hardware->import_alignment && hardware->properties.vendorID != INTEL &&
                    !self->losses;
    info->alignment = VULKAN_ALIGNMENT;
}

static bool start(vulkan_device *self, const hone_host *host, const hone_device_option *options,
                  hone_device_info *info, hone_error *error) {
    settings chosen;
    if (!read_settings(options, &chosen, error) || !vulkan_api_open(&self->vk, error) ||
        !vulkan_find_hardware(&self->vk, self->index, chosen.baseline, &self->hardware, info, error) ||
        !vulkan_create_device(&self->vk, &self->hardware, &self->handle, error))
        return false;
    self->vk.GetDeviceQueue(self->handle, self->hardware.queue_family, 0, &self->queue);
    vulkan_recall_losses(self, host);
    configure(self, &chosen, info);
    self->placeholder = vulkan_allocate(self, VULKAN_ALIGNMENT, error);
    return self->placeholder && vulkan_pipelines_open(self, error) && vulkan_try_subgroups(self, host, error);
}

void *vulkan_open(const hone_host *host, int index, const hone_device_option *options, hone_device_info *info,
                  hone_error *error) {
    vulkan_device *self = allocate(1, sizeof *self, error);
    if (!self)
        return NULL;
    self->index = index;
    if (start(self, host, options, info, error))
        return self;
    vulkan_close(self);
    return NULL;
}

void vulkan_close(void *device) {
    vulkan_device *self = device;
    if (self->handle) {
        vulkan_finish(self, &(hone_error){0});
        vulkan_release(self, self->staging);
        vulkan_release(self, self->placeholder);
        vulkan_recording_free(self, &self->direct);
        vulkan_pipelines_close(self);
        self->vk.DestroyDevice(self->handle, NULL);
    }
    vulkan_api_close(&self->vk);
    free(self);
}
