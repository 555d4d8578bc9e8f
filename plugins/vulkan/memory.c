// Buffers. A driver may allow only 4,096 allocations, so small buffers share blocks.
#include "device.h"

#include "core/support/report.h"
#include <unistd.h>

enum { SHARED_BLOCK_BYTES = 64 << 20, LARGEST_SHARING = 16 << 20, SMALLEST_IMPORT = 64 << 10 };

enum {
    LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
    MAPPED = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
    CACHED = VK_MEMORY_PROPERTY_HOST_CACHED_BIT,
};

#define HOST_POINTER VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT

struct vulkan_block {
    vulkan_block *next;
    vulkan_buffer whole;
    vulkan_buffer *parts;
    VkDeviceMemory memory;
    bool shared;
};

typedef struct request {
    size_t bytes;
    VkMemoryPropertyFlags preferred, required;
    void *host; // memory to import
} request;

// Drivers list the faster types first. Some have a small local heap, as a window for the host.
static int find_type(const vulkan_device *self, uint32_t allowed, VkMemoryPropertyFlags flags) {
    const VkPhysicalDeviceMemoryProperties *memory = &self->hardware.memory;
    for (uint32_t i = 0; i < memory->memoryTypeCount; i++)
        if (allowed >> i & 1 && (memory->memoryTypes[i].propertyFlags & flags) == flags &&
            (!(flags & LOCAL) || memory->memoryTypes[i].heapIndex == vulkan_main_heap(memory)))
            return (int)i;
    return -1;
}

static uint32_t importing_types(const vulkan_device *self, const void *host) {
    VkMemoryHostPointerPropertiesEXT found = {VK_STRUCTURE_TYPE_MEMORY_HOST_POINTER_PROPERTIES_EXT};
    VkResult result = self->vk.GetMemoryHostPointerPropertiesEXT(self->handle, HOST_POINTER, host, &found);
    return result == VK_SUCCESS ? found.memoryTypeBits : 0;
}

static VkResult back_with_memory(vulkan_device *self, vulkan_block *block, request wanted) {
    const vulkan_api *vk = &self->vk;
    VkMemoryRequirements needs;
    vk->GetBufferMemoryRequirements(self->handle, block->whole.handle, &needs);
    if (wanted.host)
        needs.memoryTypeBits &= needs.size <= wanted.bytes ? importing_types(self, wanted.host) : 0;
    int type = find_type(self, needs.memoryTypeBits, wanted.preferred | wanted.required);
    type = type < 0 ? find_type(self, needs.memoryTypeBits, wanted.required) : type;
    if (type < 0)
        return VK_ERROR_FEATURE_NOT_PRESENT;
    VkImportMemoryHostPointerInfoEXT import = {VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT,
                                               .handleType = HOST_POINTER, .pHostPointer = wanted.host};
    VkMemoryAllocateInfo allocation = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, wanted.host ? &import : NULL,
                                       MAX(needs.size, wanted.bytes), (uint32_t)type};
    VkDeviceMemory memory;
    VkResult result = vk->AllocateMemory(self->handle, &allocation, NULL, &memory);
    if (result != VK_SUCCESS)
        return result;
    block->memory = memory;
    result = vk->BindBufferMemory(self->handle, block->whole.handle, memory, 0);
    VkMemoryPropertyFlags flags = self->hardware.memory.memoryTypes[type].propertyFlags;
    if (result != VK_SUCCESS || !(flags & (wanted.preferred | wanted.required) & MAPPED) ||
        (flags & MAPPED) != MAPPED)
        return result;
    block->whole.quick_read = flags & CACHED;
    return vk->MapMemory(self->handle, memory, 0, VK_WHOLE_SIZE, 0, (void **)&block->whole.mapped);
}

static VkResult fill_block(vulkan_device *self, vulkan_block *block, request wanted) {
    if (self->block_count > self->hardware.properties.limits.maxMemoryAllocationCount)
        return VK_ERROR_TOO_MANY_OBJECTS;
    if (wanted.bytes > self->hardware.memory.memoryHeaps[vulkan_main_heap(&self->hardware.memory)].size)
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    VkExternalMemoryBufferCreateInfo external = {VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO,
                                                 .handleTypes = HOST_POINTER};
    VkBufferCreateInfo buffer = {
        VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, wanted.host ? &external : NULL, .size = wanted.bytes,
        .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                 VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    VkBuffer handle;
    VkResult result = self->vk.CreateBuffer(self->handle, &buffer, NULL, &handle);
    if (result != VK_SUCCESS)
        return result;
    block->whole = (vulkan_buffer){block, .handle = handle, .bytes = wanted.bytes};
    return back_with_memory(self, block, wanted);
}

static void free_block(vulkan_device *self, vulkan_block *block) {
    vulkan_block **link = &self->blocks;
    while (*link != block)
        link = &(*link)->next;
    *link = block->next;
    self->block_count--;
    self->vk.DestroyBuffer(self->handle, block->whole.handle, NULL);
    self->vk.FreeMemory(self->handle, block->memory, NULL);
    free(block);
}

static vulkan_block *new_block(vulkan_device *self, request wanted, hone_error *error) {
    if (wanted.bytes > self->hardware.largest_buffer) {
        hone_error_set(error, HONE_NO_MEMORY,
                       "a tensor of %s is more than the %s that the device takes in one piece",
                       size_text(wanted.bytes).text, size_text(self->hardware.largest_buffer).text);
        return NULL;
    }
    vulkan_block *block = allocate(1, sizeof *block, error);
    if (!block)
        return NULL;
    block->next = self->blocks;
    self->blocks = block;
    self->block_count++;
    char task[64];
    snprintf(task, sizeof task, "allocate %s", size_text(wanted.bytes).text);
    if (vulkan_succeeded(fill_block(self, block, wanted), task, error))
        return block;
    free_block(self, block);
    return NULL;
}

// Puts the buffer in the block's first gap that holds it.
static bool place(vulkan_block *block, vulkan_buffer *buffer, size_t bytes) {
    size_t start = 0;
    vulkan_buffer **link = &block->parts;
    for (; *link && (*link)->start - start < bytes; link = &(*link)->next)
        start = (*link)->start + (*link)->bytes;
    if (block->whole.bytes - start < bytes)
        return false;
    *buffer = block->whole;
    buffer->next = *link;
    buffer->start = start;
    buffer->bytes = bytes;
    buffer->mapped = buffer->mapped ? buffer->mapped + start : NULL;
    *link = buffer;
    return true;
}

static bool place_in_shared_block(vulkan_device *self, vulkan_buffer *buffer, request wanted) {
    for (vulkan_block *block = self->blocks; block; block = block->next)
        if (block->shared && place(block, buffer, wanted.bytes))
            return true;
    request larger = {SHARED_BLOCK_BYTES, wanted.preferred, wanted.required};
    vulkan_block *block = new_block(self, larger, &(hone_error){0});
    if (block)
        block->shared = true;
    return block && place(block, buffer, wanted.bytes);
}

static vulkan_buffer *new_buffer(vulkan_device *self, request wanted, bool shares, hone_error *error) {
    vulkan_buffer *buffer = vulkan_is_sound(self, error) ? allocate(1, sizeof *buffer, error) : NULL;
    if (!buffer || (shares && place_in_shared_block(self, buffer, wanted)))
        return buffer;
    vulkan_block *block = new_block(self, wanted, error);
    if (block && place(block, buffer, wanted.bytes))
        return buffer;
    free(buffer);
    return NULL;
}

void *vulkan_allocate(void *device, size_t bytes, hone_error *error) {
    vulkan_device *self = device;
    request wanted = {round_up(MAX(bytes, 1), VULKAN_ALIGNMENT), self->unified ? MAPPED : 0, LOCAL};
    return new_buffer(self, wanted, bytes <= LARGEST_SHARING, error);
}

vulkan_buffer *vulkan_allocate_staging(vulkan_device *self, size_t bytes, hone_error *error) {
    return new_buffer(self, (request){bytes, CACHED, MAPPED}, false, error);
}

// Takes the whole pages that hold the data. Each import is an allocation, so half are kept for others.
bool vulkan_import(void *device, const void *data, size_t bytes, hone_address *address) {
    vulkan_device *self = device;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t before = (uintptr_t)data % page;
    if (!self->imports || self->hardware.import_alignment > page || bytes < SMALLEST_IMPORT || before % 16 ||
        self->block_count >= self->hardware.properties.limits.maxMemoryAllocationCount / 2)
        return false;
    request wanted = {round_up(before + bytes, page), .host = (char *)data - before};
    *address = (hone_address){new_buffer(self, wanted, false, &(hone_error){0}), before};
    return address->buffer;
}

void vulkan_release(void *device, void *buffer) {
    vulkan_buffer *part = buffer;
    if (!part)
        return;
    vulkan_finish(device, &(hone_error){0}); // a failure is kept for the next call
    vulkan_buffer **link = &part->block->parts;
    while (*link != part)
        link = &(*link)->next;
    *link = part->next;
    if (!part->block->parts)
        free_block(device, part->block);
    free(part);
}
