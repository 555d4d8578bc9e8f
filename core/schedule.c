#include "schedule.h"

int schedule_add_buffer(schedule *self, hone_shape shape, hone_array *array, hone_error *error) {
    hone_tensor tensor = {sizeof tensor, shape};
    buffer added = {
        .tensor = tensor,
        .bare = tensor,
        .bytes = hone_shape_bytes(shape),
        .memory = array && !array->wrapped ? array->memory : NO_MEMORY,
        .array = array,
    };
    if (!self->buffers.count && !LIST_PUSH(&self->buffers, (buffer){.memory = NO_MEMORY}, error))
        return 0;
    return LIST_PUSH(&self->buffers, added, error) ? (int)self->buffers.count - 1 : 0;
}

void schedule_clear(schedule *self) {
    free(self->buffers.items);
    free(self->steps.items);
    *self = (schedule){.runtime = self->runtime, .precision = self->precision};
}

static void point_at_buffers(const schedule *self, const step *from, int first_slot, int count,
                             const hone_tensor *to[]) {
    for (int i = 0; i < count; i++) {
        int slot = first_slot + i;
        const buffer *operand = &self->buffers.items[from->operand[slot]];
        if (from->operand[slot])
            to[i] = (from->reads | from->writes) >> slot & 1 ? &operand->tensor : &operand->bare;
    }
}

hone_launch schedule_launch(const schedule *self, const step *kernel_step) {
    hone_precision asked = kernel_step->node->precision ? kernel_step->node->precision : self->precision;
    hone_launch launch = {
        .size = sizeof launch,
        .backward = kernel_step->kind == STEP_BACKWARD,
        .precision = asked ? asked : kernel_step->device->info.precision,
        .accumulate = (uint32_t)(kernel_step->reads >> SLOT_INPUT_GRADIENT),
    };
    memcpy(launch.attribute, kernel_step->node->attribute, sizeof launch.attribute);
    point_at_buffers(self, kernel_step, SLOT_INPUT, HONE_MAX_INPUTS, launch.input);
    point_at_buffers(self, kernel_step, SLOT_OUTPUT, HONE_MAX_OUTPUTS, launch.output);
    point_at_buffers(self, kernel_step, SLOT_OUTPUT_GRADIENT, HONE_MAX_OUTPUTS, launch.output_gradient);
    point_at_buffers(self, kernel_step, SLOT_INPUT_GRADIENT, HONE_MAX_INPUTS, launch.input_gradient);
    return launch;
}
