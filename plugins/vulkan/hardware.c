#include "hardware.h"

#include "plugins/gpu/kernels/interface.h"

enum { MOST_DEVICES = 64, MOST_QUEUE_FAMILIES = 32, MOST_UNIT_SHAPES = 256, PREFERRED_LANES = 32 };

// The shared memory that kernels on matrix units may assume.
enum { UNITS_SHARED_BYTES = 32768 };

static const char *const extension_names[VULKAN_EXTENSION_COUNT] = {
    [VULKAN_MEMORY_BUDGET] = VK_EXT_MEMORY_BUDGET_EXTENSION_NAME,
    [VULKAN_HOST_IMPORT] = VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME,
    [VULKAN_SUBGROUP_CONTROL] = VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME,
    [VULKAN_HALF_ARITHMETIC] = VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME,
    [VULKAN_INTEGER_DOT] = VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME,
    [VULKAN_MEMORY_MODEL] = VK_KHR_VULKAN_MEMORY_MODEL_EXTENSION_NAME,
    [VULKAN_MATRICES] = VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME,
};

static hone_device_kind kind_of(const VkPhysicalDeviceProperties *properties) {
    return properties->deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ? HONE_DEVICE_GPU
           : properties->deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU        ? HONE_DEVICE_SOFTWARE
                                                                          : HONE_DEVICE_INTEGRATED;
}

// A family without graphics shares the GPU with the display more politely.
static bool find_queue_family(const vulkan_api *vk, vulkan_hardware *self) {
    VkQueueFamilyProperties families[MOST_QUEUE_FAMILIES];
    uint32_t count = COUNT_OF(families);
    vk->GetPhysicalDeviceQueueFamilyProperties(self->handle, &count, families);
    bool found = false;
    for (uint32_t i = 0; i < count; i++) {
        VkQueueFlags flags = families[i].queueFlags;
        if (flags & VK_QUEUE_COMPUTE_BIT && (!found || !(flags & VK_QUEUE_GRAPHICS_BIT))) {
            self->queue_family = i;
            found = true;
        }
    }
    return found;
}

static bool select_device(const vulkan_api *vk, int index, vulkan_hardware *self, hone_error *error) {
    VkPhysicalDevice handles[MOST_DEVICES];
    uint32_t count = COUNT_OF(handles);
    if (!vulkan_succeeded(vk->EnumeratePhysicalDevices(vk->instance, &count, handles), "list devices", error))
        return false;
    int usable = 0;
    for (int kind = HONE_DEVICE_GPU; kind >= HONE_DEVICE_SOFTWARE; kind--)
        for (uint32_t i = 0; i < count; i++) {
            self->handle = handles[i];
            vk->GetPhysicalDeviceProperties(self->handle, &self->properties);
            if ((int)kind_of(&self->properties) == kind &&
                self->properties.apiVersion >= VK_API_VERSION_1_1 && find_queue_family(vk, self) &&
                usable++ == index)
                return true;
        }
    if (!usable)
        return HONE_FAIL(error, HONE_DEVICE, "no device with Vulkan 1.1 was found; check your GPU's driver");
    return HONE_FAIL(error, HONE_DEVICE, "the last Vulkan device is number %d", usable - 1);
}

static bool find_extensions(const vulkan_api *vk, vulkan_hardware *self, hone_error *error) {
    const char *task = "list extensions";
    uint32_t count = 0;
    bool ok = vulkan_succeeded(vk->EnumerateDeviceExtensionProperties(self->handle, NULL, &count, NULL), task,
                               error);
    VkExtensionProperties *listed = ok ? allocate(count, sizeof *listed, error) : NULL;
    ok =
        listed && vulkan_succeeded(vk->EnumerateDeviceExtensionProperties(self->handle, NULL, &count, listed),
                                   task, error);
    for (uint32_t i = 0; ok && i < count; i++)
        for (int known = 0; known < VULKAN_EXTENSION_COUNT; known++)
            self->has[known] |= strcmp(listed[i].extensionName, extension_names[known]) == 0;
    free(listed);
    return ok;
}

// Puts `next` in the chain of `head`, if the device knows its type.
static void chain(void *head, void *next, VkStructureType type, bool known) {
    if (!known)
        return;
    VkBaseOutStructure base;
    memcpy(&base, head, sizeof base);
    memcpy(next, &(VkBaseOutStructure){type, base.pNext}, sizeof base);
    base.pNext = next;
    memcpy(head, &base, sizeof base);
}

static void find_features(const vulkan_api *vk, vulkan_hardware *self) {
    VkPhysicalDeviceFeatures2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
    chain(&all, &self->storage, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES, true);
#define FEATURES(member, type, extension)                                                                    \
    chain(&self->storage, &self->member, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##type, self->has[extension])
    FEATURES(subgroups, SUBGROUP_SIZE_CONTROL_FEATURES, VULKAN_SUBGROUP_CONTROL);
    FEATURES(halves, SHADER_FLOAT16_INT8_FEATURES, VULKAN_HALF_ARITHMETIC);
    FEATURES(dot, SHADER_INTEGER_DOT_PRODUCT_FEATURES, VULKAN_INTEGER_DOT);
    FEATURES(model, VULKAN_MEMORY_MODEL_FEATURES, VULKAN_MEMORY_MODEL);
    FEATURES(matrices, COOPERATIVE_MATRIX_FEATURES_KHR, VULKAN_MATRICES);
    vk->GetPhysicalDeviceFeatures2(self->handle, &all);
    self->matrices.cooperativeMatrixRobustBufferAccess = VK_FALSE; // it would cost time
}

static void choose_lanes(vulkan_hardware *self, const VkPhysicalDeviceSubgroupProperties *usual,
                         const VkPhysicalDeviceSubgroupSizeControlProperties *range) {
    self->extended = self->storage.storageBuffer16BitAccess &&
                     usual->supportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT &&
                     usual->supportedStages & VK_SHADER_STAGE_COMPUTE_BIT;
    if (!self->extended || !self->subgroups.computeFullSubgroups)
        return;
    self->sets_lanes = self->subgroups.subgroupSizeControl &&
                       range->requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT;
    self->fewest_lanes = self->sets_lanes ? range->minSubgroupSize : usual->subgroupSize;
    self->most_lanes = self->sets_lanes ? range->maxSubgroupSize : usual->subgroupSize;
    self->lanes = MIN(MAX(PREFERRED_LANES, self->fewest_lanes), self->most_lanes);
    self->most_subgroups = self->sets_lanes ? range->maxComputeWorkgroupSubgroups : UINT32_MAX;
}

static bool is_unit_side(uint32_t size) {
    return size == 8 || size == 16;
}

static bool sums_halves_in_floats(const VkCooperativeMatrixPropertiesKHR *shape) {
    return shape->AType == VK_COMPONENT_TYPE_FLOAT16_NV && shape->BType == shape->AType &&
           shape->CType == VK_COMPONENT_TYPE_FLOAT32_NV && shape->ResultType == shape->CType &&
           shape->scope == VK_SCOPE_SUBGROUP_NV && !shape->saturatingAccumulation;
}

static bool can_use(const vulkan_hardware *self, vulkan_unit unit) {
    return is_unit_side(unit.m) && is_unit_side(unit.n) && is_unit_side(unit.k) &&
           unit.lanes >= self->fewest_lanes && unit.lanes <= self->most_lanes &&
           GROUP_THREADS / unit.lanes <= self->most_subgroups;
}

// The largest shape that the kernels can use. They give each lane eight of its sums.
static bool find_unit(const vulkan_api *vk, vulkan_hardware *self) {
    VkCooperativeMatrixPropertiesKHR shapes[MOST_UNIT_SHAPES];
    uint32_t count = COUNT_OF(shapes);
    for (uint32_t i = 0; i < count; i++)
        shapes[i] = (VkCooperativeMatrixPropertiesKHR){VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR};
    if (vk->GetPhysicalDeviceCooperativeMatrixPropertiesKHR(self->handle, &count, shapes) < VK_SUCCESS)
        return false;
    for (const VkCooperativeMatrixPropertiesKHR *at = shapes; at < shapes + count; at++) {
        vulkan_unit unit = {at->MSize, at->NSize, at->KSize, at->MSize * at->NSize / 8};
        if (sums_halves_in_floats(at) && can_use(self, unit) &&
            unit.lanes * unit.k > self->unit.lanes * self->unit.k)
            self->unit = unit;
    }
    return self->unit.lanes;
}

static uint32_t kernel_features(const vulkan_api *vk, vulkan_hardware *self, bool fast_dot) {
    if (!self->extended)
        return 0;
    bool units =
        self->matrices.cooperativeMatrix && self->model.vulkanMemoryModel && self->halves.shaderFloat16 &&
        self->properties.limits.maxComputeSharedMemorySize >= UNITS_SHARED_BYTES && find_unit(vk, self);
    return (units ? GPU_MATRIX_UNITS : 0) | (self->halves.shaderFloat16 ? GPU_HALF_ARITHMETIC : 0) |
           (self->dot.shaderIntegerDotProduct && fast_dot ? GPU_INTEGER_DOT : 0);
}

static void read_properties(const vulkan_api *vk, vulkan_hardware *self, hone_device_info *info) {
    VkPhysicalDeviceProperties2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
    VkPhysicalDeviceIDProperties identity = {0};
    VkPhysicalDeviceMaintenance3Properties sizes = {0};
    VkPhysicalDeviceSubgroupProperties subgroups = {0};
    VkPhysicalDeviceSubgroupSizeControlProperties range = {0};
    VkPhysicalDeviceShaderIntegerDotProductProperties dot = {0};
    VkPhysicalDeviceExternalMemoryHostPropertiesEXT import = {0};
#define PROPERTIES(name, type, known) chain(&all, &(name), VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##type, known)
    PROPERTIES(identity, ID_PROPERTIES, true);
    PROPERTIES(sizes, MAINTENANCE_3_PROPERTIES, true);
    PROPERTIES(subgroups, SUBGROUP_PROPERTIES, true);
    PROPERTIES(range, SUBGROUP_SIZE_CONTROL_PROPERTIES, self->has[VULKAN_SUBGROUP_CONTROL]);
    PROPERTIES(dot, SHADER_INTEGER_DOT_PRODUCT_PROPERTIES, self->has[VULKAN_INTEGER_DOT]);
    PROPERTIES(import, EXTERNAL_MEMORY_HOST_PROPERTIES_EXT, self->has[VULKAN_HOST_IMPORT]);
    vk->GetPhysicalDeviceProperties2(self->handle, &all);

    info->kind = kind_of(&self->properties);
    // Drivers that allow larger allocations still keep a buffer under 4 GiB.
    info->largest_buffer = self->largest_buffer = MIN(sizes.maxMemoryAllocationSize, UINT64_C(4094) << 20);
    memcpy(info->uuid, identity.deviceUUID, sizeof info->uuid);
    snprintf(info->name, sizeof info->name, "%.127s", self->properties.deviceName);
    self->import_alignment = import.minImportedHostPointerAlignment;
    choose_lanes(self, &subgroups, &range);
    // A software device is there to test every path, fast or not.
    self->features = kernel_features(
        vk, self, dot.integerDotProduct4x8BitPackedSignedAccelerated || info->kind == HONE_DEVICE_SOFTWARE);
}

uint32_t vulkan_main_heap(const VkPhysicalDeviceMemoryProperties *memory) {
    uint32_t best = 0;
    VkDeviceSize largest = 0;
    for (uint32_t i = 0; i < memory->memoryHeapCount; i++) {
        const VkMemoryHeap *heap = &memory->memoryHeaps[i];
        if (heap->flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT && heap->size > largest) {
            best = i;
            largest = heap->size;
        }
    }
    return best;
}

static void read_memory(const vulkan_api *vk, vulkan_hardware *self, hone_device_info *info) {
    VkPhysicalDeviceMemoryProperties2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2};
    VkPhysicalDeviceMemoryBudgetPropertiesEXT budget = {0};
    PROPERTIES(budget, MEMORY_BUDGET_PROPERTIES_EXT, self->has[VULKAN_MEMORY_BUDGET]);
    vk->GetPhysicalDeviceMemoryProperties2(self->handle, &all);
    self->memory = all.memoryProperties;
    uint32_t heap = vulkan_main_heap(&self->memory);
    info->memory_bytes = self->memory.memoryHeaps[heap].size;
    info->free_bytes = budget.heapBudget[heap] - MIN(budget.heapBudget[heap], budget.heapUsage[heap]);
}

bool vulkan_find_hardware(const vulkan_api *vk, int index, bool baseline, vulkan_hardware *self,
                          hone_device_info *info, hone_error *error) {
    *self = (vulkan_hardware){.lanes = 1};
    if (!select_device(vk, index, self, error) || (!baseline && !find_extensions(vk, self, error)))
        return false;
    if (!baseline)
        find_features(vk, self);
    read_properties(vk, self, info);
    read_memory(vk, self, info);
    return true;
}

bool vulkan_create_device(const vulkan_api *vk, const vulkan_hardware *self, VkDevice *device,
                          hone_error *error) {
    uint32_t bindings = self->properties.limits.maxPerStageDescriptorStorageBuffers;
    if (bindings < GPU_MOST_OPERANDS)
        return HONE_FAIL(error, HONE_UNSUPPORTED,
                         "it gives a shader %u storage buffers, and hone needs %d; use --device cpu",
                         bindings, GPU_MOST_OPERANDS);
    const char *names[VULKAN_EXTENSION_COUNT];
    uint32_t count = 0;
    for (int i = 0; i < VULKAN_EXTENSION_COUNT; i++)
        if (self->has[i])
            names[count++] = extension_names[i];
    VkDeviceQueueCreateInfo queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                     .queueFamilyIndex = self->queue_family, .queueCount = 1,
                                     .pQueuePriorities = &(float){0.5F}};
    VkDeviceCreateInfo wanted = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                 self->extended ? &self->storage : NULL,
                                 .queueCreateInfoCount = 1,
                                 .pQueueCreateInfos = &queue,
                                 .enabledExtensionCount = count,
                                 .ppEnabledExtensionNames = names};
    return vulkan_succeeded(vk->CreateDevice(self->handle, &wanted, NULL, device), "open the device", error);
}
