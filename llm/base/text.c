#include "text.h"

bool text_append(text_buffer *text, const void *bytes, size_t count, hone_error *error) {
    if (!LIST_RESERVE(text, text->count + count + 1, error))
        return false;
    if (count)
        memcpy(text->items + text->count, bytes, count);
    text->count += count;
    text->items[text->count] = '\0';
    return true;
}

HONE_PRINTF(3, 0)
static bool append_format(text_buffer *text, hone_error *error, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    if (length < 0)
        return out_of_memory(error);
    if (!LIST_RESERVE(text, text->count + (size_t)length + 1, error))
        return false;
    text->count += (size_t)vsnprintf(text->items + text->count, (size_t)length + 1, format, arguments);
    return true;
}

bool text_printf(text_buffer *text, hone_error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    bool ok = append_format(text, error, format, arguments);
    va_end(arguments);
    return ok;
}

char *format_string(hone_error *error, const char *format, ...) {
    text_buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    append_format(&text, error, format, arguments);
    va_end(arguments);
    return text.items;
}
