#include "samples.h"

#include "core/support/memory.h"
#include "terminal.h"

enum { SHOWN_BYTES = 200 };

bool samples_keep(void *user, const hone_graded_answer *answer, hone_error *error) {
    samples *few = user;
    if (few->count[few->side] == SAMPLE_COUNT)
        return true;
    size_t index = few->count[few->side]++;
    return (few->kept[few->side][index].question = copy_string(answer->question, error)) &&
           (few->kept[few->side][index].expected = copy_string(answer->expected, error)) &&
           (few->kept[few->side][index].text = copy_string(answer->text, error));
}

// One line: the end of a long question, or the beginning of a long answer.
static void print_text(const char *title, const char *text, bool from_end) {
    size_t length = strlen(text), begin = 0, end = length;
    if (length > SHOWN_BYTES) {
        size_t *cut = from_end ? &begin : &end;
        for (*cut = from_end ? length - SHOWN_BYTES : SHOWN_BYTES; *cut && (text[*cut] & 0xc0) == 0x80;)
            --*cut;
    }
    terminal_set_color(stdout, COLOR_DIM);
    terminal_print("%-9s", title);
    terminal_set_color(stdout, COLOR_NONE);
    terminal_print("%s", begin ? "..." : "");
    for (size_t line; begin < end; begin += line + 1) {
        line = MIN(strcspn(text + begin, "\n"), end - begin);
        terminal_print("%.*s%s", (int)line, text + begin, begin + line < end ? " " : "");
    }
    terminal_print("%s\n", end < length ? "..." : "");
}

void samples_print(const samples *few, const char *before, const char *after) {
    for (size_t i = 0; i < few->count[SAMPLE_AFTER]; i++) {
        terminal_print("\n");
        print_text("prompt", few->kept[SAMPLE_AFTER][i].question, true);
        print_text("expected", few->kept[SAMPLE_AFTER][i].expected, false);
        if (i < few->count[SAMPLE_BEFORE])
            print_text(before, few->kept[SAMPLE_BEFORE][i].text, false);
        print_text(after, few->kept[SAMPLE_AFTER][i].text, false);
    }
}

void samples_clear(samples *few) {
    for (int side = 0; side < SAMPLE_SIDES; side++) {
        for (size_t i = 0; i < few->count[side]; i++) {
            free(few->kept[side][i].question);
            free(few->kept[side][i].expected);
            free(few->kept[side][i].text);
        }
    }
}
