#include "llm/chat/answer.h"

#include "llm/base/json.h"

size_t chat_after_origin(const jinja_output *output, size_t end, chat_origin least) {
    while (end && (chat_origin)output->origins.items[end - 1] < least)
        end--;
    return end;
}

static bool has_words(const char *text) {
    return text && text[strspn(text, " \t\r\n")];
}

static bool has_items(const cJSON *array) {
    return array && array->child;
}

static bool check_nothing_is_lost(const chat_format *format, const chat_conversation *conversation,
                                  const cJSON *answer, const jinja_output *output, hone_error *error) {
    bool calls = has_items(json_member(answer, "tool_calls"));
    const struct {
        bool given;
        chat_origin origin;
        const char *name;
    } parts[] = {
        {has_items(conversation->tools), ORIGIN_TOOLS, "the tools"},
        {calls, ORIGIN_TOOL_CALLS, "tool calls"},
        {has_words(chat_reasoning(answer)), ORIGIN_REASONING, "an answer's reasoning"},
        // Many templates have no place for remarks beside a tool call.
        {!calls && has_words(json_string(answer, "content", NULL)), ORIGIN_CONTENT, "an answer's content"},
    };
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i].given && !memchr(output->origins.items, (int)parts[i].origin, output->origins.count))
            return HONE_FAIL(error, HONE_INVALID,
                             "%s leaves out %s; change the data, or choose another with --chat-template",
                             format->name, parts[i].name);
    return true;
}

// Some templates write earlier turns differently once an answer follows: Mistral's drops the system prompt.
// The answer then starts after the template text that ends the prompt, and is joined to the true prompt.
static bool join_to_prompt(const chat_format *format, const jinja_output *prompt, jinja_output *answered,
                           hone_error *error) {
    size_t first = 0;
    while (first < answered->origins.count && answered->origins.items[first] < ORIGIN_CONTENT)
        first++;
    size_t opening = chat_after_origin(prompt, prompt->text.count, ORIGIN_CONTEXT);
    size_t found = chat_after_origin(answered, first, ORIGIN_CONTEXT), length = prompt->text.count - opening;
    if (strncmp(prompt->text.items + opening, answered->text.items + found, length) != 0)
        return HONE_FAIL(
            error, HONE_INVALID,
            "%s ends a prompt with \"%.200s\" but writes an answer as \"%.200s\", so that answer could "
            "never be generated; see --template-var and --chat-template",
            format->name, prompt->text.items + opening, answered->text.items + found);

    size_t begin = found + length, rest = answered->text.count - begin;
    jinja_output joined = {0};
    bool ok = text_append(&joined.text, prompt->text.items, prompt->text.count, error) &&
              text_append(&joined.text, answered->text.items + begin, rest, error) &&
              text_append(&joined.origins, prompt->origins.items, prompt->origins.count, error) &&
              text_append(&joined.origins, answered->origins.items + begin, rest, error);
    jinja_output_free(answered);
    *answered = joined;
    return ok;
}

// A closing that has no control token would be printed before the model stops, so it is not taught.
static void drop_plain_closing(const chat_format *format, chat_exchange *exchange) {
    jinja_output *answered = &exchange->answered;
    size_t length = strlen(format->closing), end = answered->text.count - length;
    if (format->end_token != NO_TOKEN || answered->text.count < exchange->prompt.text.count + length ||
        strcmp(answered->text.items + end, format->closing) != 0)
        return;
    answered->text.count = answered->origins.count = end;
    answered->text.items[end] = answered->origins.items[end] = 0;
}

bool chat_render_exchange(const chat_format *format, const chat_conversation *conversation,
                          const cJSON *answer, size_t index, chat_exchange *exchange, hone_error *error) {
    jinja_output *prompt = &exchange->prompt, *answered = &exchange->answered;
    if (!chat_render(format, conversation, index, true, prompt, error) ||
        !chat_render(format, conversation, index + 1, false, answered, error) ||
        !check_nothing_is_lost(format, conversation, answer, answered, error))
        return false;
    bool follows = answered->text.count >= prompt->text.count &&
                   !memcmp(prompt->text.items, answered->text.items, prompt->text.count);
    if (!follows && !join_to_prompt(format, prompt, answered, error))
        return false;
    drop_plain_closing(format, exchange);
    return true;
}

void chat_exchange_free(chat_exchange *exchange) {
    jinja_output_free(&exchange->prompt);
    jinja_output_free(&exchange->answered);
}
