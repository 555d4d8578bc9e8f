#include "shaders.h"

#include "core/support/memory.h"
#include "plugins/vulkan/shader_table.h"
#include <xxhash.h>

const vulkan_shader *vulkan_find_shader(const gpu_kernel *kernel, bool extended) {
    for (const vulkan_shader *shader = shaders; shader < shaders + COUNT_OF(shaders); shader++)
        if (shader->extended == extended && strcmp(shader->kernel, kernel->name) == 0)
            return shader;
    return NULL;
}

uint32_t vulkan_built_features(void) {
    uint32_t needed = 0, missing = 0;
    for (const gpu_kernel *kernel = gpu_kernels; kernel < gpu_kernels + gpu_kernel_count; kernel++) {
        needed |= kernel->needs;
        missing |= vulkan_find_shader(kernel, true) ? 0 : kernel->needs;
    }
    return needed & ~missing;
}

uint64_t vulkan_shaders_hash(void) {
    uint64_t hash = 0;
    for (size_t i = 0; i < COUNT_OF(shaders); i++)
        hash = XXH3_64bits_withSeed(shaders[i].words, shaders[i].bytes, hash);
    return hash;
}
