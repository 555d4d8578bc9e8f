#include "file.h"

#include "text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

bool file_fail_to_read(const char *path, hone_error *error) {
    return HONE_FAIL(error, HONE_IO, "cannot read %s: %s", path, strerror(errno));
}

bool file_fail_to_write(const char *path, hone_error *error) {
    return HONE_FAIL(error, HONE_IO, "cannot write %s: %s", path, strerror(errno));
}

static bool map_descriptor(int descriptor, const char *path, file_mapping *mapping, hone_error *error) {
    struct stat status;
    if (fstat(descriptor, &status))
        return file_fail_to_read(path, error);
    if (!S_ISREG(status.st_mode))
        return HONE_FAIL(error, HONE_INVALID, "%s is %s", path,
                         S_ISDIR(status.st_mode) ? "a folder, not a file" : "not a regular file");
    size_t size = (size_t)status.st_size;
    const char *data = size ? mmap(NULL, size, PROT_READ, MAP_SHARED, descriptor, 0) : "";
    if (data == MAP_FAILED)
        return file_fail_to_read(path, error);
    *mapping = (file_mapping){data, size};
    return true;
}

bool file_map(const char *path, file_mapping *mapping, hone_error *error) {
    // Without O_NONBLOCK, a named pipe in a model's folder would wait for ever.
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return file_fail_to_read(path, error);
    bool ok = map_descriptor(descriptor, path, mapping, error);
    close(descriptor);
    return ok;
}

void file_unmap(file_mapping *mapping) {
    if (mapping->size)
        munmap((void *)mapping->data, mapping->size);
    *mapping = (file_mapping){0};
}

char *file_read(const char *path, size_t *size, hone_error *error) {
    FILE *stream = fopen(path, "rb");
    if (!stream) {
        file_fail_to_read(path, error);
        return NULL;
    }
    text_buffer text = {0};
    char chunk[16384];
    bool ok = true;
    while (ok && !feof(stream)) {
        size_t count = fread(chunk, 1, sizeof chunk, stream);
        ok = ferror(stream) ? file_fail_to_read(path, error) : text_append(&text, chunk, count, error);
    }
    fclose(stream);
    if (!ok) {
        free(text.items);
        return NULL;
    }
    if (size)
        *size = text.count;
    return text.items;
}

bool file_exists(const char *path) {
    return !access(path, F_OK);
}

bool file_is_folder(const char *path) {
    struct stat status;
    return !stat(path, &status) && S_ISDIR(status.st_mode);
}

bool file_same(const char *a, const char *b) {
    struct stat first, second;
    return !stat(a, &first) && !stat(b, &second) && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

const char *file_base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool file_has_suffix(const char *path, const char *suffix) {
    size_t length = strlen(path), suffix_length = strlen(suffix);
    return length >= suffix_length && !strcmp(path + length - suffix_length, suffix);
}

bool file_stays_inside(const char *path) {
    for (const char *part = path;; part++) {
        size_t length = strcspn(part, "/");
        if (length <= 2 && !strncmp(part, "..", length)) // "", "." or ".."
            return false;
        part += length;
        if (!*part)
            return true;
    }
}

bool file_make_folders(const char *path, hone_error *error) {
    char *copy = format_string(error, "%s/", path);
    bool ok = copy;
    for (char *slash = ok ? strchr(copy + 1, '/') : NULL; ok && slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        int cause = mkdir(copy, 0777) ? errno : 0;
        if (cause && !file_is_folder(copy))
            ok = HONE_FAIL(error, HONE_IO, "cannot make the folder %s: %s", copy, strerror(cause));
        *slash = '/';
    }
    free(copy);
    return ok;
}

char *file_cache_folder(const char *name, hone_error *error) {
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (cache && *cache == '/')
        return format_string(error, "%s/hone/%s", cache, name);
    if (home && *home)
        return format_string(error, "%s/.cache/hone/%s", home, name);
    hone_error_set(error, HONE_IO, "there is no cache folder; set XDG_CACHE_HOME or HOME");
    return NULL;
}
