// Finding and calling builtins; tests, conversions and global functions.
#include "llm/template/builtins.h"

#include "llm/template/print.h"
#include <math.h>
#include <time.h>

static jinja_value test_kind(jinja_run *run, const jinja_call *call) {
    (void)run;
    return jinja_boolean(jinja_among(call->self, call->variant));
}

static jinja_value test_boolean(jinja_run *run, const jinja_call *call) {
    (void)run;
    return jinja_boolean(call->self.kind == JINJA_BOOLEAN && call->self.integer == call->variant);
}

static jinja_value test_operator(jinja_run *run, const jinja_call *call) {
    return jinja_operate(run, call->variant, call->self, call->given[0]);
}

static jinja_value test_identity(jinja_run *run, const jinja_call *call) {
    return jinja_boolean(call->self.kind == call->given[0].kind &&
                         jinja_equal(run, call->self, call->given[0]));
}

// The variant is the remainder, and the divisor is 2 unless it is given.
static jinja_value test_remainder(jinja_run *run, const jinja_call *call) {
    jinja_value divisor = call->given[0].kind == JINJA_UNDEFINED ? jinja_integer(2) : call->given[0];
    return jinja_boolean(jinja_as_real(run, jinja_operate(run, JINJA_MODULO, call->self, divisor)) ==
                         call->variant);
}

static jinja_value or_default(jinja_run *run, const jinja_call *call) {
    (void)run;
    bool missing =
        call->self.kind == JINJA_UNDEFINED || (jinja_truth(call->given[1]) && !jinja_truth(call->self));
    if (!missing)
        return call->self;
    return call->arguments.positional.count || call->given[0].kind != JINJA_UNDEFINED ? call->given[0]
                                                                                      : jinja_word("");
}

static const char *with_nul(jinja_run *run, jinja_text text) {
    char *copy = memcpy(jinja_allocate(run, text.length + 1, 1), text.bytes, text.length);
    copy[text.length] = 0;
    return copy;
}

static jinja_value to_number(jinja_run *run, const jinja_call *call) {
    if (call->self.kind == JINJA_UNDEFINED)
        jinja_reject(run, call->self, "a number");
    if (call->self.kind == (jinja_kind)call->variant)
        return call->self;
    double real = jinja_among(call->self, JINJA_NUMBERS) ? jinja_as_real(run, call->self) : NAN;
    if (call->self.kind == JINJA_STRING) {
        const char *digits = with_nul(run, jinja_strip(run, call->self.text, NULL, JINJA_LEFT | JINJA_RIGHT));
        char *end;
        real = strtod(digits, &end);
        real = end > digits && !*end ? real : NAN;
    }
    if (!(call->variant == JINJA_FLOAT ? isfinite(real) : fabs(real) < 0x1p63)) {
        if (call->given[0].kind != JINJA_UNDEFINED)
            return call->given[0];
        real = 0;
    }
    return call->variant == JINJA_FLOAT ? jinja_float(real) : jinja_integer((int64_t)real);
}

static jinja_value absolute(jinja_run *run, const jinja_call *call) {
    jinja_operator sign = jinja_as_real(run, call->self) < 0 ? JINJA_SUBTRACT : JINJA_ADD;
    return jinja_operate(run, sign, jinja_integer(0), call->self);
}

static jinja_value to_json(jinja_run *run, const jinja_call *call) {
    jinja_value indent = call->given[1], separators = call->given[2];
    if (jinja_among(indent, JINJA_WHOLE))
        indent = jinja_operate(run, JINJA_MULTIPLY, jinja_word(" "), indent);
    jinja_json_style style = {jinja_text_of(indent.kind == JINJA_STRING ? "," : ", "), jinja_text_of(": "),
                              indent.kind == JINJA_STRING ? &indent.text : NULL, jinja_truth(call->given[0]),
                              jinja_truth(call->given[3])};
    if (!jinja_among(separators, JINJA_ABSENT)) {
        style.item_separator = jinja_as_text(run, jinja_item(run, separators, jinja_integer(0)));
        style.key_separator = jinja_as_text(run, jinja_item(run, separators, jinja_integer(1)));
    }
    return jinja_string(jinja_print_json(run, call->self, &style));
}

static jinja_value make_dict(jinja_run *run, const jinja_call *call) {
    jinja_value made = jinja_new_dict(run, call->variant);
    if (call->arguments.positional.count)
        jinja_update(run, made.dict, jinja_as_dict(run, call->arguments.positional.items[0]));
    jinja_update(run, made.dict, &call->arguments.keywords);
    return made;
}

static jinja_value make_range(jinja_run *run, const jinja_call *call) {
    bool from_zero = call->given[1].kind == JINJA_UNDEFINED;
    int64_t at = from_zero ? 0 : jinja_as_integer(run, call->given[0]);
    int64_t stop = jinja_as_integer(run, call->given[from_zero ? 0 : 1]);
    int64_t step = call->given[2].kind == JINJA_UNDEFINED ? 1 : jinja_as_integer(run, call->given[2]);
    if (!step)
        jinja_fail(run, "a range's step is zero");
    jinja_list numbers = {0};
    for (bool overflowed = false; !overflowed && (step > 0 ? at < stop : at > stop);) {
        jinja_push(run, &numbers, jinja_integer(at));
        overflowed = __builtin_add_overflow(at, step, &at);
    }
    return jinja_sequence(JINJA_LIST, numbers);
}

static jinja_value raise_exception(jinja_run *run, const jinja_call *call) {
    jinja_text message = jinja_print(run, call->given[0]);
    jinja_fail(run, "the template says: %.*s", JINJA_SHOW(message));
}

// Days since the end of February of the year -400, a Tuesday, from the members of a struct tm. mktime would
// take a lock and read the time zone for every row.
static int day_number(int year, int month, int day) {
    int years = year + 2300 - (month < 2);
    return years * 365 + years / 4 - years / 100 + years / 400 + (153 * ((month + 10) % 12) + 2) / 5 + day;
}

// The clock is never read, so that the same data gives the same tokens on any day. The date is the variable
// `today`, or else the one that Llama 3's templates fall back on.
static jinja_value format_today(jinja_run *run, const jinja_call *call) {
    const jinja_value *today = jinja_get(run, run->variables, jinja_word("today"));
    struct tm date = {0};
    const char *rest =
        strptime(today ? with_nul(run, jinja_print(run, *today)) : "2024-07-26", "%Y-%m-%d", &date);
    if (!rest || *rest)
        jinja_fail(run, "the variable 'today' must be a date such as 2025-12-31");
    date.tm_wday = (day_number(date.tm_year, date.tm_mon, date.tm_mday) + 2) % 7;
    date.tm_yday = day_number(date.tm_year, date.tm_mon, date.tm_mday) - day_number(date.tm_year, 0, 1);

    enum { ROOM = 256 };
    char *text = jinja_allocate(run, ROOM, 1);
    size_t length = strftime(text, ROOM, with_nul(run, jinja_as_text(run, call->given[0])), &date);
    return jinja_string((jinja_text){text, length});
}

enum {
    SIZED = 1 << JINJA_UNDEFINED | 1 << JINJA_STRING | 1 << JINJA_LIST | 1 << JINJA_TUPLE | 1 << JINJA_DICT,
};

static const jinja_builtin general_builtins[] = {
    {"defined", JINJA_TEST, test_kind, ~(1 << JINJA_UNDEFINED)},
    {"undefined", JINJA_TEST, test_kind, 1 << JINJA_UNDEFINED},
    {"none", JINJA_TEST, test_kind, 1 << JINJA_NONE},
    {"boolean", JINJA_TEST, test_kind, 1 << JINJA_BOOLEAN},
    {"integer", JINJA_TEST, test_kind, 1 << JINJA_INTEGER},
    {"float", JINJA_TEST, test_kind, 1 << JINJA_FLOAT},
    {"number", JINJA_TEST, test_kind, JINJA_NUMBERS},
    {"string", JINJA_TEST, test_kind, 1 << JINJA_STRING},
    {"mapping", JINJA_TEST, test_kind, 1 << JINJA_DICT},
    {"sequence", JINJA_TEST, test_kind, SIZED},
    {"iterable", JINJA_TEST, test_kind, SIZED | 1 << JINJA_GENERATOR},
    {"true", JINJA_TEST, test_boolean, true},
    {"false", JINJA_TEST, test_boolean, false},
    {"sameas", JINJA_TEST, test_identity, 0, {"other"}},
    {"even", JINJA_TEST, test_remainder, 0},
    {"odd", JINJA_TEST, test_remainder, 1},
    {"divisibleby", JINJA_TEST, test_remainder, 0, {"num"}},
    {"in", JINJA_TEST, test_operator, JINJA_IN, {"seq"}},
    {"equalto", JINJA_TEST, test_operator, JINJA_EQUAL, {"other"}},
    {"eq", JINJA_TEST, test_operator, JINJA_EQUAL, {"other"}},
    {"==", JINJA_TEST, test_operator, JINJA_EQUAL, {"other"}},
    {"ne", JINJA_TEST, test_operator, JINJA_NOT_EQUAL, {"other"}},
    {"!=", JINJA_TEST, test_operator, JINJA_NOT_EQUAL, {"other"}},
    {"lt", JINJA_TEST, test_operator, JINJA_LESS, {"other"}},
    {"le", JINJA_TEST, test_operator, JINJA_LESS_EQUAL, {"other"}},
    {"gt", JINJA_TEST, test_operator, JINJA_GREATER, {"other"}},
    {"ge", JINJA_TEST, test_operator, JINJA_GREATER_EQUAL, {"other"}},
    {"default", JINJA_FILTER, or_default, 0, {"default_value", "boolean"}},
    {"d", JINJA_FILTER, or_default, 0, {"default_value", "boolean"}},
    {"int", JINJA_FILTER, to_number, JINJA_INTEGER, {"default"}},
    {"float", JINJA_FILTER, to_number, JINJA_FLOAT, {"default"}},
    {"abs", JINJA_FILTER, absolute},
    {"tojson", JINJA_FILTER, to_json, 0, {"ensure_ascii", "indent", "separators", "sort_keys"}},
    {"dict", JINJA_GLOBAL, make_dict, JINJA_DICT, {"*"}},
    {"namespace", JINJA_GLOBAL, make_dict, JINJA_NAMESPACE, {"*"}},
    {"range", JINJA_GLOBAL, make_range, 0, {"start", "stop", "step"}},
    {"raise_exception", JINJA_GLOBAL, raise_exception, 0, {"message"}},
    {"strftime_now", JINJA_GLOBAL, format_today, 0, {"format"}},
    {0},
};

const jinja_builtin *jinja_find_builtin(jinja_text name, int uses) {
    const jinja_builtin *tables[] = {general_builtins, jinja_string_builtins, jinja_list_builtins};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const jinja_builtin *row = tables[i]; row->name; row++)
            if (row->uses & uses && jinja_is(name, row->name))
                return row;
    return NULL;
}

const jinja_builtin *jinja_need_builtin(jinja_run *run, jinja_text name, int use) {
    const jinja_builtin *builtin = jinja_find_builtin(name, use);
    if (!builtin)
        jinja_fail(run, "the %s '%.*s' is not supported", use == JINJA_TEST ? "test" : "filter",
                   JINJA_SHOW(name));
    return builtin;
}

static void match_parameters(jinja_run *run, const jinja_builtin *builtin, jinja_call *call) {
    const jinja_arguments *arguments = &call->arguments;
    size_t matched = 0;
    for (size_t i = 0; i < JINJA_MAX_PARAMETERS && builtin->parameters[i]; i++) {
        const jinja_value *given =
            i < arguments->positional.count
                ? &arguments->positional.items[i]
                : jinja_get(run, &arguments->keywords, jinja_word(builtin->parameters[i]));
        if (given)
            call->given[i] = *given;
        matched += given != NULL;
    }
    if (matched < arguments->positional.count + arguments->keywords.count)
        jinja_fail(run, "'%s' is given an argument that is not supported", builtin->name);
}

jinja_value jinja_call_builtin(jinja_run *run, const jinja_builtin *builtin, jinja_value self,
                               jinja_arguments arguments) {
    jinja_call call = {self, .arguments = arguments, .variant = builtin->variant};
    if (builtin->parameters[0] == NULL || builtin->parameters[0][0] != '*')
        match_parameters(run, builtin, &call);
    jinja_enter(run);
    jinja_value result = builtin->function(run, &call);
    jinja_leave(run);
    return result;
}
