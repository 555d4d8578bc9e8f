// Memory by liveness: buffers whose steps do not overlap may share bytes. The largest is placed
// first, each at the lowest offset that is free for its whole life.
#include "schedule.h"

#include "core/support/report.h"

static void mark_use(buffer *used, int index) {
    if (used->first_step < 0)
        used->first_step = index;
    used->last_step = index;
}

static void mark_lives(schedule *self) {
    for (size_t i = 0; i < self->buffers.count; i++)
        self->buffers.items[i].first_step = -1;
    for (int index = 0; (size_t)index < self->steps.count; index++) {
        const step *at = &self->steps.items[index];
        mark_use(&self->buffers.items[at->scratch], index);
        for (int slot = 0; slot < SLOT_COUNT; slot++)
            if ((at->reads | at->writes) >> slot & 1)
                mark_use(&self->buffers.items[at->operand[slot]], index);
    }
}

static int larger_first(const void *left, const void *right) {
    const buffer *a = *(buffer *const *)left;
    const buffer *b = *(buffer *const *)right;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    return a < b ? -1 : 1;
}

// `placed` is in order of offset. No buffer may straddle two pieces of the arena.
static size_t lowest_free_offset(const buffer *wanted, buffer *const placed[], size_t count, size_t alignment,
                                 size_t piece) {
    size_t offset = 0;
    for (size_t i = 0; i < count && placed[i]->offset < offset + wanted->bytes; i++) {
        const buffer *other = placed[i];
        if (other->first_step > wanted->last_step || other->last_step < wanted->first_step)
            continue;
        offset = MAX(offset, round_up(other->offset + other->bytes, alignment));
        if (offset % piece + wanted->bytes > piece)
            offset = round_up(offset, piece);
    }
    return offset;
}

static bool lay_out_memory(schedule *self, int memory, buffer *order[], hone_error *error) {
    size_t alignment = memory_alignment(self->runtime, memory);
    size_t piece = memory_largest_buffer(self->runtime, memory);
    size_t count = 0;
    for (size_t i = 0; i < self->buffers.count; i++) {
        buffer *candidate = &self->buffers.items[i];
        if (candidate->memory != memory)
            continue;
        size_t bytes = candidate->array ? hone_shape_bytes(candidate->array->owner->shape) : candidate->bytes;
        if (bytes > piece)
            return HONE_FAIL(error, HONE_NO_MEMORY,
                             "a tensor of %s is larger than its device's largest buffer, %s",
                             size_text(bytes).text, size_text(piece).text);
        if (!candidate->array)
            order[count++] = candidate;
    }
    qsort(order, count, sizeof *order, larger_first);
    // The front of `order` holds what has been placed, sorted by offset.
    for (size_t placed = 0; placed < count; placed++) {
        buffer *next = order[placed];
        next->offset = lowest_free_offset(next, order, placed, alignment, piece);
        self->arena_bytes[memory] = MAX(self->arena_bytes[memory], next->offset + next->bytes);
        size_t i = placed;
        for (; i && order[i - 1]->offset > next->offset; i--)
            order[i] = order[i - 1];
        order[i] = next;
    }
    return true;
}

bool schedule_lay_out(schedule *self, hone_error *error) {
    buffer **order = allocate(self->buffers.count, sizeof *order, error);
    bool ok = order;
    mark_lives(self);
    for (int memory = 0; ok && memory <= self->runtime->device_count; memory++)
        ok = lay_out_memory(self, memory, order, error);
    free(order);
    return ok;
}
