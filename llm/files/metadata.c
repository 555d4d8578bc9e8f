#include "metadata.h"

#include "core/support/report.h"

#include "llm/base/text.h"

#include <math.h>
#include <strings.h>

#define NUMBER_TYPES(X)                                                                                      \
    X(U8, uint8_t)                                                                                           \
    X(I8, int8_t)                                                                                            \
    X(U16, uint16_t)                                                                                         \
    X(I16, int16_t)                                                                                          \
    X(U32, uint32_t)                                                                                         \
    X(I32, int32_t)                                                                                          \
    X(F32, float)                                                                                            \
    X(BOOL, uint8_t)                                                                                         \
    X(U64, uint64_t)                                                                                         \
    X(I64, int64_t)                                                                                          \
    X(F64, double)

size_t metadata_type_size(metadata_type type) {
#define SIZE(name, c_type) [METADATA_##name] = sizeof(c_type),
    static const size_t sizes[METADATA_TYPES] = {NUMBER_TYPES(SIZE)[METADATA_STRING] = sizeof(metadata_text)};
    return sizes[type];
}

double metadata_element(const metadata_entry *entry, size_t index) {
#define LOAD(name, c_type)                                                                                   \
    case METADATA_##name:                                                                                    \
        return (double)((const c_type *)entry->values)[index];
    switch (entry->type) {
        NUMBER_TYPES(LOAD)
    default:
        return NAN;
    }
}

// What stands before a key that begins with a dot.
static const char *key_prefix(const metadata *store, const char *key) {
    return *key == '.' ? metadata_string(store, "general.architecture", "") : "";
}

const metadata_entry *metadata_find(const metadata *store, const char *key) {
    const char *prefix = key_prefix(store, key);
    size_t length = strlen(prefix);
    for (size_t i = 0; i < store->count; i++)
        if (!strncmp(store->items[i].key, prefix, length) && !strcmp(store->items[i].key + length, key))
            return &store->items[i];
    return NULL;
}

const char *metadata_string(const metadata *store, const char *key, const char *fallback) {
    const metadata_entry *entry = metadata_find(store, key);
    bool found = entry && !entry->array && entry->type == METADATA_STRING;
    return found ? ((const metadata_text *)entry->values)->bytes : fallback;
}

double metadata_number(const metadata *store, const char *key, double fallback) {
    const metadata_entry *entry = metadata_find(store, key);
    return entry && !entry->array && entry->type != METADATA_STRING ? metadata_element(entry, 0) : fallback;
}

int64_t metadata_integer(const metadata *store, const char *key, int64_t fallback) {
    double value = metadata_number(store, key, NAN);
    return fabs(value) < 0x1p63 && value == floor(value) ? (int64_t)value : fallback;
}

bool metadata_flag(const metadata *store, const char *key, bool fallback) {
    return metadata_number(store, key, fallback) != 0;
}

const void *metadata_array(const metadata *store, const char *key, metadata_type type, size_t *count) {
    const metadata_entry *entry = metadata_find(store, key);
    bool found = entry && entry->array && entry->type == type;
    *count = found ? entry->count : 0;
    return found ? entry->values : NULL;
}

// One allocation holds the elements, and after them the bytes of any strings.
static void *copy_values(const metadata_entry *entry, hone_error *error) {
    size_t element_bytes = entry->count * metadata_type_size(entry->type), total = element_bytes;
    size_t string_count = entry->type == METADATA_STRING ? entry->count : 0;
    const metadata_text *strings = string_count ? entry->values : NULL;
    for (size_t i = 0; i < string_count; i++)
        total += strings[i].length + 1;
    void *values = allocate(total, 1, error);
    if (!values || !total)
        return values;
    if (!string_count)
        return memcpy(values, entry->values, total);
    char *next = (char *)values + element_bytes;
    for (size_t i = 0; i < string_count; i++) {
        ((metadata_text *)values)[i] = (metadata_text){next, strings[i].length};
        if (strings[i].length)
            memcpy(next, strings[i].bytes, strings[i].length);
        next += strings[i].length + 1;
    }
    return values;
}

static void free_entry(metadata_entry *entry) {
    free(entry->key);
    free(entry->values);
}

bool metadata_set(metadata *store, const metadata_entry *entry, hone_error *error) {
    metadata_entry copy = *entry;
    metadata_entry *old = (metadata_entry *)metadata_find(store, entry->key);
    copy.key = format_string(error, "%s%s", key_prefix(store, entry->key), entry->key);
    copy.values = copy_values(entry, error);
    if (!copy.key || !copy.values || (!old && !LIST_PUSH(store, copy, error))) {
        free_entry(&copy);
        return false;
    }
    if (old) {
        free_entry(old);
        *old = copy;
    }
    return true;
}

bool metadata_set_string(metadata *store, const char *key, const char *value, hone_error *error) {
    metadata_text text = {value, strlen(value)};
    return metadata_set(store, &(metadata_entry){(char *)key, METADATA_STRING, false, 1, &text}, error);
}

bool metadata_set_number(metadata *store, const char *key, metadata_type type, double value,
                         hone_error *error) {
#define STORE(name, c_type)                                                                                  \
    case METADATA_##name:                                                                                    \
        return metadata_set(store, &(metadata_entry){(char *)key, type, false, 1, &(c_type){(c_type)value}}, \
                            error);
    switch (type) {
        NUMBER_TYPES(STORE)
    default:
        return HONE_FAIL(error, HONE_INVALID, "%s is not a number", key);
    }
}

bool metadata_set_array(metadata *store, const char *key, metadata_type type, const void *values,
                        size_t count, hone_error *error) {
    return metadata_set(store, &(metadata_entry){(char *)key, type, true, count, (void *)values}, error);
}

bool metadata_copy(metadata *to, const metadata *from, hone_error *error) {
    bool ok = true;
    for (size_t i = 0; ok && i < from->count; i++)
        ok = metadata_set(to, &from->items[i], error);
    return ok;
}

void metadata_remove(metadata *store, const char *prefix) {
    size_t kept = 0;
    for (size_t i = 0; i < store->count; i++)
        if (strncmp(store->items[i].key, prefix, strlen(prefix)) != 0)
            store->items[kept++] = store->items[i];
        else
            free_entry(&store->items[i]);
    store->count = kept;
}

void metadata_clear(metadata *store) {
    metadata_remove(store, "");
    free(store->items);
    *store = (metadata){0};
}

static bool override_key(metadata *store, const char *key, const char *type, const char *text,
                         hone_error *error) {
    const metadata_entry *old = metadata_find(store, key);
    bool is_text = !strcmp(type, "str");
    if (old && (old->type == METADATA_STRING) != is_text)
        return HONE_FAIL(error, HONE_INVALID, "this key holds %s", is_text ? "a number or a bool" : "a str");
    if (is_text)
        return metadata_set_string(store, key, text, error);
    if (!strcmp(type, "bool")) {
        bool value = !strcasecmp(text, "true");
        return value || !strcasecmp(text, "false")
                   ? metadata_set_number(store, key, METADATA_BOOL, value, error)
                   : HONE_FAIL(error, HONE_INVALID, "a bool is true or false");
    }
    bool whole = !strcmp(type, "int");
    if (!whole && strcmp(type, "float") != 0)
        return HONE_FAIL(error, HONE_INVALID, "the type must be int, float, bool or str");
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end || !(fabs(value) < (whole ? 0x1p53 : 0x1p127)) ||
        (whole && value != floor(value)))
        return HONE_FAIL(error, HONE_INVALID, "\"%s\" is not %s", text, whole ? "an int" : "a float");
    // The types that llama.cpp demands of a file, should this be written to one.
    metadata_type stored = value >= 0 && value <= UINT32_MAX ? METADATA_U32 : METADATA_I64;
    if (!whole || (old && old->type == METADATA_F32))
        stored = METADATA_F32;
    return metadata_set_number(store, key, stored, value, error);
}

static bool override_one(metadata *store, const char *override, hone_error *error) {
    char *key = copy_string(override, error);
    if (!key)
        return false;
    char *equals = strchr(key, '='), *colon = equals ? strchr(equals, ':') : NULL;
    bool ok = (colon && equals > key) ||
              HONE_FAIL(error, HONE_INVALID, "write KEY=TYPE:VALUE, as in tokenizer.ggml.pre=str:llama3");
    if (ok) {
        *equals = *colon = '\0';
        ok = override_key(store, key, equals + 1, colon + 1, error);
    }
    free(key);
    return ok || HONE_FAIL(error, error->status, "--override-kv %s: %s", override, error->message);
}

bool metadata_override(metadata *store, const char *const *overrides, const hone_listener *listener,
                       hone_error *error) {
    bool ok = true;
    for (; ok && overrides && *overrides; overrides++) {
        size_t count = store->count;
        ok = override_one(store, *overrides, error);
        if (ok && store->count > count)
            report_note(listener,
                        "--override-kv: the model has no key %.*s, so it is added; if that is a surprise, "
                        "check its spelling",
                        (int)strcspn(*overrides, "="), *overrides);
    }
    return ok;
}
