#include "line_input.h"

#include "core/support/memory.h"
#include "interrupt.h"
#include "terminal.h"

#include <signal.h>
#include <unistd.h>

#ifdef HAVE_LIBEDIT
#include <histedit.h>
#include <langinfo.h>
#include <locale.h>
#endif

struct line_input {
    bool typed;
    FILE *screen;
    const char *prompt;
    char *part; // getline's
    size_t part_size;
    LIST(char) line;
#ifdef HAVE_LIBEDIT
    EditLine *editor;
    History *history;
#endif
};

static const char *read_plain(line_input *input) {
    if (input->typed) {
        fputs(input->prompt, input->screen);
        fflush(input->screen);
    }
    clearerr(stdin);
    return getline(&input->part, &input->part_size, stdin) < 0 ? NULL : input->part;
}

#ifdef HAVE_LIBEDIT

enum { HISTORY_LINES = 1000 };

static const char *give_prompt(EditLine *editor) {
    line_input *input;
    el_get(editor, EL_CLIENTDATA, &input);
    return input->prompt;
}

static bool open_editor(line_input *input, hone_error *error) {
    if (!input->typed || input->screen != stdout)
        return true;
    // libedit throws away what is typed outside the locale's character set.
    if (!setlocale(LC_CTYPE, "") || strcmp(nl_langinfo(CODESET), "UTF-8") != 0)
        setlocale(LC_CTYPE, "C.UTF-8");
    input->editor = el_init("hone", stdin, stdout, stderr);
    input->history = history_init();
    if (!input->editor || !input->history)
        return out_of_memory(error);
    HistEvent event;
    history(input->history, &event, H_SETSIZE, HISTORY_LINES);
    el_set(input->editor, EL_CLIENTDATA, input);
    el_set(input->editor, EL_PROMPT, give_prompt);
    el_set(input->editor, EL_HIST, history, input->history);
    el_set(input->editor, EL_EDITOR, "emacs");
    el_set(input->editor, EL_SIGNAL, 1);
    el_source(input->editor, NULL);
    return true;
}

static void close_editor(line_input *input) {
    if (input->editor)
        el_end(input->editor);
    if (input->history)
        history_end(input->history);
}

static const char *read_part(line_input *input) {
    if (!input->editor)
        return read_plain(input);
    int count;
    HistEvent event;
    const char *part = el_gets(input->editor, &count);
    if (part && count > 1)
        history(input->history, &event, H_ENTER, part);
    return part;
}

#else

#define open_editor(input, error) true
#define close_editor(input)
#define read_part read_plain

#endif

line_input *line_input_new(bool may_use_output, hone_error *error) {
    line_input *input = allocate(1, sizeof *input, error);
    if (!input)
        return NULL;
    input->typed = isatty(STDIN_FILENO);
    input->screen = may_use_output && isatty(STDOUT_FILENO) ? stdout : stderr;
    if (open_editor(input, error))
        return input;
    line_input_free(input);
    return NULL;
}

void line_input_free(line_input *input) {
    if (!input)
        return;
    close_editor(input);
    free(input->part);
    free(input->line.items);
    free(input);
}

// While waiting for the user, a signal must end the read instead of restarting it.
static void restart_reads(bool restart) {
    static const int signals[] = {SIGINT, SIGTERM};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        struct sigaction action;
        sigaction(signals[i], NULL, &action);
        action.sa_flags = restart ? action.sa_flags | SA_RESTART : action.sa_flags & ~SA_RESTART;
        sigaction(signals[i], &action, NULL);
    }
}

// Sets *more if the line goes on.
static bool append_part(line_input *input, const char *part, bool *more, hone_error *error) {
    part += strncmp(part, "\xef\xbb\xbf", 3) ? 0 : 3;
    size_t length = strlen(part);
    while (length && (part[length - 1] == '\n' || part[length - 1] == '\r'))
        length--;
    *more = input->typed && length && part[length - 1] == '\\';
    length -= *more;
    if (!LIST_RESERVE(&input->line, input->line.count + length + 2, error))
        return false;
    memcpy(input->line.items + input->line.count, part, length);
    input->line.count += length + 1;
    memcpy(input->line.items + input->line.count - 1, "\n", 2);
    return true;
}

bool line_input_read(line_input *input, const char *prompt, char **line, hone_error *error) {
    input->prompt = prompt;
    input->line.count = 0;
    if (input->typed)
        terminal_set_color(input->screen, COLOR_GREEN);
    restart_reads(false);
    bool ok = true;
    bool more = true;
    while (ok && more && !interrupt_pending()) {
        const char *part = read_part(input);
        if (!part)
            break;
        ok = append_part(input, part, &more, error);
        input->prompt = "  ";
    }
    restart_reads(true);
    if (input->typed) {
        terminal_set_color(input->screen, COLOR_NONE);
        fputs(more ? "\n" : "", input->screen);
    }
    *line = more || interrupt_pending() ? NULL : input->line.items;
    return ok;
}
