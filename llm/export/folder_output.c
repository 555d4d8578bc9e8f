#include "folder_output.h"

#include "llm/base/file.h"
#include "llm/base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

// The next name in a folder but for its two dots, or NULL.
static const char *next_name(DIR *folder) {
    const struct dirent *entry = readdir(folder);
    while (entry && !file_stays_inside(entry->d_name))
        entry = readdir(folder);
    return entry ? entry->d_name : NULL;
}

static bool check_vacant(const char *path, hone_error *error) {
    DIR *folder = opendir(path);
    bool vacant = folder ? !next_name(folder) : *path && !file_exists(path);
    if (folder)
        closedir(folder);
    return vacant ||
           HONE_FAIL(error, HONE_INVALID,
                     "the output \"%s\" must be a new or empty folder, or a file name that ends in .gguf",
                     path);
}

static void remove_files(DIR *folder) {
    rewinddir(folder);
    for (const char *name = next_name(folder); name; name = next_name(folder))
        unlinkat(dirfd(folder), name, 0);
}

// Makes the folder, or takes over the one that a killed process left.
static DIR *claim(const char *partial, const char *path, hone_error *error) {
    int descriptor = !mkdir(partial, 0777) || errno == EEXIST
                         ? open(partial, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
                         : -1;
    if (descriptor < 0) {
        file_fail_to_write(path, error);
        return NULL;
    }
    bool taken = flock(descriptor, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK;
    DIR *folder = taken || !check_vacant(path, error) ? NULL : fdopendir(descriptor);
    if (folder) {
        remove_files(folder);
        return folder;
    }
    close(descriptor);
    hone_error_set(error, HONE_IO, "another process is writing %s", path);
    return NULL;
}

// Without a final slash, dot or link, which could not be renamed to.
static char *plain_path(const char *path, hone_error *error) {
    char *plain = realpath(path, NULL);
    if (!plain && !(plain = copy_string(path, error)))
        return NULL;
    while (file_has_suffix(plain, "/"))
        plain[strlen(plain) - 1] = '\0';
    return plain;
}

bool folder_output(const char *path, bool (*fill)(const void *user, const char *folder, hone_error *error),
                   const void *user, hone_error *error) {
    char *plain = plain_path(path, error), *partial = NULL;
    DIR *folder = NULL;
    bool ok = plain && check_vacant(plain, error) &&
              (partial = format_string(error, "%s.hone-partial", plain)) &&
              (folder = claim(partial, path, error)) && fill(user, partial, error) &&
              (!rename(partial, plain) || file_fail_to_write(path, error));
    if (folder && !ok) {
        remove_files(folder);
        rmdir(partial);
    }
    if (folder)
        closedir(folder);
    free(partial);
    free(plain);
    return ok;
}
