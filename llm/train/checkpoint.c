#include "checkpoint.h"

#include "core/support/memory.h"
#include "llm/base/file.h"

#include <errno.h>
#include <xxhash.h>

enum { VERSION = 1, CHUNK_BYTES = 1 << 20 };

typedef struct header {
    char magic[8];
    uint32_t version;
    uint32_t identity_bytes;
} header;

static const header this_format = {{'H', 'O', 'N', 'E', 'C', 'K', 'P', 'T'}, VERSION};

// A file is streamed, and not mapped, so that it adds nothing to the run's peak memory.
typedef struct stream {
    const char *path;
    file_output *output;
    FILE *input;
    XXH3_state_t *hash;
    char *chunk;
} stream;

static bool stream_begin(stream *file, hone_error *error) {
    file->hash = XXH3_createState();
    file->chunk = malloc(CHUNK_BYTES);
    return (file->hash && file->chunk && XXH3_64bits_reset(file->hash) == XXH_OK) || out_of_memory(error);
}

static void stream_end(stream *file) {
    file_output_free(file->output);
    if (file->input)
        fclose(file->input);
    XXH3_freeState(file->hash);
    free(file->chunk);
}

typedef bool piece_visitor(stream *file, hone_array *array, size_t offset, size_t bytes, hone_error *error);

// Goes tensor by tensor, and not group by group, so that a file does not depend on the devices.
static bool visit_pieces(const checkpoint *run, piece_visitor *visit, stream *file, hone_error *error) {
    const network_span *span;
    for (size_t i = 0; (span = network_span_at(run->net, i)); i++) {
        size_t begin = span->offset * sizeof(float), end = begin + span->count * sizeof(float);
        hone_array *array;
        for (int index = 0; (array = optimizer_array(run->update, span->group, index)); index++)
            for (size_t at = begin; at < end; at += CHUNK_BYTES)
                if (!visit(file, array, at, MIN(end - at, CHUNK_BYTES), error))
                    return false;
    }
    return true;
}

// ---- Writing ----

static bool put(stream *file, const void *data, size_t bytes, hone_error *error) {
    XXH3_64bits_update(file->hash, data, bytes);
    return file_output_write(file->output, data, bytes, error);
}

static bool write_piece(stream *file, hone_array *array, size_t offset, size_t bytes, hone_error *error) {
    return hone_array_read(array, offset, file->chunk, bytes, error) && put(file, file->chunk, bytes, error);
}

static bool write_all(stream *file, const checkpoint *run, hone_error *error) {
    header head = this_format;
    head.identity_bytes = (uint32_t)strlen(run->identity);
    if (!put(file, &head, sizeof head, error) || !put(file, run->identity, head.identity_bytes, error) ||
        !put(file, run->state, sizeof *run->state, error) || !visit_pieces(run, write_piece, file, error))
        return false;
    uint64_t checksum = XXH3_64bits_digest(file->hash);
    return put(file, &checksum, sizeof checksum, error) && file_output_commit(file->output, error);
}

bool checkpoint_write(const checkpoint *run, const char *path, hone_error *error) {
    stream file = {path, file_output_new(path, error)};
    bool ok = file.output && stream_begin(&file, error) && write_all(&file, run, error);
    stream_end(&file);
    return ok;
}

// ---- Reading ----

static bool damaged(const char *path, hone_error *error) {
    return HONE_FAIL(error, HONE_INVALID, "%s is damaged, or is no checkpoint; start again with --overwrite",
                     path);
}

static bool unreadable(const stream *file, hone_error *error) {
    return HONE_FAIL(error, HONE_IO, "cannot read %s: %s", file->path, strerror(errno));
}

static bool get(stream *file, void *data, size_t bytes, hone_error *error) {
    if (fread(data, 1, bytes, file->input) == bytes)
        return true;
    return ferror(file->input) ? unreadable(file, error) : damaged(file->path, error);
}

static bool read_piece(stream *file, hone_array *array, size_t offset, size_t bytes, hone_error *error) {
    return get(file, file->chunk, bytes, error) && hone_array_write(array, offset, file->chunk, bytes, error);
}

static bool read_header(stream *file, header *head, hone_error *error) {
    if (!get(file, head, sizeof *head, error))
        return false;
    if (memcmp(head->magic, this_format.magic, sizeof head->magic) != 0)
        return damaged(file->path, error);
    if (head->version != VERSION)
        return HONE_FAIL(error, HONE_UNSUPPORTED,
                         "%s is a checkpoint of version %u, and this hone reads version %d; finish the run "
                         "with the hone that began it",
                         file->path, head->version, VERSION);
    return head->identity_bytes < CHUNK_BYTES || damaged(file->path, error);
}

// Reads the whole file, and goes back to the end of its header.
static bool check_sum(stream *file, hone_error *error) {
    uint64_t checksum;
    off_t size = fseeko(file->input, 0, SEEK_END) ? -1 : ftello(file->input);
    if (size < 0 || fseeko(file->input, 0, SEEK_SET))
        return unreadable(file, error);
    for (off_t left = size - (off_t)sizeof checksum; left > 0; left -= CHUNK_BYTES) {
        size_t bytes = (size_t)MIN(left, CHUNK_BYTES);
        if (!get(file, file->chunk, bytes, error))
            return false;
        XXH3_64bits_update(file->hash, file->chunk, bytes);
    }
    return get(file, &checksum, sizeof checksum, error) &&
           (checksum == XXH3_64bits_digest(file->hash) || damaged(file->path, error)) &&
           (!fseeko(file->input, sizeof(header), SEEK_SET) || unreadable(file, error));
}

// Names the first line of the two identities that differs.
static bool check_identity(stream *file, size_t bytes, const char *now, hone_error *error) {
    char *saved = file->chunk;
    if (!get(file, saved, bytes, error))
        return false;
    saved[bytes] = '\0';
    size_t line = checkpoint_identity_difference(saved, now);
    if (line == SIZE_MAX)
        return true;
    size_t name_length = strcspn(now + line, ":"), value = line + name_length + strlen(": ");
    if (!now[line] || strncmp(saved + line, now + line, value - line) != 0)
        return damaged(file->path, error);
    return HONE_FAIL(error, HONE_INVALID,
                     "cannot resume %s: %.*s was %.*s and has changed to %.*s; put it back, or start again "
                     "with --overwrite",
                     file->path, (int)name_length, now + line, (int)strcspn(saved + value, "\n"),
                     saved + value, (int)strcspn(now + value, "\n"), now + value);
}

bool checkpoint_read(const checkpoint *run, const char *path, hone_error *error) {
    stream file = {path, .input = fopen(path, "rb")};
    header head;
    bool ok = (file.input || unreadable(&file, error)) && stream_begin(&file, error) &&
              read_header(&file, &head, error) && check_sum(&file, error) &&
              check_identity(&file, head.identity_bytes, run->identity, error) &&
              get(&file, run->state, sizeof *run->state, error) &&
              visit_pieces(run, read_piece, &file, error);
    stream_end(&file);
    return ok;
}
