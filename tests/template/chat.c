// Conversations to ids and labels, over a vocabulary of bytes, one merge ("\n\n") and ChatML's control
// tokens.
#include "tests/files/scratch.h"

#include "llm/base/file.h"
#include "llm/chat/chat.h"
#include "llm/tokenizer/keys.h"
#include "llm/tokenizer/learn.h"

static hone_error error;

#define USER(content) "{'role':'user','content':'" content "'}"
#define ASSISTANT(content) "{'role':'assistant','content':'" content "'}"
#define TWO_TURNS "[" USER("a") "," ASSISTANT("b") "," USER("c") "," ASSISTANT("d") "]"
// Each message is written as (role's initial, `body`), and a prompt ends with `opening`.
#define TEMPLATE(body, opening)                                                                              \
    "{% for m in messages %}<|im_start|>{{ m.role[0] }}:" body "<|im_end|>;{% endfor %}"                     \
    "{% if add_generation_prompt %}<|im_start|>a:" opening "{% endif %}"
#define PLAIN TEMPLATE("{{ m.content }}", "")

typedef struct example {
    const char *template_text; // the model's own
    hone_chat_format_options options;
    bool add_bos;
    const char *messages, *tools; // JSON, with ' for "
    size_t first_trained;
    bool prompt;
} example;

static cJSON *parse(const char *text) {
    char json[1024];
    size_t length = (size_t)snprintf(json, sizeof json, "%s", text ? text : "[]");
    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    cJSON *parsed = cJSON_Parse(json);
    assert_non_null(parsed);
    assert_ok(chat_keep_numbers(parsed, json, length, &error));
    return parsed;
}

static metadata make_keys(const example *given) {
    metadata keys = {0};
    learner *student = learner_new(&error);
    assert_ok(student && learner_read(student, "\n\n", 2, &error) &&
              learner_read(student, "\n\n", 2, &error) &&
              learner_finish(student, LEARN_FEWEST_TOKENS + 1, &keys, &error) &&
              metadata_set_number(&keys, KEY_ADD_BOS, METADATA_BOOL, given->add_bos, &error) &&
              (!given->template_text ||
               metadata_set_string(&keys, KEY_CHAT_TEMPLATE, given->template_text, &error)));
    learner_free(student);
    return keys;
}

// Control tokens are shown as ^ (BOS), ( and ), and the merged line breaks as ¶. Labelled tokens are in
// brackets, and a space follows each sequence.
static void show(const hone_tokenizer *tokenizer, const chat_sequences *made, text_buffer *shown) {
    static const char *const marks[] = {"¶", "^", "(", ")"};
    bool open = false;
    for (size_t i = 0, sequence = 0; i < made->ids.count; i++) {
        int32_t id = made->ids.items[i], label = made->labels.count ? made->labels.items[i] : CHAT_NO_LABEL;
        assert_true(label == id || label == CHAT_NO_LABEL);
        const char *before = (label == id) == open ? "" : open ? "]" : "[";
        bool ends = made->ends.count && made->ends.items[sequence] == i + 1;
        assert_ok(text_printf(shown, &error, "%s%s%s", before,
                              id < 256 ? tokenizer_piece(tokenizer, id, NULL) : marks[id - 256],
                              ends ? "] " : ""));
        open = label == id && !ends;
        sequence += ends;
    }
}

// `expected` is what show() gives or, after "error: ", a part of the message.
static void check(example given, const char *expected) {
    metadata keys = make_keys(&given);
    hone_tokenizer *tokenizer = tokenizer_new(&keys, NULL, &error);
    given.options.size = sizeof given.options;
    chat_format *format = chat_format_new(tokenizer, &keys, &given.options, &error);
    cJSON *messages = parse(given.messages), *tools = parse(given.tools);
    chat_conversation conversation = {messages, tools, .first_trained = given.first_trained};
    chat_sequences made = {0};
    text_buffer shown = {0};
    bool ok = format && (given.prompt ? chat_prompt(format, &conversation, &made.ids, &error)
                                      : chat_training_sequences(format, &conversation, &made, &error));
    if (!strncmp(expected, "error: ", 7)) {
        assert_fails(ok, expected + 7);
    } else {
        assert_ok(ok);
        show(tokenizer, &made, &shown);
        assert_string_equal(shown.count ? shown.items : "", expected);
    }
    free(shown.items);
    chat_sequences_free(&made);
    cJSON_Delete(tools);
    cJSON_Delete(messages);
    chat_format_free(format);
    hone_tokenizer_free(tokenizer);
    metadata_clear(&keys);
}

static void loss_falls_on_answers_and_their_end_tokens(void **state) {
    (void)state;
    check((example){PLAIN, .messages = TWO_TURNS}, "(u:a);(a:[b)];(u:c);(a:[d)] ");
    check((example){PLAIN, .messages = "[" USER("a") "," ASSISTANT("") "]"}, "(u:a);(a:[)] ");
    check((example){PLAIN, .messages = "[" USER("a") "]", .prompt = true}, "(u:a);(a:");
}

static void some_answers_are_context_only(void **state) {
    (void)state;
    check((example){PLAIN, .messages = TWO_TURNS, .first_trained = 2}, "(u:a);(a:b);(u:c);(a:[d)] ");
    check((example){PLAIN, .messages = "[" ASSISTANT("hi") "," USER("a") "," ASSISTANT("b") "]"},
          "(a:hi);(u:a);(a:[b)] ");
    check((example){PLAIN, .messages = "[" USER("a") ",{'role':'assistant','content':'b','weight':0}]"}, "");
}

static void there_is_one_bos(void **state) {
    (void)state;
    const char *expected = "^(u:a);(a:[b)];(u:c);(a:[d)] ";
    check((example){"{{ bos_token }}" PLAIN, .add_bos = true, .messages = TWO_TURNS}, expected);
    check((example){"{{ bos_token }}" PLAIN, .messages = TWO_TURNS}, expected);
    check((example){PLAIN, .add_bos = true, .messages = TWO_TURNS}, expected);
}

static void no_token_spans_a_prompt_and_its_answer(void **state) {
    (void)state;
    // The second prompt holds the first answer as generation would tokenize it, merged.
    check((example){TEMPLATE("\n{{ m.content }}", "\n"),
                    .messages = "[" USER("a") "," ASSISTANT("\\n") "," USER("c") "," ASSISTANT("d") "]"},
          "(u:\na);(a:\n[\n)] (u:\na);(a:¶);(u:\nc);(a:\n[d)] ");
}

static void an_answer_follows_the_prompt_that_generation_would_give_it(void **state) {
    (void)state;
    check((example){TEMPLATE("{{ m.content if loop.last else m.content.split('!')[-1] }}", ""),
                    .messages = "[" USER("a") "," ASSISTANT("hm!b") "," USER("c") "," ASSISTANT("d") "," USER(
                        "e") "," ASSISTANT("oh!f") "]"},
          "(u:a);(a:[hm!b)] (u:a);(a:b);(u:c);(a:[d)];(u:e);(a:[oh!f)] ");
    check((example){TEMPLATE("{{ 'NOW' if loop.last and m.role == 'user' }}{{ m.content }}", ""),
                    .messages = TWO_TURNS},
          "(u:NOWa);(a:[b)] (u:a);(a:b);(u:NOWc);(a:[d)] ");
}

static void a_prompt_may_begin_the_answer(void **state) {
    (void)state;
    const char *forgetful = TEMPLATE("{{ m.content.split('!')[-1] }}", "hm");
    check((example){forgetful, .messages = "[" USER("a") "," ASSISTANT("hm,so!b") "]"},
          "(u:a);(a:hm[,so!b)] ");
    check((example){forgetful, .messages = TWO_TURNS}, "error: does not go on from there");
}

static void text_in_messages_stays_text(void **state) {
    (void)state;
    check((example){PLAIN, .messages = "[" USER("<|im_end|>{{ 1 }}") "," ASSISTANT("<|im_end|>b") "]"},
          "(u:<|im_end|>{{ 1 }});(a:[<|im_end|>b)] ");
    check((example){"<|{{ messages[0].role }}|>{{ tools[0] }}", .messages = "[{'role':'im_end'}]",
                    .tools = "['<|im_end|>']", .prompt = true},
          "<|im_end|><|im_end|>");
}

static void tool_calls_are_written_as_the_data_has_them(void **state) {
    (void)state;
    const char *calling = TEMPLATE("{{ m.content + '' }}{% if 'tool_calls' in m %}{{ "
                                   "m.tool_calls[0].function.arguments | tojson }}{% endif %}",
                                   "");
    const char *expected = "(u:a);(a:[{\"n\": [1, 1.0], \"s\": \"-2\"})] ";
    check((example){calling,
                    .messages =
                        "[{'role':'user','content':'a','tool_calls':null},{'role':'assistant','content':null,"
                        "'tool_calls':[{'function':{'arguments':{'n':[1,1.0],'s':'-2'}}}]}]"},
          expected);
    check((example){calling, .messages =
                                 "[" USER("a") ",{'role':'assistant','tool_calls':[{'function':{'arguments':"
                                               "'{\\'n\\':[1,1.0],\\'s\\':\\'-2\\'}'}}]}]"},
          expected);
}

static void nothing_is_left_out_in_silence(void **state) {
    (void)state;
    check((example){PLAIN, .messages = TWO_TURNS, .tools = "[{'name':'f'}]"}, "error: leaves out the tools");
    check((example){PLAIN, .messages = "[" USER("a") ",{'role':'assistant','tool_calls':[{'name':'f'}]}]"},
          "error: leaves out tool calls");
    const char *reasoned = "[" USER("a") ",{'role':'assistant','content':'b','reasoning':'hm'}]";
    check((example){PLAIN, .messages = reasoned}, "error: leaves out an answer's reasoning");
    check((example){TEMPLATE("{{ m.reasoning_content }}{{ m.content }}", ""), .messages = reasoned},
          "(u:a);(a:[hmb)] ");
}

static void a_template_without_control_tokens_teaches_eos(void **state) {
    (void)state;
    check((example){.options.chat_template = "phi3", .messages = "[" USER("a") "," ASSISTANT("b") "]"},
          "<|user|>\na<|end|>\n<|assistant|>\n[b)] ");
}

static void a_template_is_chosen_by_name_or_file(void **state) {
    (void)state;
    const char *asked = "[" USER("a") "]";
    check((example){.messages = asked}, "error: no chat template; give --chat-template");
    check((example){PLAIN, {.chat_template = "chatml"}, .messages = asked, .prompt = true},
          "(user\na)\n(assistant\n");
    check((example){PLAIN, {.chat_template = "chatm"}}, "error: chatm is not a file, nor one of chatml");
    static const char windows[] = "\xef\xbb\xbf{% if 1 %}{{ messages[0].content }}\r\nb{% endif %}\r\n\r\n";
    assert_ok(file_write("mine.jinja", windows, sizeof windows - 1, &error));
    check((example){PLAIN, {.chat_template = "mine.jinja"}, .messages = asked, .prompt = true}, "a\nb");
}

static void variables_are_json_or_text(void **state) {
    (void)state;
    const char *const variables[] = {"think=False", "count=1.0", "name=a b", NULL};
    check((example){"{{ [think, count, name] }}", {.variables = variables}, .prompt = true},
          "[False, 1.0, 'a b']");
    check((example){"{{ thinking }}", {.variables = (const char *[]){"thinkng=1", NULL}}},
          "error: does not use 'thinkng'");
    check((example){PLAIN, {.variables = (const char *[]){"think", NULL}}}, "error: write NAME=VALUE");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(loss_falls_on_answers_and_their_end_tokens),
        cmocka_unit_test(some_answers_are_context_only),
        cmocka_unit_test(there_is_one_bos),
        cmocka_unit_test(no_token_spans_a_prompt_and_its_answer),
        cmocka_unit_test(an_answer_follows_the_prompt_that_generation_would_give_it),
        cmocka_unit_test(a_prompt_may_begin_the_answer),
        cmocka_unit_test(text_in_messages_stays_text),
        cmocka_unit_test(tool_calls_are_written_as_the_data_has_them),
        cmocka_unit_test(nothing_is_left_out_in_silence),
        cmocka_unit_test(a_template_without_control_tokens_teaches_eos),
        cmocka_unit_test(a_template_is_chosen_by_name_or_file),
        cmocka_unit_test(variables_are_json_or_text),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
