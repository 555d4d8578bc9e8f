#include "llm/model/adapter.h"

#include "llm/chat/chat.h"

hone_adapter *adapter_new(const hone_model *model, double alpha, const char *chat_template,
                          hone_error *error) {
    hone_adapter *adapter = allocate(1, sizeof *adapter, error);
    if (!adapter)
        return NULL;
    adapter->model = model;
    adapter->chat_template = chat_template ? copy_string(chat_template, error) : NULL;
    adapter->info = (hone_adapter_info){.chat_template = adapter->chat_template, .alpha = alpha};
    if (chat_template && !adapter->chat_template) {
        free(adapter);
        return NULL;
    }
    return adapter;
}

void hone_adapter_free(hone_adapter *adapter) {
    if (!adapter)
        return;
    for (size_t i = 0; i < adapter->pairs.count; i++)
        free(adapter->pairs.items[i].a);
    free(adapter->pairs.items);
    free(adapter->chat_template);
    source_free(adapter->source);
    free(adapter);
}

const hone_adapter_info *hone_adapter_describe(const hone_adapter *adapter) {
    return &adapter->info;
}

// Files hold alpha as an F32, so a saved adapter scales exactly as it did in training.
double adapter_scale(double alpha, int rank) {
    return alpha == 0 ? 1 : (double)(float)alpha / rank;
}

adapter_pair *adapter_add(hone_adapter *adapter, const model_weight *matrix, int rank, hone_error *error) {
    hone_shape shape = matrix->tensor.shape;
    size_t count = (size_t)(rank * (shape.rows + shape.columns));
    if (!LIST_RESERVE(&adapter->pairs, adapter->pairs.count + 1, error))
        return NULL;
    float *values = adapter->fetch ? NULL : allocate(count, sizeof *values, error);
    if (!values && !adapter->fetch)
        return NULL;
    adapter_pair *pair = &adapter->pairs.items[adapter->pairs.count++];
    *pair = (adapter_pair){
        .part = matrix->part,
        .layer = matrix->layer,
        .name = matrix->tensor.name,
        .rows = shape.rows,
        .columns = shape.columns,
        .rank = rank,
        .scale = adapter_scale(adapter->info.alpha, rank),
        .a = values,
        .b = values ? values + rank * shape.columns : NULL,
    };
    adapter->info.rank = MAX(adapter->info.rank, rank);
    adapter->info.matrices++;
    adapter->info.parameters += count;
    return pair;
}

const adapter_pair *adapter_find(const hone_adapter *adapter, model_part part, int layer) {
    for (size_t i = 0; i < adapter->pairs.count; i++)
        if (adapter->pairs.items[i].part == part && adapter->pairs.items[i].layer == layer)
            return &adapter->pairs.items[i];
    return NULL;
}

bool adapter_transpose(float *values, int64_t rows, int64_t columns, hone_error *error) {
    float *copy = allocate((size_t)(rows * columns), sizeof *copy, error);
    if (!copy)
        return false;
    memcpy(copy, values, (size_t)(rows * columns) * sizeof *copy);
    for (int64_t row = 0; row < rows; row++)
        for (int64_t column = 0; column < columns; column++)
            values[column * rows + row] = copy[row * columns + column];
    free(copy);
    return true;
}

const metadata *adapter_chat_keys(const hone_model *model, const hone_scaled_adapter *adapters, size_t count,
                                  metadata *trained, hone_error *error) {
    const metadata *keys = &model->source->metadata;
    for (size_t i = 0; i < count; i++) {
        const char *template = adapters[i].adapter->chat_template;
        if (template && strcmp(template, metadata_string(keys, KEY_CHAT_TEMPLATE, "")) != 0)
            return metadata_set_string(trained, KEY_CHAT_TEMPLATE, template, error) ? trained : NULL;
    }
    return keys;
}
