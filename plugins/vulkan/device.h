// An open device, and what each file of the plugin does with it.
//
// The functions that take `void *device` are those of hone_driver.
#pragma once

#include "hardware.h"

// Of every buffer's start and size. No device asks more of a binding.
enum { VULKAN_ALIGNMENT = 256 };

// One allocation of Vulkan's, with one VkBuffer over all of it.
typedef struct vulkan_block vulkan_block;

// A part of a block: the `buffer` of a hone_address.
typedef struct vulkan_buffer {
    vulkan_block *block;
    struct vulkan_buffer *next; // in the block, by rising start
    VkBuffer handle;
    size_t start, bytes;
    char *mapped;    // its first byte, where the host can write to it
    bool quick_read; // the host's caches hold what it reads there
} vulkan_buffer;

// Commands, cut into batches that are each one submission.
typedef struct vulkan_recording {
    VkCommandPool pool;
    LIST(VkCommandBuffer) batches;
    size_t closed;  // how many of them are complete
    bool open;      // the batch after the closed ones is being recorded
    double seconds; // that the open batch is expected to take
    LIST(VkDescriptorPool) descriptors;
    size_t sets;
    uint64_t running_until; // the value of the device's `finishes` by which its last replay is over
} vulkan_recording;

// A cautious guess at what a device does in a second.
typedef struct vulkan_speed {
    double multiplications, bytes;
} vulkan_speed;

typedef struct vulkan_device {
    gpu_device gpu;
    vulkan_api vk;
    vulkan_hardware hardware;
    int index;
    VkDevice handle;
    hone_error failure; // of queued work. Every later call repeats it
    int losses;         // how often this device was lost before

    vulkan_block *blocks;
    uint32_t block_count;
    bool unified, imports;
    vulkan_buffer *placeholder; // bound for absent operands
    vulkan_buffer *staging;
    size_t staging_used;

    VkQueue queue;
    vulkan_recording direct, *capture;
    int queued; // submissions since the queue was last idle
    uint64_t finishes;
    vulkan_speed speed;
    double matrix_unit_gain; // in the speed of multiplying
    double batch_seconds;

    VkDescriptorSetLayout set_layout;
    VkPipelineLayout layout;
    VkPipeline *pipelines; // for each of gpu_kernels
    VkPipelineCache cache;
    size_t cache_bytes; // as it is on disk
} vulkan_device;

// ---- device.c ----

void *vulkan_open(const hone_host *host, int index, const hone_device_option *options, hone_device_info *info,
                  hone_error *error);
void vulkan_close(void *device);
// Of a device with these gpu_feature bits.
hone_precision vulkan_default_precision(uint32_t features);

// ---- memory.c ----

void *vulkan_allocate(void *device, size_t bytes, hone_error *error);
void vulkan_release(void *device, void *buffer);
bool vulkan_import(void *device, const void *data, size_t bytes, hone_address *address);
// Mapped memory that the host reads quickly.
vulkan_buffer *vulkan_allocate_staging(vulkan_device *self, size_t bytes, hone_error *error);

// ---- transfers.c ----

bool vulkan_upload(void *device, hone_address to, const void *data, size_t bytes, hone_error *error);
bool vulkan_download(void *device, void *data, hone_address from, size_t bytes, hone_error *error);
bool vulkan_clear(void *device, hone_address to, size_t bytes, hone_error *error);

// ---- queue.c ----

// False, with that failure, once queued work has failed.
bool vulkan_is_sound(const vulkan_device *self, hone_error *error);
// Where to record one command that takes about this long. It will see all that earlier ones wrote.
VkCommandBuffer vulkan_next_command(vulkan_device *self, double seconds, hone_error *error);
// It lasts as long as the commands that are being recorded.
bool vulkan_new_descriptor_set(vulkan_device *self, VkDescriptorSet *set, hone_error *error);
// Runs all that is queued, and waits for it. Even on failure, nothing is running afterwards.
bool vulkan_finish(vulkan_device *self, hone_error *error);
void vulkan_recording_free(vulkan_device *self, vulkan_recording *recording);

bool vulkan_begin_capture(void *device, hone_error *error);
void *vulkan_end_capture(void *device, hone_error *error);
bool vulkan_replay(void *device, void *capture, hone_error *error);
void vulkan_release_capture(void *device, void *capture);

// ---- dispatch.c ----

enum { VULKAN_PUSH_BYTES = 128 };

bool vulkan_dispatch(gpu_device *device, const gpu_kernel *kernel, const gpu_dispatch *dispatch,
                     hone_error *error);

// ---- pipelines.c ----

bool vulkan_pipelines_open(vulkan_device *self, hone_error *error);
void vulkan_pipelines_close(vulkan_device *self);
// Made on first use.
VkPipeline vulkan_pipeline(vulkan_device *self, const gpu_kernel *kernel, hone_error *error);
// Nothing that is queued or captured may use them.
void vulkan_forget_pipelines(vulkan_device *self);

// ---- subgroups.c ----

// Stops using subgroups, and says so, if they give wrong results.
bool vulkan_try_subgroups(vulkan_device *self, const hone_host *host, hone_error *error);

// ---- cache.c ----
// What is kept on disk is a help and no more, so failures to read or write it are ignored.

bool vulkan_cache_open(vulkan_device *self, hone_error *error);
void vulkan_cache_save(vulkan_device *self);
// Sets `losses`, and tells the user if there were any.
void vulkan_recall_losses(vulkan_device *self, const hone_host *host);
void vulkan_remember_loss(const vulkan_device *self);
