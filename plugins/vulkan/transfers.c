// The host reaches unified memory directly, once the queue is idle, and other memory through a staging
// buffer.
#include "device.h"

enum { STAGING_BYTES = 16 << 20, FILL_UNIT = 4 };

static const vulkan_buffer *buffer_of(hone_address address) {
    return address.buffer;
}

// As much as one submission may move.
static size_t piece_bytes(const vulkan_device *self) {
    double bytes = MIN(self->batch_seconds * self->speed.bytes, STAGING_BYTES);
    return round_up(MAX((size_t)bytes, 1), VULKAN_ALIGNMENT);
}

static VkCommandBuffer next_transfer(vulkan_device *self, size_t bytes, hone_error *error) {
    return vulkan_next_command(self, (double)bytes / self->speed.bytes, error);
}

// Queues a copy between the device and the next free part of the staging buffer, and returns that part.
static char *stage(vulkan_device *self, hone_address address, size_t bytes, bool inward, hone_error *error) {
    if (!self->staging)
        self->staging = vulkan_allocate_staging(self, STAGING_BYTES, error);
    if (!self->staging || (self->staging_used + bytes > STAGING_BYTES && !vulkan_finish(self, error)))
        return NULL;
    VkCommandBuffer commands = next_transfer(self, bytes, error);
    if (!commands)
        return NULL;
    VkBuffer near = self->staging->handle, far = buffer_of(address)->handle;
    size_t used = self->staging_used, offset = buffer_of(address)->start + address.offset;
    VkBufferCopy copy = {inward ? used : offset, inward ? offset : used, bytes};
    self->vk.CmdCopyBuffer(commands, inward ? near : far, inward ? far : near, 1, &copy);
    self->staging_used += round_up(bytes, VULKAN_ALIGNMENT);
    return self->staging->mapped + used;
}

static hone_address further(hone_address address, size_t bytes) {
    return (hone_address){address.buffer, address.offset + bytes};
}

// NULL where the host cannot touch it, and else its place once nothing that is queued can.
static bool reach(vulkan_device *self, hone_address address, bool reading, char **place, hone_error *error) {
    const vulkan_buffer *buffer = buffer_of(address);
    *place = buffer->mapped && (buffer->quick_read || !reading) ? buffer->mapped + address.offset : NULL;
    return !*place || vulkan_finish(self, error);
}

bool vulkan_upload(void *device, hone_address to, const void *data, size_t bytes, hone_error *error) {
    char *direct;
    if (!reach(device, to, false, &direct, error))
        return false;
    for (size_t done = 0, piece; done < bytes; done += piece) {
        piece = MIN(bytes - done, piece_bytes(device));
        char *place = direct ? direct + done : stage(device, further(to, done), piece, true, error);
        if (!place)
            return false;
        memcpy(place, (const char *)data + done, piece);
    }
    return true;
}

bool vulkan_download(void *device, void *data, hone_address from, size_t bytes, hone_error *error) {
    char *direct;
    if (!reach(device, from, true, &direct, error))
        return false;
    for (size_t done = 0, piece; done < bytes; done += piece) {
        piece = MIN(bytes - done, piece_bytes(device));
        char *place = direct ? direct + done : stage(device, further(from, done), piece, false, error);
        if (!place || !vulkan_finish(device, error))
            return false;
        memcpy((char *)data + done, place, piece);
    }
    return true;
}

// The device fills whole words, and the bytes around them are uploaded.
bool vulkan_clear(void *device, hone_address to, size_t bytes, hone_error *error) {
    static const char zeros[FILL_UNIT];
    vulkan_device *self = device;
    size_t first = MIN(bytes, -to.offset % FILL_UNIT);
    size_t end = bytes - (bytes - first) % FILL_UNIT;
    for (size_t done = first, piece; done < end; done += piece) {
        piece = MIN(end - done, piece_bytes(self));
        VkCommandBuffer commands = next_transfer(self, piece, error);
        if (!commands)
            return false;
        self->vk.CmdFillBuffer(commands, buffer_of(to)->handle, buffer_of(to)->start + to.offset + done,
                               piece, 0);
    }
    return (!first || vulkan_upload(self, to, zeros, first, error)) &&
           (end == bytes || vulkan_upload(self, further(to, end), zeros, bytes - end, error));
}
