#include "weights.h"

#include "llm/base/parallel.h"
#include "plugins/common/dequantize.h"
#include "quantize.h"

#include <stdatomic.h>

static const char embedding_name[] = "token_embd.weight", output_name[] = "output.weight";

static const adapter_pair *find_pair(const hone_scaled_adapter *scaled, const char *name) {
    for (size_t i = 0; scaled->scale != 0 && i < scaled->adapter->pairs.count; i++)
        if (!strcmp(scaled->adapter->pairs.items[i].name.text, name))
            return &scaled->adapter->pairs.items[i];
    return NULL;
}

static bool is_adapted(const hone_export_options *options, const char *name) {
    for (size_t i = 0; i < options->adapter_count; i++)
        if (find_pair(&options->adapters[i], name))
            return true;
    return false;
}

static bool add_tensor(export_weights *weights, source_tensor tensor, hone_error *error) {
    hone_type before = tensor.shape.type;
    bool adapted = is_adapted(weights->options, tensor.name.text);
    if (weights->mix)
        tensor.shape.type = recipe_type(weights->mix, tensor.name.text, tensor.shape,
                                        weights->model->settings.sizes.layers, weights->tied);
    else if (adapted && before != HONE_F32)
        tensor.shape.type = HONE_F16; // the old weights lie on their type's grid, and would round back to it
    if (adapted || tensor.shape.type != before)
        tensor.data = NULL;
    tensor.vector = tensor.shape.rows == 1;
    return LIST_PUSH(&weights->tensors, tensor, error);
}

bool export_weights_plan(export_weights *weights, hone_error *error) {
    const source *base = weights->model->source;
    // An adapter changes the embedding and the output each on its own, so then they are tied no more.
    bool was_tied = !source_find(base, output_name);
    weights->tied = was_tied && !is_adapted(weights->options, embedding_name) &&
                    !is_adapted(weights->options, output_name);
    for (size_t i = 0; i < base->tensors.count; i++)
        if (!add_tensor(weights, base->tensors.items[i], error))
            return false;
    if (weights->tied == was_tied)
        return true;
    source_tensor output = *source_find(base, embedding_name);
    memcpy(output.name.text, output_name, sizeof output_name);
    return add_tensor(weights, output, error);
}

void export_weights_free(export_weights *weights) {
    free(weights->tensors.items);
}

// The making of one tensor, a row at a time.
typedef struct row_job {
    const source_tensor *from;
    hone_shape shape;
    char *data;
    adapter_pair *pairs; // copies, each with its adapter's scale multiplied in
    size_t pair_count;
    float *scratch; // a row for each worker
    atomic_bool failed;
} row_job;

static void add_update(const adapter_pair *pair, size_t row, float *restrict values) {
    for (int k = 0; k < pair->rank; k++) {
        float factor = (float)pair->scale * pair->b[row * (size_t)pair->rank + (size_t)k];
        const float *a = pair->a + k * pair->columns;
        for (int64_t i = 0; i < pair->columns; i++)
            values[i] += factor * a[i];
    }
}

static void make_row(void *user, size_t row, int worker) {
    row_job *job = user;
    int64_t columns = job->shape.columns;
    float *values = job->scratch + worker * columns;
    dequantize_row(job->from->shape.type,
                   (const char *)job->from->data + row * hone_row_bytes(job->from->shape), values, columns);
    for (size_t i = 0; i < job->pair_count; i++)
        add_update(&job->pairs[i], row, values);
    if (!quantize_row(job->shape.type, values, job->data + row * hone_row_bytes(job->shape), columns))
        job->failed = true;
}

// Neighbouring rows go to one thread, so that threads seldom meet in a cache line.
enum { ROWS_AT_ONCE = 16 };

static void make_rows(void *user, size_t index, int worker) {
    size_t rows = (size_t)((row_job *)user)->shape.rows;
    for (size_t row = index * ROWS_AT_ONCE; row < MIN(rows, (index + 1) * ROWS_AT_ONCE); row++)
        make_row(user, row, worker);
}

bool export_weights_fill(void *user, size_t index, void *data, hone_error *error) {
    const export_weights *weights = user;
    const hone_export_options *options = weights->options;
    const source_tensor *tensor = &weights->tensors.items[index];
    const source *base = weights->model->source;
    int threads = parallel_threads(options->threads);
    row_job job = {
        .from = index < base->tensors.count ? &base->tensors.items[index] : source_find(base, embedding_name),
        .shape = tensor->shape,
        .data = data,
        .pairs = allocate(options->adapter_count, sizeof *job.pairs, error),
        .scratch = allocate((size_t)(threads * tensor->shape.columns), sizeof *job.scratch, error)};
    bool ok = job.pairs && job.scratch;
    for (size_t i = 0; ok && i < options->adapter_count; i++) {
        const adapter_pair *pair = find_pair(&options->adapters[i], tensor->name.text);
        if (pair) {
            job.pairs[job.pair_count] = *pair;
            job.pairs[job.pair_count++].scale *= options->adapters[i].scale;
        }
    }
    if (ok)
        parallel_for(threads, round_up((size_t)job.shape.rows, ROWS_AT_ONCE) / ROWS_AT_ONCE, make_rows, &job);
    free(job.pairs);
    free(job.scratch);
    return ok && (!job.failed || HONE_FAIL(error, HONE_INVALID,
                                           "tensor %s has a value that is not finite, or is too large for %s",
                                           tensor->name.text, hone_type_describe(job.shape.type).name));
}
