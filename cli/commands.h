// The commands, and all that one needs to include.
#pragma once

#include "interrupt.h"
#include "json_lines.h"
#include "options.h"
#include "setup.h"
#include "terminal.h"

// NULL for an unknown name.
const command *command_find(const char *name);

void help_program(void);
void help_command(const command *chosen);

#define COMMAND(name, ...) bool command_##name(const options *given, hone_error *error);
#include "command_table.h"
#undef COMMAND
