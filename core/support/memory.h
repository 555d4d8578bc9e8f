// Allocation that reports its failure, and growable lists. Shared by the libraries; not installed.
#pragma once

#include <hone/error.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

static inline size_t round_up(size_t value, size_t multiple) {
    return (value + multiple - 1) / multiple * multiple;
}

static inline int64_t divide_up(int64_t value, int64_t divisor) {
    return (value + divisor - 1) / divisor;
}

static inline bool out_of_memory(hone_error *error) {
    return HONE_FAIL(error, HONE_NO_MEMORY, "out of memory");
}

// Zeroed memory, to free(). A count of zero is allowed.
static inline void *allocate(size_t count, size_t size, hone_error *error) {
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        out_of_memory(error);
    return memory;
}

static inline char *copy_string(const char *string, hone_error *error) {
    char *copy = strdup(string);
    if (!copy)
        out_of_memory(error);
    return copy;
}

// Copies a struct that begins with its size, as far as both sides know it; the rest is zero.
static inline void copy_sized(void *to, size_t size, const void *from) {
    memset(to, 0, size);
    if (from)
        memcpy(to, from, MIN(size, *(const size_t *)from));
}

// A list starts zeroed, and ends with free(list.items).
#define LIST(type)                                                                                           \
    struct {                                                                                                 \
        type *items; /* NOLINT(bugprone-macro-parentheses) */                                                \
        size_t count, capacity;                                                                              \
    }

// Returns the items with room for `needed`, or as they were, with the capacity unchanged, on failure.
static inline void *list_grow(void *items, size_t *capacity, size_t needed, size_t item_size) {
    size_t wanted = MAX(needed, *capacity * 2 + 8);
    void *grown = wanted <= SIZE_MAX / 2 / item_size ? realloc(items, wanted * item_size) : NULL;
    if (!grown)
        return items;
    *capacity = wanted;
    return grown;
}

// Both are false, with the error set, when memory runs out.
#define LIST_RESERVE(list, needed, error)                                                                    \
    ((needed) <= (list)->capacity ||                                                                         \
     ((list)->items = list_grow((list)->items, &(list)->capacity, needed, sizeof *(list)->items),            \
      (needed) <= (list)->capacity) ||                                                                       \
     out_of_memory(error))
#define LIST_PUSH(list, item, error)                                                                         \
    (LIST_RESERVE(list, (list)->count + 1, error) && ((list)->items[(list)->count] = (item), ++(list)->count))
