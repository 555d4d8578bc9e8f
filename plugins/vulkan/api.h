// The Vulkan loader, opened at run time, and the functions taken from it.
#pragma once

#define VK_NO_PROTOTYPES
#include "core/support/memory.h"
#include <vulkan/vulkan_core.h>

// Debian 12's headers are older than this extension.
#ifndef VK_KHR_cooperative_matrix
#define VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME "VK_KHR_cooperative_matrix"
#define VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR ((VkStructureType)1000506000)
#define VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR ((VkStructureType)1000506001)
typedef VkPhysicalDeviceCooperativeMatrixFeaturesNV VkPhysicalDeviceCooperativeMatrixFeaturesKHR;
typedef struct VkCooperativeMatrixPropertiesKHR {
    VkStructureType sType;
    void *pNext;
    uint32_t MSize, NSize, KSize;
    VkComponentTypeNV AType, BType, CType, ResultType;
    VkBool32 saturatingAccumulation;
    VkScopeNV scope;
} VkCooperativeMatrixPropertiesKHR;
typedef VkResult(VKAPI_PTR *PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR)(
    VkPhysicalDevice, uint32_t *, VkCooperativeMatrixPropertiesKHR *);
#endif

// clang-format off
#define VULKAN_FUNCTIONS(X)                                                                                  \
    X(DestroyInstance) X(EnumeratePhysicalDevices) X(EnumerateDeviceExtensionProperties)                     \
    X(GetPhysicalDeviceProperties) X(GetPhysicalDeviceProperties2) X(GetPhysicalDeviceFeatures2)             \
    X(GetPhysicalDeviceMemoryProperties2) X(GetPhysicalDeviceQueueFamilyProperties)                          \
    X(CreateDevice) X(DestroyDevice) X(GetDeviceQueue) X(QueueSubmit) X(QueueWaitIdle)                       \
    X(CreateBuffer) X(DestroyBuffer) X(GetBufferMemoryRequirements) X(BindBufferMemory)                      \
    X(AllocateMemory) X(FreeMemory) X(MapMemory)                                                             \
    X(CreateDescriptorSetLayout) X(DestroyDescriptorSetLayout) X(CreateDescriptorPool)                       \
    X(DestroyDescriptorPool) X(ResetDescriptorPool) X(AllocateDescriptorSets) X(UpdateDescriptorSets)        \
    X(CreatePipelineLayout) X(DestroyPipelineLayout) X(CreateShaderModule) X(DestroyShaderModule)            \
    X(CreatePipelineCache) X(DestroyPipelineCache) X(GetPipelineCacheData)                                   \
    X(CreateComputePipelines) X(DestroyPipeline)                                                             \
    X(CreateCommandPool) X(DestroyCommandPool) X(ResetCommandPool) X(AllocateCommandBuffers)                 \
    X(BeginCommandBuffer) X(EndCommandBuffer) X(CmdBindPipeline) X(CmdBindDescriptorSets)                    \
    X(CmdPushConstants) X(CmdDispatch) X(CmdPipelineBarrier) X(CmdCopyBuffer) X(CmdFillBuffer)               \
    X(GetMemoryHostPointerPropertiesEXT) X(GetPhysicalDeviceCooperativeMatrixPropertiesKHR)
// clang-format on

// An instance. An extension's function may be called only for a device that has the extension.
typedef struct vulkan_api {
    VkInstance instance;
#define VULKAN_MEMBER(name) PFN_vk##name name;
    VULKAN_FUNCTIONS(VULKAN_MEMBER)
#undef VULKAN_MEMBER
} vulkan_api;

// `vk` starts zeroed, and is closed whether or not this succeeds.
bool vulkan_api_open(vulkan_api *vk, hone_error *error);
void vulkan_api_close(vulkan_api *vk);

// True for a success. `task` follows "could not" in the message of a failure.
bool vulkan_succeeded(VkResult result, const char *task, hone_error *error);
