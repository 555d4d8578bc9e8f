#include "llm/model/network_state.h"

hone_array *arrays_keep(array_list *list, hone_array *array, void *memory, hone_error *error) {
    if (array && LIST_PUSH(list, ((owned_array){array, memory}), error))
        return array;
    hone_array_free(array);
    free(memory);
    return NULL;
}

// Views come after what they look into, so they are freed before it.
void arrays_free(array_list *list) {
    while (list->count) {
        owned_array *last = &list->items[--list->count];
        hone_array_free(last->array);
        free(last->memory);
    }
    free(list->items);
}

// Devices take layers in order. Those with no count share what the others leave, and the last device
// takes any that are still over.
static void assign_layers(network *net) {
    int layers = net->model->settings.sizes.layers;
    int spare = layers;
    int sharers = 0;
    const hone_device_use *use = NULL;
    for (int device = 0; (use = hone_runtime_device(net->runtime, device)); device++) {
        spare -= MIN(spare, MAX(use->layers, 0));
        sharers += use->layers < 0;
    }
    int next = 0;
    for (int device = 0; (use = hone_runtime_device(net->runtime, device)); device++) {
        int count = use->layers;
        if (count < 0) {
            count = (spare + sharers - 1) / MAX(sharers, 1);
            spare -= count;
            sharers--;
        }
        for (int layer = next; layer < layers; layer++)
            net->devices[layer] = device;
        next += MIN(count, layers - next);
    }
}

// A tied embedding lives with the output, so that the model's largest matrix is on one device.
int network_device(const network *net, model_part part, int layer) {
    const model_sizes *sizes = &net->model->settings.sizes;
    if (part >= PART_FIRST_OF_LAYER)
        return net->devices[layer];
    return net->devices[part == PART_EMBEDDING && !sizes->tied ? 0 : sizes->layers - 1];
}

network *network_new(const hone_model *model, hone_runtime *runtime, const network_options *options,
                     hone_error *error) {
    network *net = allocate(1, sizeof *net, error);
    if (!net)
        return NULL;
    net->model = model;
    net->runtime = runtime;
    net->role = options->role;
    net->precision = options->precision;
    net->packed.options.context = MAX(options->context, 1);
    assign_layers(net);
    if (weights_build(net, options, error) && attention_state_build(net, &net->packed, error))
        return net;
    network_free(net);
    return NULL;
}

void network_free(network *net) {
    if (!net)
        return;
    passes_forget(net);
    attention_state_clear(&net->cache);
    attention_state_clear(&net->packed);
    arrays_free(&net->arrays);
    free(net->groups.items);
    free(net->trained.items);
    free(net->base);
    free(net->tuned);
    free(net);
}

const hone_model *network_model(const network *net) {
    return net->model;
}

hone_runtime *network_runtime(const network *net) {
    return net->runtime;
}
