// Gradients are reached as training reaches them. Each activation is a trained array, passed through
// "embed" to give it its type, and each output ends in a "head_loss". Both of those run on the CPU.
#include "trial.h"

#include "operands.h"
#include <hone/graph.h>

enum { VOCABULARY = 24 };

typedef struct builder {
    hone_runtime *runtime;
    hone_graph *graph;
    const check_variant *variant;
    random_stream random;
    LIST(hone_array *) arrays;
    hone_array *watched[HONE_MAX_INPUTS]; // each input's gradient, or the input where the op changes it
    hone_error *error;
    bool failed;
} builder;

// Zeros, without an operand.
static hone_array *add_array(builder *b, int device, hone_shape shape, const check_operand *operand) {
    bool ok = !b->failed && LIST_RESERVE(&b->arrays, b->arrays.count + 1, b->error);
    hone_array *array = ok ? hone_array_new(b->runtime, device, shape, b->error) : NULL;
    if (array)
        b->arrays.items[b->arrays.count++] = array;
    b->failed = !array;
    if (!array || !operand)
        return array;
    check_variant variant = *b->variant;
    variant.activations = shape.type;
    void *data = operand_make(&variant, operand, (random_stream){random_next(&b->random)}, b->error);
    b->failed = !data || !hone_array_write(array, 0, data, hone_shape_bytes(shape), b->error);
    free(data);
    return array;
}

static hone_value add_constant(builder *b, int device, check_operand operand) {
    return hone_graph_array(b->graph, add_array(b, device, operand_shape(b->variant, &operand), &operand),
                            NULL);
}

static int cpu_device(const hone_runtime *runtime) {
    int device = 0;
    while (hone_runtime_device(runtime, device + 1) &&
           hone_runtime_device(runtime, device)->info->kind != HONE_DEVICE_CPU)
        device++;
    return device;
}

static hone_value add_input(builder *b, int slot) {
    const check_operand *operand = &b->variant->base->input[slot];
    operand_role role = operand->role;
    hone_shape shape = operand_shape(b->variant, operand);
    if (b->variant->mode == MODE_FORWARD || (role != ROLE_ACTIVATIONS && role != ROLE_TRAINED)) {
        hone_array *array = add_array(b, 0, shape, operand);
        if (role == ROLE_CACHE || role == ROLE_STATE || role == ROLE_POSITIVE)
            b->watched[slot] = array;
        return hone_graph_array(b->graph, array, NULL);
    }
    int device = role == ROLE_TRAINED ? 0 : cpu_device(b->runtime);
    hone_shape floats = {HONE_F32, shape.rows, shape.columns};
    b->watched[slot] = add_array(b, device, floats, NULL);
    hone_value trained = hone_graph_array(b->graph, add_array(b, device, floats, operand), b->watched[slot]);
    if (role == ROLE_TRAINED)
        return trained;
    operand_run each_row[] = {{operand->rows, {0}, 1}, {0}};
    hone_value ids = add_constant(b, device, (check_operand){ROLE_RUNS, operand->rows, 1, 0, each_row});
    return hone_graph_add(b->graph, &(hone_node){"embed", {trained, ids}, {shape.type, 1}});
}

// Its weight is small, so that the gradient hardly depends on errors in the output.
static void add_loss(builder *b, hone_value output) {
    int device = cpu_device(b->runtime);
    hone_shape shape = hone_graph_shape(b->graph, output);
    int rows = (int)shape.rows;
    float spread = b->variant->base->gradient_spread != 0 ? b->variant->base->gradient_spread : 0.01F;
    hone_node node = {"head_loss", {output}};
    node.input[HONE_HEAD_LOSS_WEIGHT] =
        add_constant(b, device, (check_operand){ROLE_CONSTANT, VOCABULARY, (int)shape.columns, spread});
    node.input[HONE_HEAD_LOSS_TARGETS] =
        add_constant(b, device, (check_operand){ROLE_INDICES, rows, 1, VOCABULARY});
    node.input[HONE_HEAD_LOSS_SHARES] = add_constant(b, device, (check_operand){ROLE_POSITIVE, rows, 1});
    hone_graph_add(b->graph, &node);
}

// Returns the op's first output. An op that is in the graph twice adds to its inputs' gradients.
static hone_value build(builder *b) {
    const check_case *base = b->variant->base;
    int mode = (int)b->variant->mode;
    hone_node node = {base->op};
    memcpy(node.attribute, base->attribute, sizeof node.attribute);
    if (base->flags & CASE_OUTPUT_TYPE)
        node.attribute[0] = b->variant->activations;
    hone_graph_block(b->graph, cpu_device(b->runtime));
    for (int slot = 0; slot < HONE_MAX_INPUTS; slot++)
        if (base->input[slot].role != ROLE_ABSENT)
            node.input[slot] = add_input(b, slot);
    hone_value first = 0;
    for (int copy = 0; copy < MAX(mode, 1); copy++) {
        hone_graph_block(b->graph, 0);
        first = hone_graph_add(b->graph, &node);
        hone_graph_block(b->graph, cpu_device(b->runtime));
        for (int i = 0; i < base->outputs; i++) {
            hone_graph_output(b->graph, first + i);
            if (mode != MODE_FORWARD && !(base->flags & CASE_LOSS))
                add_loss(b, first + i);
        }
    }
    return first;
}

static void *add_result(trial *result, const char *kind, int slot, hone_shape shape, hone_error *error) {
    void *data = allocate(hone_shape_bytes(shape), 1, error);
    result->results[result->count++] = (trial_result){kind, slot, shape, data};
    return data;
}

static bool collect(const builder *b, hone_plan *plan, hone_value first, trial *result) {
    for (int i = 0; i < b->variant->base->outputs; i++) {
        hone_shape shape = hone_graph_shape(b->graph, first + i);
        void *data = add_result(result, "output", i, shape, b->error);
        if (!data)
            return false;
        memcpy(data, hone_plan_data(plan, first + i), hone_shape_bytes(shape));
    }
    const char *kind = b->variant->mode == MODE_FORWARD ? "changed input" : "gradient of input";
    for (int slot = 0; slot < HONE_MAX_INPUTS; slot++) {
        if (!b->watched[slot])
            continue;
        hone_shape shape = hone_array_shape(b->watched[slot]);
        void *data = add_result(result, kind, slot, shape, b->error);
        if (!data || !hone_array_read(b->watched[slot], 0, data, hone_shape_bytes(shape), b->error))
            return false;
    }
    return true;
}

bool trial_run(hone_runtime *runtime, const check_variant *variant, hone_precision precision, uint64_t seed,
               trial *result, hone_error *error) {
    builder b = {runtime, hone_graph_new(runtime, error), variant, {seed}, .error = error};
    if (!b.graph)
        return false;
    hone_value first = build(&b);
    hone_plan_options options = {sizeof options, precision};
    hone_plan *plan = b.failed ? NULL : hone_plan_new(b.graph, &options, error);
    result->lacking = plan && !hone_plan_cost_on(plan, 0)->launches;
    bool ok = result->lacking || (plan && hone_plan_run(plan, error) && collect(&b, plan, first, result));
    hone_plan_free(plan);
    hone_graph_free(b.graph);
    for (size_t i = 0; i < b.arrays.count; i++)
        hone_array_free(b.arrays.items[i]);
    free(b.arrays.items);
    return ok;
}

void trial_free(trial *result) {
    for (int i = 0; i < result->count; i++)
        free(result->results[i].data);
}
