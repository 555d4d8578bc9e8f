// Sums over the ranks of a team, overlapped with the plan that produces them.
#include "plan.h"

#include <hone/team.h>

// Parts are large enough to use a network's bandwidth, and many enough that the last is short.
enum { LEAST_PART_BYTES = 1 << 20, MOST_PARTS = 16 };

typedef struct part {
    hone_array *array;
    size_t offset;
    size_t bytes;
    size_t steps_needed; // of the plan, before it is final
    void *staged;        // a copy in host memory, for an array that is elsewhere
} part;

typedef struct exchange {
    hone_runtime *runtime;
    LIST(part) parts;
    size_t sent;
} exchange;

bool team_join(hone_runtime *runtime, const cJSON *config, hone_error *error) {
    const cJSON *name = cJSON_GetObjectItemCaseSensitive(config, "team");
    if (!name)
        return true;
    if (!cJSON_IsString(name))
        return HONE_FAIL(error, HONE_INVALID, "\"team\" must name a plugin, such as \"mpi\"");
    const plugin *owner = registry_plugin(&runtime->registry, name->valuestring);
    if (!owner || !owner->collective.name)
        return HONE_FAIL(
            error, HONE_DEVICE,
            "several ranks need hone's \"%s\" plugin, which is not installed; `hone devices` lists what is",
            name->valuestring);
    runtime->collective = &owner->collective;
    runtime->group = owner->collective.join(&runtime->registry.team, error);
    return runtime->group;
}

void team_release(hone_runtime *runtime, bool together) {
    if (runtime->group)
        runtime->collective->leave(runtime->group, together);
    runtime->group = NULL;
}

void hone_team_leave(hone_runtime *runtime) {
    team_release(runtime, true);
}

const hone_team *hone_runtime_team(const hone_runtime *runtime) {
    return &runtime->registry.team;
}

static bool is_joined(const hone_runtime *runtime, hone_error *error) {
    return runtime->group || HONE_FAIL(error, HONE_INVALID, "this rank has left its team");
}

bool hone_team_sum(hone_runtime *runtime, double values[], size_t count, hone_error *error) {
    return runtime->registry.team.ranks == 1 ||
           (is_joined(runtime, error) &&
            runtime->collective->all_reduce(runtime->group, values, count, sizeof *values, error) &&
            runtime->collective->wait(runtime->group, error));
}

static size_t steps_until_final(const schedule *plan, const part *wanted) {
    size_t begin = wanted->array->offset + wanted->offset;
    size_t steps = 0;
    for (size_t i = 0; i < plan->buffers.count; i++) {
        const buffer *used = &plan->buffers.items[i];
        if (used->array && used->array->owner == wanted->array->owner &&
            used->array->offset < begin + wanted->bytes && begin < used->array->offset + used->bytes)
            steps = MAX(steps, (size_t)(used->last_step + 1));
    }
    return steps;
}

// The cuts depend on the array alone, since ranks run different plans or none.
static bool cut_array(exchange *self, const hone_plan *plan, hone_array *array, hone_error *error) {
    if (array->shape.type != HONE_F32 || array->wrapped)
        return HONE_FAIL(error, HONE_INVALID, "only writable F32 arrays can be summed over ranks");
    size_t end = hone_shape_bytes(array->shape);
    size_t most = MAX(round_up(end / MOST_PARTS, HONE_VIEW_ALIGNMENT), LEAST_PART_BYTES);
    while (end) {
        part next = {array, (end - 1) / most * most};
        next.bytes = end - next.offset;
        next.steps_needed = plan ? steps_until_final(&plan->schedule, &next) : 0;
        if (!LIST_PUSH(&self->parts, next, error))
            return false;
        end = next.offset;
    }
    return true;
}

static void *host_data(part *self, hone_error *error) {
    hone_address address;
    if (self->array->memory == HOST_MEMORY)
        return array_locate(self->array, HOST_MEMORY, &address, error)
                   ? (char *)address.buffer + address.offset + self->offset
                   : NULL;
    self->staged = allocate(self->bytes, 1, error);
    return self->staged && hone_array_read(self->array, self->offset, self->staged, self->bytes, error)
               ? self->staged
               : NULL;
}

static bool send_final_parts(void *user, size_t steps_queued, const device *busy, hone_error *error) {
    exchange *self = user;
    for (; self->sent < self->parts.count && self->parts.items[self->sent].steps_needed <= steps_queued;
         self->sent++) {
        part *next = &self->parts.items[self->sent];
        void *data = !busy || device_finish(busy, error) ? host_data(next, error) : NULL;
        if (!data || !self->runtime->collective->all_reduce(
                         self->runtime->group, data, next->bytes / sizeof(float), sizeof(float), error))
            return false;
    }
    return true;
}

bool hone_team_sum_arrays(hone_runtime *runtime, hone_plan *plan, hone_array *const arrays[], size_t count,
                          hone_error *error) {
    if (runtime->registry.team.ranks == 1)
        return !plan || hone_plan_run(plan, error);
    exchange self = {runtime};
    bool ok = is_joined(runtime, error);
    for (size_t i = 0; ok && i < count; i++)
        ok = cut_array(&self, plan, arrays[i], error);
    ok = ok &&
         (plan ? plan_run_watched(plan, send_final_parts, &self, error)
               : send_final_parts(&self, 0, NULL, error)) &&
         runtime->collective->wait(runtime->group, error);
    if (!ok)
        team_release(runtime, false); // the ranks are out of step, and queued sums must let go of the parts
    for (size_t i = 0; i < self.parts.count; i++) {
        const part *summed = &self.parts.items[i];
        ok = ok && (!summed->staged ||
                    hone_array_write(summed->array, summed->offset, summed->staged, summed->bytes, error));
        free(summed->staged);
    }
    free(self.parts.items);
    return ok;
}
