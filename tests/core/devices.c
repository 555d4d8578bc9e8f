// Finding plugins, and choosing devices from the config.
#include "fixture.h"

#include <stdlib.h>

static void assert_device(const hone_runtime *runtime, int number, const char *plugin, int index,
                          int layers) {
    const hone_device_use *use = hone_runtime_device(runtime, number);
    assert_non_null(use);
    assert_string_equal(use->plugin, plugin);
    assert_int_equal(use->index, index);
    assert_int_equal(use->layers, layers);
}

static void with_no_list_the_largest_gpu_is_taken_and_the_cpu_added(void **state) {
    (void)state;
    hone_runtime *runtime = open_runtime("");
    assert_device(runtime, 0, "far", 1, -1);
    assert_device(runtime, 1, "cpu", 0, 0);
    assert_null(hone_runtime_device(runtime, 2));
    hone_runtime_free(runtime);
}

static void auto_gives_way_to_an_entry_that_names_the_same_device(void **state) {
    (void)state;
    hone_runtime *runtime =
        open_runtime("{\"plugin\": \"auto\"}, {\"plugin\": \"far\", \"index\": 1, \"layers\": 5}," NEAR);
    assert_device(runtime, 0, "far", 1, 5);
    assert_device(runtime, 1, "near", 0, -1);
    assert_null(hone_runtime_device(runtime, 2));
    hone_runtime_free(runtime);
}

static void a_gpu_that_its_plugin_cannot_drive_is_passed_over_unless_it_was_named(void **state) {
    (void)state;
    far_state()->unsupported = true;
    assert_fails(try_runtime(FAR), "no code for this toy");
    hone_runtime *runtime = open_runtime("");
    far_state()->unsupported = false;
    assert_string_equal(notes, "passing over device far:1: no code for this toy\n");
    assert_int_equal(hone_runtime_device(runtime, 0)->info->kind, HONE_DEVICE_CPU);
    hone_runtime_free(runtime);
}

static void a_plugin_gets_its_own_keys_and_can_log(void **state) {
    (void)state;
    hone_runtime_free(open_runtime("{\"plugin\": \"far\", \"layers\": 1, \"no_wave\": true}"));
    assert_string_equal(notes, "no_wave\n");
}

static void the_environment_turns_capture_off(void **state) {
    (void)state;
    for (int on = 0; on < 2; on++) {
        setenv("HONE_GRAPH_CAPTURE", on ? "1" : "0", 1);
        hone_runtime *runtime = open_runtime(FAR);
        assert_int_equal(hone_runtime_device(runtime, 0)->captures, on);
        hone_runtime_free(runtime);
    }
}

static void devices_reopen_with_their_keys_once_nothing_uses_them(void **state) {
    (void)state;
    hone_runtime *runtime = open_runtime("{\"plugin\": \"far\", \"no_wave\": true}");
    hone_array *array = hone_array_new(runtime, 0, (hone_shape){HONE_F32, 1, 1}, &error);
    assert_fails(hone_runtime_reopen(runtime, &error), "while arrays or plans use them");
    hone_array_free(array);
    assert_ok(hone_runtime_reopen(runtime, &error));
    assert_string_equal(notes, "no_wave\nno_wave\n");
    hone_runtime_free(runtime);
}

static void a_bad_config_names_its_fault(void **state) {
    (void)state;
    assert_fails(try_runtime("{\"plugin\": \"warp\"}"), "no plugin \"warp\"");
    assert_fails(try_runtime("{\"plugin\": \"far\", \"index\": 2}"), "device far:2: no more toys");
    assert_fails(try_runtime("{\"plugin\": \"far\", \"index\": 0.5}"), "\"index\" must be a whole number");
    assert_fails(try_runtime("{\"plugin\": \"far\", \"layers\": \"all\"}"),
                 "\"layers\" must be a whole number");
    assert_fails(try_runtime("{\"plugin\": \"far\", \"graph_capture\": 0}"), "true or false");
    assert_fails(try_runtime("{\"plugin\": \"far\", \"nowave\": true}"), "did you mean \"no_wave\"");
    assert_fails(try_runtime(FAR "," FAR), "list it once");
    assert_fails(try_runtime("\"far\""), "needs a \"plugin\"");
    assert_fails(hone_runtime_new("{\"devices\": 3}", NULL, &error), "must be a list");
    assert_fails(hone_runtime_new("{\"plugin_dirs\": [\"/no/such/folder\"]}", NULL, &error),
                 "/no/such/folder");
    assert_fails(hone_runtime_new("[", NULL, &error), "not a JSON object");
}

static void keep_finding(void *user, const hone_finding *finding) {
    char line[2048];
    snprintf(line, sizeof line, "%s: %s", strrchr(finding->path, '/') + 1,
             finding->info ? finding->info->name : finding->problem);
    keep_note(user, line);
}

static void a_survey_lists_devices_and_why_files_were_skipped(void **state) {
    (void)state;
    notes[0] = '\0';
    setenv("HONE_PLUGIN_PATH", "::" TEST_BUILD_DIR "/core:" TEST_BUILD_DIR "/core/", 1);
    assert_ok(hone_survey(NULL, keep_finding, NULL, &error));
    unsetenv("HONE_PLUGIN_PATH");
    assert_int_equal(count_notes("far.so: toy 0\nfar.so: toy 1\n"), 1);
    assert_int_equal(count_notes("other-abi.so: it is no hone plugin of ABI 1"), 1);
    assert_int_equal(count_notes("twin.so: \"far\" is already loaded"), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(with_no_list_the_largest_gpu_is_taken_and_the_cpu_added),
        cmocka_unit_test(auto_gives_way_to_an_entry_that_names_the_same_device),
        cmocka_unit_test(a_gpu_that_its_plugin_cannot_drive_is_passed_over_unless_it_was_named),
        cmocka_unit_test(a_plugin_gets_its_own_keys_and_can_log),
        cmocka_unit_test(the_environment_turns_capture_off),
        cmocka_unit_test(devices_reopen_with_their_keys_once_nothing_uses_them),
        cmocka_unit_test(a_bad_config_names_its_fault),
        cmocka_unit_test(a_survey_lists_devices_and_why_files_were_skipped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
