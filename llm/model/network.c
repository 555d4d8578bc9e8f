#include "llm/model/network_state.h"

#include "llm/tokenizer/keys.h"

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

// A tied embedding lives with the output, so that the model's largest matrix is on one device.
bool network_rounds(const network *net, int device) {
    hone_precision precision =
        net->precision ? net->precision : hone_runtime_device(net->runtime, device)->info->precision;
    return precision != HONE_PRECISION_F32;
}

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
    net->bos = metadata_integer(&model->source->metadata, KEY_BOS, -1);
    net->packed.options.context = MAX(options->context, 1);
    placement_choose(net, options);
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
