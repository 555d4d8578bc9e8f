// The weights that are trained: where they lie, how they start, and how they are saved.
#include "core/support/report.h"
#include "llm/base/random.h"
#include "llm/chat/chat.h"
#include "llm/files/gguf.h"
#include "llm/model/network_state.h"
#include "llm/model/preset.h"
#include "plugins/common/dequantize.h"

// ---- Laying out ----

static bool add_tensor(network *net, const model_weight *weight, module_slot slot, int64_t rows,
                       int64_t columns, hone_error *error) {
    trained_tensor tensor = {{.count = (size_t)(rows * columns)}, {HONE_F32, rows, columns}, weight, slot};
    return LIST_PUSH(&net->trained, tensor, error);
}

static bool list_weights(network *net, hone_error *error) {
    bool ok = true;
    for (size_t i = 0; ok && i < net->model->weights.count; i++) {
        const model_weight *weight = &net->model->weights.items[i];
        ok = add_tensor(net, weight, weight->kind == WEIGHT_BIAS ? SLOT_BIAS : SLOT_WEIGHT,
                        weight->tensor.shape.rows, weight->tensor.shape.columns, error);
    }
    return ok;
}

// A matrix's two factors are always next to each other, A first.
static bool add_factors(network *net, const model_weight *matrix, int rank, hone_error *error) {
    hone_shape shape = matrix->tensor.shape;
    bool transposed = matrix->part == PART_EMBEDDING;
    net->tuned[matrix->layer].parts[matrix->part].lora_scale = adapter_scale(net->alpha, rank);
    return add_tensor(net, matrix, SLOT_LORA_A, transposed ? shape.columns : rank,
                      transposed ? rank : shape.columns, error) &&
           add_tensor(net, matrix, SLOT_LORA_B, shape.rows, rank, error);
}

static bool list_factors(network *net, const network_options *options, hone_error *error) {
    net->start = options->adapter_count ? options->adapters[0].adapter : NULL;
    net->alpha = net->start ? net->start->info.alpha : options->alpha;
    net->seed = options->seed;
    uint32_t parts = 0;
    if (!net->start && (options->rank < 1 || options->rank > ADAPTER_MAX_RANK))
        return HONE_FAIL(error, HONE_INVALID, "--rank must be from 1 to %d", ADAPTER_MAX_RANK);
    bool ok = net->start || targets_parse(net->model, options->targets, &parts, error);
    for (const model_weight *matrix = NULL; ok && (matrix = model_next_matrix(net->model, matrix));) {
        const adapter_pair *pair = net->start ? adapter_find(net->start, matrix->part, matrix->layer) : NULL;
        if (pair)
            parts |= 1U << matrix->part;
        if (net->start ? pair != NULL : parts & 1U << matrix->part)
            ok = add_factors(net, matrix, pair ? pair->rank : options->rank, error);
    }
    if (ok && net->model->info.tied && parts & (1U << PART_EMBEDDING | 1U << PART_OUTPUT))
        report_note(hone_runtime_listener(net->runtime),
                    "this model's embedding is its output matrix too, and llama.cpp's --lora cannot change "
                    "either; hone and PEFT can, and `hone merge` makes a model that llama.cpp runs");
    return ok;
}

// Fills groups in turn, each up to the largest buffer that its device has.
static bool place_tensors(network *net, int device, bool decays, hone_error *error) {
    uint64_t largest = hone_runtime_device(net->runtime, device)->info->largest_buffer / sizeof(float);
    size_t next = 0;
    while (true) {
        size_t floats = 0;
        for (; next < net->trained.count; next++) {
            trained_tensor *tensor = &net->trained.items[next];
            if (network_device(net, tensor->weight->part, tensor->weight->layer) != device ||
                (tensor->weight->kind == WEIGHT_MATRIX) != decays)
                continue;
            size_t room = round_up(tensor->span.count, HONE_VIEW_ALIGNMENT / sizeof(float));
            if (floats && largest && floats + room > largest)
                break;
            tensor->span.group = net->groups.count;
            tensor->span.offset = floats;
            floats += room;
        }
        if (!floats)
            return true;
        hone_shape shape = {HONE_F32, 1, (int64_t)floats};
        network_group group = {device, decays};
        group.weights =
            arrays_keep(&net->arrays, hone_array_new(net->runtime, device, shape, error), NULL, error);
        group.gradients =
            arrays_keep(&net->arrays, hone_array_new(net->runtime, device, shape, error), NULL, error);
        if (!group.weights || !group.gradients || !LIST_PUSH(&net->groups, group, error))
            return false;
    }
}

static hone_array *view_of(network *net, hone_array *flat, const trained_tensor *tensor, hone_error *error) {
    hone_array *view = hone_array_view(flat, tensor->span.offset * sizeof(float), tensor->shape, error);
    return arrays_keep(&net->arrays, view, NULL, error);
}

bool trained_build(network *net, const network_options *options, hone_error *error) {
    bool full = net->role == NETWORK_FULL;
    if (options->adapter_count > (full ? 0 : 1))
        return HONE_FAIL(error, HONE_INVALID, "%s; `hone merge` puts adapters into the model first",
                         full ? "training every weight takes no adapter"
                              : "training goes on from one adapter at most");
    bool ok = full ? list_weights(net, error) : list_factors(net, options, error);
    for (int device = 0; ok && hone_runtime_device(net->runtime, device); device++)
        ok = place_tensors(net, device, true, error) && place_tensors(net, device, false, error);
    for (size_t i = 0; ok && i < net->trained.count; i++) {
        const trained_tensor *tensor = &net->trained.items[i];
        const network_group *group = &net->groups.items[tensor->span.group];
        parameter *own = &net->tuned[tensor->weight->layer].parts[tensor->weight->part].slots[tensor->slot];
        own->values = view_of(net, group->weights, tensor, error);
        own->gradient = view_of(net, group->gradients, tensor, error);
        ok = own->values && own->gradient;
    }
    return ok;
}

const network_group *network_group_at(const network *net, size_t index) {
    return index < net->groups.count ? &net->groups.items[index] : NULL;
}

const network_span *network_span_at(const network *net, size_t index) {
    return index < net->trained.count ? &net->trained.items[index].span : NULL;
}

uint64_t network_trained_count(const network *net) {
    uint64_t count = 0;
    for (size_t i = 0; i < net->trained.count; i++)
        count += net->trained.items[i].span.count;
    return count;
}

// ---- First values ----

static bool write_floats(network *net, const trained_tensor *tensor, size_t first, const float *values,
                         size_t count, hone_error *error) {
    return hone_array_write(net->groups.items[tensor->span.group].weights,
                            (tensor->span.offset + first) * sizeof *values, values, count * sizeof *values,
                            error);
}

static bool start_weight(network *net, const trained_tensor *tensor, hone_error *error) {
    enum { CHUNK = 1 << 18 }; // a whole number of blocks of every type
    const source_tensor *from = &tensor->weight->tensor;
    float *values = allocate(MIN(CHUNK, tensor->span.count), sizeof *values, error);
    bool ok = values != NULL;
    for (size_t first = 0; ok && first < tensor->span.count; first += CHUNK) {
        size_t count = MIN(CHUNK, tensor->span.count - first);
        size_t offset = hone_row_bytes((hone_shape){from->shape.type, 1, (int64_t)first});
        dequantize_row(from->shape.type, (const char *)from->data + offset, values, (int64_t)count);
        ok = write_floats(net, tensor, first, values, count, error);
    }
    free(values);
    return ok;
}

// As PEFT draws it. A matrix's numbers do not depend on which others are adapted.
static void draw_a(const network *net, const model_weight *matrix, float *values, size_t count) {
    random_stream stream = random_fork(net->seed, (uint64_t)matrix->layer * PART_COUNT + matrix->part);
    double bound = 1 / sqrt((double)matrix->tensor.shape.columns);
    for (size_t i = 0; i < count; i++)
        values[i] = (float)(matrix->part == PART_EMBEDDING ? random_normal(&stream)
                                                           : bound * (2 * random_uniform(&stream) - 1));
}

static bool is_transposed(const trained_tensor *tensor) {
    return tensor->slot == SLOT_LORA_A && tensor->weight->part == PART_EMBEDDING;
}

static bool start_factor(network *net, const trained_tensor *tensor, hone_error *error) {
    const model_weight *matrix = tensor->weight;
    const adapter_pair *pair = net->start ? adapter_find(net->start, matrix->part, matrix->layer) : NULL;
    bool is_a = tensor->slot == SLOT_LORA_A;
    float *values = allocate(tensor->span.count, sizeof *values, error);
    if (!values)
        return false;
    if (pair)
        memcpy(values, is_a ? pair->a : pair->b, tensor->span.count * sizeof *values);
    else if (is_a)
        draw_a(net, matrix, values, tensor->span.count);
    bool ok = (!is_transposed(tensor) ||
               adapter_transpose(values, tensor->shape.columns, tensor->shape.rows, error)) &&
              write_floats(net, tensor, 0, values, tensor->span.count, error);
    free(values);
    return ok;
}

bool network_initialise(network *net, hone_error *error) {
    bool ok = true;
    for (size_t i = 0; ok && i < net->trained.count; i++)
        ok = (net->role == NETWORK_FULL ? start_weight : start_factor)(net, &net->trained.items[i], error);
    return ok;
}

// ---- Saving ----

static bool read_tensor(void *user, size_t index, void *data, hone_error *error) {
    const network *net = user;
    const network_span *span = &net->trained.items[index].span;
    return hone_array_read(net->groups.items[span->group].weights, span->offset * sizeof(float), data,
                           span->count * sizeof(float), error);
}

static bool read_factor(void *user, size_t index, void *data, hone_error *error) {
    const trained_tensor *tensor = &((const network *)user)->trained.items[index];
    return read_tensor(user, index, data, error) &&
           (!is_transposed(tensor) ||
            adapter_transpose(data, tensor->shape.rows, tensor->shape.columns, error));
}

// Unless it is `copied`, it fetches each factor as it is saved.
static hone_adapter *make_adapter(network *net, const char *chat_template, bool copied, hone_error *error) {
    hone_adapter *adapter = adapter_new(net->model, net->alpha, chat_template, error);
    if (adapter && !copied) {
        adapter->fetch = read_factor;
        adapter->user = net;
    }
    for (size_t i = 0; adapter && i < net->trained.count; i += 2) {
        const trained_tensor *b = &net->trained.items[i + 1];
        const adapter_pair *pair = adapter_add(adapter, b->weight, (int)b->shape.columns, error);
        if (!pair ||
            (copied && !(read_factor(net, i, pair->a, error) && read_factor(net, i + 1, pair->b, error)))) {
            hone_adapter_free(adapter);
            return NULL;
        }
    }
    return adapter;
}

hone_adapter *network_adapter(network *net, const char *chat_template, hone_error *error) {
    if (net->role == NETWORK_LORA)
        return make_adapter(net, chat_template, true, error);
    hone_error_set(error, HONE_INVALID, "no adapter is being trained");
    return NULL;
}

// The trained tensors come first, so that their numbers in the stream are those that read_tensor takes.
static bool save_model(network *net, const char *path, const char *chat_template, hone_error *error) {
    const source *opened = net->model->source;
    source_tensor *tensors = allocate(opened->tensors.count, sizeof *tensors, error);
    if (!tensors)
        return false;
    tensor_stream stream = {tensors, 0, read_tensor, net};
    for (size_t i = 0; i < net->trained.count; i++) {
        const trained_tensor *tensor = &net->trained.items[i];
        tensors[stream.count++] = (source_tensor){tensor->weight->tensor.name, tensor->shape,
                                                  tensor->weight->kind != WEIGHT_MATRIX};
    }
    for (size_t i = 0; i < opened->tensors.count; i++)
        if (settings_own_tensor(opened->tensors.items[i].name.text))
            tensors[stream.count++] = opened->tensors.items[i];
    metadata keys = {0};
    bool ok = source_check_output(opened, path, error) && metadata_copy(&keys, &opened->metadata, error);
    metadata_remove(&keys, MODEL_UNTRAINED_KEY);
    ok = ok && chat_store_template(&keys, chat_template, error) &&
         gguf_write_model(path, &keys, opened->unpermuted, &stream, error);
    metadata_clear(&keys);
    free(tensors);
    return ok;
}

bool network_save(network *net, const char *path, const char *chat_template, hone_error *error) {
    if (net->role == NETWORK_FULL)
        return save_model(net, path, chat_template, error);
    hone_adapter *adapter = make_adapter(net, chat_template, false, error);
    bool ok = adapter && hone_adapter_save_gguf(adapter, path, error);
    hone_adapter_free(adapter);
    return ok;
}
