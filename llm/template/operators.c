#include "llm/template/operators.h"

#include "llm/template/print.h"
#include <math.h>

static bool contains(jinja_run *run, jinja_value container, jinja_value item) {
    if (container.kind == JINJA_STRING)
        return jinja_find(run, container.text, jinja_as_text(run, item), 0) != JINJA_NOT_FOUND;
    if (container.kind == JINJA_DICT)
        return jinja_get(run, container.dict, item) != NULL;
    jinja_list list = jinja_as_list(run, container);
    for (size_t i = 0; i < list.count; i++)
        if (jinja_equal(run, list.items[i], item))
            return true;
    return false;
}

static jinja_value join_texts(jinja_run *run, jinja_text a, jinja_text b) {
    jinja_buffer joined = {0};
    jinja_reserve(run, &joined, a.length + b.length);
    jinja_append(run, &joined, a);
    jinja_append(run, &joined, b);
    return jinja_string(jinja_buffer_text(&joined));
}

static void append_html(jinja_run *run, jinja_buffer *out, jinja_text text) {
    static const char specials[] = "&<>'\"", *const entities[] = {"&amp;", "&lt;", "&gt;", "&#39;", "&#34;"};
    for (size_t i = 0; i < text.length; i++) {
        const char *special = text.markup ? NULL : memchr(specials, text.bytes[i], sizeof specials - 1);
        if (special)
            jinja_append_for(run, out, entities[special - specials], jinja_slice(text, i, i + 1));
        else
            jinja_append(run, out, jinja_slice(text, i, i + 1));
    }
}

static jinja_value add_texts(jinja_run *run, jinja_text a, jinja_text b) {
    if (!a.markup && !b.markup)
        return join_texts(run, a, b);
    jinja_buffer joined = {0};
    append_html(run, &joined, a);
    append_html(run, &joined, b);
    jinja_value sum = jinja_string(jinja_buffer_text(&joined));
    sum.text.markup = true;
    return sum;
}

static void push_all(jinja_run *run, jinja_list *list, jinja_list items) {
    jinja_spend(run, 1);
    for (size_t i = 0; i < items.count; i++)
        jinja_push(run, list, items.items[i]);
}

static jinja_value join_lists(jinja_run *run, jinja_value a, jinja_value b) {
    if (b.kind != a.kind)
        jinja_reject(run, b, "a list");
    jinja_list joined = {0};
    push_all(run, &joined, a.list);
    push_all(run, &joined, b.list);
    return jinja_sequence(a.kind, joined);
}

static jinja_value repeat(jinja_run *run, jinja_value sequence, int64_t times) {
    jinja_buffer text = {0};
    jinja_list list = {0};
    for (int64_t i = 0; i < times; i++) {
        if (sequence.kind == JINJA_STRING)
            jinja_append(run, &text, sequence.text);
        else
            push_all(run, &list, sequence.list);
    }
    return sequence.kind == JINJA_STRING ? jinja_string(jinja_buffer_text(&text))
                                         : jinja_sequence(sequence.kind, list);
}

// format % arguments, for %s, %d and %%.
static jinja_value interpolate(jinja_run *run, jinja_text format, jinja_value arguments) {
    jinja_list list = arguments.kind == JINJA_TUPLE ? arguments.list : (jinja_list){&arguments, 1};
    jinja_buffer out = {0};
    size_t done = 0, used = 0;
    for (size_t at; (at = jinja_find(run, format, jinja_text_of("%"), done)) != JINJA_NOT_FOUND;
         done = at + 2) {
        jinja_text field = jinja_slice(format, at, MIN(at + 2, format.length));
        jinja_append(run, &out, jinja_slice(format, done, at));
        if (jinja_is(field, "%%"))
            jinja_append_for(run, &out, "%", field);
        else if (used == list.count)
            jinja_fail(run, "too few values for the format '%.*s'", JINJA_SHOW(format));
        else if (jinja_is(field, "%s") || (jinja_is(field, "%d") && list.items[used].kind == JINJA_INTEGER))
            jinja_append(run, &out, jinja_print(run, list.items[used++]));
        else
            jinja_fail(run, "the format '%.*s' is not supported", JINJA_SHOW(field));
    }
    jinja_append(run, &out, jinja_slice(format, done, format.length));
    return jinja_string(jinja_buffer_text(&out));
}

// False on overflow. Division rounds down, and a remainder has the divisor's sign.
static bool calculate_integers(jinja_operator operation, int64_t a, int64_t b, int64_t *result) {
    switch (operation) {
    case JINJA_ADD:
        return !__builtin_add_overflow(a, b, result);
    case JINJA_SUBTRACT:
        return !__builtin_sub_overflow(a, b, result);
    case JINJA_MULTIPLY:
        return !__builtin_mul_overflow(a, b, result);
    case JINJA_POWER:
        for (*result = 1; b; b /= 2)
            if ((b % 2 && __builtin_mul_overflow(*result, a, result)) ||
                (b > 1 && __builtin_mul_overflow(a, a, &a)))
                return false;
        return true;
    default:
        if (!b || (a == INT64_MIN && b == -1))
            return false;
        bool rounds = a % b && (a < 0) != (b < 0);
        *result = operation == JINJA_MODULO ? a % b + (rounds ? b : 0) : a / b - rounds;
        return true;
    }
}

static double calculate_reals(jinja_operator operation, double a, double b) {
    switch (operation) {
    case JINJA_ADD:
        return a + b;
    case JINJA_SUBTRACT:
        return a - b;
    case JINJA_MULTIPLY:
        return a * b;
    case JINJA_DIVIDE:
        return a / b;
    case JINJA_FLOOR_DIVIDE:
        return floor(a / b);
    case JINJA_MODULO:
        return fmod(a, b) + (fmod(a, b) != 0 && (a < 0) != (b < 0) ? b : 0);
    default:
        return pow(a, b);
    }
}

static jinja_value calculate(jinja_run *run, jinja_operator operation, jinja_value a, jinja_value b) {
    enum { SEQUENCES = 1 << JINJA_STRING | 1 << JINJA_LIST | 1 << JINJA_TUPLE };
    if (operation == JINJA_ADD && jinja_among(a, SEQUENCES))
        return a.kind == JINJA_STRING ? add_texts(run, a.text, jinja_as_text(run, b)) : join_lists(run, a, b);
    if (operation == JINJA_MULTIPLY && jinja_among(a, SEQUENCES))
        return repeat(run, a, jinja_as_integer(run, b));
    if (operation == JINJA_MULTIPLY && jinja_among(b, SEQUENCES))
        return repeat(run, b, jinja_as_integer(run, a));
    if (operation == JINJA_MODULO && a.kind == JINJA_STRING)
        return interpolate(run, a.text, b);

    double x = jinja_as_real(run, a), y = jinja_as_real(run, b);
    if (y == 0 && operation >= JINJA_DIVIDE && operation <= JINJA_MODULO)
        jinja_fail(run, "division by zero");
    if (a.kind == JINJA_FLOAT || b.kind == JINJA_FLOAT || operation == JINJA_DIVIDE ||
        (operation == JINJA_POWER && y < 0))
        return jinja_float(calculate_reals(operation, x, y));
    int64_t result;
    if (!calculate_integers(operation, a.integer, b.integer, &result))
        jinja_fail(run, "integers of more than 64 bits are not supported");
    return jinja_integer(result);
}

jinja_value jinja_operate(jinja_run *run, jinja_operator operation, jinja_value a, jinja_value b) {
    switch (operation) {
    case JINJA_EQUAL:
        return jinja_boolean(jinja_equal(run, a, b));
    case JINJA_NOT_EQUAL:
        return jinja_boolean(!jinja_equal(run, a, b));
    case JINJA_LESS:
        return jinja_boolean(jinja_compare(run, a, b) < 0);
    case JINJA_LESS_EQUAL:
        return jinja_boolean(jinja_compare(run, a, b) <= 0);
    case JINJA_GREATER:
        return jinja_boolean(jinja_compare(run, a, b) > 0);
    case JINJA_GREATER_EQUAL:
        return jinja_boolean(jinja_compare(run, a, b) >= 0);
    case JINJA_IN:
        return jinja_boolean(contains(run, b, a));
    case JINJA_NOT_IN:
        return jinja_boolean(!contains(run, b, a));
    case JINJA_CONCATENATE:
        return join_texts(run, jinja_print(run, a), jinja_print(run, b));
    default:
        return calculate(run, operation, a, b);
    }
}

static jinja_value loop_attribute(jinja_value loop, jinja_text name) {
    int64_t index = (int64_t)loop.loop.index, count = (int64_t)loop.loop.count;
    const struct {
        const char *name;
        jinja_kind kind;
        int64_t value;
    } counters[] = {
        {"first", JINJA_BOOLEAN, index == 0},       {"last", JINJA_BOOLEAN, index == count - 1},
        {"index0", JINJA_INTEGER, index},           {"index", JINJA_INTEGER, index + 1},
        {"revindex", JINJA_INTEGER, count - index}, {"revindex0", JINJA_INTEGER, count - index - 1},
        {"length", JINJA_INTEGER, count},
    };
    for (size_t i = 0; i < COUNT_OF(counters); i++)
        if (jinja_is(name, counters[i].name))
            return (jinja_value){counters[i].kind, .integer = counters[i].value};
    if (jinja_is(name, "previtem") && index > 0)
        return loop.loop.items[index - 1];
    if (jinja_is(name, "nextitem") && index + 1 < count)
        return loop.loop.items[index + 1];
    return jinja_undefined(name);
}

// The characters from `begin` up to `end`.
static jinja_text characters(jinja_text text, int64_t begin, int64_t end) {
    size_t first = 0;
    for (int64_t i = 0; i < begin; i++)
        jinja_next_character(text, &first);
    size_t last = first;
    for (int64_t i = begin; i < end; i++)
        jinja_next_character(text, &last);
    return jinja_slice(text, first, last);
}

static int64_t sequence_length(jinja_run *run, jinja_value sequence) {
    if (sequence.kind != JINJA_STRING && !jinja_among(sequence, JINJA_LISTS))
        jinja_reject(run, sequence, "a list or a string");
    return (int64_t)(sequence.kind == JINJA_STRING ? jinja_count_characters(run, sequence.text)
                                                   : sequence.list.count);
}

jinja_value jinja_item(jinja_run *run, jinja_value container, jinja_value key) {
    if (container.kind == JINJA_UNDEFINED)
        jinja_reject(run, container, "a list or a dict");
    if (container.kind == JINJA_DICT || container.kind == JINJA_NAMESPACE) {
        const jinja_value *found = jinja_get(run, container.dict, key);
        if (found)
            return *found;
    } else if (container.kind == JINJA_LOOP && key.kind == JINJA_STRING) {
        return loop_attribute(container, key.text);
    } else if (jinja_among(container, JINJA_LISTS | 1 << JINJA_STRING) && jinja_among(key, JINJA_WHOLE)) {
        int64_t length = sequence_length(run, container);
        int64_t index = key.integer < 0 ? key.integer + length : key.integer;
        if (index >= 0 && index < length)
            return container.kind == JINJA_STRING ? jinja_string(characters(container.text, index, index + 1))
                                                  : container.list.items[index];
    }
    return jinja_undefined(key.kind == JINJA_STRING ? key.text : jinja_text_of(""));
}

static int64_t slice_bound(jinja_run *run, jinja_value bound, int64_t length, bool backwards,
                           int64_t missing) {
    if (bound.kind == JINJA_NONE)
        return missing;
    int64_t index = jinja_as_integer(run, bound);
    return index < 0 ? MAX(index + length, backwards ? -1 : 0) : MIN(index, length - backwards);
}

jinja_value jinja_part(jinja_run *run, jinja_value sequence, jinja_value start, jinja_value stop,
                       jinja_value step) {
    int64_t length = sequence_length(run, sequence);
    int64_t stride = step.kind == JINJA_NONE ? 1 : jinja_as_integer(run, step);
    if (!stride)
        jinja_fail(run, "a slice's step is zero");
    stride = MAX(MIN(stride, length + 1), -length - 1);
    bool backwards = stride < 0;
    int64_t begin = slice_bound(run, start, length, backwards, backwards ? length - 1 : 0);
    int64_t end = slice_bound(run, stop, length, backwards, backwards ? -1 : length);
    if (sequence.kind == JINJA_STRING && stride == 1)
        return jinja_string(characters(sequence.text, begin, end));
    if (stride == 1 && begin < end)
        return jinja_sequence(sequence.kind,
                              (jinja_list){sequence.list.items + begin, (size_t)(end - begin)});

    jinja_list items = jinja_as_list(run, sequence), chosen = {0};
    jinja_buffer text = {0};
    for (int64_t i = begin; backwards ? i > end : i < end; i += stride) {
        if (sequence.kind == JINJA_STRING)
            jinja_append(run, &text, items.items[i].text);
        else
            jinja_push(run, &chosen, items.items[i]);
    }
    return sequence.kind == JINJA_STRING ? jinja_string(jinja_buffer_text(&text))
                                         : jinja_sequence(sequence.kind, chosen);
}

jinja_list jinja_pairs(jinja_run *run, const jinja_dict *dict) {
    jinja_list pairs = {0};
    for (size_t i = 0; i < dict->count; i++) {
        jinja_value *pair = jinja_allocate(run, 2, sizeof *pair);
        pair[0] = dict->items[i].key;
        pair[1] = dict->items[i].value;
        jinja_push(run, &pairs, jinja_sequence(JINJA_TUPLE, (jinja_list){pair, 2}));
    }
    return pairs;
}

// Insertion sort: templates sort a handful of names, and qsort can neither be left nor keep ties in order.
jinja_list jinja_sort(jinja_run *run, jinja_list items, jinja_list keys, bool reverse) {
    size_t *order = jinja_allocate(run, items.count, sizeof *order);
    for (size_t i = 0; i < items.count; i++) {
        size_t place = i;
        for (; place; place--) {
            jinja_spend(run, 1);
            int difference = jinja_compare(run, keys.items[order[place - 1]], keys.items[i]);
            if (reverse ? difference >= 0 : difference <= 0)
                break;
            order[place] = order[place - 1];
        }
        order[place] = i;
    }
    jinja_list sorted = {0};
    for (size_t i = 0; i < items.count; i++)
        jinja_push(run, &sorted, items.items[order[i]]);
    return sorted;
}
