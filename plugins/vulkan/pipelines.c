// A pipeline for each variant of each kernel, and the one layout that they share.
#include "device.h"

#include "shaders.h"

// In the order of the constant_id numbers in shaders/dialect.h.
enum { THREADS, VARIANT, LANES, UNIT_M, UNIT_N, UNIT_K, CONSTANT_COUNT };

bool vulkan_pipelines_open(vulkan_device *self, hone_error *error) {
    const vulkan_api *vk = &self->vk;
    VkDescriptorSetLayoutBinding bindings[GPU_MOST_OPERANDS];
    for (uint32_t i = 0; i < GPU_MOST_OPERANDS; i++)
        bindings[i] = (VkDescriptorSetLayoutBinding){i, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1,
                                                     VK_SHADER_STAGE_COMPUTE_BIT};
    VkDescriptorSetLayoutCreateInfo set = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                           .bindingCount = GPU_MOST_OPERANDS, .pBindings = bindings};
    VkPushConstantRange pushed = {VK_SHADER_STAGE_COMPUTE_BIT, 0, VULKAN_PUSH_BYTES};
    VkPipelineLayoutCreateInfo layout = {VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, .setLayoutCount = 1,
                                         .pSetLayouts = &self->set_layout, .pushConstantRangeCount = 1,
                                         .pPushConstantRanges = &pushed};
    const char *task = "describe the kernels";
    self->pipelines = allocate(gpu_kernel_count, sizeof *self->pipelines, error);
    return self->pipelines &&
           vulkan_succeeded(vk->CreateDescriptorSetLayout(self->handle, &set, NULL, &self->set_layout), task,
                            error) &&
           vulkan_succeeded(vk->CreatePipelineLayout(self->handle, &layout, NULL, &self->layout), task,
                            error) &&
           vulkan_cache_open(self, error);
}

void vulkan_forget_pipelines(vulkan_device *self) {
    for (size_t i = 0; self->pipelines && i < gpu_kernel_count; i++) {
        self->vk.DestroyPipeline(self->handle, self->pipelines[i], NULL);
        self->pipelines[i] = VK_NULL_HANDLE;
    }
}

void vulkan_pipelines_close(vulkan_device *self) {
    const vulkan_api *vk = &self->vk;
    vulkan_cache_save(self);
    vulkan_forget_pipelines(self);
    free(self->pipelines);
    vk->DestroyPipelineCache(self->handle, self->cache, NULL);
    vk->DestroyPipelineLayout(self->handle, self->layout, NULL);
    vk->DestroyDescriptorSetLayout(self->handle, self->set_layout, NULL);
}

// One, unless the kernel's groups are made of full subgroups.
static uint32_t lanes_for(const vulkan_hardware *hardware, const gpu_kernel *kernel) {
    if (kernel->needs & GPU_MATRIX_UNITS)
        return hardware->unit.lanes;
    uint32_t threads = kernel->threads;
    bool full = threads % hardware->lanes == 0 && threads / hardware->lanes <= hardware->most_subgroups;
    return full ? hardware->lanes : 1;
}

static VkResult specialize(vulkan_device *self, const gpu_kernel *kernel, VkShaderModule module,
                           VkPipeline *pipeline) {
    const vulkan_hardware *hardware = &self->hardware;
    uint32_t lanes = lanes_for(hardware, kernel);
    uint32_t values[CONSTANT_COUNT] = {
        [THREADS] = kernel->threads, [VARIANT] = kernel->variant, [LANES] = lanes,
        [UNIT_M] = hardware->unit.m, [UNIT_N] = hardware->unit.n, [UNIT_K] = hardware->unit.k};
    VkSpecializationMapEntry entries[CONSTANT_COUNT];
    for (uint32_t i = 0; i < CONSTANT_COUNT; i++)
        entries[i] = (VkSpecializationMapEntry){i, i * sizeof *values, sizeof *values};
    VkSpecializationInfo constants = {CONSTANT_COUNT, entries, sizeof values, values};
    VkPipelineShaderStageRequiredSubgroupSizeCreateInfo size = {
        VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO, NULL, lanes};
    VkComputePipelineCreateInfo wanted = {
        VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  lanes > 1 && hardware->sets_lanes ? &size : NULL,
                  lanes > 1 ? VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT : 0,
                  VK_SHADER_STAGE_COMPUTE_BIT, module, "main", &constants},
        .layout = self->layout};
    return self->vk.CreateComputePipelines(self->handle, self->cache, 1, &wanted, NULL, pipeline);
}

VkPipeline vulkan_pipeline(vulkan_device *self, const gpu_kernel *kernel, hone_error *error) {
    VkPipeline *pipeline = &self->pipelines[kernel - gpu_kernels];
    if (*pipeline)
        return *pipeline;
    const vulkan_shader *shader = vulkan_find_shader(kernel, self->hardware.extended);
    VkShaderModuleCreateInfo code = {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = shader->bytes,
                                     .pCode = shader->words};
    VkShaderModule module;
    VkResult result = self->vk.CreateShaderModule(self->handle, &code, NULL, &module);
    if (result == VK_SUCCESS) {
        result = specialize(self, kernel, module, pipeline);
        self->vk.DestroyShaderModule(self->handle, module, NULL);
    }
    if (result != VK_SUCCESS)
        hone_error_set(error, HONE_DEVICE, "the driver could not compile the kernel %s (Vulkan error %d); %s",
                       kernel->name, (int)result,
                       self->hardware.extended ? "try HONE_VULKAN_BASELINE=1" : "use --device cpu");
    return *pipeline;
}
