#include "json.h"

#include "file.h"
#include "text.h"

static bool is_space(char c) {
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

// What the text before a fault leaves open.
typedef struct json_place {
    size_t line, column, depth;
    bool in_string;
    char previous; // the last character outside strings that is no space
} json_place;

static json_place find_place(const char *at, const char *fault) {
    json_place place = {.column = 1};
    for (bool escaped = false; at < fault; at++) {
        place.line += *at == '\n';
        place.column = *at == '\n' ? 1 : place.column + ((*at & 0xc0) != 0x80);
        if (*at == '"' && !escaped)
            place.in_string = !place.in_string;
        escaped = place.in_string && !escaped && *at == '\\';
        if (place.in_string || is_space(*at))
            continue;
        place.depth += (*at == '[' || *at == '{') - (*at == ']' || *at == '}');
        place.previous = *at;
    }
    return place;
}

// cJSON gives only a position: at the fault, or one byte past the start of a bad key or string.
static const char *find_cause(const char *bytes, const char *fault, const char *end) {
    json_place place = find_place(bytes, fault), whole = find_place(bytes, end);
    char next = fault < end ? *fault : '\0';
    if (!whole.previous && !whole.in_string)
        return "there is no value";
    if (place.depth >= CJSON_NESTING_LIMIT)
        return "it is nested too deeply";
    if (next == '\'' || place.previous == '\'')
        return "strings need double quotes";
    if (place.in_string && next == '\\')
        return "a string has a bad escape; write a backslash as \\\\";
    if (whole.in_string)
        return "a string is not closed, or has a quote that is not written as \\\"";
    if (whole.depth && fault + 1 >= end)
        return "it ends before all its brackets are closed";
    if (next == '}' || next == ']' || place.previous == '}' || place.previous == ']')
        return "a comma or bracket is out of place";
    if (place.previous == ':' || place.previous == '[' || !place.previous)
        return "expected a value: a string in double quotes, a number, true, false, null, [ or {";
    return "a comma, colon or double quote is missing or out of place";
}

cJSON *json_parse(const char *bytes, size_t size, const char *name, size_t first_line, hone_error *error) {
    const char *end = bytes + size;
    if (size >= 3 && !memcmp(bytes, "\xef\xbb\xbf", 3))
        bytes += 3;
    while (end > bytes && is_space(end[-1]))
        end--;
    const char *stop = bytes;
    cJSON *json = cJSON_ParseWithLengthOpts(bytes, (size_t)(end - bytes), &stop, false);
    if (json && stop == end)
        return json;
    while (json && is_space(*stop))
        stop++;
    json_place place = find_place(bytes, stop);
    hone_error_set(error, HONE_INVALID, "%s:%zu: invalid JSON near column %zu: %s", name,
                   first_line + place.line, place.column,
                   json ? "more text follows the value" : find_cause(bytes, stop, end));
    cJSON_Delete(json);
    return NULL;
}

cJSON *json_read(const char *path, hone_error *error) {
    file_mapping file = {0};
    cJSON *json = file_map(path, &file, error) ? json_parse(file.data, file.size, path, 1, error) : NULL;
    file_unmap(&file);
    return json;
}

bool json_read_optional(const char *folder, const char *name, cJSON **json, hone_error *error) {
    *json = NULL;
    char *path = format_string(error, "%s/%s", folder, name);
    bool ok = path && (!file_exists(path) || (*json = json_read(path, error)));
    free(path);
    return ok;
}

bool json_write(const char *folder, const char *name, const cJSON *json, hone_error *error) {
    char *printed = json ? cJSON_Print(json) : NULL;
    if (!printed)
        return out_of_memory(error);
    char *path = format_string(error, "%s/%s", folder, name);
    size_t length = strlen(printed);
    printed[length] = '\n';
    bool ok = path && file_write(path, printed, length + 1, error);
    free(path);
    cJSON_free(printed);
    return ok;
}

const cJSON *json_member(const cJSON *object, const char *key) {
    const cJSON *member = cJSON_GetObjectItemCaseSensitive(object, key);
    return cJSON_IsNull(member) ? NULL : member;
}

const char *json_string(const cJSON *object, const char *key, const char *fallback) {
    const char *string = cJSON_GetStringValue(json_member(object, key));
    return string ? string : fallback;
}

double json_number(const cJSON *object, const char *key, double fallback) {
    const cJSON *member = json_member(object, key);
    return cJSON_IsNumber(member) ? cJSON_GetNumberValue(member) : fallback;
}

bool json_flag(const cJSON *object, const char *key, bool fallback) {
    const cJSON *member = json_member(object, key);
    return cJSON_IsBool(member) ? cJSON_IsTrue(member) : fallback;
}

bool json_put(cJSON *object, const char *key, cJSON *value, hone_error *error) {
    cJSON_DeleteItemFromObjectCaseSensitive(object, key);
    if (cJSON_AddItemToObject(object, key, value))
        return true;
    cJSON_Delete(value);
    return out_of_memory(error);
}
