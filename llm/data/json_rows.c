// Finds the rows of JSON Lines or of a JSON array by their brackets, so that only one is parsed at a time.
#include "reader.h"

#include "llm/base/json.h"
#include "llm/chat/chat.h"
#include <ctype.h>
#include <inttypes.h>

static const char *skip_spaces(const char *text) {
    return text + strspn(text, " \t\n");
}

// A brace and a key, even one in the wrong quotes or in none.
static bool begins_object(const char *text) {
    if (*text != '{')
        return false;
    const char *key = skip_spaces(text + 1), *end = key;
    while (isalpha((unsigned char)*end) || *end == '_')
        end++;
    return *key == '"' || *key == '\'' || *key == '}' || !strncmp(key, "“", 3) || *end == ':';
}

bool json_rows_detect(const char *head) {
    const char *first = skip_spaces(head);
    if (begins_object(first) || (*first == '[' && begins_object(skip_spaces(first + 1))))
        return true;
    // Rows below a title or a comment, or with a broken first line.
    size_t lines = 0, objects = 0;
    for (const char *line = first; *line; line = skip_spaces(line + strcspn(line, "\n"))) {
        lines++;
        objects += !strncmp(line, "{\"", 2);
    }
    return objects && 2 * objects >= lines;
}

// Moves to the next row's brace, or to the end of the file.
static bool skip_to_row(reader *source, hone_error *error) {
    input *in = &source->in;
    for (bool *in_array = &source->in_array;; in->at++) {
        if (!input_need(in, 64, error))
            return false;
        const char *text = input_text(in);
        if (!*text && *in_array)
            return HONE_FAIL(error, HONE_INVALID,
                             "%s:%" PRIu64 ": the file ends before its array's ]; is it cut off?", in->name,
                             source->line);
        if (!*text || *text == '{')
            return true;
        if (*text == (*in_array ? ']' : '['))
            *in_array = !*in_array;
        else if (*text == '\n')
            source->line++;
        else if (!strncmp(text, "\xef\xbb\xbf", 3)) // files that were joined keep their byte-order marks
            in->at += 2;
        else if (!strchr(" \t,", *text))
            return HONE_FAIL(error, HONE_INVALID,
                             "%s:%" PRIu64 ": expected a row, which is a JSON object, and found: %.*s",
                             in->name, source->line, (int)MIN(strcspn(text, "\n"), 40), text);
    }
}

typedef struct row_scan {
    size_t length, depth, lines;
    bool in_string, ended;
} row_scan;

// Reads one more significant byte. A row that cannot be valid ends with its line, so that its fault is
// reported there and the rest of the file is not drawn in.
static void scan_row(row_scan *scan, const char *text) {
    const char *at = text + scan->length;
    if (*at == '\n' && (scan->in_string || (!scan->lines && at[1] == '{' && at[-1] != '['))) {
        scan->ended = true;
        return;
    }
    scan->length++;
    if (*at == '"')
        scan->in_string = !scan->in_string;
    else if (*at == '\\')
        scan->length += at[1] == '"' || at[1] == '\\';
    else if (*at == '\n')
        scan->lines++;
    else if (!scan->in_string && (*at == '{' || *at == '['))
        scan->depth++;
    else if (!scan->in_string && (*at == '}' || *at == ']'))
        scan->ended = !--scan->depth;
    if (scan->in_string)
        scan->length += strcspn(text + scan->length, "\"\\\n");
}

bool json_rows_next(reader *source, piece *next, hone_error *error) {
    input *in = &source->in;
    if (!skip_to_row(source, error))
        return false;
    if (!input_left(in))
        return true;
    row_scan scan = {0};
    while (!scan.ended && scan.length < input_left(in)) {
        scan_row(&scan, input_text(in));
        if (scan.length > ROW_LIMIT)
            return reader_row_too_long(source, source->line, error);
        if (input_left(in) < scan.length + 2 && !input_need(in, scan.length + 2, error))
            return false;
    }
    *next = (piece){input_text(in), scan.length, source->line};
    in->at += scan.length;
    source->line += scan.lines;
    return true;
}

// cJSON would end a string there, and lose the rest in silence.
static bool has_escaped_nul(const piece *row) {
    const char *end = row->text + row->length;
    for (const char *at = row->text; at < end && (at = memchr(at, '\\', (size_t)(end - at))); at += 2)
        if (end - at > 5 && !memcmp(at, "\\u0000", 6))
            return true;
    return false;
}

cJSON *json_rows_parse(const reader *source, const piece *row, hone_error *error) {
    cJSON *object = json_parse(row->text, row->length, source->in.name, row->line, error);
    if (!object)
        return NULL;
    if (has_escaped_nul(row))
        hone_error_set(error, HONE_INVALID,
                       "%s:%" PRIu64 ": the row has a NUL character (\\u0000); remove it", source->in.name,
                       row->line);
    else if (chat_keep_numbers(object, row->text, row->length, error))
        return object;
    cJSON_Delete(object);
    return NULL;
}
