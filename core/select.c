// Choosing a kernel for each step.
#include "schedule.h"

#include "core/support/report.h"

// The first kernel of the step's device that takes it. If there is none, `why` says so.
static const hone_kernel *find_kernel(const schedule *self, const step *wanted, const char **why) {
    const plugin *owner = wanted->device->plugin;
    hone_launch launch = schedule_launch(self, wanted);
    *why = "has no kernel";
    for (size_t i = 0; i < owner->kernels.count; i++) {
        const hone_kernel *kernel = &owner->kernels.items[i];
        if (strcmp(kernel->op, wanted->node->op->name) != 0)
            continue;
        if (!node_within(wanted->node, kernel->input_count, kernel->attribute_count))
            *why = "has only an older kernel";
        else if (wanted->trains && !kernel->backward)
            *why = "has no backward kernel";
        else if (kernel->takes && !kernel->takes(wanted->device->handle, &launch))
            *why = "does not take these operands";
        else
            return kernel;
    }
    return NULL;
}

static bool tell_once(hone_runtime *runtime, device *asked, const hone_op *op, const char *why,
                      hone_error *error) {
    for (size_t i = 0; i < asked->lacking.count; i++)
        if (asked->lacking.items[i] == op)
            return true;
    report_note(&runtime->registry.listener, "%s:%d %s for %s, which runs on the CPU instead",
                asked->use.plugin, asked->use.index, why, op->name);
    return LIST_PUSH(&asked->lacking, op, error);
}

// A backward may rely on what only its own forward keeps, so all of a node's steps move together.
static bool select_kernel(schedule *self, step *wanted, hone_error *error) {
    device *asked = wanted->device, *cpu = self->runtime->cpu;
    const hone_op *op = wanted->node->op;
    const char *why;
    const char *why_not_cpu;
    wanted->kernel = find_kernel(self, wanted, &why);
    if (wanted->kernel)
        return true;
    for (step *at = self->steps.items; at < self->steps.items + self->steps.count; at++) {
        if (at->node != wanted->node)
            continue;
        at->device = cpu;
        at->kernel = cpu ? find_kernel(self, at, &why_not_cpu) : NULL;
        if (!at->kernel)
            return HONE_FAIL(error, HONE_UNSUPPORTED, "%s:%d %s for %s%s", asked->use.plugin,
                             asked->use.index, why, op->name,
                             cpu ? "" : ", and the CPU plugin is not installed");
    }
    return tell_once(self->runtime, asked, op, why, error);
}

static bool add_scratch(schedule *self, step *user, hone_error *error) {
    hone_launch launch = schedule_launch(self, user);
    size_t bytes =
        user->kernel->scratch_bytes ? user->kernel->scratch_bytes(user->device->handle, &launch) : 0;
    if (!bytes)
        return true;
    user->scratch = schedule_add_buffer(self, (hone_shape){HONE_F32, 1, (int64_t)(bytes / sizeof(float)) + 1},
                                        NULL, error);
    if (user->scratch)
        self->buffers.items[user->scratch].memory = user->device->memory;
    return user->scratch;
}

bool schedule_select_kernels(schedule *self, hone_error *error) {
    bool ok = true;
    for (size_t i = 0; ok && i < self->steps.count; i++)
        ok = !self->steps.items[i].node || select_kernel(self, &self->steps.items[i], error);
    for (size_t i = 0; ok && i < self->steps.count; i++)
        ok = !self->steps.items[i].node || add_scratch(self, &self->steps.items[i], error);
    return ok;
}
