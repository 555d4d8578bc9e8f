// Reverse-mode differentiation, with recomputation.
//
// The forward steps come first. Then each node between a trained array and a loss gets a backward
// step, in reverse order. A value that was dropped after the forward pass is computed again, into a
// new buffer, just before the first backward step that reads it.
#include "schedule.h"

typedef struct value_state {
    bool trained_from; // a trained array affects it
    bool reaches_loss;
    bool consumed;
    bool leaves_block;
    bool saved; // a backward step reads it
    bool dropped;
    int first;    // its buffer in the forward pass
    int current;  // the buffer that holds it now, if any
    int gradient; // zero until something has written it
} value_state;

typedef struct sweep {
    schedule *out;
    const hone_graph *graph;
    value_state *values; // the first, for "absent", is never trained and has no buffer
    LIST(const node *) pending;
    int last_recomputed_block;
    hone_error *error;
} sweep;

static uint64_t bits(uint64_t mask, int first_slot) {
    return mask << first_slot;
}

static bool is_loss(const node *self) {
    return self->op->flags & HONE_OP_LOSS;
}

static bool has_trained_input(const sweep *self, const node *at) {
    for (int i = 0; i < HONE_MAX_INPUTS; i++)
        if (self->values[at->input[i]].trained_from)
            return true;
    return false;
}

static bool reaches_loss(const sweep *self, const node *at) {
    for (int i = 0; i < HONE_MAX_OUTPUTS; i++)
        if (at->output[i] && self->values[at->output[i]].reaches_loss)
            return true;
    return is_loss(at);
}

static bool needs_backward(const sweep *self, const node *at) {
    return has_trained_input(self, at) && reaches_loss(self, at);
}

static void mark_uses(sweep *self) {
    const hone_graph *graph = self->graph;
    for (size_t v = 0; v < graph->values.count; v++)
        self->values[v].trained_from = graph->values.items[v].gradient;
    for (size_t n = 0; n < graph->nodes.count; n++) {
        const node *at = &graph->nodes.items[n];
        bool trained = has_trained_input(self, at) && !is_loss(at);
        for (int i = 0; i < HONE_MAX_OUTPUTS; i++)
            self->values[at->output[i]].trained_from = trained && at->output[i];
    }
    for (size_t n = graph->nodes.count; n-- > 0;) {
        const node *at = &graph->nodes.items[n];
        bool reaches = reaches_loss(self, at);
        bool saves = needs_backward(self, at) && !is_loss(at);
        for (int i = 0; i < HONE_MAX_INPUTS; i++) {
            value_state *input = &self->values[at->input[i]];
            int producer = graph->values.items[at->input[i]].producer;
            input->consumed = true;
            input->reaches_loss |= reaches;
            input->saved |= saves && at->op->saved_inputs & HONE_SLOT(i);
            input->leaves_block |= producer != NO_NODE && graph->nodes.items[producer].block != at->block;
        }
        for (int i = 0; i < HONE_MAX_OUTPUTS; i++)
            self->values[at->output[i]].saved |= saves && at->op->saved_outputs & HONE_SLOT(i);
    }
}

// A gradient that cannot be formed is an error, never a zero.
static bool check_differentiable(const sweep *self) {
    const node *mutating = NULL;
    bool trains = false;
    for (size_t n = 0; n < self->graph->nodes.count; n++) {
        const node *at = &self->graph->nodes.items[n];
        mutating = at->op->mutated ? at : mutating;
        if (!needs_backward(self, at))
            continue;
        trains = true;
        for (int i = 0; i < HONE_MAX_INPUTS; i++)
            if (self->values[at->input[i]].trained_from && !(at->op->differentiable & HONE_SLOT(i)))
                return HONE_FAIL(self->error, HONE_UNSUPPORTED, "op %s has no gradient for its input %d",
                                 at->op->name, i);
    }
    return !trains || !mutating ||
           HONE_FAIL(self->error, HONE_UNSUPPORTED,
                     "op %s changes an array in place, so it needs a graph with no backward pass",
                     mutating->op->name);
}

// True if computing the node again keeps nothing alive that would not be anyway.
static bool inputs_are_at_hand(const sweep *self, const node *at) {
    for (int i = 0; i < HONE_MAX_INPUTS; i++) {
        const value_state *input = &self->values[at->input[i]];
        if (self->graph->values.items[at->input[i]].producer != NO_NODE && !input->saved && !input->dropped)
            return false;
    }
    return true;
}

// Values that leave their block are kept, which bounds each recomputation to one block, or to a pair. So
// are those that exist only for the backward: they are small, and would cost their whole op again.
static void mark_dropped(sweep *self, const int recomputed[MAX_MEMORIES]) {
    const hone_graph *graph = self->graph;
    int blocks_seen[MAX_MEMORIES] = {0};
    for (size_t n = 0; n < graph->nodes.count; n++) {
        const node *at = &graph->nodes.items[n];
        int memory = graph->runtime->devices[at->device].memory;
        blocks_seen[memory] += !n || at->block != at[-1].block;
        bool again = blocks_seen[memory] <= recomputed[memory] ||
                     (at->op->flags & HONE_OP_CHEAP && inputs_are_at_hand(self, at));
        bool opens_pair = recomputed[memory] == RECOMPUTE_IN_PAIRS && blocks_seen[memory] % 2;
        for (int i = 0; i < HONE_MAX_OUTPUTS; i++) {
            value_state *output = &self->values[at->output[i]];
            output->dropped = at->output[i] && again && !is_loss(at) && output->consumed &&
                              (!output->leaves_block || opens_pair) &&
                              !graph->values.items[at->output[i]].exposed;
        }
    }
}

static bool add_buffer(sweep *self, hone_value number, hone_array *array, int *added) {
    *added = schedule_add_buffer(self->out, self->graph->values.items[number].shape, array, self->error);
    return *added;
}

static bool add_first_buffers(sweep *self, hone_array *const exposed[]) {
    for (hone_value v = 1; (size_t)v < self->graph->values.count; v++) {
        const value *given = &self->graph->values.items[v];
        value_state *state = &self->values[v];
        if (!add_buffer(self, v, given->array ? given->array : exposed[v], &state->first) ||
            (given->gradient && !add_buffer(self, v, given->gradient, &state->gradient)))
            return false;
        state->current = state->first;
        self->out->buffers.items[state->first].is_input = given->exposed && given->producer == NO_NODE;
    }
    return true;
}

// For a value that was dropped, this is good only for its shape.
static int buffer_of(const sweep *self, hone_value number) {
    const value_state *state = &self->values[number];
    return state->current ? state->current : state->first;
}

// A forward step on the node's operands as they are now.
static step step_for(const sweep *self, const node *at) {
    step made = {
        .node = at, .trains = needs_backward(self, at), .device = &self->graph->runtime->devices[at->device]};
    for (int i = 0; i < HONE_MAX_INPUTS; i++)
        made.operand[SLOT_INPUT + i] = buffer_of(self, at->input[i]);
    for (int i = 0; i < HONE_MAX_OUTPUTS; i++)
        made.operand[SLOT_OUTPUT + i] = buffer_of(self, at->output[i]);
    made.reads = bits(HONE_SLOT(HONE_MAX_INPUTS) - 1, SLOT_INPUT);
    made.writes = bits(HONE_SLOT(HONE_MAX_OUTPUTS) - 1, SLOT_OUTPUT) | bits(at->op->mutated, SLOT_INPUT);
    return made;
}

static bool is_missing(const sweep *self, hone_value number) {
    return number && !self->values[number].current;
}

static bool add_second_forward(sweep *self, const node *at) {
    step again = step_for(self, at);
    for (int i = 0; i < HONE_MAX_OUTPUTS; i++) {
        if (at->output[i] && !add_buffer(self, at->output[i], NULL, &again.operand[SLOT_OUTPUT + i]))
            return false;
        if (is_missing(self, at->output[i]))
            self->values[at->output[i]].current = again.operand[SLOT_OUTPUT + i];
    }
    if (!(at->op->flags & HONE_OP_CHEAP) && at->block != self->last_recomputed_block) {
        self->out->recomputed_blocks[at->device]++;
        self->last_recomputed_block = at->block;
    }
    return LIST_PUSH(&self->out->steps, again, self->error);
}

// Computes a dropped value again, after whichever of its own inputs are missing.
static bool recompute(sweep *self, hone_value wanted) {
    const hone_graph *graph = self->graph;
    while (is_missing(self, wanted) || self->pending.count) {
        if (is_missing(self, wanted) &&
            !LIST_PUSH(&self->pending, &graph->nodes.items[graph->values.items[wanted].producer],
                       self->error))
            return false;
        const node *at = self->pending.items[self->pending.count - 1];
        wanted = 0;
        for (int i = 0; i < HONE_MAX_INPUTS && !wanted; i++)
            wanted = is_missing(self, at->input[i]) ? at->input[i] : 0;
        if (wanted)
            continue;
        self->pending.count--;
        if (!add_second_forward(self, at))
            return false;
    }
    return true;
}

static bool feeds_twice(const node *at, int input) {
    for (int i = input + 1; i < HONE_MAX_INPUTS; i++)
        if (at->input[i] == at->input[input])
            return true;
    return false;
}

// The first step to produce a gradient overwrites it, and later ones add. A step that would do both
// at once finds it cleared instead.
static bool add_input_gradient(sweep *self, step *backward, int input) {
    hone_value number = backward->node->input[input];
    int *gradient = &self->values[number].gradient;
    bool adds = *gradient;
    if (!adds && !add_buffer(self, number, NULL, gradient))
        return false;
    if (!adds && feeds_twice(backward->node, input)) {
        step clear = {STEP_CLEAR, .device = backward->device, .operand[SLOT_OUTPUT] = *gradient,
                      .writes = bits(1, SLOT_OUTPUT)};
        if (!LIST_PUSH(&self->out->steps, clear, self->error))
            return false;
        adds = true;
    }
    backward->operand[SLOT_INPUT_GRADIENT + input] = *gradient;
    backward->writes |= bits(1, SLOT_INPUT_GRADIENT + input);
    if (adds)
        backward->reads |= bits(1, SLOT_INPUT_GRADIENT + input);
    return true;
}

// Turns a node's step into its backward, and adds it.
static bool add_backward(sweep *self, step backward) {
    const node *at = backward.node;
    backward.kind = STEP_BACKWARD;
    for (int i = 0; i < HONE_MAX_INPUTS; i++)
        if (self->values[at->input[i]].trained_from && !add_input_gradient(self, &backward, i))
            return false;
    return LIST_PUSH(&self->out->steps, backward, self->error);
}

static bool add_forward_pass(sweep *self) {
    for (size_t n = 0; n < self->graph->nodes.count; n++) {
        step forward = step_for(self, &self->graph->nodes.items[n]);
        bool fused = forward.trains && is_loss(forward.node);
        if (!(fused ? add_backward(self, forward) : LIST_PUSH(&self->out->steps, forward, self->error)))
            return false;
    }
    for (size_t v = 0; v < self->graph->values.count; v++)
        if (self->values[v].dropped)
            self->values[v].current = 0;
    return true;
}

static bool recompute_saved(sweep *self, const node *at) {
    bool ok = true;
    for (int i = 0; ok && i < HONE_MAX_INPUTS; i++)
        ok = !(at->op->saved_inputs & HONE_SLOT(i)) || recompute(self, at->input[i]);
    for (int i = 0; ok && i < HONE_MAX_OUTPUTS; i++)
        ok = !(at->op->saved_outputs & HONE_SLOT(i)) || recompute(self, at->output[i]);
    return ok;
}

static bool add_backward_pass(sweep *self) {
    for (size_t n = self->graph->nodes.count; n-- > 0;) {
        const node *at = &self->graph->nodes.items[n];
        if (is_loss(at) || !needs_backward(self, at))
            continue;
        if (!recompute_saved(self, at))
            return false;
        step backward = step_for(self, at);
        backward.writes = 0;
        backward.reads = bits(at->op->saved_inputs, SLOT_INPUT) | bits(at->op->saved_outputs, SLOT_OUTPUT);
        for (int i = 0; i < HONE_MAX_OUTPUTS; i++) {
            backward.operand[SLOT_OUTPUT_GRADIENT + i] = self->values[at->output[i]].gradient;
            backward.reads |= bits(1, SLOT_OUTPUT_GRADIENT + i);
        }
        if (!add_backward(self, backward))
            return false;
    }
    return true;
}

bool schedule_differentiate(schedule *out, const hone_graph *graph, hone_array *const exposed[],
                            const int recomputed[MAX_MEMORIES], hone_error *error) {
    sweep self = {out, graph, allocate(graph->values.count, sizeof(value_state), error),
                  .last_recomputed_block = -1, .error = error};
    if (!self.values)
        return false;
    mark_uses(&self);
    mark_dropped(&self, recomputed);
    bool ok = check_differentiable(&self) && add_first_buffers(&self, exposed) && add_forward_pass(&self) &&
              add_backward_pass(&self);
    free(self.values);
    free(self.pending.items);
    return ok;
}
