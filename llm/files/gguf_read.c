#include "gguf.h"

#include "llm/base/text.h"

#include <inttypes.h>

enum { MOST_KEYS = 4096, LONGEST_KEY = 255, MOST_DIMENSIONS = 4 };

// Types that files may hold and hone cannot compute with.
static const char *const other_types[] = {
    [9] = "Q8_1",   [15] = "Q8_K",  [16] = "IQ2_XXS", [17] = "IQ2_XS", [18] = "IQ3_XXS", [19] = "IQ1_S",
    [21] = "IQ3_S", [22] = "IQ2_S", [24] = "I8",      [25] = "I16",    [27] = "I64",     [28] = "F64",
    [29] = "IQ1_M", [34] = "TQ1_0", [35] = "TQ2_0",   [39] = "MXFP4",  [40] = "NVFP4"};

typedef struct reader {
    const char *at, *end;
    hone_error *error;
} reader;

static size_t bytes_left(const reader *in) {
    return (size_t)(in->end - in->at);
}

// Whether `count` items of `size` bytes are left.
static bool has_room(reader *in, uint64_t count, size_t size) {
    return count <= bytes_left(in) / size ||
           HONE_FAIL(in->error, HONE_INVALID, "the file ends inside its header; download or copy it again");
}

static bool read_bytes(reader *in, void *to, size_t size) {
    if (!has_room(in, size, 1))
        return false;
    memcpy(to, in->at, size);
    in->at += size;
    return true;
}

static bool read_text(reader *in, metadata_text *text) {
    uint64_t length;
    if (!read_bytes(in, &length, sizeof length) || !has_room(in, length, 1))
        return false;
    *text = (metadata_text){in->at, length};
    in->at += length;
    return true;
}

static bool read_name(reader *in, char *name, size_t room) {
    metadata_text text;
    if (!read_text(in, &text))
        return false;
    if (!text.length || text.length >= room || *text.bytes == '.' || memchr(text.bytes, '\0', text.length))
        return HONE_FAIL(in->error, HONE_INVALID, "it is damaged: \"%.*s\" is no name for a key or tensor",
                         (int)MIN(text.length, 40), text.bytes);
    memcpy(name, text.bytes, text.length);
    name[text.length] = '\0';
    return true;
}

static bool read_strings(reader *in, metadata_entry entry, metadata *keys) {
    metadata_text *strings = has_room(in, entry.count, sizeof(uint64_t))
                                 ? allocate(entry.count, sizeof *strings, in->error)
                                 : NULL;
    bool ok = strings;
    for (size_t i = 0; ok && i < entry.count; i++)
        ok = read_text(in, &strings[i]);
    entry.values = strings;
    ok = ok && metadata_set(keys, &entry, in->error);
    free(strings);
    return ok;
}

static bool read_entry(reader *in, metadata *keys) {
    char key[LONGEST_KEY + 1];
    uint32_t type;
    uint64_t count = 1;
    if (!read_name(in, key, sizeof key) || !read_bytes(in, &type, sizeof type))
        return false;
    bool array = type == METADATA_ARRAY;
    if (array && !(read_bytes(in, &type, sizeof type) && read_bytes(in, &count, sizeof count)))
        return false;
    if (type >= METADATA_TYPES || type == METADATA_ARRAY)
        return HONE_FAIL(in->error, HONE_INVALID, "key %s has values of the unknown type %" PRIu32, key,
                         type);
    metadata_entry entry = {key, type, array, count, (void *)in->at};
    if (type == METADATA_STRING)
        return read_strings(in, entry, keys);
    if (!has_room(in, count, metadata_type_size(type)))
        return false;
    in->at += count * metadata_type_size(type);
    return metadata_set(keys, &entry, in->error);
}

static bool check_type(const char *tensor, uint32_t type, hone_error *error) {
    if (type < HONE_TYPE_LIMIT && hone_type_describe(type).name)
        return true;
    char number[24];
    snprintf(number, sizeof number, "number %" PRIu32, type);
    return HONE_FAIL(
        error, HONE_UNSUPPORTED,
        "tensor %s has type %s, which hone lacks; use another quantisation, such as Q4_K_M or Q8_0", tensor,
        type < COUNT_OF(other_types) && other_types[type] ? other_types[type] : number);
}

static bool read_tensor(reader *in, source_tensor *tensor, uint64_t *offset) {
    uint32_t dimensions, type;
    *tensor = (source_tensor){0};
    if (!read_name(in, tensor->name.text, sizeof tensor->name.text) ||
        !read_bytes(in, &dimensions, sizeof dimensions))
        return false;
    bool possible = dimensions <= MOST_DIMENSIONS && (dimensions || source_add_dimension(tensor, 1));
    for (uint64_t size; possible && dimensions; dimensions--) {
        if (!read_bytes(in, &size, sizeof size))
            return false;
        possible = source_add_dimension(tensor, size);
    }
    if (!possible)
        return HONE_FAIL(in->error, HONE_INVALID, "tensor %s has an impossible shape", tensor->name.text);
    if (!read_bytes(in, &type, sizeof type) || !check_type(tensor->name.text, type, in->error))
        return false;
    tensor->shape.type = type;
    return read_bytes(in, offset, sizeof *offset);
}

// The data starts after the list of tensors, so the list is read twice.
static bool read_tensors(reader *in, uint64_t count, const char *file, const metadata *keys, source *opened) {
    int64_t alignment = metadata_integer(keys, "general.alignment", GGUF_ALIGNMENT);
    if (alignment < 1 || alignment > INT32_MAX)
        return HONE_FAIL(in->error, HONE_INVALID, "general.alignment is %" PRId64, alignment);
    reader again = *in;
    source_tensor tensor;
    uint64_t offset;
    for (uint64_t i = 0; i < count; i++)
        if (!read_tensor(in, &tensor, &offset))
            return false;
    in->at = file + MIN(round_up((size_t)(in->at - file), (size_t)alignment), (size_t)(in->end - file));
    for (uint64_t i = 0; i < count && read_tensor(&again, &tensor, &offset); i++) {
        offset = MIN(offset, bytes_left(in));
        tensor.data = in->at + offset;
        if (!source_add_tensor(opened, tensor, bytes_left(in) - offset, in->error))
            return false;
    }
    return true;
}

static bool read_contents(file_mapping file, metadata *keys, source *opened, hone_error *error) {
    reader in = {file.data, file.data + file.size, error};
    gguf_header header;
    if (file.size < 4 || memcmp(file.data, "GGUF", 4) != 0)
        return HONE_FAIL(error, HONE_INVALID, "%s",
                         file.size ? "this is not a GGUF file" : "the file is empty");
    if (!read_bytes(&in, &header, sizeof header))
        return false;
    if (header.version && !(header.version & 0xffff))
        return HONE_FAIL(error, HONE_UNSUPPORTED, "it is big-endian; convert it with gguf-convert-endian");
    if (header.version != 2 && header.version != 3)
        return HONE_FAIL(error, HONE_UNSUPPORTED, "it is GGUF version %" PRIu32 ", and hone reads 2 and 3",
                         header.version);
    if (header.key_count > MOST_KEYS)
        return HONE_FAIL(error, HONE_INVALID, "it is damaged, or has more than %d keys", MOST_KEYS);
    for (uint64_t i = 0; i < header.key_count; i++)
        if (!read_entry(&in, keys))
            return false;
    return read_tensors(&in, header.tensor_count, file.data, keys, opened);
}

static bool read_file(source *opened, const char *path, metadata *keys, hone_error *error) {
    file_mapping file;
    return source_add_file(opened, path, &file, error) &&
           (read_contents(file, keys, opened, error) ||
            HONE_FAIL(error, error->status, "%s: %s", path, error->message));
}

int gguf_part_count(const char *path) {
    static const char pattern[] = "-00000-of-00000.gguf";
    size_t length = strlen(path);
    if (length < sizeof pattern - 1)
        return 0;
    const char *tail = path + length - (sizeof pattern - 1);
    for (size_t i = 0; pattern[i]; i++)
        if (pattern[i] == '0' ? tail[i] < '0' || tail[i] > '9' : tail[i] != pattern[i])
            return 0;
    return (int)strtol(tail + strlen("-00000-of-"), NULL, 10);
}

char *gguf_part_path(const char *path, int part, hone_error *error) {
    int stem = (int)(strlen(path) - strlen("00000-of-00000.gguf"));
    return format_string(error, "%.*s%05d%s", stem, path, part + 1, path + stem + strlen("00000"));
}

// The first part's keys are the whole's.
static bool read_part(source *opened, int part, hone_error *error) {
    metadata own = {0}, *keys = part ? &own : &opened->metadata;
    char *path = gguf_part_path(opened->path, part, error);
    bool ok = path && read_file(opened, path, keys, error) &&
              (metadata_integer(keys, "split.no", -1) == part ||
               HONE_FAIL(error, HONE_INVALID, "%s is not part %d of a split file", path, part + 1));
    metadata_clear(&own);
    free(path);
    return ok;
}

static source *open_parts(const char *path, int64_t count, hone_error *error) {
    source *opened = source_new(path, error);
    bool ok = opened && (gguf_part_count(path) == count ||
                         HONE_FAIL(error, HONE_INVALID,
                                   "%s is one of %" PRId64
                                   " parts, which must keep names like NAME-00001-of-%05" PRId64 ".gguf",
                                   path, count, count));
    for (int part = 0; ok && part < count; part++)
        ok = read_part(opened, part, error);
    if (ok && metadata_integer(&opened->metadata, "split.tensors.count", 0) != (int64_t)opened->tensors.count)
        ok = HONE_FAIL(error, HONE_INVALID, "the parts of %s do not belong together", path);
    if (ok)
        return opened;
    source_free(opened);
    return NULL;
}

source *gguf_open(const char *path, hone_error *error) {
    source *opened = source_new(path, error);
    bool ok = opened && read_file(opened, path, &opened->metadata, error);
    int64_t parts = ok ? metadata_integer(&opened->metadata, "split.count", 1) : 0;
    if (!ok || parts > 1) {
        source_free(opened);
        opened = ok ? open_parts(path, parts, error) : NULL;
    }
    if (opened) { // these describe the file, and would be untrue of a copy
        metadata_remove(&opened->metadata, "split.");
        metadata_remove(&opened->metadata, "general.alignment");
    }
    return opened;
}
