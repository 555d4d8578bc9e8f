// A model of a preset's shape whose weights are noise, for timing.
#include "llm/base/parallel.h"
#include "llm/base/random.h"
#include "llm/files/recipe.h"
#include "llm/model/model.h"
#include "llm/model/preset.h"
#include "plugins/common/dequantize.h"

// Weights are about 2^-6, as in a trained model. Far larger or smaller ones would time other paths of the
// arithmetic, such as infinities and subnormal numbers.
enum { WEIGHT_EXPONENT = -6 };

static void fill_bytes(random_stream *stream, uint8_t *data, size_t bytes, uint64_t keep, uint64_t set) {
    for (size_t done = 0; done < bytes; done += sizeof(uint64_t)) {
        uint64_t word = (random_next(stream) & keep) | set;
        memcpy(data + done, &word, MIN(sizeof word, bytes - done));
    }
}

// Any bytes are a valid block once its scale and minimum are. These get random signs, so that the weights
// have no mean.
static void scale_blocks(hone_type type, uint8_t *data, size_t bytes, uint16_t half) {
    block_format format = block_describe(type);
    const int offsets[] = {format.scale_offset, format.minimum_offset};
    size_t block_bytes = (size_t)hone_type_describe(type).block_bytes;
    for (size_t at = 0; at < bytes; at += block_bytes)
        for (size_t i = 0; i < COUNT_OF(offsets) && offsets[i] >= 0; i++) {
            uint16_t value = (uint16_t)((block_u16(data + at, (uint32_t)offsets[i]) & 0x8000) | half);
            memcpy(data + at + offsets[i], &value, sizeof value);
        }
}

// The largest power of two, as a half, that keeps the values of random blocks below the intended size.
static uint16_t block_scale_for(hone_type type) {
    enum { SAMPLES = 4096 };
    uint8_t blocks[SAMPLES * sizeof(float)];
    float values[SAMPLES] = {0};
    size_t bytes = hone_row_bytes((hone_shape){type, 1, SAMPLES});
    fill_bytes(&(random_stream){0}, blocks, bytes, UINT64_MAX, 0);
    scale_blocks(type, blocks, bytes, 0x3c00);
    dequantize_row(type, blocks, values, SAMPLES);
    double squares = 0;
    for (int i = 0; i < SAMPLES; i++)
        squares += values[i] * values[i];
    int exponent = WEIGHT_EXPONENT - ilogb(sqrt(squares / SAMPLES));
    return (uint16_t)(exponent >= -14 ? (exponent + 15) << 10 : 1 << (exponent + 24));
}

static void fill_matrix(random_stream *stream, hone_type type, uint8_t *data, size_t bytes) {
    const uint64_t each_half = 0x0001000100010001;
    const uint64_t each_word = 0x0000000100000001;
    const uint64_t biased = 127 + WEIGHT_EXPONENT;
    if (type == HONE_F32) {
        fill_bytes(stream, data, bytes, each_word * 0x807fffff, each_word * (biased << 23));
    } else if (type == HONE_BF16) {
        fill_bytes(stream, data, bytes, each_half * 0x807f, each_half * (biased << 7));
    } else if (type == HONE_F16) {
        fill_bytes(stream, data, bytes, each_half * 0x83ff, each_half * ((15 + WEIGHT_EXPONENT) << 10));
    } else {
        fill_bytes(stream, data, bytes, UINT64_MAX, 0);
        scale_blocks(type, data, bytes, block_scale_for(type));
    }
}

static void fill_weight(void *user, size_t index, int worker) {
    (void)worker;
    const model_weight *weight = (const model_weight *)user + index;
    hone_shape shape = weight->tensor.shape;
    void *data = (void *)weight->tensor.data;
    random_stream stream = random_fork(0, index);
    if (weight->kind == WEIGHT_MATRIX)
        fill_matrix(&stream, shape.type, data, hone_shape_bytes(shape));
    for (int64_t i = 0; weight->kind == WEIGHT_NORM && i < shape.columns; i++)
        ((float *)data)[i] = 1;
}

static bool add_weights(source *made, const model_preset *preset, const recipe *mix, hone_error *error) {
    weight_list weights = {0};
    const architecture *kind = architecture_find(preset->architecture, error);
    bool ok = kind && architecture_weights(kind, &preset->sizes, false, &weights, error);
    for (size_t i = 0; ok && i < weights.count; i++) {
        source_tensor *tensor = &weights.items[i].tensor;
        tensor->shape.type =
            recipe_type(mix, tensor->name.text, tensor->shape, preset->sizes.layers, preset->sizes.tied);
        tensor->data = source_add_buffer(made, hone_shape_bytes(tensor->shape), error);
        ok = tensor->data && LIST_PUSH(&made->tensors, *tensor, error);
    }
    if (ok)
        parallel_for(0, weights.count, fill_weight, weights.items);
    free(weights.items);
    return ok;
}

hone_model *hone_model_invent(const char *preset, const char *type, hone_error *error) {
    const model_preset *shape = preset_find(preset, error);
    const recipe *mix = shape ? recipe_find(type, error) : NULL;
    source *made = mix ? source_new(preset, error) : NULL;
    if (made && preset_metadata(shape, &made->metadata, error) && add_weights(made, shape, mix, error))
        return model_from_source(made, NULL, error);
    source_free(made);
    return NULL;
}
