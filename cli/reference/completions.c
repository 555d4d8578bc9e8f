// Completions for bash, zsh and fish: commands, each one's options, and their choices or files.
#include "reference.h"

static bool takes_file(const option *row) {
    static const char *const names[] = {"MODEL", "DATA", "FILE", "PATH", "ADAPTER"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (strstr(row->argument, names[i]))
            return true;
    return false;
}

static void print_choices(const option *row) {
    for (const char *at = row->argument; *at; at++)
        putchar(*at == '|' ? ' ' : *at);
}

// ---- bash ----

static void print_bash_values(const command *at, const option *row) {
    option_word word;
    for (int i = 0; *(word = option_spelling(row, i)).text; i++)
        printf("%s%s:%s", i ? " | " : "    ", at->name, word.text);
    if (row->kind == OPTION_CHOICE) {
        printf(") words='");
        print_choices(row);
        puts("' ;;");
    } else {
        puts(takes_file(row) ? ") compopt -o default ;;" : ") ;;");
    }
}

void print_bash(void) {
    puts("_hone() {\n    local words=\n    case ${COMP_WORDS[1]}:$3 in");
    EACH_COMMAND (at)
        EACH_OPTION (row, at->bit)
            if (row->kind != OPTION_FLAG)
                print_bash_values(at, row);
    EACH_COMMAND (at) {
        printf("    %s:*) words='--help", at->name);
        EACH_OPTION (row, at->bit)
            printf(" %s", option_spelling(row, 0).text);
        puts("' ;;");
    }
    printf("    esac\n    ((COMP_CWORD > 1)) || words='--help --version");
    EACH_COMMAND (at)
        printf(" %s", at->name);
    puts("'\n    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$2\")\n}\ncomplete -F _hone hone");
}

// ---- zsh ----

// Within double quotes, for _arguments.
static void print_zsh_option(const option *row, const char *spelling) {
    printf(" \\\n        \"%s%s[", row->kind >= OPTION_TEXTS ? "*" : "", spelling);
    print_escaped(row->help, "[]:\"$`", "\\");
    putchar(']');
    if (row->kind == OPTION_CHOICE) {
        printf(":choice:(");
        print_choices(row);
        putchar(')');
    } else if (row->kind != OPTION_FLAG) {
        putchar(':');
        print_escaped(row->argument, ":", "\\");
        printf(":%s%s", takes_file(row) ? "_files" : " ", row->kind == OPTION_SCALED ? ":SCALE: " : "");
    }
    putchar('"');
}

void print_zsh(void) {
    puts("#compdef hone\n\nif ((CURRENT == 2)); then\n    local commands=(");
    EACH_COMMAND (at)
        printf("        \"%s:%s\"\n", at->name, at->summary);
    puts("    )\n    _describe command commands\n    return\nfi\nshift words\n((CURRENT--))\ncase $words[1] "
         "in");
    EACH_COMMAND (at) {
        printf("%s)\n    _arguments \"--help[list the options]\"", at->name);
        option_word word;
        EACH_OPTION (row, at->bit)
            for (int i = 0; *(word = option_shown(row, i)).text; i++)
                print_zsh_option(row, word.text);
        puts("\n    ;;");
    }
    puts("esac");
}

// ---- fish ----

static void print_fish_description(const char *text) {
    printf(" -d '");
    print_escaped(text, "'\\", "\\");
    puts("'");
}

static void print_fish_option(const option *row) {
    printf("complete -c hone -n '__fish_seen_subcommand_from");
    EACH_COMMAND (at)
        if (row->commands & at->bit)
            printf(" %s", at->name);
    putchar('\'');
    option_word word;
    for (int i = 0; *(word = option_shown(row, i)).text; i++)
        printf(" -%c %s", word.text[1] == '-' ? 'l' : 'o', word.text + strspn(word.text, "-"));
    if (row->kind != OPTION_FLAG)
        printf(takes_file(row) ? " -rF" : " -x");
    if (row->kind == OPTION_CHOICE) {
        printf(" -a '");
        print_choices(row);
        putchar('\'');
    }
    print_fish_description(row->help);
}

void print_fish(void) {
    puts("complete -c hone -f");
    EACH_COMMAND (at) {
        printf("complete -c hone -n __fish_use_subcommand -a %s", at->name);
        print_fish_description(at->summary);
    }
    EACH_OPTION (row, EVERY_COMMAND)
        print_fish_option(row);
}
