#include "json_lines.h"

#include "terminal.h"
#include <inttypes.h>
#include <math.h>
#include <utf8proc.h>

static bool follows_member;

static void write_string(const char *text) {
    putchar('"');
    while (*text) {
        int32_t code;
        utf8proc_ssize_t bytes = utf8proc_iterate((const uint8_t *)text, -1, &code);
        if (bytes < 1)
            fputs("\\ufffd", stdout);
        else if (code == '"' || code == '\\' || code == '\n')
            printf("\\%c", code == '\n' ? 'n' : code);
        else if (terminal_is_control(code) || code == '\t' || code == 0x2028 || code == 0x2029)
            printf("\\u%04x", (unsigned)code);
        else
            fwrite(text, 1, (size_t)bytes, stdout);
        text += bytes < 1 ? 1 : bytes;
    }
    putchar('"');
}

static void write_key(const char *key) {
    if (follows_member)
        putchar(',');
    follows_member = true;
    write_string(key);
    putchar(':');
}

void line_begin(const char *event) {
    terminal_clear_status();
    putchar('{');
    follows_member = false;
    if (event)
        line_text("event", event);
}

bool line_end(hone_error *error) {
    fputs("}\n", stdout);
    return terminal_check(error);
}

void line_number(const char *key, double value) {
    write_key(key);
    if (isfinite(value))
        printf("%.10g", value);
    else
        fputs("null", stdout);
}

void line_integer(const char *key, int64_t value) {
    write_key(key);
    printf("%" PRId64, value);
}

void line_flag(const char *key, bool value) {
    write_key(key);
    fputs(value ? "true" : "false", stdout);
}

void line_text(const char *key, const char *text) {
    write_key(key);
    if (text)
        write_string(text);
    else
        fputs("null", stdout);
}

void line_ids(const char *key, const int32_t *ids, size_t count) {
    write_key(key);
    putchar('[');
    for (size_t i = 0; i < count; i++)
        printf("%s%" PRId32, i ? "," : "", ids[i]);
    putchar(']');
}

void line_object_begin(const char *key) {
    write_key(key);
    putchar('{');
    follows_member = false;
}

void line_object_end(void) {
    putchar('}');
    follows_member = true;
}
