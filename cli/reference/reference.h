// Each prints one installed file to standard output.
#pragma once

#include "cli/tables.h"
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

void print_man_page(void);
void print_bash(void);
void print_zsh(void);
void print_fish(void);
void print_schema(void);

// Puts `escape` before each of the special characters.
void print_escaped(const char *text, const char *special, const char *escape);

// NOLINTBEGIN(bugprone-macro-parentheses)
#define EACH_COMMAND(at) for (const command *at = command_table; (at) < command_table + command_count; (at)++)
#define EACH_OPTION(row, bits)                                                                               \
    for (const option *row = option_table; (row) < option_table + option_count; (row)++)                     \
        if ((row)->commands & (bits))
// NOLINTEND(bugprone-macro-parentheses)
