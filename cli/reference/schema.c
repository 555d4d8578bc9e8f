// A JSON Schema of the config. It offers each option under its name, with underscores; hone also takes the
// other spellings, and numbers in strings.
#include "reference.h"

static const char opening[] =
    "{\n\"$schema\": \"http://json-schema.org/draft-07/schema#\",\n"
    "\"title\": \"hone's config\",\n\"type\": \"object\",\n\"additionalProperties\": false,\n"
    "\"properties\": {\n"
    "\"$schema\": {\"type\": \"string\"},\n"
    "\"plugin_dirs\": {\"description\": \"folders of plugins, relative to this file\",\n"
    "  \"type\": \"array\", \"items\": {\"type\": \"string\"}},\n"
    "\"devices\": {\"description\": \"the devices to use, each with any keys of its plugin's\",\n"
    "  \"type\": \"array\", \"items\": {\"type\": \"object\", \"required\": [\"plugin\"], \"properties\": {\n"
    "    \"plugin\": {\"type\": \"string\"}, \"index\": {\"type\": \"integer\", \"minimum\": 0},\n"
    "    \"layers\": {\"type\": \"integer\", \"minimum\": 0}, \"graph_capture\": {\"type\": \"boolean\"}}}}";

static const char *const types[] = {
    [OPTION_FLAG] = "[\"boolean\", \"null\"]",
    [OPTION_INTEGER] = "[\"integer\", \"null\"]",
    [OPTION_SIZE] = "[\"number\", \"string\", \"null\"]",
    [OPTION_NUMBER] = "[\"number\", \"null\"]",
    [OPTION_CHOICE] = "[\"string\", \"null\"]",
    [OPTION_TEXT] = "[\"string\", \"null\"]",
    [OPTION_TEXTS] = "[\"string\", \"array\", \"null\"], \"items\": {\"type\": \"string\"}",
    [OPTION_SCALED] =
        ("[\"array\", \"null\"], \"items\": {\"type\": \"array\", \"minItems\": 2, \"maxItems\": 2, "
         "\"items\": [{\"type\": \"string\"}, {\"type\": \"number\"}]}"),
};

static void print_property(const option *row, const char *separator) {
    printf("%s\n  \"", separator);
    option_word name = option_spelling(row, 0);
    for (const char *at = name.text + strlen("--"); *at; at++)
        putchar(*at == '-' ? '_' : *at);
    printf("\": {\"description\": \"");
    print_escaped(row->help, "\"\\", "\\");
    printf("\", \"type\": %s", types[row->kind]);
    if (row->least < row->most && row->kind != OPTION_SCALED)
        printf(", \"minimum\": %.15g, \"maximum\": %.15g", row->least, row->most);
    if (row->kind == OPTION_CHOICE) {
        printf(", \"enum\": [");
        option_word choice;
        for (int i = 0; *(choice = word_at(row->argument, "|", i)).text; i++)
            printf("\"%s\", ", choice.text);
        printf("null]");
    }
    putchar('}');
}

// Of two rows with one name, the first checks the key at the top level.
static bool is_key(const option *row, unsigned commands) {
    option_word name = option_spelling(row, 0);
    EACH_OPTION (earlier, commands)
        if (earlier < row && !strcmp(option_spelling(earlier, 0).text, name.text))
            return false;
    return strcmp(name.text, "--config") != 0;
}

static void print_properties(unsigned commands, const char *separator) {
    EACH_OPTION (row, commands) {
        if (is_key(row, commands)) {
            print_property(row, separator);
            separator = ",";
        }
    }
}

void print_schema(void) {
    fputs(opening, stdout);
    print_properties(EVERY_COMMAND, ",");
    EACH_COMMAND (at) {
        if (at->bit == DEVICES) // that key is the list
            continue;
        printf(",\n\"%s\": {\"description\": \"%s\", \"type\": \"object\", \"additionalProperties\": false, "
               "\"properties\": {",
               at->name, at->summary);
        print_properties(at->bit, "");
        printf("}}");
    }
    puts("\n}}");
}
