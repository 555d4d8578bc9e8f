// Finding a physical device, and learning what it has.
#pragma once

#include "api.h"
#include "plugins/gpu/device.h"

// The optional extensions that hone uses.
typedef enum vulkan_extension {
    VULKAN_MEMORY_BUDGET,
    VULKAN_HOST_IMPORT,
    VULKAN_SUBGROUP_CONTROL,
    VULKAN_HALF_ARITHMETIC,
    VULKAN_INTEGER_DOT,
    VULKAN_MEMORY_MODEL,
    VULKAN_MATRICES,
    VULKAN_EXTENSION_COUNT,
} vulkan_extension;

// The shape of a cooperative matrix product, and the subgroup that kernels/units.h takes it with.
typedef struct vulkan_unit {
    uint32_t m, n, k, lanes;
} vulkan_unit;

// It points into itself, so it is never copied.
typedef struct vulkan_hardware {
    VkPhysicalDevice handle;
    VkPhysicalDeviceProperties properties;
    VkPhysicalDeviceMemoryProperties memory;
    uint32_t queue_family;
    bool has[VULKAN_EXTENSION_COUNT];

    bool extended;     // it runs the shaders that use 16-bit storage and subgroups
    uint32_t features; // gpu_feature bits
    uint32_t lanes;    // in a subgroup, where they can be made full; else 1
    bool sets_lanes;   // a pipeline asks for its lanes, within these limits
    uint32_t fewest_lanes, most_lanes, most_subgroups;
    vulkan_unit unit;
    size_t largest_buffer;
    size_t import_alignment; // zero where host memory cannot be imported

    // What the device is created with.
    VkPhysicalDevice16BitStorageFeatures storage;
    VkPhysicalDeviceSubgroupSizeControlFeatures subgroups;
    VkPhysicalDeviceShaderFloat16Int8Features halves;
    VkPhysicalDeviceShaderIntegerDotProductFeatures dot;
    VkPhysicalDeviceVulkanMemoryModelFeatures model;
    VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices;
} vulkan_hardware;

// Discrete GPUs come first, and software last. With `baseline`, all that is optional is ignored.
bool vulkan_find_hardware(const vulkan_api *vk, int index, bool baseline, vulkan_hardware *hardware,
                          hone_device_info *info, hone_error *error);

bool vulkan_create_device(const vulkan_api *vk, const vulkan_hardware *hardware, VkDevice *device,
                          hone_error *error);

// The largest heap that is the device's own.
uint32_t vulkan_main_heap(const VkPhysicalDeviceMemoryProperties *memory);
