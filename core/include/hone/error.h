// How hone fails, and how it tells its caller what it is doing.
//
// A function that can fail takes a hone_error last. It returns false or NULL after filling it in,
// and leaves it alone on success. Nothing in hone's libraries or plugins prints or ends the process.
#ifndef HONE_ERROR_H
#define HONE_ERROR_H

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define HONE_API __attribute__((visibility("default")))
#define HONE_PRINTF(text, first) __attribute__((format(printf, text, first)))

typedef enum hone_status {
    HONE_OK,
    HONE_INVALID,     // a file, option or argument is wrong
    HONE_UNSUPPORTED, // it is well formed, and beyond what hone or this device does
    HONE_IO,          // the system refused a read, a write or a connection
    HONE_NO_MEMORY,   // an allocation failed, or the job does not fit its budget
    HONE_DEVICE,      // a device is missing or has failed
    HONE_CANCELLED,   // a callback asked to stop
    HONE_DIVERGED,    // what was computed is no longer finite
    HONE_DEVICE_LOST, // a device was reset, and its memory with it; hone_runtime_reopen may bring it back
} hone_status;

// Owned by the caller. The message is one line that names the cause and, where there is one, the
// cure. It may quote users' files, so escape control characters before showing it on a terminal.
typedef struct hone_error {
    hone_status status;
    char message[1020];
} hone_error;

// Fills in the error. The arguments may include its present message, to add context to it.
HONE_PRINTF(3, 4)
static inline void hone_error_set(hone_error *error, hone_status status, const char *format, ...) {
    hone_error next = {status, ""};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(next.message, sizeof next.message, format, arguments);
    va_end(arguments);
    *error = next;
}

// hone_error_set as an expression that is false: `return HONE_FAIL(error, HONE_INVALID, "...");`
#define HONE_FAIL(...) (hone_error_set(__VA_ARGS__), false)

// Receives what a user would want to see. Any member may be NULL, as may a pointer to the whole.
// Callbacks run on the thread that called hone.
typedef struct hone_listener {
    void *user;
    // One line about a choice that hone made. It may quote users' files, as an error may.
    void (*note)(void *user, const char *line);
    // Bytes done so far of a long task; `total` is 0 when unknown. Returning false cancels the task.
    bool (*progress)(void *user, const char *task, uint64_t done, uint64_t total);
} hone_listener;

#endif
