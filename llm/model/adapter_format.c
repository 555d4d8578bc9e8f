#include "llm/model/adapter_format.h"

#include "plugins/common/dequantize.h"

#include <inttypes.h>
#include <math.h>

static const factor_layout *layouts_of(const adapter_format *format, model_part part) {
    return part == PART_EMBEDDING ? format->embedding : format->matrix;
}

static hone_shape factor_shape(const adapter_pair *pair, int factor, bool transposed) {
    int64_t rows = factor == FACTOR_A ? pair->rank : pair->rows;
    int64_t columns = factor == FACTOR_A ? pair->columns : pair->rank;
    return transposed ? (hone_shape){HONE_F32, columns, rows} : (hone_shape){HONE_F32, rows, columns};
}

tensor_name adapter_module_name(const hone_model *model, const adapter_format *format, const char *matrix) {
    tensor_name name = {""};
    memcpy(name.text, matrix, strlen(matrix) - strlen(".weight"));
    return format->order == ORDER_HF ? family_hf_name(model->settings.family, name.text) : name;
}

static tensor_name file_name(const hone_model *model, const adapter_format *format, const char *matrix,
                             const char *suffix) {
    tensor_name name;
    snprintf(name.text, sizeof name.text, "%s%.100s%s", format->prefix,
             adapter_module_name(model, format, matrix).text, suffix);
    return name;
}

// Moves the rows of a b between the file's order and the model's.
static bool reorder(const hone_model *model, const adapter_format *format, const adapter_pair *pair, float *b,
                    bool to_file, hone_error *error) {
    row_order own = model->source->unpermuted ? ORDER_HF : ORDER_GGUF;
    return own == format->order ||
           family_reorder(&model->source->metadata, pair->name.text, factor_shape(pair, FACTOR_B, false), b,
                          to_file ? format->order : own, error);
}

// ---- Reading ----

static bool check_shape(const source_tensor *tensor, hone_shape wanted, hone_error *error) {
    return (tensor->shape.rows == wanted.rows && tensor->shape.columns == wanted.columns) ||
           HONE_FAIL(error, HONE_INVALID,
                     "%s is %" PRId64 " x %" PRId64 ", where this model needs %" PRId64 " x %" PRId64
                     "; give the model that the adapter was trained on",
                     tensor->name.text, tensor->shape.rows, tensor->shape.columns, wanted.rows,
                     wanted.columns);
}

static bool read_factor(const source_tensor *tensor, bool transposed, float *values, hone_error *error) {
    hone_shape shape = tensor->shape;
    if (shape.type == HONE_I32)
        return HONE_FAIL(error, HONE_INVALID, "%s holds integers", tensor->name.text);
    dequantize_row(shape.type, tensor->data, values, shape.rows * shape.columns);
    for (int64_t i = 0; i < shape.rows * shape.columns; i++)
        if (!isfinite(values[i]))
            return HONE_FAIL(error, HONE_INVALID, "%s holds a NaN or an infinity", tensor->name.text);
    return !transposed || adapter_transpose(values, shape.rows, shape.columns, error);
}

static const source_tensor *take_tensor(const hone_adapter *adapter, const adapter_format *format,
                                        const model_weight *matrix, const char *suffix, bool *used) {
    const source *opened = adapter->source;
    const source_tensor *found =
        source_find(opened, file_name(adapter->model, format, matrix->tensor.name.text, suffix).text);
    if (found)
        used[found - opened->tensors.items] = true;
    return found;
}

static bool read_pair(hone_adapter *adapter, const adapter_format *format, const model_weight *matrix,
                      bool *used, hone_error *error) {
    const factor_layout *layouts = layouts_of(format, matrix->part);
    const source_tensor *a = take_tensor(adapter, format, matrix, layouts[FACTOR_A].suffix, used);
    const source_tensor *b = take_tensor(adapter, format, matrix, layouts[FACTOR_B].suffix, used);
    if (!a && !b)
        return true;
    if (!a || !b)
        return HONE_FAIL(error, HONE_INVALID, "%s lacks the other tensor of its pair",
                         (a ? a : b)->name.text);
    const source_tensor *base =
        format->base_suffix ? take_tensor(adapter, format, matrix, format->base_suffix, used) : NULL;
    int64_t rank = layouts[FACTOR_A].transposed ? a->shape.columns : a->shape.rows;
    if (rank < 1 || rank > ADAPTER_MAX_RANK)
        return HONE_FAIL(error, HONE_UNSUPPORTED, "%s must have a rank from 1 to %d", a->name.text,
                         ADAPTER_MAX_RANK);
    adapter_pair wanted = {
        .rows = matrix->tensor.shape.rows, .columns = matrix->tensor.shape.columns, .rank = (int)rank};
    bool fits = check_shape(a, factor_shape(&wanted, FACTOR_A, layouts[FACTOR_A].transposed), error) &&
                check_shape(b, factor_shape(&wanted, FACTOR_B, layouts[FACTOR_B].transposed), error) &&
                (!base || check_shape(base, matrix->tensor.shape, error));
    const adapter_pair *pair = fits ? adapter_add(adapter, matrix, wanted.rank, error) : NULL;
    return pair && read_factor(a, layouts[FACTOR_A].transposed, pair->a, error) &&
           read_factor(b, layouts[FACTOR_B].transposed, pair->b, error) &&
           reorder(adapter->model, format, pair, pair->b, false, error);
}

bool adapter_read_pairs(hone_adapter *adapter, const adapter_format *format, hone_error *error) {
    const source *opened = adapter->source;
    bool *used = allocate(opened->tensors.count, sizeof *used, error);
    bool ok = used != NULL;
    for (const model_weight *matrix = NULL; ok && (matrix = model_next_matrix(adapter->model, matrix));)
        ok = read_pair(adapter, format, matrix, used, error);
    for (size_t i = 0; ok && i < opened->tensors.count; i++)
        ok = used[i] || HONE_FAIL(error, HONE_UNSUPPORTED, "%s is not the LoRA of any matrix in %s",
                                  opened->tensors.items[i].name.text, adapter->model->info.name);
    free(used);
    ok = ok && (adapter->pairs.count || HONE_FAIL(error, HONE_INVALID, "it holds no tensors"));
    return ok || HONE_FAIL(error, error->status, "%s: %s", opened->path, error->message);
}

// ---- Writing ----

typedef struct writing {
    const hone_adapter *adapter;
    const adapter_format *format;
} writing;

static bool fill_factor(void *user, size_t index, void *data, hone_error *error) {
    const writing *job = user;
    const adapter_pair *pair = &job->adapter->pairs.items[index / FACTORS];
    int factor = (int)(index % FACTORS);
    hone_shape shape = factor_shape(pair, factor, false);
    if (!job->adapter->fetch)
        memcpy(data, factor == FACTOR_A ? pair->a : pair->b, hone_shape_bytes(shape));
    else if (!job->adapter->fetch(job->adapter->user, index, data, error))
        return false;
    if (layouts_of(job->format, pair->part)[factor].transposed)
        return adapter_transpose(data, shape.rows, shape.columns, error);
    return factor == FACTOR_A || reorder(job->adapter->model, job->format, pair, data, true, error);
}

bool adapter_write_pairs(const hone_adapter *adapter, const adapter_format *format, adapter_writer *write,
                         const char *path, const metadata *keys, hone_error *error) {
    size_t count = adapter->pairs.count * FACTORS;
    source_tensor *tensors = allocate(count, sizeof *tensors, error);
    for (size_t i = 0; tensors && i < count; i++) {
        const adapter_pair *pair = &adapter->pairs.items[i / FACTORS];
        const factor_layout *layout = &layouts_of(format, pair->part)[i % FACTORS];
        tensors[i].name = file_name(adapter->model, format, pair->name.text, layout->suffix);
        tensors[i].shape = factor_shape(pair, (int)(i % FACTORS), layout->transposed);
    }
    tensor_stream stream = {tensors, count, fill_factor, &(writing){adapter, format}};
    bool ok = tensors && source_check_output(adapter->model->source, path, error) &&
              (!adapter->source || source_check_output(adapter->source, path, error)) &&
              write(path, keys, &stream, error);
    free(tensors);
    return ok;
}
