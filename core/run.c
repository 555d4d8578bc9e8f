// Running a plan: directly the first time, and from captures after that where a device has them.
#include "plan.h"

#include "core/support/report.h"

static const device *device_of(const hone_plan *plan, const stretch *part) {
    return plan->schedule.steps.items[part->first].device;
}

void plan_release_captures(hone_plan *plan) {
    for (size_t i = 0; i < plan->stretches.count; i++) {
        stretch *part = &plan->stretches.items[i];
        const device *owner = device_of(plan, part);
        if (part->capture)
            owner->plugin->driver.release_capture(owner->handle, part->capture);
        part->capture = NULL;
    }
}

// Gives every buffer its address. Captures hold the old ones, so they go.
static bool bind(hone_plan *plan, hone_error *error) {
    schedule *self = &plan->schedule;
    hone_runtime *runtime = self->runtime;
    plan_release_captures(plan);
    for (int memory = 0; memory < MAX_MEMORIES; memory++)
        if (!arena_reserve(runtime, memory, self->arena_bytes[memory], error))
            return false;
    for (size_t i = 0; i < self->buffers.count; i++) {
        buffer *at = &self->buffers.items[i];
        if (at->memory == NO_MEMORY)
            continue;
        if (!at->array)
            at->tensor.address = arena_address(runtime, at->memory, at->offset);
        else if (!array_locate(at->array, at->memory, &at->tensor.address, error))
            return false;
    }
    for (size_t i = 0; i < self->steps.count; i++)
        plan->launches[i].scratch = self->buffers.items[self->steps.items[i].scratch].tensor.address;
    plan->bound = true;
    plan->arena_moves = runtime->arena_moves;
    return true;
}

static bool run_step(hone_plan *plan, size_t index, hone_error *error) {
    hone_runtime *runtime = plan->schedule.runtime;
    const step *at = &plan->schedule.steps.items[index];
    const buffer *from = &plan->schedule.buffers.items[at->operand[SLOT_INPUT]];
    const buffer *to = &plan->schedule.buffers.items[at->operand[SLOT_OUTPUT]];
    if (at->kernel)
        return (at->kind == STEP_BACKWARD ? at->kernel->backward : at->kernel->forward)(
            at->device->handle, &plan->launches[index], error);
    if (at->kind == STEP_CLEAR)
        return device_finish(at->device, error) &&
               memory_clear(runtime, to->memory, to->tensor.address, to->bytes, error);
    if (from->memory == HOST_MEMORY)
        return memory_upload(runtime, to->memory, to->tensor.address, hone_host_pointer(from->tensor.address),
                             to->bytes, error);
    return memory_download(runtime, from->memory, hone_host_pointer(to->tensor.address), from->tensor.address,
                           to->bytes, error);
}

static bool run_steps(hone_plan *plan, const stretch *part, hone_error *error) {
    for (size_t i = part->first; i < part->end; i++)
        if (!run_step(plan, i, error))
            return false;
    return true;
}

// Captured work has not run, so whatever fails here, running the stretch directly is still right.
static void try_capture(hone_plan *plan, stretch *part) {
    const device *owner = device_of(plan, part);
    const hone_driver *driver = &owner->plugin->driver;
    hone_error cause;
    hone_error later;
    if (driver->begin_capture(owner->handle, &cause)) {
        bool recorded = run_steps(plan, part, &cause);
        void *capture = driver->end_capture(owner->handle, recorded ? &cause : &later);
        if (recorded)
            part->capture = capture;
        else if (capture)
            driver->release_capture(owner->handle, capture);
    }
    plan->capture_failed = !part->capture;
    if (plan->capture_failed)
        report_note(&plan->schedule.runtime->registry.listener,
                    "%s:%d could not capture a plan, and runs it launch by launch: %s", owner->use.plugin,
                    owner->use.index, cause.message);
}

static bool run_stretch(hone_plan *plan, stretch *part, hone_error *error) {
    const device *owner = device_of(plan, part);
    if (owner->use.captures && plan->warm && !plan->capture_failed && !part->capture &&
        plan->schedule.steps.items[part->first].kernel)
        try_capture(plan, part);
    // A replay that fails may have run in part, so it is never tried again another way.
    return part->capture ? owner->plugin->driver.replay(owner->handle, part->capture, error)
                         : run_steps(plan, part, error);
}

bool plan_run_watched(hone_plan *plan, plan_watcher *watch, void *user, hone_error *error) {
    if ((!plan->bound || plan->arena_moves != plan->schedule.runtime->arena_moves) && !bind(plan, error))
        return false;
    for (size_t i = 0; i < plan->stretches.count; i++) {
        stretch *part = &plan->stretches.items[i];
        const device *owner = device_of(plan, part);
        // Devices meet only in host memory, and each is done with it before the next starts.
        bool hands_over = i + 1 == plan->stretches.count || device_of(plan, part + 1) != owner;
        if (run_stretch(plan, part, error) && (!watch || watch(user, part->end, owner, error)) &&
            (!hands_over || device_finish(owner, error)))
            continue;
        hone_error later;
        device_finish(owner, &later); // the caller may free what queued work still uses
        return HONE_FAIL(error, error->status, "%s:%d: %s", owner->use.plugin, owner->use.index,
                         error->message);
    }
    plan->warm = true;
    return true;
}

bool hone_plan_run(hone_plan *plan, hone_error *error) {
    return plan_run_watched(plan, NULL, NULL, error);
}
