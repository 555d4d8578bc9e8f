#include "terminal.h"

#include "core/support/memory.h"
#include "core/support/report.h"
#include "interrupt.h"
#include "llm/base/clock.h"
#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <utf8proc.h>

enum { BAR_WIDTH = 20 };

static bool color_forced, forced_color;
static bool status_shown, muted;
static int output_errno;

// ---- Text ----

bool terminal_is_control(int32_t code) {
    return (code < ' ' && code != '\n' && code != '\t') || (code >= 0x7f && code < 0xa0) ||
           (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

static void write_escaped(FILE *stream, const char *text, size_t length) {
    for (size_t at = 0; at < length;) {
        int32_t code;
        utf8proc_ssize_t bytes =
            utf8proc_iterate((const uint8_t *)text + at, (utf8proc_ssize_t)(length - at), &code);
        if (bytes < 1)
            fprintf(stream, "\\x%02x", (unsigned char)text[at]);
        else if (terminal_is_control(code))
            fprintf(stream, code < 0x80 ? "\\x%02x" : "\\u%04x", (unsigned)code);
        else
            fwrite(text + at, 1, (size_t)bytes, stream);
        at += (size_t)MAX(bytes, 1);
    }
}

// Where memory has run out, the text is cut short.
HONE_PRINTF(2, 0) static void write_format(FILE *stream, const char *format, va_list arguments) {
    char brief[2048];
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(brief, sizeof brief, format, again);
    va_end(again);
    char *whole = length >= (int)sizeof brief ? malloc((size_t)length + 1) : NULL;
    if (whole)
        vsnprintf(whole, (size_t)length + 1, format, arguments);
    if (length > 0)
        write_escaped(stream, whole ? whole : brief, strlen(whole ? whole : brief));
    free(whole);
}

void terminal_mute(void) {
    muted = true;
}

static bool is_capable_terminal(FILE *stream) {
    const char *kind = getenv("TERM");
    return !muted && isatty(fileno(stream)) && !(kind && !strcmp(kind, "dumb"));
}

// ---- Standard output ----

static void flush_output(void) {
    if ((fflush(stdout) || ferror(stdout)) && !output_errno)
        output_errno = errno ? errno : EIO;
}

void terminal_print(const char *format, ...) {
    if (muted)
        return;
    terminal_clear_status();
    va_list arguments;
    va_start(arguments, format);
    write_format(stdout, format, arguments);
    va_end(arguments);
    flush_output();
}

void terminal_write(const char *text, size_t length) {
    terminal_clear_status();
    if (isatty(STDOUT_FILENO))
        write_escaped(stdout, text, length);
    else if (length)
        fwrite(text, 1, length, stdout);
    flush_output();
}

bool terminal_check(hone_error *error) {
    flush_output();
    return !output_errno || HONE_FAIL(error, output_errno == EPIPE ? READER_LEFT : HONE_IO,
                                      "cannot write to standard output: %s", strerror(output_errno));
}

bool terminal_has_color(FILE *stream) {
    const char *refusal = getenv("NO_COLOR");
    return color_forced ? forced_color : !(refusal && *refusal) && is_capable_terminal(stream);
}

void terminal_force_color(bool on) {
    color_forced = true;
    forced_color = on;
}

void terminal_set_color(FILE *stream, terminal_color color) {
    if (terminal_has_color(stream))
        fprintf(stream, color ? "\x1b[0;%dm" : "\x1b[%dm", (int)color);
    flush_output();
}

// ---- Standard error ----

void terminal_note(const char *format, ...) {
    if (muted)
        return;
    terminal_clear_status();
    va_list arguments;
    va_start(arguments, format);
    write_format(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    fflush(stderr);
}

void terminal_error(const char *message) {
    muted = false;
    terminal_clear_status();
    terminal_set_color(stderr, COLOR_RED);
    fputs("error: ", stderr);
    terminal_set_color(stderr, COLOR_NONE);
    terminal_note("%s", message);
}

bool terminal_has_status(void) {
    return is_capable_terminal(stderr);
}

void terminal_status(double fraction, const char *format, ...) {
    if (!terminal_has_status())
        return;
    char line[512];
    size_t length = 0;
    if (fraction >= 0) {
        line[length++] = '[';
        for (int i = 0; i < BAR_WIDTH; i++)
            line[length++] = i + 1 <= fraction * BAR_WIDTH ? '#' : '.';
        line[length++] = ']';
        line[length++] = ' ';
    }
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + length, sizeof line - length, format, arguments);
    va_end(arguments);

    // A line that wrapped could not be erased.
    struct winsize window = {0};
    size_t columns = !ioctl(STDERR_FILENO, TIOCGWINSZ, &window) && window.ws_col ? window.ws_col : 80;
    length = MIN(strcspn(line, "\n"), columns - 1);
    while (length && (line[length] & 0xc0) == 0x80)
        length--;
    fputc('\r', stderr);
    write_escaped(stderr, line, length);
    fputs("\x1b[K", stderr);
    fflush(stderr);
    status_shown = true;
}

void terminal_clear_status(void) {
    if (status_shown) {
        fputs("\r\x1b[K", stderr);
        fflush(stderr);
    }
    status_shown = false;
}

static void on_note(void *user, const char *line) {
    (void)user;
    terminal_note("%s", line);
}

static bool on_progress(void *user, const char *task, uint64_t done, uint64_t total) {
    (void)user;
    static double drawn;
    double now = clock_seconds();
    if (total && done >= total) {
        terminal_clear_status();
    } else if (now - drawn >= 0.1) {
        drawn = now;
        if (total)
            terminal_status((double)done / (double)total, "%s: %d%%", task,
                            (int)(100 * (double)done / (double)total));
        else
            terminal_status(-1, "%s: %s", task, size_text(done).text);
    }
    return !interrupt_pending();
}

const hone_listener terminal_listener = {.note = on_note, .progress = on_progress};
