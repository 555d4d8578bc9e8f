// RoPE's tables and the KV cache.
#include "llm/model/network_state.h"

#include <limits.h>

int network_short_length(const network *net) {
    const rope_settings *rope = &net->model->settings.rope[ROPE_GLOBAL];
    return rope->long_divisors ? rope->original_context : INT_MAX;
}

int network_first_position(const network *net, int length) {
    int context = net->packed.options.context, limit = network_short_length(net);
    return length <= limit && limit < context ? context : 0;
}

// Long and short sequences may share a packed pass, so there the short ones' rows follow the others.
static hone_array *make_table(const network *net, attention_state *state, rope_kind kind, hone_error *error) {
    const rope_settings *rope = &net->model->settings.rope[kind];
    int context = state->options.context, limit = network_short_length(net);
    int short_rows = !state->options.rows && limit < context ? limit : 0;
    hone_shape shape = {HONE_F32, context + short_rows, rope->size};
    float *table = allocate(hone_shape_bytes(shape), 1, error);
    if (!table)
        return NULL;
    rope_fill_table(rope, context, table);
    if (short_rows)
        rope_fill_table(rope, short_rows, table + (size_t)context * (size_t)rope->size);
    return arrays_keep(&state->arrays, hone_array_wrap(net->runtime, shape, table, error), table, error);
}

static bool make_cache(const network *net, attention_state *state, hone_error *error) {
    const model_sizes *sizes = &net->model->settings.sizes;
    hone_shape shape = {state->options.type, state->options.rows, sizes->kv_heads * sizes->head_size};
    hone_type_info type = hone_type_describe(shape.type);
    if (sizes->head_size % type.block_elements)
        return HONE_FAIL(error, HONE_UNSUPPORTED,
                         "a %s cache needs a head size that is a multiple of %d, and this model's is %d",
                         type.name, type.block_elements, sizes->head_size);
    state->layers = allocate((size_t)sizes->layers, sizeof *state->layers, error);
    bool ok = state->layers != NULL;
    for (int i = 0; ok && i < 2 * sizes->layers; i++) {
        hone_array **array = i % 2 ? &state->layers[i / 2].values : &state->layers[i / 2].keys;
        *array = arrays_keep(&state->arrays, hone_array_new(net->runtime, net->devices[i / 2], shape, error),
                             NULL, error);
        ok = *array != NULL;
    }
    return ok;
}

bool attention_state_build(const network *net, attention_state *state, hone_error *error) {
    if (state->options.context < 1 || state->options.context > MODEL_MAX_CONTEXT)
        return HONE_FAIL(error, HONE_INVALID, "the context is %d, and must be from 1 to %d",
                         state->options.context, MODEL_MAX_CONTEXT);
    const model_settings *settings = &net->model->settings;
    for (int layer = 0; layer < settings->sizes.layers; layer++) {
        rope_kind kind = settings->layers[layer].rope;
        if (!state->tables[kind])
            state->tables[kind] = make_table(net, state, kind, error);
        if (!state->tables[kind])
            return false;
    }
    return !state->options.rows || make_cache(net, state, error);
}

void attention_state_clear(attention_state *state) {
    arrays_free(&state->arrays);
    free(state->layers);
    *state = (attention_state){0};
}

bool network_set_cache(network *net, const network_cache_options *options, hone_error *error) {
    passes_forget(net);
    attention_state_clear(&net->cache);
    if (!options)
        return true;
    net->cache.options = *options;
    if (attention_state_build(net, &net->cache, error))
        return true;
    attention_state_clear(&net->cache);
    return false;
}

static bool move_bytes(hone_array *array, size_t to, size_t from, void *buffer, size_t bytes,
                       hone_error *error) {
    return hone_array_read(array, from, buffer, bytes, error) &&
           hone_array_write(array, to, buffer, bytes, error);
}

bool network_move_cache(network *net, int to, int from, int count, hone_error *error) {
    const layer_cache *layers = net->cache.layers;
    if (!layers || MIN(count, MIN(to, from)) < 0 || count > net->cache.options.rows - MAX(to, from))
        return HONE_FAIL(error, HONE_INVALID, "the rows to move are not all in the cache");
    size_t row = hone_row_bytes(hone_array_shape(layers[0].keys));
    void *buffer = allocate(count * row, 1, error);
    bool ok = buffer != NULL;
    for (int i = 0; ok && i < net->model->settings.sizes.layers; i++)
        ok = move_bytes(layers[i].keys, to * row, from * row, buffer, count * row, error) &&
             move_bytes(layers[i].values, to * row, from * row, buffer, count * row, error);
    free(buffer);
    return ok;
}
