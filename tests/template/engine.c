// What jinja2 cannot vouch for: origins, limits and messages. tests/peers compares the text itself.
#include "tests/support/test.h"

#include "llm/base/random.h"
#include "llm/template/jinja.h"

static hone_error error;

static void bind_user(jinja_run *run, jinja_dict *variables, void *user) {
    jinja_set(run, variables, jinja_word("user"), jinja_from_json(run, user, 1));
}

// The variable `user` is the string, with origin 1.
static bool render(const char *source, const char *string, jinja_output *output) {
    cJSON *user = cJSON_CreateString(string);
    jinja_template *compiled = jinja_compile(source, &error);
    bool ok = compiled && jinja_render(compiled, bind_user, user, output, &error);
    jinja_free(compiled);
    cJSON_Delete(user);
    return ok;
}

static void check_failures(const char *const (*cases)[2], size_t count) {
    jinja_output output = {0};
    for (size_t i = 0; i < count; i++)
        assert_fails(render(cases[i][0], "", &output), cases[i][1]);
    jinja_output_free(&output);
}

static void origins_follow_bytes_through_every_operation(void **state) {
    (void)state;
    // The template, its output for " a,b\n", and a ^ under each of the user's bytes.
    const char *const cases[][3] = {
        {"<{{ user }}>", "< a,b\n>", ".^^^^^."},
        {"{{ ('<' + user ~ '>')[:3] }}", "< a", ".^^"},
        {"{{ ('x' + user)[::-2] }}", "\n, ", "^^^"},
        {"{{ (user + '>') | trim | upper }}", "A,B\n>", "^^^^."},
        {"{{ ('<' + user).strip().split(',') | join('--') }}", "< a--b", ".^^..^"},
        {"{{ user.replace(',', '<>') }}", " a<>b\n", "^^..^^"},
        {"{{ {'k': user} | tojson }}", "{\"k\": \" a,b\\n\"}", ".......^^^^^^.."},
        {"{{ [user[1] * 2] }}", "['aa']", "..^^.."},
        {"{{ '(%s)' % user[1] }}{{ '({})'.format(user[3]) }}", "(a)(b)", ".^..^."},
        {"{% macro f(x) %}<{{ x[1] }}{% endmacro %}{% set y %}{{ f(user) }}>{% endset %}{{ y }}", "<a>",
         ".^."},
        {"{% for c in user if c > '9' %}{{ c }}-{% endfor %}", "a-b-", "^.^."},
    };
    jinja_output output = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_ok(render(cases[i][0], " a,b\n", &output));
        assert_string_equal(output.text.items, cases[i][1]);
        for (size_t at = 0; at < output.origins.count; at++)
            output.origins.items[at] = output.origins.items[at] ? '^' : '.';
        assert_string_equal(output.origins.items, cases[i][2]);
    }
    jinja_output_free(&output);
}

static void an_error_names_the_line_and_the_construct(void **state) {
    (void)state;
    const char *const cases[][2] = {
        {"a\n{% include 'other' %}", "line 2: the statement 'include' is not supported"},
        {"{# one\ntwo #}\r\n{{ user | wordwrap }}", "line 3: the filter 'wordwrap' is not supported"},
        {"{{ 'a\nb' }}{{ user is lower }}", "line 2: the test 'lower' is not supported"},
        {"{{ user.zfill(3) }}", "line 1: the method 'zfill' is not supported"},
        {"{{ user | trim(side=1) }}", "'trim' is given an argument that is not supported"},
        {"{{ '%5d' % 1 }}", "the format '%5' is not supported"},
        {"{{ 2 ** 64 }}", "more than 64 bits"},
        {"\n\n{% for a in b %}\n\n", "line 3: this block is never closed"},
        {"{% if a %}\n{% endfor %}", "line 2: expected 'endif', not 'endfor'"},
        {"\n{{ nobody.name }}", "line 2: 'nobody' is undefined"},
        {"{{ raise_exception('no ' + 'system role') }}", "the template says: no system role"},
    };
    check_failures(cases, COUNT_OF(cases));
}

static void a_runaway_template_is_stopped(void **state) {
    (void)state;
    const char *const cases[][2] = {
        {"{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "nested too deeply"},
        {"{% set n = namespace(x=0) %}{% for i in range(999) %}{% set n.x = [n.x] %}{% endfor %}{{ n.x }}",
         "nested too deeply"},
        {"{% set n = namespace(x='a') %}{% for i in range(99) %}{% set n.x = n.x + n.x %}{% endfor %}",
         "too much memory"},
        {"{{ range(10 ** 18) }}", "too much memory"},
        {"{{ '' * 10 ** 18 }}", "too many steps"},
        {"{% set r = range(9999) %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}",
         "too many steps"},
    };
    check_failures(cases, COUNT_OF(cases));

    const char *const openings[] = {"(", "[", "-", "not ", "1 if 1 else ", "1 }}{% if 1 %}{{ "};
    for (size_t i = 0; i < COUNT_OF(openings); i++) {
        text_buffer source = {0};
        for (int depth = 0; depth < 10000; depth++)
            assert_ok(text_printf(&source, &error, "%s%s", depth ? "" : "{{ ", openings[i]));
        assert_ok(text_printf(&source, &error, "1 }}"));
        assert_fails(jinja_compile(source.items, &error), "nested too deeply");
        free(source.items);
    }
}

static void the_limits_grow_with_the_input(void **state) {
    (void)state;
    enum { LENGTH = 12 << 20 };
    char *long_text = allocate(LENGTH + 1, 1, &error);
    assert_ok(long_text);
    jinja_output output = {0};
    assert_ok(render("{{ '<' + user + '>' + '<' + '>' }}", memset(long_text, 'a', LENGTH), &output));
    assert_int_equal(output.text.count, LENGTH + 4);
    jinja_output_free(&output);
    free(long_text);
}

static void the_date_never_comes_from_the_clock(void **state) {
    (void)state;
    jinja_output output = {0};
    assert_ok(render("{{ strftime_now('%a %d %b %Y %H:%M') }}", "", &output));
    assert_string_equal(output.text.items, "Fri 26 Jul 2024 00:00");
    jinja_output_free(&output);
}

// The sanitizers judge the rest.
static void a_damaged_template_renders_or_is_explained(void **state) {
    (void)state;
    static const char whole[] =
        "{% macro f(a, b=[1, 2.5]) -%}{{ {a: b}.items() | list | tojson(indent=1) }}{% endmacro %}"
        "{% for c in user[::-1] if c is not in 'é\\x41' %}{{ f(c ~ loop.index % 2) | trim }}{% endfor %}";
    random_stream stream = {1};
    jinja_output output = {0};
    for (int round = 0; round < 5000; round++) {
        char source[sizeof whole];
        memcpy(source, whole, sizeof whole);
        for (int i = 0; i < 2; i++)
            source[random_next(&stream) % (sizeof whole - 1)] = whole[random_next(&stream) % sizeof whole];
        if (!render(source, "aé\xff", &output))
            assert_memory_equal(error.message, "line 1: ", 8);
    }
    jinja_output_free(&output);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(origins_follow_bytes_through_every_operation),
        cmocka_unit_test(an_error_names_the_line_and_the_construct),
        cmocka_unit_test(a_runaway_template_is_stopped),
        cmocka_unit_test(the_limits_grow_with_the_input),
        cmocka_unit_test(the_date_never_comes_from_the_clock),
        cmocka_unit_test(a_damaged_template_renders_or_is_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
