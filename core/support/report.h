// Calls to a listener that may be absent, and words for messages. Shared by the libraries; not installed.
#pragma once

#include <hone/error.h>
#include <hone/tensor.h>

HONE_PRINTF(2, 3) static inline void report_note(const hone_listener *listener, const char *format, ...) {
    if (!listener || !listener->note)
        return;
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    listener->note(listener->user, line);
}

// False, with HONE_CANCELLED, when the listener asks to stop.
static inline bool report_progress(const hone_listener *listener, const char *task, uint64_t done,
                                   uint64_t total, hone_error *error) {
    return !listener || !listener->progress || listener->progress(listener->user, task, done, total) ||
           HONE_FAIL(error, HONE_CANCELLED, "%s was cancelled", task);
}

static inline const char *precision_name(hone_precision precision) {
    static const char *const names[] = {"auto", "f32", "bf16", "int8"};
    return precision <= HONE_PRECISION_INT8 ? names[precision] : "unknown";
}

// A size such as "1.25 GB", for use inside one call: printf("%s", size_text(bytes).text).
typedef struct size_words {
    char text[24];
} size_words;

static inline size_words size_text(uint64_t bytes) {
    size_words words;
    if (bytes >= 1000000000)
        snprintf(words.text, sizeof words.text, "%.2f GB", (double)bytes / 1e9);
    else if (bytes >= 1000000)
        snprintf(words.text, sizeof words.text, "%.1f MB", (double)bytes / 1e6);
    else
        snprintf(words.text, sizeof words.text, "%.1f kB", (double)bytes / 1e3);
    return words;
}
