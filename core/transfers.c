// Moving data between memories.
//
// A buffer lives in its array's memory, or else where the first step to touch it runs. A step that
// runs elsewhere works on a copy, which is fetched before the step reads it and sent home after the
// step writes it. That one rule serves models split over devices, ops that fall back to the CPU, and
// a plan's inputs and outputs.
#include "schedule.h"

typedef struct copy {
    int original;
    int buffer;
} copy;

typedef struct router {
    schedule *out;
    LIST(copy) copies; // those that still equal their originals
    hone_error *error;
} router;

static buffer *buffer_at(const router *self, int number) {
    return &self->out->buffers.items[number];
}

// Wrapped data needs no transfer: its array has a lasting copy in each memory that asks.
static int add_twin(router *self, int original, int memory) {
    const buffer *model = buffer_at(self, original);
    hone_array *array = model->array && model->array->wrapped ? model->array : NULL;
    int twin = schedule_add_buffer(self->out, model->tensor.shape, array, self->error);
    if (twin)
        buffer_at(self, twin)->memory = memory;
    return twin;
}

static bool add_hop(router *self, int from, int to) {
    int memory = MAX(buffer_at(self, from)->memory, buffer_at(self, to)->memory);
    step hop = {
        .kind = STEP_TRANSFER,
        .device = &self->out->runtime->devices[memory - 1],
        .operand = {[SLOT_INPUT] = from, [SLOT_OUTPUT] = to},
        .reads = UINT64_C(1) << SLOT_INPUT,
        .writes = UINT64_C(1) << SLOT_OUTPUT,
    };
    step_list *steps = &self->out->steps;
    if (!LIST_PUSH(steps, hop, self->error))
        return false;
    if (buffer_at(self, from)->is_input) { // these go first, so that the kernels are one stretch to capture
        memmove(steps->items + 1, steps->items, (steps->count - 1) * sizeof hop);
        steps->items[0] = hop;
    }
    return true;
}

// Plugins know nothing of each other, so between two devices data goes through the host.
static bool add_transfer(router *self, int from, int to) {
    if (buffer_at(self, from)->memory == HOST_MEMORY || buffer_at(self, to)->memory == HOST_MEMORY)
        return add_hop(self, from, to);
    int stop = add_twin(self, from, HOST_MEMORY);
    return stop && add_hop(self, from, stop) && add_hop(self, stop, to);
}

// Replaces an operand with a buffer in `memory`, which holds its data if `read`.
static bool bring(router *self, int *operand, int memory, bool read) {
    int original = *operand;
    buffer *home = buffer_at(self, original);
    if (home->memory == NO_MEMORY)
        home->memory = memory;
    if (home->memory == memory)
        return true;
    for (size_t i = 0; i < self->copies.count; i++) {
        *operand = self->copies.items[i].buffer;
        if (self->copies.items[i].original == original && buffer_at(self, *operand)->memory == memory)
            return true;
    }
    *operand = add_twin(self, original, memory);
    return *operand && LIST_PUSH(&self->copies, ((copy){original, *operand}), self->error) &&
           (!read || buffer_at(self, *operand)->array || add_transfer(self, original, *operand));
}

// Views of one array may overlap, so writing to one outdates the copies of all.
static void forget_copies(router *self, int written) {
    const hone_array *array = buffer_at(self, written)->array;
    for (size_t i = self->copies.count; i-- > 0;) {
        int original = self->copies.items[i].original;
        const hone_array *other = buffer_at(self, original)->array;
        if (original == written || (array && other && array->owner == other->owner))
            self->copies.items[i] = self->copies.items[--self->copies.count];
    }
}

static bool route(router *self, const step *given) {
    step local = *given;
    for (int slot = 0; slot < SLOT_COUNT; slot++)
        if (given->operand[slot] && (given->reads | given->writes) >> slot & 1 &&
            !bring(self, &local.operand[slot], given->device->memory, given->reads >> slot & 1))
            return false;
    if (!LIST_PUSH(&self->out->steps, local, self->error))
        return false;
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        if (!given->operand[slot] || !(given->writes >> slot & 1))
            continue;
        forget_copies(self, given->operand[slot]);
        if (local.operand[slot] != given->operand[slot] &&
            !add_transfer(self, local.operand[slot], given->operand[slot]))
            return false;
    }
    return true;
}

bool schedule_add_transfers(schedule *out, hone_error *error) {
    router self = {out, .error = error};
    step_list given = out->steps;
    out->steps = (step_list){0};
    bool ok = true;
    for (size_t i = 0; ok && i < given.count; i++)
        ok = route(&self, &given.items[i]);
    free(given.items);
    free(self.copies.items);
    return ok;
}
