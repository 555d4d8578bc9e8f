// Reads a command's arguments into its options.
#include "options.h"

static bool unknown_option(const char *name, command_set bit, hone_error *error) {
    if (option_find(name, EVERY_COMMAND))
        return HONE_FAIL(error, WRONG_USAGE, "this command does not take %s", name);
    option_word nearest = option_nearest(name, bit, MOST_TYPOS);
    if (!*nearest.text)
        return HONE_FAIL(error, WRONG_USAGE, "unknown option %s", name);
    return HONE_FAIL(error, WRONG_USAGE, "unknown option %s; did you mean %s?", name, nearest.text);
}

static bool is_bare(const char *argument) {
    return argument && (argument[0] != '-' || !argument[1]);
}

// Reads one option with its values, and moves past them.
static bool parse_option(char ***cursor, command_set bit, options *given, hone_error *error) {
    const char *argument = *(*cursor)++;
    if (is_bare(argument))
        return HONE_FAIL(error, WRONG_USAGE,
                         "\"%s\" belongs to no option; put one such as -m before it, or quote a text of "
                         "several words",
                         argument);
    option_word name;
    size_t length = strcspn(argument, "=");
    snprintf(name.text, sizeof name.text, "%.*s", (int)length, argument);
    const option *row = option_find(name.text, bit);
    if (!row)
        return unknown_option(name.text, bit, error);

    const char *value = argument[length] ? argument + length + 1 : NULL;
    if (!value && row->kind == OPTION_FLAG && !is_bare(**cursor))
        value = "on";
    if (!value && **cursor && !option_find(**cursor, bit))
        value = *(*cursor)++;
    const char *scale = value && row->kind == OPTION_SCALED && **cursor ? *(*cursor)++ : NULL;
    if (!value || (row->kind == OPTION_SCALED && !scale))
        return HONE_FAIL(error, WRONG_USAGE, "%s needs %s after it", name.text, row->argument);

    setting *target = option_setting(given, row);
    bool ok = option_set(row, name.text, value, scale, target, error);
    // The shell turns `-f data/*.jsonl` into several names.
    while (ok && (target == &given->file || target == &given->val_file) && is_bare(**cursor))
        ok = option_set(row, name.text, *(*cursor)++, NULL, target, error);
    return ok;
}

bool arguments_parse(char **arguments, command_set bit, options *given, hone_error *error) {
    while (*arguments)
        if (!parse_option(&arguments, bit, given, error))
            return false;
    return true;
}
