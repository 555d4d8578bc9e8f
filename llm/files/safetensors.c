#include "safetensors.h"

#include "llm/base/json.h"
#include "llm/base/text.h"

#include <math.h>

// The format's own limit.
enum { LONGEST_HEADER = 100000000 };

// safetensors spells these as GGUF does.
static const hone_type types[] = {HONE_F32, HONE_F16, HONE_BF16};

static bool read_size(const cJSON *number, uint64_t *size) {
    double value = cJSON_GetNumberValue(number);
    bool whole = value >= 0 && value < 0x1p53 && value == floor(value);
    *size = whole ? (uint64_t)value : 0;
    return whole;
}

static bool read_shape(const cJSON *sizes, source_tensor *tensor) {
    int count = cJSON_GetArraySize(sizes);
    bool ok = cJSON_IsArray(sizes) && count <= 8 && (count || source_add_dimension(tensor, 1));
    for (uint64_t size; ok && count; count--)
        ok = read_size(cJSON_GetArrayItem(sizes, count - 1), &size) && source_add_dimension(tensor, size);
    return ok;
}

static bool read_type(const cJSON *entry, hone_type *type, hone_error *error) {
    const char *dtype = json_string(entry, "dtype", "(none)");
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        *type = types[i];
        if (!strcmp(dtype, hone_type_describe(*type).name))
            return true;
    }
    return HONE_FAIL(error, HONE_UNSUPPORTED, "tensor %s has type %s, and hone reads F32, F16 and BF16",
                     entry->string, dtype);
}

static bool read_tensor(source *opened, const cJSON *entry, file_mapping data, hone_error *error) {
    source_tensor tensor = {0};
    const cJSON *offsets = json_member(entry, "data_offsets");
    uint64_t begin, end;
    if (!read_type(entry, &tensor.shape.type, error))
        return false;
    if ((size_t)snprintf(tensor.name.text, sizeof tensor.name, "%s", entry->string) >= sizeof tensor.name ||
        !read_shape(json_member(entry, "shape"), &tensor) ||
        !read_size(cJSON_GetArrayItem(offsets, 0), &begin) ||
        !read_size(cJSON_GetArrayItem(offsets, 1), &end) || end - begin != hone_shape_bytes(tensor.shape))
        return HONE_FAIL(error, HONE_INVALID, "tensor %s has an impossible name, shape or place",
                         tensor.name.text);
    begin = MIN(begin, data.size);
    tensor.data = data.data + begin;
    return source_add_tensor(opened, tensor, data.size - begin, error);
}

static bool read_file(source *opened, const char *path, hone_error *error) {
    file_mapping file;
    uint64_t length = UINT64_MAX;
    if (!source_add_file(opened, path, &file, error))
        return false;
    if (file.size > sizeof length && file.data[sizeof length] == '{')
        memcpy(&length, file.data, sizeof length);
    if (length > LONGEST_HEADER || length > file.size - sizeof length)
        return HONE_FAIL(error, HONE_INVALID, "%s is cut off, or is not a safetensors file", path);
    cJSON *header = json_parse(file.data + sizeof length, length, path, 1, error);
    file_mapping data = {file.data + sizeof length + length, file.size - sizeof length - length};
    bool ok = header;
    for (const cJSON *entry = ok ? header->child : NULL; ok && entry; entry = entry->next)
        ok = !strcmp(entry->string, "__metadata__") || read_tensor(opened, entry, data, error) ||
             HONE_FAIL(error, error->status, "%s: %s", path, error->message);
    cJSON_Delete(header);
    return ok;
}

static bool read_shard(source *opened, const char *name, hone_error *error) {
    if (!name || !file_stays_inside(name))
        return HONE_FAIL(error, HONE_INVALID, "%s lists a shard outside its folder", opened->path);
    char *path = format_string(error, "%.*s%s", (int)(file_base_name(opened->path) - opened->path),
                               opened->path, name);
    bool known = false;
    for (size_t i = 0; path && i < opened->files.count; i++)
        known |= !strcmp(opened->files.items[i].path, path);
    bool ok = path && (known || read_file(opened, path, error));
    free(path);
    return ok;
}

static bool read_index(source *opened, hone_error *error) {
    file_mapping file;
    cJSON *index = source_add_file(opened, opened->path, &file, error)
                       ? json_parse(file.data, file.size, opened->path, 1, error)
                       : NULL;
    const cJSON *map = json_member(index, "weight_map");
    bool ok = index &&
              (cJSON_IsObject(map) || HONE_FAIL(error, HONE_INVALID, "%s has no weight_map", opened->path));
    for (const cJSON *entry = ok ? map->child : NULL; ok && entry; entry = entry->next)
        ok = read_shard(opened, cJSON_GetStringValue(entry), error);
    cJSON_Delete(index);
    return ok;
}

source *safetensors_open(const char *path, hone_error *error) {
    source *opened = source_new(path, error);
    if (opened &&
        (file_has_suffix(path, ".index.json") ? read_index(opened, error) : read_file(opened, path, error)))
        return opened;
    source_free(opened);
    return NULL;
}

static bool add_pair(cJSON *entry, const char *key, double first, double second, int count) {
    return cJSON_AddItemToObjectCS(entry, key, cJSON_CreateDoubleArray((double[]){first, second}, count));
}

static char *print_header(const tensor_stream *stream) {
    cJSON *header = cJSON_Parse("{\"__metadata__\":{\"format\":\"pt\"}}");
    bool ok = header;
    double offset = 0;
    for (size_t i = 0; ok && i < stream->count; i++) {
        const source_tensor *tensor = &stream->tensors[i];
        hone_shape shape = tensor->shape;
        double end = offset + (double)hone_shape_bytes(shape);
        cJSON *entry = cJSON_AddObjectToObject(header, tensor->name.text);
        ok = entry && cJSON_AddStringToObject(entry, "dtype", hone_type_describe(shape.type).name) &&
             add_pair(entry, "shape", (double)(tensor->vector ? shape.columns : shape.rows),
                      (double)shape.columns, tensor->vector ? 1 : 2) &&
             add_pair(entry, "data_offsets", offset, end, 2);
        offset = end;
    }
    char *printed = ok ? cJSON_PrintUnformatted(header) : NULL;
    cJSON_Delete(header);
    return printed;
}

bool safetensors_write(const char *path, const tensor_stream *stream, hone_error *error) {
    char *header = print_header(stream);
    if (!header)
        return out_of_memory(error);
    // Spaces after the header align the data.
    uint64_t length = round_up(strlen(header), 8);
    file_output *output = file_output_new(path, error);
    bool ok = output && file_output_write(output, &length, sizeof length, error) &&
              file_output_write(output, header, strlen(header), error) &&
              file_output_write(output, "        ", length - strlen(header), error) &&
              tensor_stream_write(stream, output, 1, error) && file_output_commit(output, error);
    file_output_free(output);
    cJSON_free(header);
    return ok;
}
