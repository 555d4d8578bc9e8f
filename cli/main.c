// Picks the command, gathers its options, and turns its result into an exit status.
#include "commands.h"

#include "core/support/spelling.h"
#include "launcher.h"
#include <signal.h>

const command command_table[] = {
#define COMMAND(name, bit, ...) {#name, bit, command_##name, __VA_ARGS__},
#include "command_table.h"
#undef COMMAND
};
const size_t command_count = COUNT_OF(command_table);

const command *command_find(const char *name) {
    for (size_t i = 0; i < command_count; i++)
        if (!strcmp(command_table[i].name, name))
            return &command_table[i];
    return NULL;
}

static bool unknown_command(const char *name, hone_error *error) {
    if (*name == '-')
        return HONE_FAIL(error, WRONG_USAGE, "a command must come before %s", name);
    const char *nearest = "help";
    for (size_t i = 0; i < command_count; i++)
        nearest = nearer_name(name, command_table[i].name, nearest);
    if (edit_distance(name, nearest) > 3)
        return HONE_FAIL(error, WRONG_USAGE, "unknown command \"%s\"", name);
    return HONE_FAIL(error, WRONG_USAGE, "unknown command \"%s\"; did you mean \"%s\"?", name, nearest);
}

static bool check_required(const command *chosen, options *given, hone_error *error) {
    const option required = {.spellings = chosen->required};
    option_word name;
    for (int i = 0; *(name = option_spelling(&required, i)).text; i++) {
        const option *row = option_find(name.text, chosen->bit);
        if (!option_setting(given, row)->given)
            return HONE_FAIL(error, WRONG_USAGE, "%s needs %s %s", chosen->name, name.text, row->argument);
    }
    return true;
}

static bool run_command(const command *chosen, const char *program, char **arguments, hone_error *error) {
    options given = {.as_rank = chosen->bit == TRAIN && launcher_ranks() > 1, .program = program};
    bool ok = arguments_parse(arguments, chosen->bit, &given, error) &&
              config_apply(chosen->name, &given, error) && check_required(chosen, &given, error);
    if (given.color.given)
        terminal_force_color(given.color.on);
    ok = ok && chosen->run(&given, error);
    options_free(&given);
    return ok;
}

static bool asks_for_help(char **arguments) {
    for (; *arguments; arguments++)
        if (!strcmp(*arguments, "-h") || !strcmp(*arguments, "--help"))
            return true;
    return false;
}

static bool dispatch(const char *program, char **arguments, const command **chosen, hone_error *error) {
    bool help = asks_for_help(arguments);
    if (*arguments && !strcmp(*arguments, "help")) {
        help = true;
        arguments++;
    }
    const char *name = *arguments ? *arguments : "--help";
    *chosen = command_find(name);
    if (!strcmp(name, "--version"))
        terminal_print("hone %s\n", HONE_VERSION);
    else if (*name == '-' && (help || !*arguments))
        help_program();
    else if (!*chosen)
        return unknown_command(name, error);
    else if (help)
        help_command(*chosen);
    else
        return run_command(*chosen, program, arguments + 1, error);
    return help || *arguments || HONE_FAIL(error, WRONG_USAGE, "name a command");
}

int main(int count, char **arguments) {
    // A closed pipe or a file size limit is then a failed write, which is reported and cleaned up after.
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    setvbuf(stderr, NULL, _IOLBF, BUFSIZ);

    hone_error error = {0};
    const command *chosen = NULL;
    if (dispatch(arguments[0], arguments + (count > 0), &chosen, &error) && terminal_check(&error)) {
        terminal_clear_status();
        return 0;
    }
    terminal_error(error.message);
    if (error.status != WRONG_USAGE)
        return 1;
    terminal_note("See 'hone %s%s--help'.", chosen ? chosen->name : "", chosen ? " " : "");
    return 2;
}
