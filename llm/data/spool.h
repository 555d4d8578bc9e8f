// Bytes that are appended, and then read at random. They stay in memory while they are few, and beyond
// that go to a file that only the user can read.
#pragma once

#include "llm/base/text.h"

enum { SPOOL_MEMORY = 4 << 20, SPOOL_BLOCK = 4096 };

#define SPOOL_PREFIX "partial-" // begins the name of a spool's file

// Starts zeroed but for the first two, and ends with spool_free.
typedef struct spool {
    const char *folder; // borrowed; NULL for the user's cache folder
    bool named;         // the file stays visible, so that spool_keep can rename it
    char *path;
    bool has_file;
    int descriptor;
    uint64_t written; // to the file; the rest is in `tail`
    text_buffer tail;
    uint64_t block_offset; // small reads in a row are served from one block
    size_t block_size;
    char block[SPOOL_BLOCK];
} spool;

static inline uint64_t spool_size(const spool *bytes) {
    return bytes->written + bytes->tail.count;
}

// The folder that a spool's `folder` stands for, to free().
char *spool_folder(const char *folder, hone_error *error);

bool spool_append(spool *bytes, const void *data, size_t count, hone_error *error);
bool spool_read(spool *bytes, uint64_t offset, void *data, size_t count, hone_error *error);
// Writes out the tail, and gives the file its lasting name. Only for a named spool that has a file.
bool spool_keep(spool *bytes, const char *path, hone_error *error);
// Makes an empty spool of a file that was kept. False if it cannot be opened.
bool spool_adopt(spool *bytes, const char *path);
// Removes the file, unless it was kept, and leaves the spool empty.
void spool_free(spool *bytes);
