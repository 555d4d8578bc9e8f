#include "llm/model/model.h"

#include "llm/tokenizer/folder.h"
#include "llm/tokenizer/tokenizer.h"

#include <inttypes.h>

static bool check_tensor(const source_tensor *found, const model_weight *wanted, hone_error *error) {
    hone_shape is = found->shape;
    hone_shape should = wanted->tensor.shape;
    if (is.rows != should.rows || is.columns != should.columns)
        return HONE_FAIL(error, HONE_INVALID,
                         "%s is %" PRId64 " x %" PRId64 ", but the model's settings make it %" PRId64
                         " x %" PRId64,
                         found->name.text, is.rows, is.columns, should.rows, should.columns);
    return true;
}

// Finds the required or the optional weights in the source, and marks them as used.
static bool gather_weights(hone_model *model, bool optional, bool *used, hone_error *error) {
    weight_list wanted = {0};
    bool ok = architecture_weights(model->settings.kind, &model->settings.sizes, optional, &wanted, error);
    for (size_t i = 0; ok && i < wanted.count; i++) {
        model_weight weight = wanted.items[i];
        const source_tensor *found = source_find(model->source, weight.tensor.name.text);
        if (found) {
            ok = check_tensor(found, &weight, error);
            used[found - model->source->tensors.items] = true;
            weight.tensor = *found;
            ok = ok && LIST_PUSH(&model->weights, weight, error);
        } else if (weight.part == PART_OUTPUT) {
            model->tied_output = weight;
            model->tied_output.tensor.shape = model->weights.items[0].tensor.shape;
            model->tied_output.tensor.data = model->weights.items[0].tensor.data;
        } else if (!optional) {
            ok = HONE_FAIL(error, HONE_INVALID, "%s is missing", weight.tensor.name.text);
        }
    }
    free(wanted.items);
    return ok;
}

static bool find_weights(hone_model *model, hone_error *error) {
    const source *opened = model->source;
    bool *used = allocate(opened->tensors.count, sizeof *used, error);
    bool ok = used && gather_weights(model, false, used, error) && gather_weights(model, true, used, error);
    for (size_t i = 0; ok && i < opened->tensors.count; i++) {
        const char *name = opened->tensors.items[i].name.text;
        if (!used[i] && !settings_own_tensor(name))
            ok = HONE_FAIL(error, HONE_UNSUPPORTED, "%s has no place in a %s model of %d layers", name,
                           model->settings.kind->name, model->settings.sizes.layers);
    }
    free(used);
    return ok;
}

static void describe(hone_model *model) {
    const model_sizes *sizes = &model->settings.sizes;
    hone_model_info *info = &model->info;
    *info = (hone_model_info){
        .name = model->source->path,
        .architecture = model->settings.kind->name,
        .chat_template = metadata_string(&model->source->metadata, "tokenizer.chat_template", NULL),
        .layers = sizes->layers,
        .width = sizes->width,
        .feed_forward = sizes->feed_forward,
        .heads = sizes->heads,
        .kv_heads = sizes->kv_heads,
        .head_size = sizes->head_size,
        .vocabulary = sizes->vocabulary,
        .context = model->settings.context,
        .tied = sizes->tied,
    };
    for (size_t i = 0; i < model->weights.count; i++) {
        hone_shape shape = model->weights.items[i].tensor.shape;
        info->parameters += (uint64_t)(shape.rows * shape.columns);
        info->bytes += hone_shape_bytes(shape);
        info->bytes_by_type[shape.type] += hone_shape_bytes(shape);
    }
}

hone_model *model_from_source(source *opened, const hone_listener *listener, hone_error *error) {
    hone_model *model = opened ? allocate(1, sizeof *model, error) : NULL;
    if (!model) {
        source_free(opened);
        return NULL;
    }
    model->source = opened;
    if (listener)
        model->listener = *listener;
    if (!settings_read(opened, &model->settings, error) || !find_weights(model, error)) {
        hone_error_set(error, error->status, "%s: %s", opened->path, error->message);
        hone_model_free(model);
        return NULL;
    }
    describe(model);
    return model;
}

hone_model *hone_model_open(const char *name, const hone_model_options *options, hone_error *error) {
    hone_model_options own;
    copy_sized(&own, sizeof own, options);
    return model_from_source(tokenizer_open_source(name, own.overrides, own.listener, error), own.listener,
                             error);
}

void hone_model_free(hone_model *model) {
    if (!model)
        return;
    hone_tokenizer_free(model->tokenizer);
    free(model->weights.items);
    source_free(model->source);
    free(model);
}

const hone_model_info *hone_model_describe(const hone_model *model) {
    return &model->info;
}

const hone_tokenizer *hone_model_tokenizer(hone_model *model, hone_error *error) {
    if (!model->tokenizer)
        model->tokenizer = tokenizer_new(&model->source->metadata, &model->listener, error);
    if (!model->tokenizer)
        hone_error_set(error, error->status, "%s: %s", model->source->path, error->message);
    return model->tokenizer;
}

const model_weight *model_next_matrix(const hone_model *model, const model_weight *previous) {
    if (previous == &model->tied_output)
        return NULL;
    const model_weight *end = model->weights.items + model->weights.count;
    for (const model_weight *next = previous ? previous + 1 : model->weights.items; next < end; next++)
        if (next->kind == WEIGHT_MATRIX)
            return next;
    return model->settings.sizes.tied ? &model->tied_output : NULL;
}
