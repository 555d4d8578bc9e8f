#include "spool.h"

#include "llm/base/file.h"
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

char *spool_folder(const char *folder, hone_error *error) {
    return folder ? copy_string(folder, error) : file_cache_folder("data", error);
}

static bool fail_to_write(const spool *bytes, hone_error *error) {
    return HONE_FAIL(error, HONE_IO, "cannot write the token cache %s: %s", bytes->path, strerror(errno));
}

static bool make_file(spool *bytes, hone_error *error) {
    char *folder = spool_folder(bytes->folder, error);
    if (folder && file_make_folders(folder, error))
        bytes->path = format_string(error, "%s/" SPOOL_PREFIX "XXXXXX", folder);
    free(folder);
    if (!bytes->path)
        return false;
    bytes->descriptor = mkstemp(bytes->path);
    bytes->has_file = bytes->descriptor >= 0;
    if (!bytes->has_file)
        return fail_to_write(bytes, error);
    fcntl(bytes->descriptor, F_SETFD, FD_CLOEXEC);
    if (!bytes->named)
        unlink(bytes->path);
    return true;
}

static bool write_tail(spool *bytes, hone_error *error) {
    for (size_t done = 0; done < bytes->tail.count;) {
        ssize_t count = pwrite(bytes->descriptor, bytes->tail.items + done, bytes->tail.count - done,
                               (off_t)(bytes->written + done));
        if (count <= 0)
            return fail_to_write(bytes, error);
        done += (size_t)count;
    }
    bytes->written += bytes->tail.count;
    bytes->tail.count = 0;
    return true;
}

bool spool_append(spool *bytes, const void *data, size_t count, hone_error *error) {
    if (!text_append(&bytes->tail, data, count, error))
        return false;
    if (bytes->tail.count < SPOOL_MEMORY ||
        ((bytes->has_file || make_file(bytes, error)) && write_tail(bytes, error)))
        return true;
    return HONE_FAIL(error, error->status, "%s; XDG_CACHE_HOME can name another place for it",
                     error->message);
}

static bool read_file(const spool *bytes, uint64_t offset, char *data, size_t count, hone_error *error) {
    for (size_t done = 0; done < count;) {
        ssize_t got = pread(bytes->descriptor, data + done, count - done, (off_t)(offset + done));
        if (got <= 0)
            return HONE_FAIL(error, HONE_IO, "cannot read the token cache: %s",
                             got ? strerror(errno) : "it has shrunk");
        done += (size_t)got;
    }
    return true;
}

static bool read_through_block(spool *bytes, uint64_t offset, char *data, size_t count, hone_error *error) {
    if (offset < bytes->block_offset || offset + count > bytes->block_offset + bytes->block_size) {
        size_t size = MIN(sizeof bytes->block, bytes->written - offset);
        bytes->block_size = 0;
        if (!read_file(bytes, offset, bytes->block, size, error))
            return false;
        bytes->block_offset = offset;
        bytes->block_size = size;
    }
    memcpy(data, bytes->block + (offset - bytes->block_offset), count);
    return true;
}

bool spool_read(spool *bytes, uint64_t offset, void *data, size_t count, hone_error *error) {
    if (offset > spool_size(bytes) || count > spool_size(bytes) - offset)
        return HONE_FAIL(error, HONE_INVALID, "the token cache is damaged");
    size_t in_file = offset < bytes->written ? MIN(count, bytes->written - offset) : 0;
    if (count > in_file)
        memcpy((char *)data + in_file, bytes->tail.items + (offset + in_file - bytes->written),
               count - in_file);
    return !in_file || (in_file < SPOOL_BLOCK ? read_through_block(bytes, offset, data, in_file, error)
                                              : read_file(bytes, offset, data, in_file, error));
}

bool spool_keep(spool *bytes, const char *path, hone_error *error) {
    if (!write_tail(bytes, error))
        return false;
    bytes->named = rename(bytes->path, path) != 0;
    return !bytes->named || fail_to_write(bytes, error);
}

bool spool_adopt(spool *bytes, const char *path) {
    struct stat status;
    bytes->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bytes->has_file = bytes->descriptor >= 0;
    if (!bytes->has_file || fstat(bytes->descriptor, &status) || status.st_uid != geteuid())
        return false;
    bytes->written = (uint64_t)status.st_size;
    return true;
}

void spool_free(spool *bytes) {
    if (bytes->has_file)
        close(bytes->descriptor);
    if (bytes->has_file && bytes->named && bytes->path)
        unlink(bytes->path);
    free(bytes->path);
    free(bytes->tail.items);
    *bytes = (spool){.folder = bytes->folder, .named = bytes->named};
}
