// A new model's sizes and first weights.
#include "llm/base/parallel.h"
#include "llm/base/random.h"
#include "llm/export/init_vocabulary.h"
#include "llm/files/gguf.h"
#include "llm/model/preset.h"

enum { USUAL_WIDTH = 256, USUAL_LAYERS = 4, USUAL_HEAD_SIZE = 64, USUAL_CONTEXT = 256, USUAL_WINDOW = 512 };

static int either(int given, int otherwise) {
    return given ? given : otherwise;
}

// A feed-forward 8/3 times as wide as the model has the weights of a classic one, rounded for K-quants.
static model_preset shape_from_sizes(const hone_init_options *options) {
    int width = either(options->width, USUAL_WIDTH);
    int heads = either(options->heads, MAX(width / either(options->head_size, USUAL_HEAD_SIZE), 1));
    int feed_forward = (int)round_up((size_t)width * 8 / 3, width % 256 ? 32 : 256);
    model_sizes sizes = {width, feed_forward, USUAL_LAYERS, heads, heads, width / heads, 1, .tied = true};
    return (model_preset){"untitled", "llama", sizes, USUAL_CONTEXT, 1e4};
}

static bool choose_shape(const hone_init_options *options, model_preset *shape, const architecture **kind,
                         hone_error *error) {
    const model_preset *preset = options->preset ? preset_find(options->preset, error) : NULL;
    if (options->preset && !preset)
        return false;
    *shape = preset ? *preset : shape_from_sizes(options);
    model_sizes *sizes = &shape->sizes;
    sizes->width = either(options->width, sizes->width);
    sizes->feed_forward = either(options->feed_forward, sizes->feed_forward);
    sizes->layers = either(options->layers, sizes->layers);
    sizes->heads = either(options->heads, sizes->heads);
    sizes->kv_heads = either(options->kv_heads, sizes->kv_heads);
    sizes->head_size = either(options->head_size, sizes->head_size);
    shape->context = either(options->context, shape->context);
    shape->architecture = options->architecture ? options->architecture : shape->architecture;
    if (!(*kind = architecture_find(shape->architecture, error)) || !model_sizes_check(sizes, error))
        return false;
    shape->window = (*kind)->global_every ? either(shape->window, either((*kind)->window, USUAL_WINDOW)) : 0;

    // llama.cpp needs one layer without a window, and takes the size of some families' heads from the width.
    if (sizes->layers < (*kind)->global_every)
        return HONE_FAIL(error, HONE_INVALID, "%s needs at least %d --layers", (*kind)->name,
                         (*kind)->global_every);
    if ((*kind)->features & (FEATURE_QKV_BIAS | FEATURE_FUSED) &&
        sizes->heads * sizes->head_size != sizes->width)
        return HONE_FAIL(error, HONE_INVALID,
                         "in %s, --heads (%d) times --head-size (%d) must be --width (%d)", (*kind)->name,
                         sizes->heads, sizes->head_size, sizes->width);
    return true;
}

typedef struct drawing {
    const hone_init_options *options;
    const model_sizes *sizes;
    weight_list weights;
    // The tensor at hand.
    const model_weight *weight;
    uint64_t seed;
    float *values;
} drawing;

// Nguyen and Salazar's small initialisation, sqrt(2 / (5 width)). As in GPT-2, a matrix that adds to the
// residual stream is smaller still, so that the sum of all layers does not grow with their number.
static double deviation(const model_weight *weight, const model_sizes *sizes) {
    bool residual = weight->part == PART_ATTENTION_OUTPUT || weight->part == PART_DOWN;
    double usual = sqrt(2.0 / (5.0 * sizes->width));
    return weight->part == PART_EMBEDDING ? MIN(usual, 0.02)
           : residual                     ? usual / sqrt(2.0 * sizes->layers)
                                          : usual;
}

static void draw_row(void *user, size_t row, int worker) {
    (void)worker;
    const drawing *job = user;
    size_t columns = (size_t)job->weight->tensor.shape.columns;
    random_stream stream = random_fork(job->seed, row);
    double scale = deviation(job->weight, job->sizes);
    for (size_t i = row * columns; i < (row + 1) * columns; i++)
        job->values[i] = job->weight->kind == WEIGHT_MATRIX ? (float)(scale * random_normal(&stream))
                         : job->weight->kind == WEIGHT_NORM ? 1.0F
                                                            : 0.0F;
}

static bool draw_tensor(void *user, size_t index, void *data, hone_error *error) {
    (void)error;
    drawing *job = user;
    job->weight = &job->weights.items[index];
    job->seed = random_fork(job->options->seed, index).state;
    job->values = data;
    parallel_for(job->options->threads, (size_t)job->weight->tensor.shape.rows, draw_row, job);
    return true;
}

static bool write_model(const char *path, const metadata *keys, drawing *job, const hone_listener *listener,
                        hone_error *error) {
    source_tensor *tensors = allocate(job->weights.count, sizeof *tensors, error);
    for (size_t i = 0; tensors && i < job->weights.count; i++)
        tensors[i] = job->weights.items[i].tensor;
    tensor_stream stream = {tensors, job->weights.count, draw_tensor, job, listener};
    bool ok = tensors && gguf_write_model(path, keys, false, &stream, error);
    free(tensors);
    return ok;
}

bool hone_init(const char *path, const hone_init_options *options, const hone_listener *listener,
               hone_error *error) {
    hone_init_options chosen;
    copy_sized(&chosen, sizeof chosen, options);
    model_preset shape;
    const architecture *kind;
    metadata keys = {0}, tokenizer_keys = {0};
    drawing job = {&chosen, &shape.sizes};
    bool ok = choose_shape(&chosen, &shape, &kind, error) &&
              init_vocabulary(&chosen, path, listener, &tokenizer_keys, &shape.sizes.vocabulary, error) &&
              preset_metadata(&shape, &keys, error) &&
              metadata_set_number(&keys, MODEL_UNTRAINED_KEY, METADATA_BOOL, true, error) &&
              metadata_copy(&keys, &tokenizer_keys, error) &&
              architecture_weights(kind, &shape.sizes, false, &job.weights, error) &&
              write_model(path, &keys, &job, listener, error);
    free(job.weights.items);
    metadata_clear(&tokenizer_keys);
    metadata_clear(&keys);
    return ok;
}
