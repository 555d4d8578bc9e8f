#include "optimizer.h"

#include "core/support/memory.h"

#include <hone/ops.h>
#include <math.h>

// PyTorch's defaults.
static const double BETA1 = 0.9, BETA2 = 0.999, EPSILON = 1e-8, CLIP_EPSILON = 1e-6;

enum { MOST_MOMENTS = 2 };

static const struct {
    const char *op;
    int moments;
} methods[] = {[HONE_ADAMW] = {"adamw", 2}, [HONE_SGD] = {"sgd", 0}};

typedef struct optimizer_group {
    const network_group *trained;
    hone_array *moments[MOST_MOMENTS];
    hone_value sum_squares; // of `measure`
} optimizer_group;

struct optimizer {
    const hone_train_options *settings;
    LIST(optimizer_group) groups;
    hone_plan *measure;
    hone_plan *apply;
    hone_value step; // of `apply`
};

static bool add_group(optimizer *update, hone_runtime *runtime, const network_group *trained,
                      hone_error *error) {
    if (!LIST_PUSH(&update->groups, (optimizer_group){trained}, error))
        return false;
    hone_array **moments = update->groups.items[update->groups.count - 1].moments;
    for (int i = 0; i < optimizer_moments(update->settings); i++) {
        moments[i] = hone_array_new(runtime, trained->device, hone_array_shape(trained->weights), error);
        if (!moments[i])
            return false;
    }
    return true;
}

static void describe_measure(optimizer *update, hone_graph *graph) {
    for (size_t i = 0; i < update->groups.count; i++) {
        optimizer_group *group = &update->groups.items[i];
        hone_graph_block(graph, group->trained->device);
        hone_node node = {"sum_squares", {hone_graph_array(graph, group->trained->gradients, NULL)}};
        group->sum_squares = hone_graph_add(graph, &node);
        hone_graph_output(graph, group->sum_squares);
    }
}

static void describe_apply(optimizer *update, hone_graph *graph) {
    update->step = hone_graph_input(graph, (hone_shape){HONE_F32, 1, HONE_STEP_COLUMNS});
    for (size_t i = 0; i < update->groups.count; i++) {
        const optimizer_group *group = &update->groups.items[i];
        hone_graph_block(graph, group->trained->device);
        hone_node node = {methods[update->settings->optimizer].op};
        node.input[HONE_OPTIMIZER_WEIGHTS] = hone_graph_array(graph, group->trained->weights, NULL);
        node.input[HONE_OPTIMIZER_GRADIENT] = hone_graph_array(graph, group->trained->gradients, NULL);
        node.input[HONE_OPTIMIZER_STEP] = update->step;
        if (group->trained->decays)
            node.attribute[HONE_OPTIMIZER_WEIGHT_DECAY] = update->settings->weight_decay;
        if (update->settings->optimizer == HONE_ADAMW) {
            node.input[HONE_ADAMW_M] = hone_graph_array(graph, group->moments[0], NULL);
            node.input[HONE_ADAMW_V] = hone_graph_array(graph, group->moments[1], NULL);
            node.attribute[HONE_ADAMW_BETA1] = BETA1;
            node.attribute[HONE_ADAMW_BETA2] = BETA2;
            node.attribute[HONE_ADAMW_EPSILON] = EPSILON;
        }
        hone_graph_add(graph, &node);
    }
}

static hone_plan *plan(optimizer *update, hone_runtime *runtime, void (*describe)(optimizer *, hone_graph *),
                       hone_error *error) {
    hone_graph *graph = hone_graph_new(runtime, error);
    if (!graph)
        return NULL;
    describe(update, graph);
    // The trainer holds the whole run to its budget, and can say more than the planner when it does not fit.
    hone_plan_options options = {sizeof options, .memory_budget = UINT64_MAX};
    hone_plan *planned = hone_plan_new(graph, &options, error);
    hone_graph_free(graph);
    return planned;
}

optimizer *optimizer_new(network *net, const hone_train_options *settings, hone_error *error) {
    optimizer *update = allocate(1, sizeof *update, error);
    if (!update)
        return NULL;
    update->settings = settings;
    hone_runtime *runtime = network_runtime(net);
    bool ok = true;
    for (size_t i = 0; ok && network_group_at(net, i); i++)
        ok = add_group(update, runtime, network_group_at(net, i), error);
    update->measure = ok ? plan(update, runtime, describe_measure, error) : NULL;
    update->apply = update->measure ? plan(update, runtime, describe_apply, error) : NULL;
    if (update->apply)
        return update;
    optimizer_free(update);
    return NULL;
}

void optimizer_free(optimizer *update) {
    if (!update)
        return;
    hone_plan_free(update->measure);
    hone_plan_free(update->apply);
    for (size_t i = 0; i < update->groups.count; i++)
        for (int moment = 0; moment < MOST_MOMENTS; moment++)
            hone_array_free(update->groups.items[i].moments[moment]);
    free(update->groups.items);
    free(update);
}

hone_array *optimizer_array(const optimizer *update, size_t group, int index) {
    if (index > MOST_MOMENTS)
        return NULL;
    const optimizer_group *arrays = &update->groups.items[group];
    return index ? arrays->moments[index - 1] : arrays->trained->weights;
}

int optimizer_moments(const hone_train_options *settings) {
    return methods[settings->optimizer].moments;
}

int optimizer_launches(const optimizer *update, int device) {
    return hone_plan_cost_on(update->measure, device)->launches +
           hone_plan_cost_on(update->apply, device)->launches;
}

double optimizer_rate(const hone_train_options *settings, int64_t step) {
    if (step < settings->warmup)
        return settings->rate * (double)(step + 1) / (double)settings->warmup;
    double done = (double)(step - settings->warmup) / (double)(settings->steps - settings->warmup);
    const double part[] = {
        [HONE_COSINE] = (1 + cos(M_PI * done)) / 2,
        [HONE_LINEAR] = 1 - done,
        [HONE_CONSTANT] = 1,
    };
    return settings->rate * part[settings->schedule];
}

bool optimizer_gradient_norm(optimizer *update, double *norm, hone_error *error) {
    if (!hone_plan_run(update->measure, error))
        return false;
    double sum = 0;
    for (size_t i = 0; i < update->groups.count; i++)
        sum += *(const float *)hone_plan_data(update->measure, update->groups.items[i].sum_squares);
    *norm = sqrt(sum);
    return true;
}

bool optimizer_apply(optimizer *update, double rate, double norm, int64_t number, hone_error *error) {
    double clip = update->settings->clip;
    float *step = hone_plan_data(update->apply, update->step);
    step[HONE_STEP_RATE] = (float)rate;
    step[HONE_STEP_GRADIENT_SCALE] = clip > 0 ? (float)fmin(1, clip / (norm + CLIP_EPSILON)) : 1;
    step[HONE_STEP_CORRECTION1] = (float)(1 - pow(BETA1, (double)number));
    step[HONE_STEP_CORRECTION2] = (float)(1 - pow(BETA2, (double)number));
    return hone_plan_run(update->apply, error);
}

bool optimizer_discard(optimizer *update, hone_error *error) {
    bool ok = true;
    for (size_t i = 0; ok && i < update->groups.count; i++)
        ok = hone_array_clear(update->groups.items[i].trained->gradients, error);
    return ok;
}
