// The help, from the tables of commands and options.
#include "commands.h"

enum { HELP_COLUMN = 32, HELP_WIDTH = 100 };

void help_program(void) {
    terminal_print("hone " PROGRAM_SUMMARY ".\n\n"
                   "Usage: hone COMMAND [OPTION...]\n\nCommands:\n");
    for (size_t i = 0; i < command_count; i++)
        terminal_print("  %-10s%s\n", command_table[i].name, command_table[i].summary);
    terminal_print("\n'hone COMMAND --help' lists a command's options, and 'hone --version' the version.\n");
}

static size_t print_spellings(const option *row) {
    size_t width = 0;
    option_word word;
    for (int i = 0; *(word = option_shown(row, i)).text; i++) {
        terminal_print("%s%s", i ? ", " : "  ", word.text);
        width += strlen(word.text) + 2;
    }
    terminal_print("%s%s", *row->argument ? " " : "", row->argument);
    return width + (*row->argument != '\0') + strlen(row->argument);
}

static void print_option(const option *row) {
    size_t column = print_spellings(row);
    if (column + 2 > HELP_COLUMN) {
        terminal_print("\n");
        column = 0;
    }
    for (const char *text = row->help; *text; column = 0) {
        size_t length = strlen(text);
        if (length > HELP_WIDTH - HELP_COLUMN)
            for (length = HELP_WIDTH - HELP_COLUMN; length > 1 && text[length] != ' ';)
                length--;
        terminal_print("%*s%.*s\n", (int)(HELP_COLUMN - column), "", (int)length, text);
        text += length + (text[length] == ' ');
    }
}

void help_command(const command *chosen) {
    terminal_print("hone %s: %s.\n\nUsage: hone %s %s%s[OPTION...]\n\nOptions:\n", chosen->name,
                   chosen->summary, chosen->name, chosen->usage, *chosen->usage ? " " : "");
    for (size_t i = 0; i < option_count; i++)
        if (option_table[i].commands & chosen->bit)
            print_option(&option_table[i]);
}
