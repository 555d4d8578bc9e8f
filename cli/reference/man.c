// hone(1).
#include "reference.h"

static const char closing_sections[] =
    ".SH CONFIGURATION\n"
    "Every option is also a key of a JSON file, at its top level or under a command's name.\n"
    "hone reads the file that \\fB\\-\\-config\\fR names, else \\fI./hone.json\\fR, else\n"
    "\\fI$XDG_CONFIG_HOME/hone/hone.json\\fR. The command line wins.\n"
    "The keys \\fBdevices\\fR and \\fBplugin_dirs\\fR choose the plugins.\n"
    ".SH ENVIRONMENT\n"
    ".TP\n.B HONE_PLUGIN_PATH\nMore folders of plugins, separated by colons.\n"
    ".TP\n.B HONE_CPU_ISA\nA lower instruction set for the CPU, such as avx2.\n"
    ".TP\n.B HONE_GRAPH_CAPTURE\n0 makes a GPU run each plan launch by launch.\n"
    ".TP\n.B HONE_VULKAN_BASELINE\n1 makes Vulkan use no optional feature.\n"
    ".TP\n.BR HF_TOKEN \", \" HF_ENDPOINT\nThe access token and the hub, for a model named hf:owner/name.\n"
    ".TP\n.B XDG_CACHE_HOME\nWhere downloads, tokenized data and compiled pipelines are kept, under "
    "\\fIhone\\fR.\n"
    ".SH EXIT STATUS\n"
    "0 when done, 1 after a failure, and 2 for wrong usage.\n"
    ".SH EXAMPLES\n"
    ".nf\n"
    "hone train \\-m model.gguf \\-f chats.jsonl \\-o tuned.gguf\n"
    "hone chat \\-m model.gguf \\-\\-lora tuned.gguf\n"
    ".fi\n";

static void print_text(const char *before, const char *text, const char *after) {
    fputs(before, stdout);
    print_escaped(text, "-", "\\");
    fputs(after, stdout);
}

static void print_option(const option *row) {
    option_word word;
    for (int i = 0; *(word = option_shown(row, i)).text; i++)
        print_text(i ? ", \\fB" : ".TP\n\\fB", word.text, "\\fR");
    print_text(" \\fI", row->argument, "\\fR\n");
    print_text("\\&", row->help, "\n");
    if (row->commands == EVERY_COMMAND)
        return;
    const char *separator = ".br\nFor ";
    EACH_COMMAND (at) {
        if (row->commands & at->bit) {
            printf("%s%s", separator, at->name);
            separator = ", ";
        }
    }
    puts(".");
}

void print_man_page(void) {
    puts(".TH HONE 1 \"\" \"hone " HONE_VERSION "\"\n.nh\n.ad l");
    print_text(".SH NAME\nhone \\- ", PROGRAM_SUMMARY, "\n");
    puts(".SH SYNOPSIS\n\\fBhone\\fR \\fICOMMAND\\fR [\\fIOPTION\\fR...]\n.SH COMMANDS");
    EACH_COMMAND (at) {
        print_text(".TP\n\\fBhone ", at->name, "\\fR ");
        print_text("", at->usage, "\n");
        print_text("\\&", at->summary, "\n");
    }
    puts(".SH OPTIONS\n\\fBhone\\fR \\fICOMMAND\\fR \\fB\\-\\-help\\fR lists those of one command.");
    EACH_OPTION (row, EVERY_COMMAND)
        print_option(row);
    fputs(closing_sections, stdout);
}
