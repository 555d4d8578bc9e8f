// All that the program prints. Results go to standard output, and everything else to standard error.
//
// Text may come from strangers' files, so control characters other than tab and newline are shown as
// escapes such as \x1b. Every call flushes. A failed write is remembered, and fails the command.
#pragma once

#include <hone/error.h>

// Whether a character is escaped: the controls of C0 and C1, and those that reorder the text around them.
bool terminal_is_control(int32_t code);

// The ending of a noun that follows a number.
static inline const char *plural(uint64_t count) {
    return count == 1 ? "" : "s";
}

// From now on only errors are shown.
void terminal_mute(void);

// ---- Standard output ----

HONE_PRINTF(1, 2) void terminal_print(const char *format, ...);
// A model's own words: escaped on a terminal, and byte for byte elsewhere.
void terminal_write(const char *text, size_t length);
// False once a write has failed. Long loops should ask; main does at the end. If the reader has closed
// the pipe, as `head` does, the status is READER_LEFT, and main shows no message.
#define READER_LEFT ((hone_status)65)
bool terminal_check(hone_error *error);

// The values are those of ANSI's "select graphic rendition".
typedef enum terminal_color {
    COLOR_NONE = 0,
    COLOR_BOLD = 1,
    COLOR_DIM = 2,
    COLOR_RED = 31,
    COLOR_GREEN = 32,
    COLOR_YELLOW = 33,
    COLOR_CYAN = 36,
} terminal_color;

// As --color says; else on a terminal that is not dumb, unless NO_COLOR is set.
bool terminal_has_color(FILE *stream);
void terminal_force_color(bool on);
// Colours what follows on the stream, if it has colour.
void terminal_set_color(FILE *stream, terminal_color color);

// ---- Standard error ----

// One line; the newline is added.
HONE_PRINTF(1, 2) void terminal_note(const char *format, ...);
void terminal_error(const char *message);

// Whether standard error is a terminal that can show a status line.
bool terminal_has_status(void);
// A line that the next output replaces, after a bar if `fraction` is not negative. It is cut to the
// terminal's width, and not shown elsewhere.
HONE_PRINTF(2, 3) void terminal_status(double fraction, const char *format, ...);
void terminal_clear_status(void);

// Shows notes and progress, and cancels a task while interrupt_pending.
extern const hone_listener terminal_listener;
