// The options of one command, from its arguments and the config file. option_table.h lists them.
#pragma once

#include "core/support/memory.h"
#include <cJSON.h>

typedef enum command_set {
    TRAIN = 1 << 0,
    RUN = 1 << 1,
    CHAT = 1 << 2,
    EVAL = 1 << 3,
    MERGE = 1 << 4,
    CONVERT = 1 << 5,
    INIT = 1 << 6,
    TOKENIZE = 1 << 7,
    INSPECT = 1 << 8,
    DEVICES = 1 << 9,
    CHECK = 1 << 10,
    BENCH = 1 << 11,

    GENERATORS = RUN | CHAT,
    LOADERS = TRAIN | EVAL | GENERATORS,
    DATA_READERS = TRAIN | EVAL | INSPECT,
    PLANNERS = TRAIN | INSPECT | BENCH,
    COMPUTERS = LOADERS | MERGE | INSPECT | DEVICES | CHECK | BENCH,
    EVERY_COMMAND = (1 << 12) - 1,
} command_set;

// Each kind names the members of `setting` that it fills.
typedef enum option_kind {
    OPTION_FLAG,    // on; the flag may be followed by on, off or auto
    OPTION_INTEGER, // integer
    OPTION_SIZE,    // integer, in bytes
    OPTION_NUMBER,  // number
    OPTION_CHOICE,  // text, and its place among the choices in integer
    OPTION_TEXT,    // text
    OPTION_TEXTS,   // texts.items, which ends with NULL, and text for the last; the option may repeat
    OPTION_SCALED,  // as TEXTS, each with one of scales.items
} option_kind;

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

typedef struct option {
    const char *spellings;
    option_kind kind;
    double least, most;
    unsigned commands;
    const char *argument;
    const char *help;
    size_t offset; // of its setting in `options`
} option;

extern const option option_table[];
extern const size_t option_count;

typedef struct option_word {
    char text[64];
} option_word;

enum { MOST_TYPOS = 3 }; // a name that is further off is not suggested

// One of the words between separators, or an empty word past the last.
option_word word_at(const char *words, const char *separator, int index);
// One of an option's spellings, or an empty word past the last. The first is its name.
option_word option_spelling(const option *row, int index);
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
bool arguments_parse(char **arguments, command_set command, options *given, hone_error *error);
// Fills in what the arguments left out from the config file, if there is one.
bool config_apply(const char *command_name, options *given, hone_error *error);
