// The SPIR-V that is built into the plugin.
#pragma once

#include "plugins/gpu/device.h"

typedef struct vulkan_shader {
    const char *kernel;
    bool extended;
    const uint32_t *words;
    size_t bytes;
} vulkan_shader;

// NULL where the build's glslc could not compile it.
const vulkan_shader *vulkan_find_shader(const gpu_kernel *kernel, bool extended);

// The gpu_feature bits that some kernel needs, and whose kernels were all built.
uint32_t vulkan_built_features(void);

// Changes when any shader does.
uint64_t vulkan_shaders_hash(void);
