// Finds rows of the option table, and turns text into their values.
#include "options.h"

#include "core/support/spelling.h"
#include <math.h>
#include <stddef.h>
#include <strings.h>

setting *option_setting(options *given, const option *row) {
    static const size_t offsets[] = {
#define OPTION(field, ...) offsetof(options, field),
#include "option_table.h"
#undef OPTION
    };
    return (setting *)((char *)given + offsets[row - option_table]);
}

void options_free(options *given) {
    for (size_t i = 0; i < option_count; i++) {
        setting *value = option_setting(given, &option_table[i]);
        free((void *)value->texts.items);
        free(value->scales.items);
    }
    cJSON_Delete(given->config_json);
}

// ---- Names ----

// The nearest spelling, and its row.
static const option *search(const char *typed, unsigned commands, option_word *nearest, size_t *distance) {
    option_word wanted = word_at(typed, "", 0);
    for (char *underscore; (underscore = strchr(wanted.text, '_'));)
        *underscore = '-';
    const option *found = NULL;
    *distance = SIZE_MAX;
    for (const option *row = option_table; row < option_table + option_count; row++) {
        option_word word;
        for (int i = 0; (row->commands & commands) && *(word = option_spelling(row, i)).text; i++) {
            // A name that begins with all that was typed is nearer than its length suggests.
            size_t edits = edit_distance(wanted.text, word.text);
            if (edits && strlen(wanted.text) > 4 && !strncmp(word.text, wanted.text, strlen(wanted.text)))
                edits = 1;
            if (edits < *distance) {
                found = row;
                *nearest = word;
                *distance = edits;
            }
        }
    }
    return found;
}

const option *option_find(const char *spelling, unsigned commands) {
    option_word nearest;
    size_t distance;
    const option *row = search(spelling, commands, &nearest, &distance);
    return distance ? NULL : row;
}

option_word option_nearest(const char *spelling, unsigned commands, size_t most_edits) {
    option_word nearest = {""};
    size_t distance;
    search(spelling, commands, &nearest, &distance);
    return distance <= most_edits ? nearest : (option_word){""};
}

// ---- Values ----

static bool parse_number(const option *row, const char *name, const char *text, double *number,
                         hone_error *error) {
    char *end;
    *number = strtod(text, &end);
    return (end != text && !*end && *number >= row->least && *number <= row->most) ||
           HONE_FAIL(error, WRONG_USAGE, "%s takes a number from %g to %g, not \"%s\"", name, row->least,
                     row->most, text);
}

static bool parse_integer(const option *row, const char *name, const char *text, int64_t *integer,
                          hone_error *error) {
    char *end;
    *integer = strtoll(text, &end, 10);
    return (end != text && !*end && (double)*integer >= row->least && (double)*integer <= row->most) ||
           HONE_FAIL(error, WRONG_USAGE, "%s takes a whole number from %.0f to %.0f, not \"%s\"", name,
                     row->least, row->most, text);
}

// Units are decimal, as hone prints them, unless they are written as MiB or GiB.
static bool parse_size(const option *row, const char *name, const char *text, int64_t *bytes,
                       hone_error *error) {
    static const char prefixes[] = "kKmMgGtT";
    char *unit;
    double size = strtod(text, &unit);
    unit += *unit == ' ';
    const char *prefix = *unit ? strchr(prefixes, *unit) : NULL;
    if (prefix) {
        bool binary = unit[1] == 'i' || unit[1] == 'I';
        ptrdiff_t power = (prefix - prefixes) / 2 + 1;
        size *= pow(binary ? 1024 : 1000, (double)power);
        unit += 1 + binary;
    }
    if ((*unit && strcasecmp(unit, "b") != 0) || !(size >= row->least && size <= row->most))
        return HONE_FAIL(error, WRONG_USAGE, "%s takes a size such as 800M or 6G, not \"%s\"", name, text);
    *bytes = (int64_t)size;
    return true;
}

static bool parse_choice(const char *choices, const char *name, const char *text, int64_t *index,
                         hone_error *error) {
    option_word choice;
    for (*index = 0; *(choice = word_at(choices, "|", (int)*index)).text; ++*index)
        if (!strcasecmp(choice.text, text))
            return true;
    return HONE_FAIL(error, WRONG_USAGE, "%s takes %s, not \"%s\"", name, choices, text);
}

static bool parse_flag(const char *name, const char *text, setting *target, hone_error *error) {
    int64_t choice;
    if (!parse_choice("off|on|false|true|auto", name, text, &choice, error))
        return false;
    target->on = choice % 2;
    target->given = strcasecmp(text, "auto") != 0;
    return true;
}

static bool add_text(const char *text, setting *target, hone_error *error) {
    if (!LIST_RESERVE(&target->texts, target->texts.count + 2, error))
        return false;
    target->texts.items[target->texts.count++] = text;
    target->texts.items[target->texts.count] = NULL;
    return true;
}

bool option_set(const option *row, const char *name, const char *value, const char *scale, setting *target,
                hone_error *error) {
    target->given = true;
    if (row->kind >= OPTION_CHOICE)
        target->text = value;
    switch (row->kind) {
    case OPTION_FLAG:
        return parse_flag(name, value, target, error);
    case OPTION_INTEGER:
        return parse_integer(row, name, value, &target->integer, error);
    case OPTION_SIZE:
        return parse_size(row, name, value, &target->integer, error);
    case OPTION_NUMBER:
        return parse_number(row, name, value, &target->number, error);
    case OPTION_CHOICE:
        return parse_choice(row->argument, name, value, &target->integer, error);
    case OPTION_TEXTS:
        return add_text(value, target, error);
    case OPTION_SCALED:
        return parse_number(row, name, scale, &target->number, error) &&
               LIST_PUSH(&target->scales, target->number, error) && add_text(value, target, error);
    case OPTION_TEXT:
        break;
    }
    return true;
}
