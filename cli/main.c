// Picks the command, gathers its options, and turns its result into an exit status.
#include "commands.h"

#include "core/support/spelling.h"
#include "launcher.h"
#include <signal.h>
#include <unistd.h>

static bool (*const command_functions[])(const options *given, hone_error *error) = {
#define COMMAND(name, ...) command_##name,
#include "command_table.h"
#undef COMMAND
};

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
    if (edit_distance(name, nearest) > MOST_TYPOS)
        return HONE_FAIL(error, WRONG_USAGE, "unknown command \"%s\"", name);
    return HONE_FAIL(error, WRONG_USAGE, "unknown command \"%s\"; did you mean \"%s\"?", name, nearest);
}

// One of the options that "|" separates must be given.
static bool check_one_of(const command *chosen, const char *names, options *given, hone_error *error) {
    char wanted[128] = "";
    option_word name;
    for (int i = 0; *(name = word_at(names, "|", i)).text; i++) {
        const option *row = option_find(name.text, chosen->bit);
        if (option_setting(given, row)->given)
            return true;
        size_t length = strlen(wanted);
        snprintf(wanted + length, sizeof wanted - length, "%s%s %s", i ? " or " : "", name.text,
                 row->argument);
    }
    return HONE_FAIL(error, WRONG_USAGE, "%s needs %s", chosen->name, wanted);
}

static bool check_required(const command *chosen, options *given, hone_error *error) {
    option_word names;
    for (int i = 0; *(names = word_at(chosen->required, " ", i)).text; i++)
        if (!check_one_of(chosen, names.text, given, error))
            return false;
    return true;
}

static bool check_output(const setting *output, hone_error *error) {
    return !output->given || strcmp(output->text, "-") != 0 ||
           HONE_FAIL(error, WRONG_USAGE, "the result cannot go to standard output; give -o a name");
}

// Waiting for data to be typed would look like a hang.
static bool check_piped(const setting *files, hone_error *error) {
    for (size_t i = 0; i < files->texts.count; i++)
        if (!strcmp(files->texts.items[i], "-") && isatty(STDIN_FILENO))
            return HONE_FAIL(error, WRONG_USAGE,
                             "- is standard input, which is a terminal; pipe the data in, or name a file");
    return true;
}

static bool run_command(const command *chosen, const char *program, char **arguments, hone_error *error) {
    options given = {.as_rank = chosen->bit == TRAIN && launcher_ranks() > 1, .program = program};
    bool ok = arguments_parse(arguments, chosen->bit, &given, error) &&
              config_apply(chosen->name, &given, error) && check_required(chosen, &given, error) &&
              check_output(&given.output, error) && check_piped(&given.file, error) &&
              check_piped(&given.val_file, error);
    if (given.color.given)
        terminal_force_color(given.color.on);
    ok = ok && command_functions[chosen - command_table](&given, error);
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
    if (error.status != READER_LEFT)
        terminal_error(error.message);
    if (error.status != WRONG_USAGE)
        return 1;
    terminal_note("See 'hone %s%s--help'.", chosen ? chosen->name : "", chosen ? " " : "");
    return 2;
}
