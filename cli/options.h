// The options of one command, from its arguments and the config file. option_table.h lists them.
#pragma once

#include "core/support/memory.h"
#include "tables.h"
#include <cJSON.h>

// All zero where the option was not given.
typedef struct setting {
    bool given;
    bool on;
    int64_t integer;
    double number;
    const char *text;
    LIST(const char *) texts;
    LIST(double) scales;
} setting;

// Starts zeroed, and ends with options_free.
typedef struct options {
#define OPTION(field, ...) setting field;
#include "option_table.h"
#undef OPTION
    bool as_rank;        // a launcher started this as one of several that work together
    const char *program; // as it was started
    cJSON *config_json;  // NULL without a config; the settings borrow its strings
} options;

void options_free(options *given);

static inline int64_t integer_or(const setting *value, int64_t fallback) {
    return value->given ? value->integer : fallback;
}

static inline double number_or(const setting *value, double fallback) {
    return value->given ? value->number : fallback;
}

// HONE_FAIL(error, WRONG_USAGE, ...) ends the program with status 2, and points to the help.
#define WRONG_USAGE ((hone_status)64)

// ---- For the parser, the config and the help ----

enum { MOST_TYPOS = 3 }; // a name that is further off is not suggested

// The row of one of the commands with this spelling, in which an underscore stands for a hyphen; or NULL.
const option *option_find(const char *spelling, unsigned commands);
// The spelling nearest to a mistyped one, among those of the commands; empty if it is too many edits away.
option_word option_nearest(const char *spelling, unsigned commands, size_t most_edits);
setting *option_setting(options *given, const option *row);
// Checks a value and stores it. `scale` is read for a SCALED option only. Text is borrowed.
// The error is WRONG_USAGE, and calls the option `name`.
bool option_set(const option *row, const char *name, const char *value, const char *scale, setting *target,
                hone_error *error);

// Reads the arguments that follow a command's name. They end with NULL, and must outlive the options.
bool arguments_parse(char **arguments, command_set bit, options *given, hone_error *error);
// Fills in what the arguments left out from the config file, if there is one.
bool config_apply(const char *command_name, options *given, hone_error *error);
