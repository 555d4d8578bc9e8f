// GGUF's typed keys and values. Setters copy what they are given.
#pragma once

#include "core/support/memory.h"

// GGUF's numbers.
typedef enum metadata_type {
    METADATA_U8,
    METADATA_I8,
    METADATA_U16,
    METADATA_I16,
    METADATA_U32,
    METADATA_I32,
    METADATA_F32,
    METADATA_BOOL,
    METADATA_STRING,
    METADATA_ARRAY, // in files only: an entry has its elements' type
    METADATA_U64,
    METADATA_I64,
    METADATA_F64,
    METADATA_TYPES
} metadata_type;

// A string that may hold NULs. Inside an entry it is also followed by one.
typedef struct metadata_text {
    const char *bytes;
    size_t length;
} metadata_text;

typedef struct metadata_entry {
    char *key;
    metadata_type type;
    bool array;
    size_t count; // 1 unless it is an array
    void *values; // aligned elements of the type, where a string is a metadata_text
} metadata_entry;

// Starts zeroed. Entries keep the order in which they were first set. A change may move the entries,
// but the values of other keys stay where they are.
typedef LIST(metadata_entry) metadata;

void metadata_clear(metadata *store);
// Sets every key of `from` in `to`.
bool metadata_copy(metadata *to, const metadata *from, hone_error *error);
// Removes every key that begins with `prefix`.
void metadata_remove(metadata *store, const char *prefix);
// The bytes of one element in an entry.
size_t metadata_type_size(metadata_type type);

// In every function below, a key that begins with a dot stands for general.architecture's value
// followed by the key: ".block_count" may be "llama.block_count".

// NULL where it is missing.
const metadata_entry *metadata_find(const metadata *store, const char *key);
// Element `index` of an entry of any type but string.
double metadata_element(const metadata_entry *entry, size_t index);
// The value, or `fallback` where the key is missing, an array, or of another kind. Any type of number
// or bool serves for the last three, though an integer must be whole.
const char *metadata_string(const metadata *store, const char *key, const char *fallback);
int64_t metadata_integer(const metadata *store, const char *key, int64_t fallback);
double metadata_number(const metadata *store, const char *key, double fallback);
bool metadata_flag(const metadata *store, const char *key, bool fallback);
// An array's elements and their count; NULL and 0 where it is missing or of another type.
const void *metadata_array(const metadata *store, const char *key, metadata_type type, size_t *count);

bool metadata_set_string(metadata *store, const char *key, const char *value, hone_error *error);
// `type` is any but string, and the value must fit it.
bool metadata_set_number(metadata *store, const char *key, metadata_type type, double value,
                         hone_error *error);
// Strings are given as metadata_text.
bool metadata_set_array(metadata *store, const char *key, metadata_type type, const void *values,
                        size_t count, hone_error *error);
// Any entry. Its values need no alignment, unless they are strings.
bool metadata_set(metadata *store, const metadata_entry *entry, hone_error *error);

// Applies each KEY=TYPE:VALUE of a list that ends with NULL, or is NULL. TYPE is int, float, bool or str.
bool metadata_override(metadata *store, const char *const *overrides, const hone_listener *listener,
                       hone_error *error);
