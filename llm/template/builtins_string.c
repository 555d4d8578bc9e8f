// Filters and methods that work on text. A filter takes any value, as it would be printed.
#include "llm/template/builtins.h"

#include "llm/template/print.h"
#include <utf8proc.h>

static jinja_value to_string(jinja_run *run, const jinja_call *call) {
    return jinja_string(jinja_print(run, call->self));
}

static jinja_value mark_safe(jinja_run *run, const jinja_call *call) {
    jinja_value string = to_string(run, call);
    string.text.markup = true;
    return string;
}

static jinja_value strip(jinja_run *run, const jinja_call *call) {
    bool spaces = jinja_among(call->given[0], JINJA_ABSENT);
    jinja_text set = spaces ? jinja_text_of("") : jinja_as_text(run, call->given[0]);
    return jinja_string(jinja_strip(run, jinja_print(run, call->self), spaces ? NULL : &set, call->variant));
}

// Jinja's title filter starts a word after a space, a dash or a bracket; Python's method after any
// non-letter.
enum { LOWER, UPPER, CAPITALIZE, TITLE_FILTER, TITLE_METHOD };

static bool capital_follows(int variant, int32_t character) {
    if (variant == TITLE_FILTER)
        return jinja_is_space(character) || (character > 0 && character < 0x80 && strchr("-({[<", character));
    if (variant == TITLE_METHOD)
        return utf8proc_tolower(character) == utf8proc_toupper(character);
    return variant == UPPER;
}

static jinja_value change_case(jinja_run *run, const jinja_call *call) {
    jinja_text text = jinja_print(run, call->self);
    jinja_buffer out = {0};
    bool capital = call->variant != LOWER;
    for (size_t begin = 0, end = 0; begin < text.length; begin = end) {
        int32_t character = jinja_next_character(text, &end);
        int32_t changed = capital ? utf8proc_toupper(character) : utf8proc_tolower(character);
        jinja_append_character(run, &out, changed, jinja_slice(text, begin, end));
        capital = capital_follows(call->variant, character);
    }
    return jinja_string(jinja_buffer_text(&out));
}

static jinja_value has_affix(jinja_run *run, const jinja_call *call) {
    jinja_value wanted = call->given[0];
    jinja_list choices = wanted.kind == JINJA_TUPLE ? wanted.list : (jinja_list){&wanted, 1};
    jinja_text text = call->self.text;
    for (size_t i = 0; i < choices.count; i++) {
        size_t length = MIN(jinja_as_text(run, choices.items[i]).length, text.length);
        size_t begin = call->variant == JINJA_LEFT ? 0 : text.length - length;
        if (jinja_equal(run, jinja_string(jinja_slice(text, begin, begin + length)), choices.items[i]))
            return jinja_boolean(true);
    }
    return jinja_boolean(false);
}

static jinja_value find(jinja_run *run, const jinja_call *call) {
    size_t at = jinja_find(run, call->self.text, jinja_as_text(run, call->given[0]), 0);
    if (at == JINJA_NOT_FOUND)
        return jinja_integer(-1);
    return jinja_integer((int64_t)jinja_count_characters(run, jinja_slice(call->self.text, 0, at)));
}

// A count that is left out or negative means no limit.
static size_t limit_of(jinja_run *run, jinja_value count) {
    return jinja_among(count, JINJA_ABSENT) || jinja_as_integer(run, count) < 0 ? SIZE_MAX
                                                                                : (size_t)count.integer;
}

static jinja_list split_at(jinja_run *run, jinja_text text, jinja_text separator, size_t most_cuts) {
    if (!separator.length)
        jinja_fail(run, "splitting at or replacing an empty string is not supported");
    jinja_list parts = {0};
    size_t begin = 0;
    for (size_t at;
         parts.count < most_cuts && (at = jinja_find(run, text, separator, begin)) != JINJA_NOT_FOUND;) {
        jinja_push(run, &parts, jinja_string(jinja_slice(text, begin, at)));
        begin = at + separator.length;
    }
    jinja_push(run, &parts, jinja_string(jinja_slice(text, begin, text.length)));
    return parts;
}

static jinja_list split_words(jinja_run *run, jinja_text text, size_t most_cuts) {
    jinja_list words = {0};
    while ((text = jinja_strip(run, text, NULL, JINJA_LEFT)).length) {
        size_t end = words.count < most_cuts ? 0 : text.length;
        for (size_t next = 0; end < text.length && !jinja_is_space(jinja_next_character(text, &next));)
            end = next;
        jinja_spend(run, end / 4);
        jinja_push(run, &words, jinja_string(jinja_slice(text, 0, end)));
        text = jinja_slice(text, end, text.length);
    }
    return words;
}

static jinja_value split(jinja_run *run, const jinja_call *call) {
    size_t most_cuts = limit_of(run, call->given[1]);
    if (jinja_among(call->given[0], JINJA_ABSENT))
        return jinja_sequence(JINJA_LIST, split_words(run, call->self.text, most_cuts));
    return jinja_sequence(JINJA_LIST,
                          split_at(run, call->self.text, jinja_as_text(run, call->given[0]), most_cuts));
}

static jinja_value join(jinja_run *run, jinja_list items, jinja_text separator) {
    jinja_buffer out = {0};
    for (size_t i = 0; i < items.count; i++) {
        if (i)
            jinja_append(run, &out, separator);
        jinja_append(run, &out, jinja_print(run, items.items[i]));
    }
    return jinja_string(jinja_buffer_text(&out));
}

static jinja_value join_filter(jinja_run *run, const jinja_call *call) {
    jinja_list items = jinja_attributes(run, jinja_as_list(run, call->self), call->given[1]);
    return join(run, items, jinja_print(run, call->given[0]));
}

static jinja_value join_method(jinja_run *run, const jinja_call *call) {
    return join(run, jinja_as_list(run, call->given[0]), call->self.text);
}

static jinja_value replace(jinja_run *run, const jinja_call *call) {
    jinja_list parts = split_at(run, jinja_print(run, call->self), jinja_print(run, call->given[0]),
                                limit_of(run, call->given[2]));
    return join(run, parts, jinja_print(run, call->given[1]));
}

static jinja_value indent(jinja_run *run, const jinja_call *call) {
    jinja_value margin = call->given[0].kind == JINJA_UNDEFINED ? jinja_integer(4) : call->given[0];
    if (margin.kind != JINJA_STRING)
        margin =
            jinja_operate(run, JINJA_MULTIPLY, jinja_word(" "), jinja_integer(jinja_as_integer(run, margin)));
    jinja_list lines = split_at(run, jinja_as_text(run, call->self), jinja_text_of("\n"), SIZE_MAX);
    for (size_t i = 0; i < lines.count; i++)
        if (i ? lines.items[i].text.length || jinja_truth(call->given[2]) : jinja_truth(call->given[1]))
            lines.items[i] = jinja_operate(run, JINJA_ADD, margin, lines.items[i]);
    return join(run, lines, jinja_text_of("\n"));
}

static jinja_value format_filter(jinja_run *run, const jinja_call *call) {
    return jinja_operate(run, JINJA_MODULO, to_string(run, call),
                         jinja_sequence(JINJA_TUPLE, call->arguments.positional));
}

// Only plain {} fields.
static jinja_value format_method(jinja_run *run, const jinja_call *call) {
    jinja_list parts = split_at(run, call->self.text, jinja_text_of("{}"), SIZE_MAX);
    const jinja_list *values = &call->arguments.positional;
    for (size_t i = 0; i < parts.count; i++) {
        if (parts.count > values->count + 1 ||
            memchr(parts.items[i].text.bytes, '{', parts.items[i].text.length))
            jinja_fail(run, "the format '%.*s' is not supported", JINJA_SHOW(call->self.text));
        if (i + 1 < parts.count)
            parts.items[i] = jinja_operate(run, JINJA_CONCATENATE, parts.items[i], values->items[i]);
    }
    return join(run, parts, jinja_text_of(""));
}

enum { METHOD = JINJA_STRING_METHOD, BOTH = JINJA_FILTER | METHOD };

const jinja_builtin jinja_string_builtins[] = {
    {"string", JINJA_FILTER, to_string},
    {"safe", JINJA_FILTER, mark_safe},
    {"trim", JINJA_FILTER, strip, JINJA_LEFT | JINJA_RIGHT, {"chars"}},
    {"strip", METHOD, strip, JINJA_LEFT | JINJA_RIGHT, {"chars"}},
    {"lstrip", METHOD, strip, JINJA_LEFT, {"chars"}},
    {"rstrip", METHOD, strip, JINJA_RIGHT, {"chars"}},
    {"lower", BOTH, change_case, LOWER},
    {"upper", BOTH, change_case, UPPER},
    {"capitalize", BOTH, change_case, CAPITALIZE},
    {"title", JINJA_FILTER, change_case, TITLE_FILTER},
    {"title", METHOD, change_case, TITLE_METHOD},
    {"startswith", METHOD, has_affix, JINJA_LEFT, {"prefix"}},
    {"endswith", METHOD, has_affix, JINJA_RIGHT, {"suffix"}},
    {"find", METHOD, find, 0, {"sub"}},
    {"split", METHOD, split, 0, {"sep", "maxsplit"}},
    {"join", JINJA_FILTER, join_filter, 0, {"d", "attribute"}},
    {"join", METHOD, join_method, 0, {"iterable"}},
    {"replace", BOTH, replace, 0, {"old", "new", "count"}},
    {"indent", JINJA_FILTER, indent, 0, {"width", "first", "blank"}},
    {"format", JINJA_FILTER, format_filter, 0, {"*"}},
    {"format", METHOD, format_method, 0, {"*"}},
    {0},
};
