#include "llm/template/value.h"

#include <errno.h>
#include <math.h>

jinja_value jinja_new_dict(jinja_run *run, jinja_kind kind) {
    jinja_dict *dict = jinja_allocate(run, 1, sizeof *dict);
    *dict = (jinja_dict){0};
    return (jinja_value){kind, .dict = dict};
}

void jinja_push(jinja_run *run, jinja_list *list, jinja_value item) {
    list->items = jinja_grow(run, list->items, list->count, &list->capacity, sizeof item);
    list->items[list->count++] = item;
}

static void add_member(jinja_run *run, jinja_dict *dict, jinja_value key, jinja_value value) {
    dict->items = jinja_grow(run, dict->items, dict->count, &dict->capacity, sizeof *dict->items);
    dict->items[dict->count++] = (jinja_member){key, value};
}

jinja_value *jinja_get(jinja_run *run, const jinja_dict *dict, jinja_value key) {
    jinja_spend(run, dict->count / 4);
    for (size_t i = dict->count; i--;) {
        jinja_member *member = &dict->items[i];
        // Variables and attributes are looked up here, and most differ in length.
        if (key.kind == JINJA_STRING && member->key.kind == JINJA_STRING &&
            key.text.length != member->key.text.length)
            continue;
        if (jinja_equal(run, member->key, key))
            return &member->value;
    }
    return NULL;
}

void jinja_set(jinja_run *run, jinja_dict *dict, jinja_value key, jinja_value value) {
    jinja_value *known = jinja_get(run, dict, key);
    if (known)
        *known = value;
    else
        add_member(run, dict, key, value);
}

void jinja_update(jinja_run *run, jinja_dict *dict, const jinja_dict *from) {
    for (size_t i = 0; i < from->count; i++)
        jinja_set(run, dict, from->items[i].key, from->items[i].value);
}

static jinja_value number_from_json(const cJSON *json) {
    double real = json->valuedouble;
    if (!json->valuestring)
        return real == floor(real) && fabs(real) < 0x1p63 ? jinja_integer((int64_t)real) : jinja_float(real);
    char *end;
    errno = 0;
    int64_t integer = strtoll(json->valuestring, &end, 10);
    return *end || errno ? jinja_float(real) : jinja_integer(integer);
}

static jinja_value string_from_json(jinja_run *run, const char *string, uint8_t origin) {
    jinja_value value = jinja_word(string);
    value.text.origin = origin;
    jinja_allow(run, value.text.length);
    return value;
}

jinja_value jinja_from_json(jinja_run *run, const cJSON *json, uint8_t origin) {
    jinja_allow(run, sizeof(jinja_value));
    if (cJSON_IsString(json))
        return string_from_json(run, json->valuestring, origin);
    if (cJSON_IsNumber(json))
        return number_from_json(json);
    if (cJSON_IsBool(json))
        return jinja_boolean(cJSON_IsTrue(json));
    if (!cJSON_IsArray(json) && !cJSON_IsObject(json))
        return jinja_none();

    jinja_enter(run);
    jinja_value value =
        cJSON_IsArray(json) ? (jinja_value){JINJA_LIST, .list = {0}} : jinja_new_dict(run, JINJA_DICT);
    for (const cJSON *child = json->child; child; child = child->next) {
        jinja_value item = jinja_from_json(run, child, origin);
        if (value.kind == JINJA_LIST)
            jinja_push(run, &value.list, item);
        else
            add_member(run, value.dict, string_from_json(run, child->string, origin), item);
    }
    jinja_leave(run);
    return value;
}

bool jinja_truth(jinja_value value) {
    switch (value.kind) {
    case JINJA_UNDEFINED:
    case JINJA_NONE:
        return false;
    case JINJA_BOOLEAN:
    case JINJA_INTEGER:
        return value.integer != 0;
    case JINJA_FLOAT:
        return value.real != 0;
    case JINJA_STRING:
        return value.text.length > 0;
    case JINJA_LIST:
    case JINJA_TUPLE:
        return value.list.count > 0;
    case JINJA_DICT:
        return value.dict->count > 0;
    default:
        return true;
    }
}

// The index of the first pair of items that differ, or the shorter length.
static size_t first_difference(jinja_run *run, jinja_list a, jinja_list b) {
    jinja_enter(run);
    size_t i = 0;
    while (i < a.count && i < b.count && jinja_equal(run, a.items[i], b.items[i]))
        i++;
    jinja_leave(run);
    return i;
}

static bool dicts_equal(jinja_run *run, const jinja_dict *a, const jinja_dict *b) {
    jinja_enter(run);
    bool equal = a->count == b->count;
    for (size_t i = 0; equal && i < a->count; i++) {
        const jinja_value *other = jinja_get(run, b, a->items[i].key);
        equal = other && jinja_equal(run, a->items[i].value, *other);
    }
    jinja_leave(run);
    return equal;
}

bool jinja_equal(jinja_run *run, jinja_value a, jinja_value b) {
    jinja_spend(run, 1);
    if (jinja_among(a, JINJA_NUMBERS) && jinja_among(b, JINJA_NUMBERS))
        return !jinja_compare(run, a, b);
    if (a.kind != b.kind)
        return false;
    switch (a.kind) {
    case JINJA_STRING:
        return a.text.length == b.text.length && !jinja_compare(run, a, b);
    case JINJA_LIST:
    case JINJA_TUPLE:
        return a.list.count == b.list.count && first_difference(run, a.list, b.list) == a.list.count;
    case JINJA_DICT:
        return dicts_equal(run, a.dict, b.dict);
    case JINJA_NAMESPACE:
        return a.dict == b.dict;
    default:
        return jinja_among(a, JINJA_ABSENT);
    }
}

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

int jinja_compare(jinja_run *run, jinja_value a, jinja_value b) {
    if (a.kind == JINJA_STRING) {
        size_t shared = MIN(a.text.length, jinja_as_text(run, b).length);
        jinja_spend(run, shared / 64);
        int order = memcmp(a.text.bytes, b.text.bytes, shared);
        return order ? order : ORDER(a.text.length, b.text.length);
    }
    if (jinja_among(a, JINJA_LISTS) && b.kind == a.kind) {
        size_t i = first_difference(run, a.list, b.list);
        if (i == a.list.count || i == b.list.count)
            return ORDER(a.list.count, b.list.count);
        jinja_enter(run);
        int order = jinja_compare(run, a.list.items[i], b.list.items[i]);
        jinja_leave(run);
        return order;
    }
    if (jinja_among(a, JINJA_WHOLE) && jinja_among(b, JINJA_WHOLE))
        return ORDER(a.integer, b.integer);
    double x = jinja_as_real(run, a), y = jinja_as_real(run, b);
    return ORDER(x, y);
}

void jinja_reject(jinja_run *run, jinja_value value, const char *wanted) {
    static const char *const kinds[] = {
        "undefined", "none",        "a boolean", "an integer",  "a float", "a string", "a list",
        "a tuple",   "a generator", "a dict",    "a namespace", "a loop",  "a macro",  "a function",
    };
    if (value.kind == JINJA_UNDEFINED && value.text.length)
        jinja_fail(run, "'%.*s' is undefined", JINJA_SHOW(value.text));
    jinja_fail(run, "expected %s, not %s", wanted, kinds[value.kind]);
}

int64_t jinja_as_integer(jinja_run *run, jinja_value value) {
    if (!jinja_among(value, JINJA_WHOLE))
        jinja_reject(run, value, "an integer");
    return value.integer;
}

double jinja_as_real(jinja_run *run, jinja_value value) {
    if (!jinja_among(value, JINJA_NUMBERS))
        jinja_reject(run, value, "a number");
    return value.kind == JINJA_FLOAT ? value.real : (double)value.integer;
}

jinja_text jinja_as_text(jinja_run *run, jinja_value value) {
    if (value.kind != JINJA_STRING)
        jinja_reject(run, value, "a string");
    return value.text;
}

const jinja_dict *jinja_as_dict(jinja_run *run, jinja_value value) {
    if (value.kind != JINJA_DICT)
        jinja_reject(run, value, "a dict");
    return value.dict;
}

jinja_list jinja_as_list(jinja_run *run, jinja_value value) {
    if (jinja_among(value, JINJA_LISTS))
        return value.list;
    jinja_list list = {0};
    if (value.kind == JINJA_DICT) {
        for (size_t i = 0; i < value.dict->count; i++)
            jinja_push(run, &list, value.dict->items[i].key);
    } else if (value.kind == JINJA_STRING) {
        for (size_t begin = 0, end = 0; begin < value.text.length; begin = end) {
            jinja_next_character(value.text, &end);
            jinja_push(run, &list, jinja_string(jinja_slice(value.text, begin, end)));
        }
    } else if (value.kind != JINJA_UNDEFINED) {
        jinja_reject(run, value, "something to loop over");
    }
    return list;
}
