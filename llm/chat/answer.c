#include "llm/chat/answer.h"

#include "llm/base/json.h"

size_t chat_after_origin(const jinja_output *output, size_t end, chat_origin least) {
    while (end && (chat_origin)output->origins.items[end - 1] < least)
        end--;
    return end;
}

static bool has_words(const char *text) {
    return text && text[strspn(text, CHAT_SPACES)];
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

// Moves past as much of `wanted` as stands at *text, give or take white space, and returns the rest.
static const char *match_loosely(const char **text, const char *wanted) {
    for (; *wanted; wanted++) {
        const char *next = strchr(CHAT_SPACES, *wanted) ? *text : *text + strspn(*text, CHAT_SPACES);
        if (*next == *wanted)
            *text = next + 1;
        else if (!strchr(CHAT_SPACES, *wanted))
            break;
    }
    return wanted;
}

static bool append_from(jinja_output *to, const jinja_output *from, size_t begin, hone_error *error) {
    return text_append(&to->text, from->text.items + begin, from->text.count - begin, error) &&
           text_append(&to->origins, from->origins.items + begin, from->text.count - begin, error);
}

static bool append_content(jinja_output *to, const char *content, hone_error *error) {
    size_t length = strlen(content);
    if (!text_append(&to->text, content, length, error) || !text_append(&to->origins, content, length, error))
        return false;
    memset(to->origins.items + to->origins.count - length, ORIGIN_CONTENT, length);
    return true;
}

typedef struct excerpt {
    char text[160];
} excerpt;

// The beginning of a text, on one line.
static excerpt excerpt_of(const char *text) {
    excerpt shown = {""};
    for (size_t length = 0; *text && length + 2 < sizeof shown.text; text++) {
        if (*text == '\n')
            shown.text[length++] = '\\';
        shown.text[length++] = *text == '\n' ? 'n' : *text;
    }
    return shown;
}

// Some templates write earlier turns differently once an answer follows: Mistral's drops the system prompt.
// The answer then starts after the template text that ends the prompt, and is joined to the true prompt.
static bool join_to_prompt(const chat_format *format, const cJSON *answer, chat_exchange *exchange,
                           hone_error *error) {
    const jinja_output *prompt = &exchange->prompt, *answered = &exchange->answered;
    size_t first = 0;
    while (first < answered->origins.count && answered->origins.items[first] < ORIGIN_CONTENT)
        first++;
    const char *opening = prompt->text.items + chat_after_origin(prompt, prompt->text.count, ORIGIN_CONTEXT);
    const char *written = answered->text.items + chat_after_origin(answered, first, ORIGIN_CONTEXT),
               *rest = written;
    const char *unmatched = match_loosely(&rest, opening), *content = "";
    size_t begin = (size_t)(rest - answered->text.items);

    // DeepSeek-R1's prompt begins the answer with "<think>", and its template drops every answer's reasoning.
    // Content that begins in the same way is taken as it is.
    if (*unmatched && !has_items(json_member(answer, "tool_calls"))) {
        content = json_string(answer, "content", "");
        unmatched = match_loosely(&content, unmatched);
        begin = MAX(begin, chat_after_origin(answered, answered->text.count, ORIGIN_CONTENT));
    }
    if (*unmatched)
        return HONE_FAIL(error, HONE_INVALID,
                         "%s ends a prompt with \"%s\", and this answer, \"%s\", does not go on from there; "
                         "change the data, or see --template-var and --chat-template",
                         format->name, excerpt_of(opening).text, excerpt_of(written).text);

    jinja_output joined = {0};
    bool ok = append_from(&joined, prompt, 0, error) && append_content(&joined, content, error) &&
              append_from(&joined, answered, begin, error);
    jinja_output_free(&exchange->answered);
    exchange->answered = joined;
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
    if (!follows && !join_to_prompt(format, answer, exchange, error))
        return false;
    drop_plain_closing(format, exchange);
    return true;
}

void chat_exchange_free(chat_exchange *exchange) {
    jinja_output_free(&exchange->prompt);
    jinja_output_free(&exchange->answered);
}
