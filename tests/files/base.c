#include "scratch.h"

#include "core/support/memory.h"
#include "llm/base/file.h"
#include "llm/base/json.h"
#include "llm/base/parallel.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

static hone_error error;

static void assert_holds(const char *path, const char *expected) {
    char *text = file_read(path, NULL, &error);
    assert_non_null(text);
    assert_string_equal(text, expected);
    free(text);
}

static void an_abandoned_output_leaves_the_old_file_and_nothing_else(void **state) {
    (void)state;
    assert_ok(file_write("kept", "old", 3, &error));
    file_output *output = file_output_new("kept", &error);
    assert_ok(output && file_output_write(output, "new", 3, &error));
    assert_fails(file_output_new("kept", &error), "another process");
    file_output_free(output);
    assert_holds("kept", "old");
    assert_false(file_exists("kept.hone-partial"));
}

static void a_write_that_runs_out_of_room_keeps_the_old_file(void **state) {
    (void)state;
    static const char large[100000];
    assert_ok(file_write("full", "old", 3, &error));
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, usual.rlim_max});
    bool written = file_write("full", large, sizeof large, &error) || file_write("full", large, 1001, &error);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_fails(written, "cannot write full");
    assert_holds("full", "old");
    assert_false(file_exists("full.hone-partial"));
}

static void a_resumed_output_goes_on_and_a_new_one_starts_over(void **state) {
    (void)state;
    for (int i = 0; i < 2; i++) {
        file_output *output = file_output_resume("resumed", &error);
        assert_ok(output && file_output_write(output, "ab", 2, &error));
        file_output_free(output);
    }
    assert_holds("resumed.hone-partial", "abab");
    file_output *output = file_output_new("resumed", &error);
    assert_ok(output && file_output_write(output, "xy", 2, &error) &&
              file_output_patch(output, 0, "X", 1, &error) && file_output_write(output, "z", 1, &error) &&
              file_output_commit(output, &error));
    file_output_free(output);
    assert_holds("resumed", "Xyz");
}

static void outputs_that_cannot_be_written_are_known_early(void **state) {
    (void)state;
    file_mapping mapping;
    assert_ok(file_make_folders("a/b//c", &error));
    assert_int_equal(mkfifo("pipe", 0600), 0);
    assert_fails(file_check_writable("a/b/c", &error), "not a folder");
    assert_fails(file_check_writable("missing/file", &error), "cannot write missing/file");
    assert_fails(file_check_writable("pipe", &error), "not a regular file");
    assert_fails(file_map("pipe", &mapping, &error), "not a regular file");
    assert_ok(file_check_writable("a/new", &error));
    assert_false(file_exists("a/new"));
}

static void only_paths_that_go_down_stay_inside(void **state) {
    (void)state;
    const char *const inside[] = {"a", "a/b.c", "..a", "a/.b"}, *const outside[] = {"",        "/a", "..",
                                                                                    "a/../..", "a/", "."};
    for (size_t i = 0; i < COUNT_OF(inside); i++)
        assert_true(file_stays_inside(inside[i]));
    for (size_t i = 0; i < COUNT_OF(outside); i++)
        assert_false(file_stays_inside(outside[i]));
}

static void bad_json_gets_its_line_and_cause(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"{\n\"a\": 1,\n}", "f:3:", "comma or bracket"},
        {"{'a': 1}", "f:1:", "double quotes"},
        {"[1,\n2", "f:2:", "ends before"},
        {"{\"a\": \"b}", "f:1:", "not closed"},
        {"{\"a\": True}", "f:1:", "expected a value"},
        {"{}\n\n{}", "f:3:", "more text"},
        {"{\"a\": \"C:\\x\"}", "f:1:", "backslash"},
        {" \n", "f:1:", "no value"},
        {"{\"a\": 1 \"b\": 2}", "f:1:", "missing"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_fails(json_parse(cases[i][0], strlen(cases[i][0]), "f", 1, &error), cases[i][1]);
        assert_fails(false, cases[i][2]);
    }
}

static void json_may_have_a_byte_order_mark_and_no_terminator(void **state) {
    (void)state;
    cJSON *json = json_parse("\xef\xbb\xbf{\"a\": 2}\r\nrest", 13, "f", 1, &error);
    assert_ok(json);
    assert_int_equal(json_number(json, "a", 0), 2);
    cJSON_Delete(json);
}

static void count_visit(void *user, size_t index, int worker) {
    ((int *)user)[index] += worker >= 0 && worker < 3;
}

static void a_parallel_loop_visits_each_index_once(void **state) {
    (void)state;
    int visits[1000] = {0};
    parallel_for(3, COUNT_OF(visits), count_visit, visits);
    for (size_t i = 0; i < COUNT_OF(visits); i++)
        assert_int_equal(visits[i], 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_abandoned_output_leaves_the_old_file_and_nothing_else),
        cmocka_unit_test(a_write_that_runs_out_of_room_keeps_the_old_file),
        cmocka_unit_test(a_resumed_output_goes_on_and_a_new_one_starts_over),
        cmocka_unit_test(outputs_that_cannot_be_written_are_known_early),
        cmocka_unit_test(only_paths_that_go_down_stay_inside),
        cmocka_unit_test(bad_json_gets_its_line_and_cause),
        cmocka_unit_test(json_may_have_a_byte_order_mark_and_no_terminator),
        cmocka_unit_test(a_parallel_loop_visits_each_index_once),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
