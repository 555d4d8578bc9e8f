#include "gguf.h"

#include "family.h"
#include "recipe.h"

static bool write_u32(file_output *output, uint32_t value, hone_error *error) {
    return file_output_write(output, &value, sizeof value, error);
}

static bool write_u64(file_output *output, uint64_t value, hone_error *error) {
    return file_output_write(output, &value, sizeof value, error);
}

static bool write_text(file_output *output, const char *bytes, size_t length, hone_error *error) {
    return write_u64(output, length, error) && file_output_write(output, bytes, length, error);
}

static bool write_entry(file_output *output, const metadata_entry *entry, hone_error *error) {
    bool ok = write_text(output, entry->key, strlen(entry->key), error) &&
              (!entry->array || write_u32(output, METADATA_ARRAY, error)) &&
              write_u32(output, entry->type, error) &&
              (!entry->array || write_u64(output, entry->count, error));
    if (entry->type != METADATA_STRING)
        return ok && file_output_write(output, entry->values, entry->count * metadata_type_size(entry->type),
                                       error);
    const metadata_text *strings = entry->values;
    for (size_t i = 0; ok && i < entry->count; i++)
        ok = write_text(output, strings[i].bytes, strings[i].length, error);
    return ok;
}

static bool write_description(file_output *output, const source_tensor *tensor, uint64_t offset,
                              hone_error *error) {
    return write_text(output, tensor->name.text, strlen(tensor->name.text), error) &&
           write_u32(output, tensor->vector ? 1 : 2, error) &&
           write_u64(output, (uint64_t)tensor->shape.columns, error) &&
           (tensor->vector || write_u64(output, (uint64_t)tensor->shape.rows, error)) &&
           write_u32(output, tensor->shape.type, error) && write_u64(output, offset, error);
}

bool gguf_write(const char *path, const metadata *keys, const tensor_stream *stream, hone_error *error) {
    if (metadata_integer(keys, "general.alignment", GGUF_ALIGNMENT) != GGUF_ALIGNMENT)
        return HONE_FAIL(error, HONE_UNSUPPORTED, "general.alignment must be %d", GGUF_ALIGNMENT);
    gguf_header header = {{'G', 'G', 'U', 'F'}, 3, stream->count, keys->count};
    file_output *output = file_output_new(path, error);
    bool ok = output && file_output_write(output, &header, sizeof header, error);
    for (size_t i = 0; ok && i < keys->count; i++)
        ok = write_entry(output, &keys->items[i], error);
    uint64_t offset = 0;
    for (size_t i = 0; ok && i < stream->count; i++) {
        ok = write_description(output, &stream->tensors[i], offset, error);
        offset += round_up(hone_shape_bytes(stream->tensors[i].shape), GGUF_ALIGNMENT);
    }
    ok = ok && file_output_pad(output, GGUF_ALIGNMENT, error) &&
         tensor_stream_write(stream, output, GGUF_ALIGNMENT, error) && file_output_commit(output, error);
    file_output_free(output);
    return ok;
}

typedef struct model_writer {
    const metadata *keys;
    const tensor_stream *given;
    bool unpermuted;
} model_writer;

static bool fill_model_tensor(void *user, size_t index, void *data, hone_error *error) {
    const model_writer *writer = user;
    const source_tensor *tensor = &writer->given->tensors[index];
    if (tensor->data)
        memcpy(data, tensor->data, hone_shape_bytes(tensor->shape));
    else if (!writer->given->fill(writer->given->user, index, data, error))
        return false;
    return !writer->unpermuted ||
           family_reorder(writer->keys, tensor->name.text, tensor->shape, data, ORDER_GGUF, error);
}

static bool describe_types(metadata *keys, const tensor_stream *stream, hone_error *error) {
    const recipe *uniform = NULL;
    bool quantised = false, mixed = false;
    for (size_t i = 0; i < stream->count; i++) {
        hone_shape shape = stream->tensors[i].shape;
        if (shape.rows == 1)
            continue;
        const recipe *own = recipe_of_type(shape.type);
        quantised |= hone_type_describe(shape.type).block_elements > 1;
        mixed |= !own || (uniform && own != uniform);
        uniform = own;
    }
    return (mixed || !uniform ||
            metadata_set_number(keys, "general.file_type", METADATA_U32, uniform->file_type, error)) &&
           (!quantised || metadata_set_number(keys, "general.quantization_version", METADATA_U32, 2, error));
}

bool gguf_write_model(const char *path, const metadata *keys, bool unpermuted, const tensor_stream *stream,
                      hone_error *error) {
    model_writer writer = {keys, stream, unpermuted};
    metadata complete = {0};
    source_tensor *tensors = allocate(stream->count, sizeof *tensors, error);
    for (size_t i = 0; tensors && i < stream->count; i++) {
        tensors[i] = stream->tensors[i];
        tensors[i].vector = tensors[i].shape.rows == 1;
        if (unpermuted)
            tensors[i].data = NULL;
    }
    tensor_stream reordered = {tensors, stream->count, fill_model_tensor, &writer, stream->listener};
    bool ok = tensors && metadata_copy(&complete, keys, error) && describe_types(&complete, stream, error) &&
              gguf_write(path, &complete, &reordered, error);
    metadata_clear(&complete);
    free(tensors);
    return ok;
}
