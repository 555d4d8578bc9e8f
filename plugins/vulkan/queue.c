// Recording and submitting commands.
//
// Drivers kill a submission that runs for long, so a recording is cut into batches by the time that its
// commands are expected to take. The direct recording is submitted as each batch fills, and starts again
// when the queue is idle. A capture is a recording that is kept.
#include "device.h"

enum { POOL_SETS = 256 };

// Intel's i915 driver cancels a submission 20 seconds after it was queued, however short it is, and need not
// report that.
enum { MOST_QUEUED = 8 };

static const double COMMAND_SECONDS = 20e-6; // for even the smallest, with its barrier

bool vulkan_is_sound(const vulkan_device *self, hone_error *error) {
    if (self->failure.status)
        *error = self->failure;
    return !self->failure.status;
}

// For a failure after which work that was queued may not have run.
static bool check_queue(vulkan_device *self, VkResult result, hone_error *error) {
    if (!self->failure.status && !vulkan_succeeded(result, "run the queued work", &self->failure) &&
        result == VK_ERROR_DEVICE_LOST)
        vulkan_remember_loss(self);
    return vulkan_is_sound(self, error);
}

static vulkan_recording *current(vulkan_device *self) {
    return self->capture ? self->capture : &self->direct;
}

// Makes all that was written visible to later commands, in any batch, or to the host.
static void add_barrier(const vulkan_device *self, VkCommandBuffer commands, bool for_host) {
    VkPipelineStageFlags stages = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
    VkAccessFlags writes = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
    VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, writes,
                               for_host ? VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT
                                        : writes | VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT};
    self->vk.CmdPipelineBarrier(commands, stages, for_host ? VK_PIPELINE_STAGE_HOST_BIT : stages, 0, 1,
                                &barrier, 0, NULL, 0, NULL);
}

static bool add_batch(vulkan_device *self, vulkan_recording *recording, hone_error *error) {
    VkCommandPoolCreateInfo wanted = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                      .queueFamilyIndex = self->hardware.queue_family};
    VkCommandPool pool = recording->pool;
    if (!pool && !vulkan_succeeded(self->vk.CreateCommandPool(self->handle, &wanted, NULL, &pool),
                                   "record commands", error))
        return false;
    recording->pool = pool;
    VkCommandBufferAllocateInfo one = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, NULL, pool,
                                       VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
    VkCommandBuffer batch;
    return vulkan_succeeded(self->vk.AllocateCommandBuffers(self->handle, &one, &batch), "record commands",
                            error) &&
           LIST_PUSH(&recording->batches, batch, error);
}

static bool open_batch(vulkan_device *self, vulkan_recording *recording, hone_error *error) {
    VkCommandBufferBeginInfo begin = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    recording->seconds = 0;
    recording->open =
        (recording->closed < recording->batches.count || add_batch(self, recording, error)) &&
        vulkan_succeeded(self->vk.BeginCommandBuffer(recording->batches.items[recording->closed], &begin),
                         "record commands", error);
    return recording->open;
}

static bool drain(vulkan_device *self, hone_error *error) {
    VkResult result = self->queued ? self->vk.QueueWaitIdle(self->queue) : VK_SUCCESS;
    self->queued = 0;
    return check_queue(self, result, error);
}

static bool submit(vulkan_device *self, VkCommandBuffer batch, hone_error *error) {
    VkSubmitInfo submission = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1,
                               .pCommandBuffers = &batch};
    if (!vulkan_is_sound(self, error) || (self->queued == MOST_QUEUED && !drain(self, error)))
        return false;
    self->queued++;
    return check_queue(self, self->vk.QueueSubmit(self->queue, 1, &submission, VK_NULL_HANDLE), error);
}

static bool close_batch(vulkan_device *self, vulkan_recording *recording, hone_error *error) {
    if (!recording->open)
        return true;
    VkCommandBuffer batch = recording->batches.items[recording->closed++];
    recording->open = false;
    add_barrier(self, batch, true);
    VkResult result = self->vk.EndCommandBuffer(batch);
    if (recording != &self->direct)
        return vulkan_succeeded(result, "record commands", error);
    return check_queue(self, result, error) && submit(self, batch, error);
}

VkCommandBuffer vulkan_next_command(vulkan_device *self, double seconds, hone_error *error) {
    vulkan_recording *recording = current(self);
    seconds += COMMAND_SECONDS;
    if (!vulkan_is_sound(self, error) ||
        (recording->seconds + seconds > self->batch_seconds && !close_batch(self, recording, error)) ||
        (!recording->open && !open_batch(self, recording, error)))
        return NULL;
    VkCommandBuffer batch = recording->batches.items[recording->closed];
    recording->seconds += seconds;
    add_barrier(self, batch, false);
    return batch;
}

static bool add_descriptor_pool(vulkan_device *self, vulkan_recording *recording, hone_error *error) {
    VkDescriptorPoolSize size = {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, POOL_SETS * GPU_MOST_OPERANDS};
    VkDescriptorPoolCreateInfo wanted = {VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, .maxSets = POOL_SETS,
                                         .poolSizeCount = 1, .pPoolSizes = &size};
    VkDescriptorPool pool;
    return LIST_RESERVE(&recording->descriptors, recording->descriptors.count + 1, error) &&
           vulkan_succeeded(self->vk.CreateDescriptorPool(self->handle, &wanted, NULL, &pool),
                            "bind operands", error) &&
           LIST_PUSH(&recording->descriptors, pool, error);
}

bool vulkan_new_descriptor_set(vulkan_device *self, VkDescriptorSet *set, hone_error *error) {
    vulkan_recording *recording = current(self);
    size_t pool = recording->sets / POOL_SETS;
    if (pool == recording->descriptors.count && !add_descriptor_pool(self, recording, error))
        return false;
    VkDescriptorSetAllocateInfo one = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, NULL,
                                       recording->descriptors.items[pool], 1, &self->set_layout};
    recording->sets++;
    return vulkan_succeeded(self->vk.AllocateDescriptorSets(self->handle, &one, set), "bind operands", error);
}

static bool restart_direct(vulkan_device *self, hone_error *error) {
    vulkan_recording *direct = &self->direct;
    VkResult result = direct->closed ? self->vk.ResetCommandPool(self->handle, direct->pool, 0) : VK_SUCCESS;
    for (size_t i = 0; i < direct->descriptors.count && i * POOL_SETS < direct->sets; i++)
        self->vk.ResetDescriptorPool(self->handle, direct->descriptors.items[i], 0);
    direct->closed = direct->sets = self->staging_used = 0;
    return check_queue(self, result, error);
}

bool vulkan_finish(vulkan_device *self, hone_error *error) {
    close_batch(self, &self->direct, error); // its failure is kept, and reported below
    self->finishes++;
    return drain(self, error) && restart_direct(self, error);
}

void vulkan_recording_free(vulkan_device *self, vulkan_recording *recording) {
    self->vk.DestroyCommandPool(self->handle, recording->pool, NULL);
    for (size_t i = 0; i < recording->descriptors.count; i++)
        self->vk.DestroyDescriptorPool(self->handle, recording->descriptors.items[i], NULL);
    free(recording->batches.items);
    free(recording->descriptors.items);
}

bool vulkan_begin_capture(void *device, hone_error *error) {
    vulkan_device *self = device;
    self->capture = vulkan_is_sound(self, error) ? allocate(1, sizeof *self->capture, error) : NULL;
    return self->capture;
}

void *vulkan_end_capture(void *device, hone_error *error) {
    vulkan_device *self = device;
    vulkan_recording *capture = self->capture;
    self->capture = NULL;
    vulkan_cache_save(self); // a long run has its pipelines by now, and may never close the device
    if (close_batch(self, capture, error))
        return capture;
    vulkan_release_capture(self, capture);
    return NULL;
}

// A batch may not be submitted or freed while it runs.
static bool wait_for_replay(vulkan_device *self, const vulkan_recording *capture, hone_error *error) {
    return capture->running_until <= self->finishes || vulkan_finish(self, error);
}

bool vulkan_replay(void *device, void *capture, hone_error *error) {
    vulkan_device *self = device;
    vulkan_recording *recording = capture;
    bool ok = wait_for_replay(self, recording, error) && close_batch(self, &self->direct, error);
    recording->running_until = self->finishes + 1;
    for (size_t i = 0; ok && i < recording->closed; i++)
        ok = submit(self, recording->batches.items[i], error);
    return ok;
}

void vulkan_release_capture(void *device, void *capture) {
    wait_for_replay(device, capture, &(hone_error){0});
    vulkan_recording_free(device, capture);
    free(capture);
}
