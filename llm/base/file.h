// Reading files whole, and writing them so that a failure loses nothing.
#pragma once

#include <hone/error.h>
#include <stddef.h>

// A regular file's bytes, read-only and with no NUL after them. Starts zeroed.
typedef struct file_mapping {
    const char *data;
    size_t size;
} file_mapping;

bool file_map(const char *path, file_mapping *mapping, hone_error *error);
void file_unmap(file_mapping *mapping);
// All of a file or pipe followed by a NUL, to free(). `size` may be NULL.
char *file_read(const char *path, size_t *size, hone_error *error);

// Each sets the error from errno, and returns false.
bool file_fail_to_read(const char *path, hone_error *error);
bool file_fail_to_write(const char *path, hone_error *error);

bool file_exists(const char *path);
bool file_is_folder(const char *path);
// Whether both exist and are one file, under whatever names.
bool file_same(const char *a, const char *b);
// The part of a path after its last slash.
const char *file_base_name(const char *path);
bool file_has_suffix(const char *path, const char *suffix);
// Whether a stranger's relative path stays inside the folder that it is joined to.
bool file_stays_inside(const char *path);
// Makes a folder and any that are missing above it.
bool file_make_folders(const char *path, hone_error *error);
// $XDG_CACHE_HOME/hone/NAME or ~/.cache/hone/NAME, to free(). The folder is not made.
char *file_cache_folder(const char *name, hone_error *error);

// A file that appears under its name whole or not at all. It grows beside that name, locked against
// other processes; what a killed process left there is taken over by the next.
typedef struct file_output file_output;

file_output *file_output_new(const char *path, hone_error *error);
// Waits for any other writer, and goes on after the bytes that an earlier one left. Freeing it keeps them.
file_output *file_output_resume(const char *path, hone_error *error);
bool file_output_write(file_output *output, const void *data, size_t bytes, hone_error *error);
// Writes zeros until the size is a multiple of `alignment`.
bool file_output_pad(file_output *output, size_t alignment, hone_error *error);
// Overwrites bytes that were already written, such as a header.
bool file_output_patch(file_output *output, uint64_t offset, const void *data, size_t bytes,
                       hone_error *error);
// Maps what has been written so far.
bool file_output_map(file_output *output, file_mapping *mapping, hone_error *error);
// Forgets what has been written so far.
bool file_output_restart(file_output *output, hone_error *error);
uint64_t file_output_size(const file_output *output);
// Syncs the file and gives it its name. Only file_output_free may follow.
bool file_output_commit(file_output *output, hone_error *error);
// Without a commit, this removes what was written.
void file_output_free(file_output *output);

// A whole file_output in one call.
bool file_write(const char *path, const void *data, size_t bytes, hone_error *error);
// Fails now if file_output_new would fail later. It changes nothing.
bool file_check_writable(const char *path, hone_error *error);
