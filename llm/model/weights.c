// A network's modules: the mapped weights, the frozen adapters beside them, and the halves of fused ones.
#include "llm/model/network_state.h"

static bool wrap(network *net, parameter *into, hone_shape shape, const void *data, void *memory,
                 hone_error *error) {
    into->values =
        arrays_keep(&net->arrays, hone_array_wrap(net->runtime, shape, data, error), memory, error);
    return into->values != NULL;
}

static bool map_weights(network *net, hone_error *error) {
    const weight_list *weights = &net->model->weights;
    bool ok = true;
    for (size_t i = 0; ok && i < weights->count; i++) {
        const model_weight *weight = &weights->items[i];
        module *owner = &net->base[weight->layer].parts[weight->part];
        ok = wrap(net, &owner->slots[weight->kind == WEIGHT_BIAS ? SLOT_BIAS : SLOT_WEIGHT],
                  weight->tensor.shape, weight->tensor.data, NULL, error);
    }
    return ok;
}

// The sum of several updates is one update, whose factors are theirs side by side along the rank.
static void concatenate(const network_options *options, const model_weight *matrix, int rank, float *a,
                        float *b) {
    for (size_t i = 0; i < options->adapter_count; i++) {
        const adapter_pair *pair = adapter_find(options->adapters[i].adapter, matrix->part, matrix->layer);
        if (!pair)
            continue;
        float scale = (float)(pair->scale * options->adapters[i].scale);
        memcpy(a, pair->a, (size_t)(pair->rank * pair->columns) * sizeof *a);
        for (int64_t row = 0; row < pair->rows; row++)
            for (int j = 0; j < pair->rank; j++)
                b[row * rank + j] = scale * pair->b[row * pair->rank + j];
        a += pair->rank * pair->columns;
        b += pair->rank;
    }
}

static bool freeze_adapters(network *net, const network_options *options, const model_weight *matrix,
                            hone_error *error) {
    int rank = 0;
    for (size_t i = 0; i < options->adapter_count; i++) {
        const adapter_pair *pair = adapter_find(options->adapters[i].adapter, matrix->part, matrix->layer);
        rank += pair ? pair->rank : 0;
    }
    if (!rank)
        return true;
    hone_shape a_shape = {HONE_F32, rank, matrix->tensor.shape.columns};
    hone_shape b_shape = {HONE_F32, matrix->tensor.shape.rows, rank};
    float *a = allocate(hone_shape_bytes(a_shape) + hone_shape_bytes(b_shape), 1, error);
    if (!a)
        return false;
    float *b = a + rank * a_shape.columns;
    concatenate(options, matrix, rank, a, b);
    bool transposed = matrix->part == PART_EMBEDDING;
    module *owner = &net->tuned[matrix->layer].parts[matrix->part];
    owner->lora_scale = 1;
    if (transposed && !adapter_transpose(a, rank, a_shape.columns, error)) {
        free(a);
        return false;
    }
    return wrap(net, &owner->slots[SLOT_LORA_A],
                transposed ? (hone_shape){HONE_F32, a_shape.columns, rank} : a_shape, a, a, error) &&
           wrap(net, &owner->slots[SLOT_LORA_B], b_shape, b, NULL, error);
}

// Narrows an array, if there is one, to some of its module's outputs. A bias has them as its columns.
static bool narrow(network *net, hone_array **array, module_slot slot, int first, int count,
                   hone_error *error) {
    if (!*array || slot == SLOT_LORA_A)
        return true;
    hone_shape before = hone_array_shape(*array);
    hone_shape within = before;
    *(slot == SLOT_BIAS ? &before.columns : &before.rows) = first;
    *(slot == SLOT_BIAS ? &within.columns : &within.rows) = count;
    *array = arrays_keep(&net->arrays, hone_array_view(*array, hone_shape_bytes(before), within, error), NULL,
                         error);
    return *array != NULL;
}

// A fused matrix serves as several, which share its adapter's A. The graph is then the same for all models.
static bool split_fused(network *net, module *parts, hone_error *error) {
    const model_sizes *sizes = &net->model->settings.sizes;
    int queries = sizes->heads * sizes->head_size;
    int keys = sizes->kv_heads * sizes->head_size;
    const struct {
        model_part part, whole;
        int first, count;
    } pieces[] = {
        {PART_Q, PART_QKV, 0, queries},
        {PART_K, PART_QKV, queries, keys},
        {PART_V, PART_QKV, queries + keys, keys},
        {PART_GATE, PART_UP, 0, sizes->feed_forward},
        {PART_UP, PART_UP, sizes->feed_forward, sizes->feed_forward},
    };
    bool ok = true;
    for (size_t i = 0; i < COUNT_OF(pieces); i++) {
        module piece = parts[pieces[i].whole];
        for (module_slot slot = 0; ok && slot < MODULE_SLOTS; slot++)
            ok = narrow(net, &piece.slots[slot].values, slot, pieces[i].first, pieces[i].count, error) &&
                 narrow(net, &piece.slots[slot].gradient, slot, pieces[i].first, pieces[i].count, error);
        parts[pieces[i].part] = piece;
    }
    return ok;
}

static bool resolve_shared(network *net, layer_modules *layers, hone_error *error) {
    const model_settings *settings = &net->model->settings;
    if (settings->sizes.tied)
        layers->parts[PART_OUTPUT].slots[SLOT_WEIGHT] = layers->parts[PART_EMBEDDING].slots[SLOT_WEIGHT];
    bool ok = true;
    for (int i = 0; ok && (settings->kind->features & FEATURE_FUSED) && i < settings->sizes.layers; i++)
        ok = split_fused(net, layers[i].parts, error);
    return ok;
}

bool weights_build(network *net, const network_options *options, hone_error *error) {
    for (size_t i = 0; i < options->adapter_count; i++)
        if (options->adapters[i].adapter->model != net->model)
            return HONE_FAIL(error, HONE_INVALID, "an adapter was opened for another model than %s",
                             net->model->info.name);
    size_t layers = (size_t)net->model->settings.sizes.layers;
    net->base = allocate(layers, sizeof *net->base, error);
    net->tuned = allocate(layers, sizeof *net->tuned, error);
    if (!net->base || !net->tuned || !map_weights(net, error))
        return false;
    memcpy(net->tuned, net->base, layers * sizeof *net->base);

    bool ok = true;
    if (net->role == NETWORK_FROZEN)
        for (const model_weight *matrix = NULL; ok && (matrix = model_next_matrix(net->model, matrix));)
            ok = freeze_adapters(net, options, matrix, error);
    else
        ok = trained_build(net, options, error);
    return ok && resolve_shared(net, net->base, error) && resolve_shared(net, net->tuned, error);
}
