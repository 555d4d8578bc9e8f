// Atomic output: write beside the file, sync, rename.
#include "file.h"

#include "text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

struct file_output {
    char *path;
    char *partial;
    FILE *stream; // set only while this process holds the lock
    uint64_t size;
    bool keep;
};

static bool open_partial(file_output *output, bool wait, hone_error *error) {
    for (;;) {
        int descriptor = open(output->partial, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
        if (descriptor < 0)
            return file_fail_to_write(output->path, error);
        // A file system without locks is still written to.
        if (flock(descriptor, LOCK_EX | (wait ? 0 : LOCK_NB)) && (errno == EWOULDBLOCK || errno == EINTR)) {
            close(descriptor);
            return HONE_FAIL(error, HONE_IO, "another process is writing %s", output->path);
        }
        // The last holder of the lock may have renamed or removed this very file.
        struct stat held, named;
        bool current =
            !fstat(descriptor, &held) && !stat(output->partial, &named) && held.st_ino == named.st_ino;
        if (current && (output->stream = fdopen(descriptor, "r+b"))) {
            output->size = (uint64_t)held.st_size;
            return !fseeko(output->stream, 0, SEEK_END) || file_fail_to_write(output->path, error);
        }
        close(descriptor);
        if (current)
            return out_of_memory(error);
    }
}

static bool check_replaceable(const char *path, hone_error *error) {
    struct stat status;
    if (!*file_base_name(path) || file_is_folder(path))
        return HONE_FAIL(error, HONE_INVALID, "cannot write \"%s\": give the name of a file, not a folder",
                         path);
    if (!stat(path, &status) && !S_ISREG(status.st_mode))
        return HONE_FAIL(error, HONE_INVALID, "cannot write %s: it is not a regular file", path);
    return true;
}

static file_output *open_output(const char *path, bool resume, hone_error *error) {
    file_output *output = allocate(1, sizeof *output, error);
    if (output && check_replaceable(path, error) && (output->path = copy_string(path, error)) &&
        (output->partial = format_string(error, "%s.hone-partial", path)) &&
        open_partial(output, resume, error) && (resume || file_output_restart(output, error))) {
        output->keep = resume;
        return output;
    }
    file_output_free(output);
    return NULL;
}

file_output *file_output_new(const char *path, hone_error *error) {
    return open_output(path, false, error);
}

file_output *file_output_resume(const char *path, hone_error *error) {
    return open_output(path, true, error);
}

bool file_output_write(file_output *output, const void *data, size_t bytes, hone_error *error) {
    if (bytes && fwrite(data, 1, bytes, output->stream) != bytes)
        return file_fail_to_write(output->path, error);
    output->size += bytes;
    return true;
}

bool file_output_pad(file_output *output, size_t alignment, hone_error *error) {
    bool ok = true;
    while (ok && output->size % alignment)
        ok = file_output_write(output, "", 1, error);
    return ok;
}

bool file_output_patch(file_output *output, uint64_t offset, const void *data, size_t bytes,
                       hone_error *error) {
    return (!fseeko(output->stream, (off_t)offset, SEEK_SET) &&
            fwrite(data, 1, bytes, output->stream) == bytes && !fseeko(output->stream, 0, SEEK_END)) ||
           file_fail_to_write(output->path, error);
}

bool file_output_map(file_output *output, file_mapping *mapping, hone_error *error) {
    return fflush(output->stream) ? file_fail_to_write(output->path, error)
                                  : file_map(output->partial, mapping, error);
}

bool file_output_restart(file_output *output, hone_error *error) {
    output->size = 0;
    return (!fseeko(output->stream, 0, SEEK_SET) && !ftruncate(fileno(output->stream), 0)) ||
           file_fail_to_write(output->path, error);
}

uint64_t file_output_size(const file_output *output) {
    return output->size;
}

// Makes the rename last through a power cut, where the file system can.
static void sync_folder(char *path) {
    path[file_base_name(path) - path] = '\0';
    int folder = open(*path ? path : ".", O_RDONLY | O_CLOEXEC);
    if (folder >= 0) {
        fsync(folder);
        close(folder);
    }
}

bool file_output_commit(file_output *output, hone_error *error) {
    if (fflush(output->stream) || fsync(fileno(output->stream)) || rename(output->partial, output->path))
        return file_fail_to_write(output->path, error);
    fclose(output->stream);
    output->stream = NULL;
    sync_folder(output->partial);
    return true;
}

void file_output_free(file_output *output) {
    if (!output)
        return;
    if (output->stream) {
        if (!output->keep || !output->size)
            unlink(output->partial);
        fclose(output->stream);
    }
    free(output->path);
    free(output->partial);
    free(output);
}

bool file_write(const char *path, const void *data, size_t bytes, hone_error *error) {
    file_output *output = file_output_new(path, error);
    bool ok = output && file_output_write(output, data, bytes, error) && file_output_commit(output, error);
    file_output_free(output);
    return ok;
}

bool file_check_writable(const char *path, hone_error *error) {
    file_output *output = file_output_new(path, error);
    bool ok = output;
    file_output_free(output);
    return ok;
}
