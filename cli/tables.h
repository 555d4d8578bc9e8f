// The commands and options as rows: all that the parser, the help and the installed references know of them.
#pragma once

#include <stddef.h>

#define PROGRAM_SUMMARY "fine-tunes and runs language models from GGUF files and Hugging Face folders"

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

typedef struct option {
    const char *spellings;
    option_kind kind;
    double least, most;
    unsigned commands;
    const char *argument;
    const char *help;
} option;

extern const option option_table[];
extern const size_t option_count;

typedef struct option_word {
    char text[64];
} option_word;

typedef struct command {
    const char *name;
    command_set bit;
    const char *required; // spellings of the options that it cannot do without, separated by spaces
    const char *usage;    // what follows its name in the help
    const char *summary;
} command;

extern const command command_table[];
extern const size_t command_count;

// One of the words between separators, or an empty word past the last.
option_word word_at(const char *words, const char *separator, int index);
// One of an option's spellings, or an empty word past the last. The first is its name.
option_word option_spelling(const option *row, int index);
// The spellings that are advertised, or an empty word past the last: the short ones, and then the name.
option_word option_shown(const option *row, int index);
