// The commands, and all that one needs to include.
#pragma once

#include "interrupt.h"
#include "json_lines.h"
#include "options.h"
#include "setup.h"
#include "terminal.h"

typedef struct command {
    const char *name;
    command_set bit;
    bool (*run)(const options *given, hone_error *error);
    const char *required; // spellings of the options that it cannot do without, separated by spaces
    const char *usage;    // what follows its name in the help
    const char *summary;
} command;

extern const command command_table[];
extern const size_t command_count;

// NULL for an unknown name.
const command *command_find(const char *name);

void help_program(void);
void help_command(const command *chosen);

#define COMMAND(name, ...) bool command_##name(const options *given, hone_error *error);
#include "command_table.h"
#undef COMMAND
