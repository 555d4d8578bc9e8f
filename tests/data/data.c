// What the command line does not show of a data set: its split, its fingerprint, and its cache's limit.
#include "tests/support/test.h"

#include "llm/base/file.h"
#include "llm/base/text.h"
#include "llm/model/model.h"
#include "llm/tokenizer/keys.h"
#include <glob.h>
#include <hone/data.h>
#include <unistd.h>

enum { END = 256, MOST = 64 }; // ids below END are the bytes

static hone_error error;
static hone_model *model;
static char folder[] = TEST_BUILD_DIR "/data-XXXXXX";

static hone_data *open_text(const char *text, hone_data_options options) {
    options.size = sizeof options;
    options.files = (const char *[]){"data", NULL};
    options.cache_dir = ".";
    assert_ok(file_write("data", text, strlen(text), &error));
    hone_data *data = hone_data_open(model, &options, NULL, &error);
    assert_ok(data);
    return data;
}

// Row i asks the question numbered i % distinct.
static hone_data *open_questions(int count, int distinct) {
    text_buffer rows = {0};
    for (int i = 0; i < count; i++)
        assert_ok(text_printf(&rows, &error, "{\"prompt\": \"Q\", \"completion\": \"%d\"}\n", i % distinct));
    hone_data *data = open_text(rows.items, (hone_data_options){0});
    free(rows.items);
    return data;
}

static uint64_t count_of(const hone_data *data) {
    return hone_data_summarize(data)->sequences;
}

static long answer_of(const hone_data *data, uint64_t index) {
    char *text = hone_data_answer(data, index, &error), *end;
    assert_ok(text);
    long number = strtol(text, &end, 10);
    assert_string_equal(end, "");
    free(text);
    return number;
}

static void a_split_takes_its_share_and_always_leaves_something(void **state) {
    (void)state;
    const struct {
        int rows, distinct;
        double fraction;
        uint64_t held;
    } cases[] = {{200, 200, 0.1, 20}, {50, 50, 0.05, 3}, {5, 5, 0.05, 0},  {2, 2, 0.9, 1},
                 {1, 1, 0.9, 0},      {40, 1, 0.5, 0},   {40, 4, 0.05, 10}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        hone_data *data = open_questions(cases[i].rows, cases[i].distinct);
        hone_data *held = hone_data_split(data, cases[i].fraction, &error);
        assert_ok(held);
        assert_int_equal(count_of(held), cases[i].held);
        assert_int_equal(count_of(data), cases[i].rows - cases[i].held);
        hone_data_free(data);
        hone_data_free(held);
    }
}

static void duplicates_of_a_row_stay_on_one_side(void **state) {
    (void)state;
    hone_data *data = open_questions(5 * MOST, MOST), *held = hone_data_split(data, 0.25, &error);
    assert_ok(held);
    bool trained[MOST] = {0};
    for (uint64_t i = 0; i < count_of(data); i++)
        trained[answer_of(data, i)] = true;
    hone_data_free(data);
    assert_int_equal(count_of(held), 5 * MOST / 4);
    for (uint64_t i = 0; i < count_of(held); i++)
        assert_false(trained[answer_of(held, i)]);
    hone_data_free(held);
}

// The template leaves out all but the last message, so each answer needs a sequence of its own.
static void sequences_of_one_conversation_stay_on_one_side(void **state) {
    (void)state;
    const char *forgetful = "{% for m in messages %}{% if loop.last or m.role == 'user' %}"
                            "{{ m.content }}</s>{% endif %}{% endfor %}";
    assert_ok(file_write("template", forgetful, strlen(forgetful), &error));
    text_buffer rows = {0};
    for (int i = 0; i < 20; i++)
        assert_ok(text_printf(&rows, &error,
                              "{\"instruction\": \"b\", \"output\": \"%d\", \"history\": [[\"a\", \"x\"]]}\n"
                              "{\"messages\": [{\"role\": \"user\", \"content\": \"a\"}, {\"role\": "
                              "\"assistant\", \"content\": \"%d\"}, {\"role\": \"user\", \"content\": \"b\"},"
                              "{\"role\": \"assistant\", \"content\": \"%d\"}]}\n",
                              100 + i, i, i));
    hone_chat_format_options chat = {sizeof chat, "template"};
    hone_data *data = open_text(rows.items, (hone_data_options){.chat = &chat});
    assert_int_equal(count_of(data), 60);
    hone_data *held = hone_data_split(data, 0.5, &error);
    assert_ok(held);
    int seen[20] = {0};
    for (uint64_t i = 0; i < count_of(held); i++)
        if (answer_of(held, i) < 20)
            seen[answer_of(held, i)]++;
    int pairs = 0;
    for (size_t i = 0; i < COUNT_OF(seen); i++) {
        assert_int_not_equal(seen[i], 1);
        pairs += seen[i] == 2;
    }
    assert_in_range(pairs, 1, 19);
    free(rows.items);
    hone_data_free(held);
    hone_data_free(data);
}

static void plain_text_holds_out_its_tail(void **state) {
    (void)state;
    hone_data *data = open_text("abcdefghijklmnopqrstu", (hone_data_options){.context = 5});
    hone_data *held = hone_data_split(data, 0.4, &error);
    assert_ok(held);
    assert_int_equal(count_of(data), 3);
    assert_int_equal(count_of(held), 2);
    int32_t ids[5], labels[5];
    assert_ok(hone_data_read(data, 2, ids, labels, &error));
    assert_memory_equal(labels, ((int32_t[]){HONE_NO_LOSS, 'j', 'k', 'l', 'm'}), sizeof labels);
    assert_ok(hone_data_read(held, 0, ids, labels, &error));
    assert_memory_equal(labels, ((int32_t[]){HONE_NO_LOSS, 'n', 'o', 'p', 'q'}), sizeof labels);
    assert_fails(hone_data_read(held, 2, ids, labels, &error), "no sequence 2");
    assert_fails(hone_data_answer(held, 0, &error), "no prompt");
    hone_data_free(held);
    hone_data_free(data);
}

static uint64_t fingerprint_of(const char *text, int context) {
    hone_data *data = open_text(text, (hone_data_options){.context = context});
    uint64_t fingerprint = hone_data_summarize(data)->fingerprint;
    hone_data_free(data);
    return fingerprint;
}

static void the_fingerprint_follows_ids_and_labels_and_nothing_else(void **state) {
    (void)state;
    uint64_t first = fingerprint_of("{\"prompt\": \"ab\", \"completion\": \"cd\"}", 0);
    assert_int_equal(first, fingerprint_of("\r\nprompt;completion\r\nab;cd\r\n", 100));
    assert_int_not_equal(first, fingerprint_of("{\"prompt\": \"ab\", \"completion\": \"ce\"}", 0));
    assert_int_not_equal(first, fingerprint_of("{\"prompt\": \"a\", \"completion\": \"bcd\"}", 0));
    assert_int_not_equal(first, fingerprint_of("{\"prompt\": \"ab\", \"completion\": \"cd\"}", 4));
}

static size_t count_files(const char *pattern, bool removing) {
    glob_t found = {0};
    size_t count = glob(pattern, 0, NULL, &found) ? 0 : found.gl_pathc;
    for (size_t i = 0; removing && i < count; i++)
        unlink(found.gl_pathv[i]);
    globfree(&found);
    return count;
}

static void the_cache_keeps_to_its_limit_and_open_data_stays_readable(void **state) {
    (void)state;
    enum { LENGTH = 1100000 }; // 4.4 MB of tokens
    char *text = allocate(LENGTH + 1, 1, &error);
    assert_ok(text);
    hone_data *opened[3];
    for (size_t i = 0; i < COUNT_OF(opened); i++) {
        for (int at = 0; at < LENGTH; at++)
            text[at] = (char)(at % 8 == 7 ? '\n' : 'a' + i);
        opened[i] =
            open_text(text, (hone_data_options){.context = MOST + 1, .cache_bytes = i < 2 ? 10000000 : 1});
        assert_int_equal(count_files("*.tokens", false), i < 2 ? i + 1 : 1);
    }
    for (size_t i = 0; i < COUNT_OF(opened); i++) {
        int32_t ids[MOST + 1];
        assert_ok(hone_data_read(opened[i], 0, ids, NULL, &error));
        assert_int_equal(ids[1], 'a' + i);
        hone_data_free(opened[i]);
    }
    assert_int_equal(count_files("partial-*", false), 0);
    free(text);
}

static int make_model(void **state) {
    (void)state;
    char names[END + 1][8] = {[END] = "</s>"};
    metadata_text tokens[END + 1];
    int32_t kinds[END + 1];
    for (int id = 0; id <= END; id++) {
        if (id < END)
            snprintf(names[id], sizeof *names, "<0x%02X>", (unsigned char)id);
        tokens[id] = (metadata_text){names[id], strlen(names[id])};
        kinds[id] = id < END ? 6 : 3;
    }
    model = hone_model_invent("tiny-llama", "F32", &error);
    metadata *keys = model ? &model->source->metadata : NULL;
    return !keys || !mkdtemp(folder) || chdir(folder) ||
           !metadata_set_string(keys, KEY_MODEL, "llama", &error) ||
           !metadata_set_array(keys, KEY_TOKENS, METADATA_STRING, tokens, END + 1, &error) ||
           !metadata_set_array(keys, KEY_KINDS, METADATA_I32, kinds, END + 1, &error) ||
           !metadata_set_number(keys, KEY_EOS, METADATA_U32, END, &error) ||
           !metadata_set_number(keys, KEY_ADD_BOS, METADATA_BOOL, 0, &error) ||
           !metadata_set_number(keys, KEY_SPACE_PREFIX, METADATA_BOOL, 0, &error);
}

static int clean_up(void **state) {
    (void)state;
    hone_model_free(model);
    if (file_same(".", folder))
        count_files("*", true);
    return rmdir(folder);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_split_takes_its_share_and_always_leaves_something),
        cmocka_unit_test(duplicates_of_a_row_stay_on_one_side),
        cmocka_unit_test(sequences_of_one_conversation_stay_on_one_side),
        cmocka_unit_test(plain_text_holds_out_its_tail),
        cmocka_unit_test(the_fingerprint_follows_ids_and_labels_and_nothing_else),
        cmocka_unit_test(the_cache_keeps_to_its_limit_and_open_data_stays_readable),
    };
    return cmocka_run_group_tests(tests, make_model, clean_up);
}
