#include "graph.h"

#include <math.h>

hone_graph *hone_graph_new(hone_runtime *runtime, hone_error *error) {
    hone_graph *graph = allocate(1, sizeof *graph, error);
    if (!graph || !LIST_PUSH(&graph->values, (value){.producer = NO_NODE}, error)) {
        hone_graph_free(graph);
        return NULL;
    }
    graph->runtime = runtime;
    return graph;
}

void hone_graph_free(hone_graph *graph) {
    if (!graph)
        return;
    free(graph->values.items);
    free(graph->nodes.items);
    free(graph);
}

// Zero, and a number that is no value, give the value with no rows.
static value *value_at(const hone_graph *graph, hone_value number) {
    return &graph->values.items[number > 0 && (size_t)number < graph->values.count ? number : 0];
}

hone_shape hone_graph_shape(const hone_graph *graph, hone_value number) {
    return value_at(graph, number)->shape;
}

static hone_value add_value(hone_graph *graph, value added) {
    bool ok = !graph->failure.status && LIST_PUSH(&graph->values, added, &graph->failure);
    return ok ? (hone_value)graph->values.count - 1 : 0;
}

hone_value hone_graph_input(hone_graph *graph, hone_shape shape) {
    if (graph->failure.status || !shape_check(shape, &graph->failure))
        return 0;
    return add_value(graph, (value){.shape = shape, .producer = NO_NODE, .exposed = true});
}

static bool check_gradient(const hone_array *array, const hone_array *gradient, hone_error *error) {
    hone_shape a = array->shape;
    hone_shape b = gradient->shape;
    return (a.type == HONE_F32 && b.type == HONE_F32 && a.rows == b.rows && a.columns == b.columns &&
            !gradient->wrapped) ||
           HONE_FAIL(error, HONE_INVALID, "a trained array and its gradient must be F32 arrays of one shape");
}

hone_value hone_graph_array(hone_graph *graph, hone_array *array, hone_array *gradient) {
    if (graph->failure.status || !array || (gradient && !check_gradient(array, gradient, &graph->failure)))
        return 0;
    // One array is one value, so that the planner sees all its uses together.
    for (size_t i = 1; i < graph->values.count; i++)
        if (graph->values.items[i].array == array && graph->values.items[i].gradient == gradient)
            return (hone_value)i;
    return add_value(
        graph, (value){.shape = array->shape, .producer = NO_NODE, .array = array, .gradient = gradient});
}

bool node_within(const node *self, int input_count, int attribute_count) {
    for (int i = MAX(input_count, 0); i < HONE_MAX_INPUTS; i++)
        if (self->input[i])
            return false;
    for (int i = MAX(attribute_count, 0); i < HONE_MAX_ATTRIBUTES; i++)
        if (self->attribute[i] != 0)
            return false;
    return true;
}

static bool infer_outputs(const hone_graph *graph, const node *added, hone_shape output[],
                          hone_error *error) {
    const hone_op *op = added->op;
    if (!node_within(added, op->input_count, op->attribute_count))
        return HONE_FAIL(error, HONE_INVALID, "it was given an input or attribute that it does not have");
    for (int i = 0; i < op->attribute_count; i++)
        if (!isfinite(added->attribute[i]))
            return HONE_FAIL(error, HONE_INVALID, "attribute %d is not a finite number", i);
    const hone_shape *input[HONE_MAX_INPUTS] = {0};
    for (int i = 0; i < op->input_count; i++) {
        const value *operand = value_at(graph, added->input[i]);
        if (!added->input[i] && !(op->required & HONE_SLOT(i)))
            continue;
        if (!operand->shape.rows)
            return HONE_FAIL(error, HONE_INVALID, "input %d is missing", i);
        if (op->mutated & HONE_SLOT(i) && (!operand->array || operand->array->wrapped))
            return HONE_FAIL(error, HONE_INVALID,
                             "input %d is changed in place, so it must be a writable array", i);
        input[i] = &operand->shape;
    }
    bool ok = op->infer(input, added->attribute, output, error);
    for (int i = 0; ok && i < HONE_MAX_OUTPUTS; i++)
        ok = !output[i].rows || shape_check(output[i], error);
    return ok;
}

static bool add_node(hone_graph *graph, const hone_node *given, hone_error *error) {
    node added = {registry_op(&graph->runtime->registry, given->op), .precision = given->precision,
                  .block = graph->block, .device = graph->device};
    if (!added.op)
        return HONE_FAIL(error, HONE_UNSUPPORTED, "there is no op \"%s\"", given->op);
    memcpy(added.input, given->input, sizeof added.input);
    memcpy(added.attribute, given->attribute, sizeof added.attribute);
    hone_shape output[HONE_MAX_OUTPUTS] = {0};
    if (!infer_outputs(graph, &added, output, error))
        return HONE_FAIL(error, HONE_INVALID, "op %s: %s", given->op, error->message);
    int count = HONE_MAX_OUTPUTS;
    while (count > 1 && !output[count - 1].rows)
        count--;
    for (int i = 0; i < count; i++) {
        hone_value number =
            add_value(graph, (value){.shape = output[i], .producer = (int)graph->nodes.count});
        added.output[i] = output[i].rows ? number : 0;
    }
    return !error->status && LIST_PUSH(&graph->nodes, added, error);
}

hone_value hone_graph_add(hone_graph *graph, const hone_node *given) {
    hone_value first = (hone_value)graph->values.count;
    return !graph->failure.status && add_node(graph, given, &graph->failure) ? first : 0;
}

void hone_graph_output(hone_graph *graph, hone_value number) {
    value *output = value_at(graph, number);
    if (output->producer != NO_NODE && output->shape.rows)
        output->exposed = true;
    else if (!graph->failure.status)
        hone_error_set(&graph->failure, HONE_INVALID, "a graph's output must be an op's output");
}

void hone_graph_block(hone_graph *graph, int index) {
    if (!hone_runtime_device(graph->runtime, index) && !graph->failure.status)
        hone_error_set(&graph->failure, HONE_INVALID, "there is no device %d", index);
    graph->block++;
    graph->device = index;
}
