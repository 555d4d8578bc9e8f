#include "source.h"

#include "core/support/report.h"
#include "plugins/common/dequantize.h"

enum { MOST_TENSORS = 16384 };
#define MOST_ELEMENTS (UINT64_C(1) << 40)

source *source_new(const char *path, hone_error *error) {
    source *opened = allocate(1, sizeof *opened, error);
    if (opened && (opened->path = copy_string(path, error)))
        return opened;
    free(opened);
    return NULL;
}

void source_free(source *opened) {
    if (!opened)
        return;
    for (size_t i = 0; i < opened->files.count; i++) {
        free(opened->files.items[i].path);
        file_unmap(&opened->files.items[i].mapping);
    }
    for (size_t i = 0; i < opened->buffers.count; i++)
        free(opened->buffers.items[i]);
    free(opened->files.items);
    free(opened->buffers.items);
    free(opened->tensors.items);
    metadata_clear(&opened->metadata);
    free(opened->folder);
    free(opened->path);
    free(opened);
}

const source_tensor *source_find(const source *opened, const char *name) {
    for (size_t i = 0; i < opened->tensors.count; i++)
        if (!strcmp(opened->tensors.items[i].name.text, name))
            return &opened->tensors.items[i];
    return NULL;
}

bool source_check_output(const source *opened, const char *path, hone_error *error) {
    for (size_t i = 0; i < opened->files.count; i++)
        if (file_same(path, opened->files.items[i].path))
            return HONE_FAIL(error, HONE_INVALID, "the output %s is also an input; choose another name",
                             path);
    return file_check_writable(path, error);
}

bool source_add_file(source *opened, const char *path, file_mapping *mapping, hone_error *error) {
    static const char lfs_pointer[] = "version https://git-lfs";
    if (!LIST_PUSH(&opened->files, (source_file){0}, error))
        return false;
    source_file *file = &opened->files.items[opened->files.count - 1];
    if (!(file->path = copy_string(path, error)) || !file_map(path, &file->mapping, error))
        return false;
    *mapping = file->mapping;
    opened->unclaimed_bytes += mapping->size;
    if (mapping->size > sizeof lfs_pointer && !memcmp(mapping->data, lfs_pointer, sizeof lfs_pointer - 1))
        return HONE_FAIL(error, HONE_INVALID,
                         "%s is a Git LFS pointer, not the file itself; run `git lfs pull`", path);
    return true;
}

void *source_add_buffer(source *opened, size_t bytes, hone_error *error) {
    void *buffer = allocate(bytes, 1, error);
    if (buffer && LIST_PUSH(&opened->buffers, buffer, error))
        return buffer;
    free(buffer);
    return NULL;
}

bool source_add_dimension(source_tensor *tensor, uint64_t size) {
    hone_shape *shape = &tensor->shape;
    if (!size || size > MOST_ELEMENTS / (uint64_t)MAX(shape->rows * shape->columns, 1))
        return false;
    tensor->vector = !shape->columns;
    shape->rows = tensor->vector ? 1 : shape->rows * (int64_t)size;
    shape->columns = tensor->vector ? (int64_t)size : shape->columns;
    return true;
}

bool source_add_tensor(source *opened, source_tensor tensor, size_t room, hone_error *error) {
    const char *name = tensor.name.text;
    hone_type_info type = hone_type_describe(tensor.shape.type);
    size_t bytes = hone_shape_bytes(tensor.shape);
    if (opened->tensors.count == MOST_TENSORS)
        return HONE_FAIL(error, HONE_UNSUPPORTED, "it has more than %d tensors", MOST_TENSORS);
    if (source_find(opened, name))
        return HONE_FAIL(error, HONE_INVALID, "tensor %s appears twice", name);
    if (tensor.shape.columns % type.block_elements)
        return HONE_FAIL(error, HONE_INVALID, "the rows of tensor %s are not whole blocks of %s", name,
                         type.name);
    if (bytes > room)
        return HONE_FAIL(error, HONE_INVALID, "the file ends inside tensor %s; download or copy it again",
                         name);
    if (bytes > opened->unclaimed_bytes)
        return HONE_FAIL(error, HONE_INVALID, "tensor %s overlaps another", name);
    opened->unclaimed_bytes -= bytes;
    if ((uintptr_t)tensor.data % (type.block_bytes == 4 ? 4 : 2)) {
        void *aligned = source_add_buffer(opened, bytes, error);
        if (!aligned)
            return false;
        tensor.data = memcpy(aligned, tensor.data, bytes);
    }
    return LIST_PUSH(&opened->tensors, tensor, error);
}

float *source_widen(source *opened, source_tensor *tensor, hone_error *error) {
    int64_t count = tensor->shape.rows * tensor->shape.columns;
    float *values = source_add_buffer(opened, (size_t)count * sizeof *values, error);
    if (values) {
        dequantize_row(tensor->shape.type, tensor->data, values, count);
        tensor->shape.type = HONE_F32;
        tensor->data = values;
    }
    return values;
}

bool tensor_stream_write(const tensor_stream *stream, file_output *output, size_t alignment,
                         hone_error *error) {
    uint64_t total = 0, done = 0;
    for (size_t i = 0; i < stream->count; i++)
        total += hone_shape_bytes(stream->tensors[i].shape);
    bool ok = true;
    for (size_t i = 0; ok && i < stream->count; i++) {
        const void *data = stream->tensors[i].data;
        size_t bytes = hone_shape_bytes(stream->tensors[i].shape);
        void *filled = data ? NULL : allocate(bytes, 1, error);
        done += bytes;
        ok = (data || (filled && stream->fill(stream->user, i, filled, error))) &&
             file_output_write(output, data ? data : filled, bytes, error) &&
             file_output_pad(output, alignment, error) &&
             report_progress(stream->listener, "writing", done, total, error);
        free(filled);
    }
    return ok;
}
