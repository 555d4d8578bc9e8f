// Making a plan that fits its budget.
#include "plan.h"

#include "core/support/report.h"

typedef struct planner {
    hone_plan *plan;
    const hone_graph *graph;
    uint64_t budget;
    int recomputed[MAX_MEMORIES];
    hone_error *error;
} planner;

static bool expose_values(hone_plan *plan, const hone_graph *graph, hone_error *error) {
    plan->exposed = allocate(graph->values.count, sizeof *plan->exposed, error);
    if (!plan->exposed)
        return false;
    plan->value_count = graph->values.count;
    for (size_t v = 0; v < graph->values.count; v++) {
        hone_address address;
        if (!graph->values.items[v].exposed)
            continue;
        plan->exposed[v] = array_new(graph->runtime, HOST_MEMORY, graph->values.items[v].shape, error);
        if (!plan->exposed[v] || !array_locate(plan->exposed[v], HOST_MEMORY, &address, error))
            return false;
    }
    return true;
}

static bool build_schedule(planner *self) {
    schedule *made = &self->plan->schedule;
    schedule_clear(made);
    return schedule_differentiate(made, self->graph, self->plan->exposed, self->recomputed, self->error) &&
           schedule_select_kernels(made, self->error) && schedule_add_transfers(made, self->error) &&
           schedule_lay_out(made, self->error);
}

static bool is_used(const schedule *made, const hone_array *array, int memory) {
    for (size_t i = 0; i < made->buffers.count; i++)
        if (made->buffers.items[i].array == array && made->buffers.items[i].memory == memory)
            return true;
    return false;
}

static uint64_t array_bytes(const hone_plan *plan, int memory) {
    const schedule *made = &plan->schedule;
    const hone_runtime *runtime = made->runtime;
    uint64_t bytes = 0;
    for (size_t i = 0; i < runtime->arrays.count; i++) {
        const hone_array *array = runtime->arrays.items[i];
        if (array->wrapped ? is_used(made, array, memory) : array->memory == memory)
            bytes += hone_shape_bytes(array->shape);
    }
    for (size_t v = 0; memory == HOST_MEMORY && v < plan->value_count; v++)
        bytes += plan->exposed[v] ? hone_shape_bytes(plan->exposed[v]->shape) : 0;
    return bytes;
}

static int count_blocks(const hone_graph *graph, int memory) {
    int blocks = 0;
    for (size_t n = 0; n < graph->nodes.count; n++) {
        const node *at = &graph->nodes.items[n];
        blocks += graph->runtime->devices[at->device].memory == memory && (!n || at->block != at[-1].block);
    }
    return blocks;
}

// The last resort, after every block has been recomputed singly.
static bool fit_in_pairs(planner *self, const device *user, uint64_t arrays, uint64_t budget) {
    uint64_t singly = self->plan->schedule.arena_bytes[user->memory];
    self->recomputed[user->memory] = RECOMPUTE_IN_PAIRS;
    if (!build_schedule(self))
        return false;
    uint64_t least = MIN(singly, self->plan->schedule.arena_bytes[user->memory]);
    return arrays + least <= budget ||
           HONE_FAIL(self->error, HONE_NO_MEMORY,
                     "this needs at least %s on %s:%d (%s of weights and state, %s to work in), and has %s",
                     size_text(arrays + least).text, user->use.plugin, user->use.index,
                     size_text(arrays).text, size_text(least).text, size_text(budget).text);
}

// Recomputes the fewest of a memory's blocks that bring it within the budget and, if that can be done, within
// what other programs have left free. Only the budget refuses a plan, so no result depends on what is free.
static bool fit_memory(planner *self, const device *user) {
    const schedule *made = &self->plan->schedule;
    int memory = user->memory;
    bool given = self->budget && memory == made->runtime->devices[0].memory;
    uint64_t budget = given ? self->budget : user->info.memory_bytes / 10 * 9;
    uint64_t aim = user->info.free_bytes ? MIN(budget, user->info.free_bytes / 20 * 19) : budget;
    uint64_t arrays = array_bytes(self->plan, memory);
    if (!budget || budget == UINT64_MAX || arrays + made->arena_bytes[memory] <= aim)
        return true;
    int too_few = 0;
    int enough = self->recomputed[memory] = count_blocks(self->graph, memory);
    if (!build_schedule(self))
        return false;
    if (arrays + made->arena_bytes[memory] > budget)
        return fit_in_pairs(self, user, arrays, budget);
    while (enough - too_few > 1) {
        int middle = self->recomputed[memory] = (too_few + enough) / 2;
        if (!build_schedule(self))
            return false;
        *(arrays + made->arena_bytes[memory] <= aim ? &enough : &too_few) = middle;
    }
    self->recomputed[memory] = enough;
    return build_schedule(self);
}

// In a team a stretch also ends with each block of the backward pass, whose gradients can then be sent.
static bool continues(const hone_runtime *runtime, const step *before, const step *next) {
    return before->kernel && next->kernel && before->device == next->device &&
           (runtime->registry.team.ranks == 1 || before->kind != STEP_BACKWARD ||
            before->node->block == next->node->block);
}

static bool write_launches(hone_plan *plan, hone_error *error) {
    schedule *made = &plan->schedule;
    plan->launches = allocate(made->steps.count, sizeof *plan->launches, error);
    if (!plan->launches)
        return false;
    for (size_t i = 0; i < made->steps.count; i++) {
        step *at = &made->steps.items[i];
        if (at->kernel) {
            plan->launches[i] = schedule_launch(made, at);
            plan->costs[at->device - made->runtime->devices].launches++;
        }
        if (i && continues(made->runtime, at - 1, at))
            plan->stretches.items[plan->stretches.count - 1].end++;
        else if (!LIST_PUSH(&plan->stretches, ((stretch){i, i + 1}), error))
            return false;
    }
    return true;
}

static bool make_plan(planner *self) {
    hone_plan *plan = self->plan;
    const hone_runtime *runtime = self->graph->runtime;
    if (!expose_values(plan, self->graph, self->error) || !build_schedule(self))
        return false;
    for (int i = 0; i < runtime->device_count; i++)
        if (!fit_memory(self, &runtime->devices[i]))
            return false;
    for (int i = 0; i < runtime->device_count; i++) {
        int memory = runtime->devices[i].memory;
        plan->costs[i] = (hone_plan_cost){
            .array_bytes = array_bytes(plan, memory),
            .working_bytes = plan->schedule.arena_bytes[memory],
            .recomputed_blocks = plan->schedule.recomputed_blocks[i],
        };
    }
    return write_launches(plan, self->error);
}

hone_plan *hone_plan_new(const hone_graph *graph, const hone_plan_options *options, hone_error *error) {
    if (graph->failure.status) {
        *error = graph->failure;
        return NULL;
    }
    hone_plan_options chosen;
    copy_sized(&chosen, sizeof chosen, options);
    hone_plan *plan = allocate(1, sizeof *plan, error);
    if (!plan)
        return NULL;
    plan->schedule = (schedule){graph->runtime, chosen.precision};
    graph->runtime->plans++;
    if (make_plan(&(planner){plan, graph, chosen.memory_budget, .error = error}))
        return plan;
    hone_plan_free(plan);
    return NULL;
}

void hone_plan_free(hone_plan *plan) {
    if (!plan)
        return;
    plan_release_captures(plan);
    plan->schedule.runtime->plans--;
    for (size_t v = 0; v < plan->value_count; v++)
        hone_array_free(plan->exposed[v]);
    schedule_clear(&plan->schedule);
    free(plan->exposed);
    free(plan->launches);
    free(plan->stretches.items);
    free(plan);
}

const hone_plan_cost *hone_plan_cost_on(const hone_plan *plan, int index) {
    return hone_runtime_device(plan->schedule.runtime, index) ? &plan->costs[index] : NULL;
}

void *hone_plan_data(hone_plan *plan, hone_value number) {
    const hone_array *array = number > 0 && (size_t)number < plan->value_count ? plan->exposed[number] : NULL;
    return array ? hone_host_pointer(array->addresses[HOST_MEMORY]) : NULL;
}
