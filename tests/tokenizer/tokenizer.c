// Vocabularies small enough to work the ids out by hand. tests/peers holds them to Hugging Face's.
#include "tests/support/test.h"

#include "llm/base/clock.h"
#include "llm/base/parallel.h"
#include "llm/base/random.h"
#include "llm/tokenizer/alphabet.h"
#include "llm/tokenizer/keys.h"
#include "llm/tokenizer/tokenizer.h"

static hone_error error;

// Ids below 256 are the bytes.
enum { AA = 256, AAAA, SPACE_A, E_ACUTE, BOS, END, THINK, THINKING, TOKEN_COUNT };

static void set_texts(metadata *keys, const char *key, const char *const *strings, size_t count) {
    metadata_text texts[TOKEN_COUNT];
    for (size_t i = 0; i < count; i++)
        texts[i] = (metadata_text){strings[i], strlen(strings[i])};
    assert_ok(metadata_set_array(keys, key, METADATA_STRING, texts, count, &error));
}

// The same tokens as byte-level BPE under a pre-tokenizer, or for NULL as SentencePiece.
static metadata small_keys(const char *pre) {
    char bytes[256][8] = {0};
    const char *tokens[TOKEN_COUNT] = {[AA] = "aa",      "aaaa",      pre ? "Ġa" : SPACE_MARK "a",
                                       pre ? "Ã©" : "é", "<s>",       "<|im_end|>",
                                       "<think>",        "<think>ing"};
    int32_t kinds[TOKEN_COUNT] = {[BOS] = TOKEN_CONTROL, TOKEN_CONTROL, TOKEN_ADDED, TOKEN_CONTROL};
    for (int i = 0; i < BOS; i++)
        kinds[i] = TOKEN_NORMAL;
    for (int i = 0; i < 256; i++) {
        tokens[i] = bytes[i];
        if (pre)
            alphabet_encode(&(char){(char)i}, 1, bytes[i]);
        else
            snprintf(bytes[i], sizeof *bytes, i > ' ' && i <= '~' ? "%c" : "<0x%02X>", i);
    }
    tokens[' '] = pre ? tokens[' '] : SPACE_MARK;

    metadata keys = {0};
    set_texts(&keys, KEY_TOKENS, tokens, TOKEN_COUNT);
    assert_ok(metadata_set_string(&keys, KEY_MODEL, pre ? "gpt2" : "llama", &error) &&
              metadata_set_array(&keys, KEY_KINDS, METADATA_I32, kinds, TOKEN_COUNT, &error) &&
              metadata_set_number(&keys, KEY_BOS, METADATA_U32, BOS, &error) &&
              metadata_set_number(&keys, KEY_EOS, METADATA_U32, BOS, &error));
    if (pre) {
        set_texts(&keys, KEY_MERGES, (const char *[]){"a a", "aa aa", "Ġ a", "Ã ©"}, 4);
        assert_ok(metadata_set_string(&keys, KEY_PRE, pre, &error));
    }
    return keys;
}

static hone_tokenizer *small_tokenizer(const char *pre) {
    metadata keys = small_keys(pre);
    hone_tokenizer *tokenizer = tokenizer_new(&keys, NULL, &error);
    assert_ok(tokenizer);
    metadata_clear(&keys);
    return tokenizer;
}

static const char *const every_kind[] = {"gpt-2", "llama-bpe", "qwen2", "smollm", "gpt-4o", NULL};

// `expected` ends with NO_TOKEN. The text is a C string.
static void check_ids(const char *pre, tokenizer_input input, const int32_t *expected) {
    hone_tokenizer *tokenizer = small_tokenizer(pre);
    token_list ids = {0};
    input.length = strlen(input.text);
    assert_ok(tokenizer_encode(tokenizer, &input, &ids, NULL, &error) && LIST_PUSH(&ids, NO_TOKEN, &error));
    size_t count = 1;
    while (expected[count - 1] != NO_TOKEN)
        count++;
    assert_int_equal(ids.count, count);
    assert_memory_equal(ids.items, expected, count * sizeof *expected);
    free(ids.items);
    hone_tokenizer_free(tokenizer);
}

#define IDS(...) ((const int32_t[]){__VA_ARGS__, NO_TOKEN})

static void merges_go_by_rank_and_then_from_the_left(void **state) {
    (void)state;
    check_ids("gpt-2", (tokenizer_input){"aaaaaaa aa ab"}, IDS(AAAA, AA, 'a', ' ', AA, SPACE_A, 'b'));
    check_ids(NULL, (tokenizer_input){"aaaaaaa aa ab"}, IDS(' ', AAAA, AA, 'a', ' ', AA, SPACE_A, 'b'));
}

static void sentencepiece_falls_back_on_bytes(void **state) {
    (void)state;
    check_ids(NULL, (tokenizer_input){"é\nü", .continues = true}, IDS(E_ACUTE, '\n', 0xc3, 0xbc));
}

static void control_tokens_stay_text_in_literal_ranges(void **state) {
    (void)state;
    const char *text = "<s><s><think>ing<s>";
    check_ids("gpt-2", (tokenizer_input){text}, IDS(BOS, BOS, THINKING, BOS));
    check_ids("gpt-2", (tokenizer_input){text, .literal = &(byte_range){3, 16}, 1},
              IDS(BOS, '<', 's', '>', THINK, 'i', 'n', 'g', BOS));
    // One that a message only finishes is text too, and an empty message hides nothing.
    check_ids("gpt-2", (tokenizer_input){"<s><s>", .literal = (byte_range[]){{2, 3}, {4, 4}}, 2},
              IDS('<', 's', '>', BOS));
}

static void there_is_one_bos_whether_or_not_the_text_has_it(void **state) {
    (void)state;
    check_ids("llama-bpe", (tokenizer_input){"b", .add_bos = true}, IDS(BOS, 'b'));
    check_ids("llama-bpe", (tokenizer_input){"<s>b", .add_bos = true}, IDS(BOS, 'b'));
    check_ids("qwen2", (tokenizer_input){"b", .add_bos = true}, IDS('b'));
}

static void only_qwen_composes_accents(void **state) {
    (void)state;
    check_ids("qwen2", (tokenizer_input){"e\xcc\x81"}, IDS(E_ACUTE));
    check_ids("gpt-2", (tokenizer_input){"e\xcc\x81"}, IDS('e', 0xcc, 0x81));
}

static void check_offsets(const char *pre, const char *text, const byte_range *expected, size_t count) {
    hone_tokenizer *tokenizer = small_tokenizer(pre);
    token_list ids = {0};
    range_list offsets = {0};
    assert_ok(tokenizer_encode(tokenizer, &(tokenizer_input){text, strlen(text), .add_bos = true}, &ids,
                               &offsets, &error));
    assert_int_equal(offsets.count, count);
    assert_memory_equal(offsets.items, expected, count * sizeof *expected);
    free(ids.items);
    free(offsets.items);
    hone_tokenizer_free(tokenizer);
}

static void offsets_point_into_the_text_as_it_was_given(void **state) {
    (void)state;
    check_offsets("qwen2", "<s>be\xcc\x81 a", (byte_range[]){{0, 3}, {3, 4}, {4, 7}, {7, 9}}, 4);
    check_offsets(NULL, "b" SPACE_MARK "a<s>a",
                  (byte_range[]){{0, 0}, {0, 0}, {0, 1}, {1, 5}, {5, 8}, {8, 9}}, 6);
}

static text_buffer random_text(size_t count, uint64_t seed) {
    static const char *const parts[] = {"a",       "aa",  " ",   "  ",       "\n",   "\r\n",     "'s",
                                        "'",       "1",   "234", ".",        "字",   "。",       "<s>",
                                        "<think>", "ing", "e",   "\xcc\x81", "\xff", "\xe2\x96", "B"};
    random_stream random = {seed};
    text_buffer text = {0};
    for (size_t i = 0; i < count; i++)
        assert_ok(text_printf(&text, &error, "%s", parts[random_next(&random) % COUNT_OF(parts)]));
    return text;
}

static void any_bytes_come_back_from_their_pieces(void **state) {
    (void)state;
    char text[20000];
    random_stream random = {1};
    for (size_t i = 0; i < sizeof text; i++)
        text[i] = (char)random_next(&random);
    for (size_t kind = 0; kind < COUNT_OF(every_kind); kind++) {
        hone_tokenizer *tokenizer = small_tokenizer(every_kind[kind]);
        token_list ids = {0};
        range_list offsets = {0};
        assert_ok(tokenizer_encode(tokenizer, &(tokenizer_input){text, sizeof text, .continues = true}, &ids,
                                   &offsets, &error));
        size_t done = 0;
        for (size_t i = 0; i < ids.count; done = offsets.items[i++].end) {
            size_t length;
            const char *piece = tokenizer_piece(tokenizer, ids.items[i], &length);
            assert_int_equal(offsets.items[i].begin, done);
            if (!every_kind[kind] || strcmp(every_kind[kind], "qwen2") != 0) // which normalises
                assert_memory_equal(piece, text + done, length);
        }
        assert_int_equal(done, sizeof text);
        free(ids.items);
        free(offsets.items);
        hone_tokenizer_free(tokenizer);
    }
}

static void huge_words_take_no_quadratic_time(void **state) {
    (void)state;
    enum { LENGTH = 400000 }; // whose square is minutes
    static const char *const units[] = {"aa", "  ", "\xcc\x81", "BB", "<<", " \n"};
    char *text = malloc(LENGTH);
    assert_non_null(text);
    for (size_t kind = 0; kind < COUNT_OF(every_kind); kind++) {
        hone_tokenizer *tokenizer = small_tokenizer(every_kind[kind]);
        for (size_t unit = 0; unit < COUNT_OF(units); unit++) {
            for (size_t i = 0; i < LENGTH; i++)
                text[i] = units[unit][i % 2];
            size_t count = 0;
            double began = clock_seconds();
            free(hone_tokenize(tokenizer, text, LENGTH, false, &count, &error));
            assert_in_range(count, LENGTH / 4, LENGTH + 1);
            assert_true(clock_seconds() - began < 10);
        }
        hone_tokenizer_free(tokenizer);
    }
    free(text);
}

static void the_parts_of_a_cut_text_give_the_ids_of_the_whole(void **state) {
    (void)state;
    text_buffer text = random_text(20000, 2);
    for (size_t kind = 0; kind < COUNT_OF(every_kind); kind++) {
        hone_tokenizer *tokenizer = small_tokenizer(every_kind[kind]);
        token_list whole = {0};
        token_list parts = {0};
        assert_ok(
            tokenizer_encode(tokenizer, &(tokenizer_input){text.items, text.count}, &whole, NULL, &error));
        for (size_t done = 0, length; done < text.count; done += length) {
            length = text.count - done > 500 ? tokenizer_cut(tokenizer, text.items + done, 500)
                                             : text.count - done;
            assert_true(length > 0);
            tokenizer_input part = {text.items + done, length, .continues = done > 0};
            assert_ok(tokenizer_encode(tokenizer, &part, &parts, NULL, &error));
        }
        assert_int_equal(parts.count, whole.count);
        assert_memory_equal(parts.items, whole.items, whole.count * sizeof *whole.items);
        free(whole.items);
        free(parts.items);
        hone_tokenizer_free(tokenizer);
    }
    free(text.items);
}

typedef struct shared_job {
    hone_tokenizer *tokenizer;
    text_buffer text;
    int32_t *ids[16];
    size_t counts[16];
} shared_job;

static void encode_again(void *user, size_t index, int worker) {
    (void)worker;
    shared_job *job = user;
    hone_error failure;
    job->ids[index] =
        hone_tokenize(job->tokenizer, job->text.items, job->text.count, true, &job->counts[index], &failure);
}

static void threads_share_a_tokenizer(void **state) {
    (void)state;
    shared_job job = {small_tokenizer("qwen2"), random_text(20000, 3)};
    encode_again(&job, 0, 0);
    int32_t *alone = job.ids[0];
    size_t count = job.counts[0];
    parallel_for(4, COUNT_OF(job.ids), encode_again, &job);
    for (size_t i = 0; i < COUNT_OF(job.ids); i++) {
        assert_int_equal(job.counts[i], count);
        assert_memory_equal(job.ids[i], alone, count * sizeof *alone);
        free(job.ids[i]);
    }
    free(alone);
    free(job.text.items);
    hone_tokenizer_free(job.tokenizer);
}

static void a_stream_holds_whole_characters_only(void **state) {
    (void)state;
    static const struct {
        int32_t id;
        const char *text;
    } steps[] = {{BOS, ""},        {SPACE_A, "a"},     {SPACE_A, " a"}, {0xe5, ""},
                 {0xad, ""},       {0x97, "字"},       {0xe5, ""},      {'b', "\uFFFDb"},
                 {0x80, "\uFFFD"}, {THINK, "<think>"}, {9999, ""},      {0xed, ""},
                 {0xa0, ""},       {0x80, "\uFFFD"},   {0xf0, ""},      {NO_TOKEN, "\uFFFD"}};
    hone_tokenizer *tokenizer = small_tokenizer(NULL);
    tokenizer_decoder decoder = {.at_start = true};
    text_buffer text = {0};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        text.count = 0;
        assert_ok(tokenizer_decode(tokenizer, &decoder, steps[i].id, &text, &error));
        assert_string_equal(text.items, steps[i].text);
    }
    free(text.items);
    hone_tokenizer_free(tokenizer);
}

static void a_turn_marker_ends_an_answer_though_it_is_not_eos(void **state) {
    (void)state;
    hone_tokenizer *tokenizer = small_tokenizer("gpt-2");
    assert_int_equal(tokenizer_find(tokenizer, "<|im_end|>"), END);
    assert_int_equal(tokenizer_find(tokenizer, " a"), SPACE_A);
    assert_int_equal(tokenizer_find(tokenizer, "<think>i"), NO_TOKEN);
    for (int32_t id = -1; id <= TOKEN_COUNT; id++)
        assert_int_equal(tokenizer_is_end(tokenizer, id), id == END || id == BOS);
    hone_tokenizer_free(tokenizer);
}

static void a_pre_tokenizer_is_never_guessed(void **state) {
    (void)state;
    static const char *const names[] = {"", "default", "klingon"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        metadata keys = small_keys(names[i]);
        assert_fails(tokenizer_new(&keys, NULL, &error), "--override-kv tokenizer.ggml.pre=str:");
        metadata_clear(&keys);
    }
}

static void damaged_keys_are_refused(void **state) {
    (void)state;
    metadata keys = small_keys("");
    set_texts(&keys, KEY_PATTERNS, (const char *[]){"(a"}, 1);
    assert_fails(tokenizer_new(&keys, NULL, &error), "split pattern");
    assert_ok(metadata_set_array(&keys, KEY_KINDS, METADATA_I32, (int32_t[]){1}, 1, &error));
    assert_fails(tokenizer_new(&keys, NULL, &error), KEY_KINDS);
    metadata_remove(&keys, KEY_TOKENS);
    assert_fails(tokenizer_new(&keys, NULL, &error), KEY_TOKENS);
    metadata_clear(&keys);
}

static void a_pattern_that_backtracks_without_end_is_stopped(void **state) {
    (void)state;
    metadata keys = small_keys("");
    set_texts(&keys, KEY_PATTERNS, (const char *[]){"(a|aa)+$"}, 1);
    hone_tokenizer *tokenizer = tokenizer_new(&keys, NULL, &error);
    assert_ok(tokenizer);
    char text[100];
    memset(text, 'a', sizeof text);
    text[99] = 'b';
    size_t count;
    assert_fails(hone_tokenize(tokenizer, text, sizeof text, false, &count, &error), "split pattern");
    hone_tokenizer_free(tokenizer);
    metadata_clear(&keys);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(merges_go_by_rank_and_then_from_the_left),
        cmocka_unit_test(sentencepiece_falls_back_on_bytes),
        cmocka_unit_test(control_tokens_stay_text_in_literal_ranges),
        cmocka_unit_test(there_is_one_bos_whether_or_not_the_text_has_it),
        cmocka_unit_test(only_qwen_composes_accents),
        cmocka_unit_test(offsets_point_into_the_text_as_it_was_given),
        cmocka_unit_test(any_bytes_come_back_from_their_pieces),
        cmocka_unit_test(huge_words_take_no_quadratic_time),
        cmocka_unit_test(the_parts_of_a_cut_text_give_the_ids_of_the_whole),
        cmocka_unit_test(threads_share_a_tokenizer),
        cmocka_unit_test(a_stream_holds_whole_characters_only),
        cmocka_unit_test(a_turn_marker_ends_an_answer_though_it_is_not_eos),
        cmocka_unit_test(a_pre_tokenizer_is_never_guessed),
        cmocka_unit_test(damaged_keys_are_refused),
        cmocka_unit_test(a_pattern_that_backtracks_without_end_is_stopped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
