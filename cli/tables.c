#include "tables.h"

#include <stdio.h>
#include <string.h>

const option option_table[] = {
#define OPTION(field, spellings, kind, ...) {spellings, OPTION_##kind, __VA_ARGS__},
#include "option_table.h"
#undef OPTION
};
const size_t option_count = sizeof option_table / sizeof *option_table;

const command command_table[] = {
#define COMMAND(name, ...) {#name, __VA_ARGS__},
#include "command_table.h"
#undef COMMAND
};
const size_t command_count = sizeof command_table / sizeof *command_table;

option_word word_at(const char *words, const char *separator, int index) {
    option_word word;
    for (; index > 0 && *words; index--) {
        words += strcspn(words, separator);
        words += *words != '\0';
    }
    snprintf(word.text, sizeof word.text, "%.*s", (int)strcspn(words, separator), words);
    return word;
}

option_word option_spelling(const option *row, int index) {
    return word_at(row->spellings, " ", index);
}

option_word option_shown(const option *row, int index) {
    option_word word;
    for (int i = 1; *(word = option_spelling(row, i)).text; i++)
        if (word.text[1] != '-' && index-- == 0)
            return word;
    return index == 0 ? option_spelling(row, 0) : word;
}
