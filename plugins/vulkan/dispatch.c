// A dispatch as commands: its operands' bindings, and its groups in pieces that each fit a submission.
#include "device.h"

#include "shaders/view_word.h"
#include <math.h>

enum { WIDEST_ACCESS = 16 };

// As in shaders/entry.comp.in.
typedef struct push_constants {
    uint32_t views[GPU_MOST_OPERANDS];
    uint32_t first_group;
    char parameters[GPU_MOST_PARAMETER_BYTES];
} push_constants;

_Static_assert(sizeof(push_constants) == VULKAN_PUSH_BYTES, "every device takes this much, and some no more");

// Returns the operand's word.
static uint32_t bind_operand(const vulkan_device *self, gpu_matrix operand, VkDescriptorBufferInfo *binding) {
    if (operand.rows <= 0 || !operand.address.buffer) {
        *binding =
            (VkDescriptorBufferInfo){self->placeholder->handle, self->placeholder->start, WIDEST_ACCESS};
        return operand.type << VIEW_TYPE_SHIFT;
    }
    const vulkan_buffer *buffer = operand.address.buffer;
    size_t before = operand.address.offset % VULKAN_ALIGNMENT;
    *binding = (VkDescriptorBufferInfo){buffer->handle, buffer->start + operand.address.offset - before,
                                        round_up(before + gpu_span(operand), WIDEST_ACCESS)};
    return before | operand.type << VIEW_TYPE_SHIFT | VIEW_PRESENT | (operand.adds ? VIEW_ADDS : 0);
}

static bool bind_operands(vulkan_device *self, int count, const gpu_matrix *operands, uint32_t *words,
                          VkDescriptorSet *set, hone_error *error) {
    if (!vulkan_new_descriptor_set(self, set, error))
        return false;
    VkDescriptorBufferInfo bindings[GPU_MOST_OPERANDS];
    VkWriteDescriptorSet writes[GPU_MOST_OPERANDS];
    for (int i = 0; i < count; i++) {
        words[i] = bind_operand(self, operands[i], &bindings[i]);
        writes[i] = (VkWriteDescriptorSet){VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                           .dstSet = *set,
                                           .dstBinding = i,
                                           .descriptorCount = 1,
                                           .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                           .pBufferInfo = &bindings[i]};
    }
    self->vk.UpdateDescriptorSets(self->handle, count, writes, 0, NULL);
    return true;
}

static double expected_seconds(const vulkan_device *self, const gpu_kernel *kernel,
                               const gpu_dispatch *dispatch) {
    double bytes = 0;
    for (int i = 0; i < kernel->operands; i++) {
        gpu_matrix operand = dispatch->operand[i];
        bytes += (double)hone_shape_bytes((hone_shape){operand.type, operand.rows, operand.columns});
    }
    double gain = kernel->needs & GPU_MATRIX_UNITS ? self->matrix_unit_gain : 1;
    return bytes / self->speed.bytes + dispatch->multiplications / (self->speed.multiplications * gain);
}

bool vulkan_dispatch(gpu_device *device, const gpu_kernel *kernel, const gpu_dispatch *dispatch,
                     hone_error *error) {
    vulkan_device *self = (vulkan_device *)device;
    const vulkan_api *vk = &self->vk;
    push_constants pushed = {0};
    memcpy(pushed.parameters, dispatch->parameters, dispatch->parameter_bytes);
    VkPipeline pipeline =
        vulkan_is_sound(self, error) ? vulkan_pipeline(self, kernel, error) : VK_NULL_HANDLE;
    VkDescriptorSet set;
    if (!pipeline || !bind_operands(self, kernel->operands, dispatch->operand, pushed.views, &set, error))
        return false;

    // Equal pieces, so that the last does not leave most of the device idle.
    double seconds = expected_seconds(self, kernel, dispatch);
    double groups = (double)dispatch->groups;
    double pieces = fmax(seconds / self->batch_seconds,
                         groups / self->hardware.properties.limits.maxComputeWorkGroupCount[0]);
    int64_t piece = (int64_t)fmax(ceil(groups / ceil(pieces)), 1);
    for (int64_t first = 0; first < dispatch->groups; first += piece) {
        uint32_t count = MIN(piece, dispatch->groups - first);
        VkCommandBuffer commands = vulkan_next_command(self, seconds * count / groups, error);
        if (!commands)
            return false;
        pushed.first_group = first;
        vk->CmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
        vk->CmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, self->layout, 0, 1, &set, 0,
                                  NULL);
        vk->CmdPushConstants(commands, self->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof pushed, &pushed);
        vk->CmdDispatch(commands, count, 1, 1);
    }
    return true;
}
