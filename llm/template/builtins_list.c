// Filters and methods that work on lists and dicts.
#include "llm/template/builtins.h"

static jinja_value follow_path(jinja_run *run, jinja_value item, jinja_value path) {
    for (size_t dot; path.kind == JINJA_STRING &&
                     (dot = jinja_find(run, path.text, jinja_text_of("."), 0)) != JINJA_NOT_FOUND;) {
        item = jinja_item(run, item, jinja_string(jinja_slice(path.text, 0, dot)));
        path.text = jinja_slice(path.text, dot + 1, path.text.length);
    }
    return jinja_item(run, item, path);
}

jinja_list jinja_attributes(jinja_run *run, jinja_list items, jinja_value attribute) {
    if (jinja_among(attribute, JINJA_ABSENT))
        return items;
    jinja_list found = {0};
    for (size_t i = 0; i < items.count; i++)
        jinja_push(run, &found, follow_path(run, items.items[i], attribute));
    return found;
}

static jinja_value length(jinja_run *run, const jinja_call *call) {
    if (call->self.kind == JINJA_STRING)
        return jinja_integer((int64_t)jinja_count_characters(run, call->self.text));
    return jinja_integer((int64_t)jinja_as_list(run, call->self).count);
}

static jinja_value to_list(jinja_run *run, const jinja_call *call) {
    return jinja_sequence(JINJA_LIST, jinja_as_list(run, call->self));
}

// The variant is the index.
static jinja_value end_item(jinja_run *run, const jinja_call *call) {
    return jinja_item(run, to_list(run, call), jinja_integer(call->variant));
}

static jinja_value reverse(jinja_run *run, const jinja_call *call) {
    jinja_value sequence = call->self;
    if (sequence.kind != JINJA_STRING)
        sequence = jinja_sequence(JINJA_GENERATOR, jinja_as_list(run, sequence));
    return jinja_part(run, sequence, jinja_none(), jinja_none(), jinja_integer(-1));
}

// The arguments from the positional one at `first` on.
static jinja_arguments later_arguments(jinja_run *run, const jinja_call *call, size_t first) {
    jinja_arguments rest = call->arguments;
    if (rest.positional.count < first)
        jinja_fail(run, "a filter lacks an argument");
    rest.positional = (jinja_list){rest.positional.items + first, rest.positional.count - first};
    return rest;
}

// Applies to each item the filter or test that the positional argument at `index` names.
static jinja_list apply_named(jinja_run *run, const jinja_call *call, size_t index, int use,
                              jinja_list items) {
    jinja_arguments rest = later_arguments(run, call, index + 1);
    const jinja_builtin *builtin =
        jinja_need_builtin(run, jinja_as_text(run, call->arguments.positional.items[index]), use);
    jinja_list results = {0};
    for (size_t i = 0; i < items.count; i++)
        jinja_push(run, &results, jinja_call_builtin(run, builtin, items.items[i], rest));
    return results;
}

// map and select take any false value, none too, as empty.
static jinja_list items_if_any(jinja_run *run, jinja_value value) {
    return jinja_truth(value) ? jinja_as_list(run, value) : (jinja_list){0};
}

static jinja_value map(jinja_run *run, const jinja_call *call) {
    jinja_list items = items_if_any(run, call->self);
    const jinja_value *attribute = jinja_get(run, &call->arguments.keywords, jinja_word("attribute"));
    if (!attribute || call->arguments.positional.count)
        return jinja_sequence(JINJA_GENERATOR, apply_named(run, call, 0, JINJA_FILTER, items));
    const jinja_value *fallback = jinja_get(run, &call->arguments.keywords, jinja_word("default"));
    jinja_list found = {0};
    for (size_t i = 0; i < items.count; i++) {
        jinja_value item = follow_path(run, items.items[i], *attribute);
        jinja_push(run, &found, fallback && item.kind == JINJA_UNDEFINED ? *fallback : item);
    }
    return jinja_sequence(JINJA_GENERATOR, found);
}

enum { KEEP = 1, BY_ATTRIBUTE = 2 };

static jinja_value select_items(jinja_run *run, const jinja_call *call) {
    jinja_list items = items_if_any(run, call->self), verdicts = items, kept = {0};
    const jinja_list *positional = &call->arguments.positional;
    size_t test = call->variant & BY_ATTRIBUTE ? 1 : 0;
    if (test && positional->count)
        verdicts = jinja_attributes(run, items, positional->items[0]);
    if (positional->count != test)
        verdicts = apply_named(run, call, test, JINJA_TEST, verdicts);
    jinja_spend(run, items.count);
    for (size_t i = 0; i < items.count; i++)
        if (jinja_truth(verdicts.items[i]) == (call->variant & KEEP))
            jinja_push(run, &kept, items.items[i]);
    return jinja_sequence(JINJA_GENERATOR, kept);
}

// What Jinja orders items by: an attribute of each, in lower case unless told otherwise.
static jinja_list sort_keys(jinja_run *run, jinja_list items, jinja_value attribute,
                            jinja_value case_sensitive) {
    const jinja_builtin *lower = jinja_need_builtin(run, jinja_text_of("lower"), JINJA_FILTER);
    jinja_list found = jinja_attributes(run, items, attribute), keys = {0};
    for (size_t i = 0; i < found.count; i++) {
        jinja_value key = found.items[i];
        bool folds = key.kind == JINJA_STRING && !jinja_truth(case_sensitive);
        jinja_push(run, &keys, folds ? jinja_call_builtin(run, lower, key, (jinja_arguments){0}) : key);
    }
    return keys;
}

static jinja_value sort(jinja_run *run, const jinja_call *call) {
    jinja_list items = jinja_as_list(run, call->self);
    jinja_list keys = sort_keys(run, items, call->given[2], call->given[1]);
    return jinja_sequence(JINJA_LIST, jinja_sort(run, items, keys, jinja_truth(call->given[0])));
}

// The variant is true for the largest.
static jinja_value extreme(jinja_run *run, const jinja_call *call) {
    jinja_list items = jinja_as_list(run, call->self);
    jinja_list sorted =
        jinja_sort(run, items, sort_keys(run, items, call->given[1], call->given[0]), call->variant);
    return jinja_item(run, jinja_sequence(JINJA_LIST, sorted), jinja_integer(0));
}

static jinja_value unique(jinja_run *run, const jinja_call *call) {
    jinja_list items = jinja_as_list(run, call->self), kept = {0};
    jinja_list keys = sort_keys(run, items, call->given[1], call->given[0]);
    for (size_t i = 0; i < keys.count; i++) {
        jinja_value earlier = jinja_sequence(JINJA_LIST, (jinja_list){keys.items, i});
        if (jinja_truth(jinja_operate(run, JINJA_NOT_IN, keys.items[i], earlier)))
            jinja_push(run, &kept, items.items[i]);
    }
    return jinja_sequence(JINJA_GENERATOR, kept);
}

static jinja_value sum(jinja_run *run, const jinja_call *call) {
    jinja_list items = jinja_attributes(run, jinja_as_list(run, call->self), call->given[0]);
    jinja_value total = call->given[1].kind == JINJA_UNDEFINED ? jinja_integer(0) : call->given[1];
    jinja_spend(run, items.count);
    for (size_t i = 0; i < items.count; i++)
        total = jinja_operate(run, JINJA_ADD, total, items.items[i]);
    return total;
}

static jinja_list pairs_of(jinja_run *run, jinja_value dict) {
    return jinja_pairs(run, jinja_as_dict(run, dict));
}

// The variant is the kind of the result.
static jinja_value dict_items(jinja_run *run, const jinja_call *call) {
    return jinja_sequence(call->variant,
                          call->self.kind == JINJA_UNDEFINED ? (jinja_list){0} : pairs_of(run, call->self));
}

static jinja_value dict_values(jinja_run *run, const jinja_call *call) {
    return jinja_sequence(JINJA_LIST, jinja_attributes(run, pairs_of(run, call->self), jinja_integer(1)));
}

static jinja_value dict_get(jinja_run *run, const jinja_call *call) {
    const jinja_value *found = jinja_get(run, call->self.dict, call->given[0]);
    return found ? *found : call->arguments.positional.count > 1 ? call->given[1] : jinja_none();
}

static jinja_value dict_sort(jinja_run *run, const jinja_call *call) {
    jinja_list pairs = pairs_of(run, call->self);
    bool by_value = jinja_equal(run, call->given[1], jinja_word("value"));
    jinja_list keys = sort_keys(run, pairs, jinja_integer(by_value), call->given[0]);
    return jinja_sequence(JINJA_LIST, jinja_sort(run, pairs, keys, jinja_truth(call->given[2])));
}

const jinja_builtin jinja_list_builtins[] = {
    {"length", JINJA_FILTER, length},
    {"count", JINJA_FILTER, length},
    {"list", JINJA_FILTER, to_list},
    {"first", JINJA_FILTER, end_item, 0},
    {"last", JINJA_FILTER, end_item, -1},
    {"reverse", JINJA_FILTER, reverse},
    {"map", JINJA_FILTER, map, 0, {"*"}},
    {"select", JINJA_FILTER, select_items, KEEP, {"*"}},
    {"reject", JINJA_FILTER, select_items, 0, {"*"}},
    {"selectattr", JINJA_FILTER, select_items, KEEP | BY_ATTRIBUTE, {"*"}},
    {"rejectattr", JINJA_FILTER, select_items, BY_ATTRIBUTE, {"*"}},
    {"sort", JINJA_FILTER, sort, 0, {"reverse", "case_sensitive", "attribute"}},
    {"min", JINJA_FILTER, extreme, false, {"case_sensitive", "attribute"}},
    {"max", JINJA_FILTER, extreme, true, {"case_sensitive", "attribute"}},
    {"unique", JINJA_FILTER, unique, 0, {"case_sensitive", "attribute"}},
    {"sum", JINJA_FILTER, sum, 0, {"attribute", "start"}},
    {"dictsort", JINJA_FILTER, dict_sort, 0, {"case_sensitive", "by", "reverse"}},
    {"items", JINJA_FILTER, dict_items, JINJA_GENERATOR},
    {"items", JINJA_DICT_METHOD, dict_items, JINJA_LIST},
    {"keys", JINJA_DICT_METHOD, to_list},
    {"values", JINJA_DICT_METHOD, dict_values},
    {"get", JINJA_DICT_METHOD, dict_get, 0, {"key", "default"}},
    {0},
};
