// A Vulkan layer that makes lavapipe behave as other devices do, and logs what it is asked to do.
//
// $PRETEND holds words, some with =NUMBER:
//     old            no extensions
//     bare           no optional features, and the lowest limits that hone runs with
//     discrete       the host cannot map the device's memory
//     range, groups, push, allocations, bindings   lower that limit
//     memory         bytes that can be allocated in all
//     lose           the submission of the process, counting from 1, that loses the device
//     doomed         so does every later one
//     careless       barriers are dropped
// Placed under the validation layer, it makes that hold hone to what is pretended.
// $PRETEND_LOG names a file that gets a word and some numbers on each line.
#define VK_NO_PROTOTYPES
#include "core/support/memory.h"
#include <inttypes.h>
#include <vulkan/vk_layer.h>

// clang-format off
#define INSTANCE_HOOKS(X)                                                                                    \
    X(EnumerateDeviceExtensionProperties) X(GetPhysicalDeviceProperties) X(GetPhysicalDeviceProperties2)     \
    X(GetPhysicalDeviceFeatures2) X(GetPhysicalDeviceMemoryProperties) X(GetPhysicalDeviceMemoryProperties2)
#define DEVICE_HOOKS(X)                                                                                      \
    X(GetBufferMemoryRequirements) X(AllocateMemory) X(CreateShaderModule) X(CreatePipelineCache)            \
    X(CreateComputePipelines) X(BeginCommandBuffer) X(CmdDispatch) X(CmdPipelineBarrier) X(QueueSubmit)      \
    X(QueueWaitIdle)
// clang-format on

#define MEMBER(name) PFN_vk##name name;
static struct {
    PFN_vkGetInstanceProcAddr GetInstanceProcAddr;
    PFN_vkGetDeviceProcAddr GetDeviceProcAddr;
    PFN_vkCreateDevice CreateDevice;
    INSTANCE_HOOKS(MEMBER)
    DEVICE_HOOKS(MEMBER)
} next;

typedef struct batch {
    VkCommandBuffer handle;
    uint64_t groups, submissions;
} batch;

static batch batches[1 << 16];
static uint64_t submissions, queued, allocated;
static bool lost;

// A word's number, which is 1 if it has none, and `otherwise` if the word is absent.
static uint64_t pretended(const char *word, uint64_t otherwise) {
    const char *words = getenv("PRETEND");
    const char *found = words ? strstr(words, word) : NULL;
    if (!found)
        return otherwise;
    found += strlen(word);
    return *found == '=' ? strtoull(found + 1, NULL, 10) : 1;
}

static void note(const char *word, uint64_t first, uint64_t second) {
    const char *path = getenv("PRETEND_LOG");
    FILE *file = path ? fopen(path, "a") : NULL;
    if (!file)
        return;
    fprintf(file, "%s %" PRIu64 " %" PRIu64 "\n", word, first, second);
    fclose(file);
}

static void *find_in_chain(const void *chain, VkStructureType type) {
    const VkBaseInStructure *at = chain;
    while (at && at->sType != type)
        at = at->pNext;
    return (void *)at;
}

// ---- What the device is ----

static VkResult EnumerateDeviceExtensionProperties(VkPhysicalDevice device, const char *layer,
                                                   uint32_t *count, VkExtensionProperties *found) {
    if (!pretended("old", 0))
        return next.EnumerateDeviceExtensionProperties(device, layer, count, found);
    *count = 0;
    return VK_SUCCESS;
}

static void GetPhysicalDeviceProperties(VkPhysicalDevice device, VkPhysicalDeviceProperties *properties) {
    VkPhysicalDeviceLimits *limits = &properties->limits;
    next.GetPhysicalDeviceProperties(device, properties);
    if (pretended("discrete", 0))
        properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
    if (pretended("bare", 0)) {
        properties->apiVersion = VK_API_VERSION_1_1;
        limits->maxComputeSharedMemorySize = 16384;
        limits->maxComputeWorkGroupInvocations = limits->maxComputeWorkGroupSize[0] = 128;
        limits->minStorageBufferOffsetAlignment = 256;
    }
    limits->maxStorageBufferRange = pretended("range", 128 << 20);
    limits->maxComputeWorkGroupCount[0] = pretended("groups", 65535);
    limits->maxPushConstantsSize = pretended("push", 128);
    limits->maxMemoryAllocationCount = pretended("allocations", 4096);
    limits->maxPerStageDescriptorStorageBuffers = pretended("bindings", 10);
}

static void GetPhysicalDeviceProperties2(VkPhysicalDevice device, VkPhysicalDeviceProperties2 *all) {
    next.GetPhysicalDeviceProperties2(device, all);
    GetPhysicalDeviceProperties(device, &all->properties);
    VkPhysicalDeviceSubgroupProperties *subgroups =
        find_in_chain(all, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES);
    if (subgroups && pretended("bare", 0))
        subgroups->supportedOperations = VK_SUBGROUP_FEATURE_BASIC_BIT;
}

static void GetPhysicalDeviceFeatures2(VkPhysicalDevice device, VkPhysicalDeviceFeatures2 *all) {
    if (!pretended("bare", 0)) // the caller's zeros stand
        next.GetPhysicalDeviceFeatures2(device, all);
}

static void GetPhysicalDeviceMemoryProperties(VkPhysicalDevice device,
                                              VkPhysicalDeviceMemoryProperties *memory) {
    next.GetPhysicalDeviceMemoryProperties(device, memory);
    if (pretended("discrete", 0))
        *memory = (VkPhysicalDeviceMemoryProperties){
            2,
            {{VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT, 0},
             {VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 1}},
            2,
            {{UINT64_C(8) << 30, 0}, {UINT64_C(4) << 30, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT}}};
}

static void GetPhysicalDeviceMemoryProperties2(VkPhysicalDevice device,
                                               VkPhysicalDeviceMemoryProperties2 *all) {
    next.GetPhysicalDeviceMemoryProperties2(device, all);
    GetPhysicalDeviceMemoryProperties(device, &all->memoryProperties);
}

// ---- Memory and pipelines ----

static void GetBufferMemoryRequirements(VkDevice device, VkBuffer buffer, VkMemoryRequirements *needs) {
    next.GetBufferMemoryRequirements(device, buffer, needs);
    needs->memoryTypeBits |= pretended("discrete", 0) ? 3 : 0;
}

static VkResult AllocateMemory(VkDevice device, const VkMemoryAllocateInfo *given,
                               const VkAllocationCallbacks *callbacks, VkDeviceMemory *memory) {
    if (allocated + given->allocationSize > pretended("memory", UINT64_MAX))
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    allocated += given->allocationSize;
    bool imports = find_in_chain(given, VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT);
    note(imports ? "import" : "allocate", given->allocationSize, given->memoryTypeIndex);
    VkMemoryAllocateInfo wanted = *given;
    wanted.memoryTypeIndex = 0;
    return next.AllocateMemory(device, &wanted, callbacks, memory);
}

static VkResult CreateShaderModule(VkDevice device, const VkShaderModuleCreateInfo *wanted,
                                   const VkAllocationCallbacks *callbacks, VkShaderModule *module) {
    enum { HEADER_WORDS = 5, OP_CAPABILITY = 2 << 16 | 17 };
    for (const uint32_t *word = wanted->pCode + HEADER_WORDS; *word == OP_CAPABILITY; word += 2)
        note("capability", word[1], 0);
    return next.CreateShaderModule(device, wanted, callbacks, module);
}

static VkResult CreatePipelineCache(VkDevice device, const VkPipelineCacheCreateInfo *wanted,
                                    const VkAllocationCallbacks *callbacks, VkPipelineCache *cache) {
    note("cache", wanted->initialDataSize, 0);
    return next.CreatePipelineCache(device, wanted, callbacks, cache);
}

static VkResult CreateComputePipelines(VkDevice device, VkPipelineCache cache, uint32_t count,
                                       const VkComputePipelineCreateInfo *wanted,
                                       const VkAllocationCallbacks *callbacks, VkPipeline *pipelines) {
    const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo *size = find_in_chain(
        &wanted->stage, VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO);
    note("pipeline", size ? size->requiredSubgroupSize : 0, cache != VK_NULL_HANDLE);
    return next.CreateComputePipelines(device, cache, count, wanted, callbacks, pipelines);
}

// ---- Work ----

static batch *batch_of(VkCommandBuffer handle) {
    size_t slot = (uintptr_t)handle / 16 % COUNT_OF(batches);
    while (batches[slot].handle && batches[slot].handle != handle)
        slot = (slot + 1) % COUNT_OF(batches);
    batches[slot].handle = handle;
    return &batches[slot];
}

static VkResult BeginCommandBuffer(VkCommandBuffer commands, const VkCommandBufferBeginInfo *begin) {
    *batch_of(commands) = (batch){commands};
    return next.BeginCommandBuffer(commands, begin);
}

static void CmdDispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
    batch_of(commands)->groups += (uint64_t)x * y * z;
    next.CmdDispatch(commands, x, y, z);
}

static void CmdPipelineBarrier(VkCommandBuffer commands, VkPipelineStageFlags from, VkPipelineStageFlags to,
                               VkDependencyFlags flags, uint32_t count, const VkMemoryBarrier *barriers,
                               uint32_t buffer_count, const VkBufferMemoryBarrier *buffers,
                               uint32_t image_count, const VkImageMemoryBarrier *images) {
    if (!pretended("careless", 0))
        next.CmdPipelineBarrier(commands, from, to, flags, count, barriers, buffer_count, buffers,
                                image_count, images);
}

// As on hardware, the submission that loses the device is accepted, and the next call tells.
static VkResult QueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo *given, VkFence fence) {
    if (lost) {
        next.QueueWaitIdle(queue);
        return VK_ERROR_DEVICE_LOST;
    }
    uint64_t groups = 0, repeats = 0;
    for (const VkSubmitInfo *one = given; one < given + count; one++)
        for (uint32_t i = 0; i < one->commandBufferCount; i++) {
            groups += batch_of(one->pCommandBuffers[i])->groups;
            repeats = batch_of(one->pCommandBuffers[i])->submissions++;
        }
    note("submit", groups, repeats);
    note("queued", ++queued, 0);
    uint64_t fatal = pretended("lose", UINT64_MAX);
    lost = ++submissions == fatal || (submissions > fatal && pretended("doomed", 0));
    return lost ? VK_SUCCESS : next.QueueSubmit(queue, count, given, fence);
}

static VkResult QueueWaitIdle(VkQueue queue) {
    VkResult result = next.QueueWaitIdle(queue);
    queued = 0;
    return lost ? VK_ERROR_DEVICE_LOST : result;
}

// ---- Joining the loader's chain ----

static VkResult CreateInstance(const VkInstanceCreateInfo *wanted, const VkAllocationCallbacks *callbacks,
                               VkInstance *instance) {
    VkLayerInstanceCreateInfo *link = find_in_chain(wanted, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO);
    while (link->function != VK_LAYER_LINK_INFO)
        link = find_in_chain(link->pNext, link->sType);
    next.GetInstanceProcAddr = link->u.pLayerInfo->pfnNextGetInstanceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    VkResult result = ((PFN_vkCreateInstance)next.GetInstanceProcAddr(NULL, "vkCreateInstance"))(
        wanted, callbacks, instance);
    if (result != VK_SUCCESS)
        return result;
#define FIND_IN_INSTANCE(name) next.name = (PFN_vk##name)next.GetInstanceProcAddr(*instance, "vk" #name);
    INSTANCE_HOOKS(FIND_IN_INSTANCE)
    FIND_IN_INSTANCE(CreateDevice)
    return result;
}

static VkResult CreateDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo *wanted,
                             const VkAllocationCallbacks *callbacks, VkDevice *device) {
    VkLayerDeviceCreateInfo *link = find_in_chain(wanted, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO);
    while (link->function != VK_LAYER_LINK_INFO)
        link = find_in_chain(link->pNext, link->sType);
    next.GetDeviceProcAddr = link->u.pLayerInfo->pfnNextGetDeviceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    VkResult result = next.CreateDevice(physical, wanted, callbacks, device);
    if (result != VK_SUCCESS)
        return result;
#define FIND_IN_DEVICE(name) next.name = (PFN_vk##name)next.GetDeviceProcAddr(*device, "vk" #name);
    DEVICE_HOOKS(FIND_IN_DEVICE)
    note("device", wanted->enabledExtensionCount, 0);
    lost = false;
    return result;
}

#define HOOK(hook)                                                                                           \
    if (strcmp(name, "vk" #hook) == 0)                                                                       \
        return (PFN_vkVoidFunction)(hook);

static PFN_vkVoidFunction GetDeviceProcAddr(VkDevice device, const char *name) {
    HOOK(GetDeviceProcAddr)
    DEVICE_HOOKS(HOOK)
    return next.GetDeviceProcAddr(device, name);
}

static PFN_vkVoidFunction GetInstanceProcAddr(VkInstance instance, const char *name) {
    HOOK(GetInstanceProcAddr)
    HOOK(CreateInstance)
    HOOK(CreateDevice)
    INSTANCE_HOOKS(HOOK)
    return next.GetInstanceProcAddr(instance, name);
}

HONE_API VkResult vkNegotiateLoaderLayerInterfaceVersion(VkNegotiateLayerInterface *pVersionStruct) {
    pVersionStruct->loaderLayerInterfaceVersion = 2;
    pVersionStruct->pfnGetInstanceProcAddr = GetInstanceProcAddr;
    pVersionStruct->pfnGetDeviceProcAddr = GetDeviceProcAddr;
    return VK_SUCCESS;
}
