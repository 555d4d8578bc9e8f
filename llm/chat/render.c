// A conversation as a template's variables, and the template's output as ids.
#include "llm/chat/format.h"

#include "llm/base/json.h"

typedef struct binding {
    const chat_format *format;
    const chat_conversation *conversation;
    size_t count;
    bool prompt;
    LIST(cJSON *) parsed; // tool calls' arguments, which the run borrows
} binding;

static bool has_tools(const chat_conversation *conversation) {
    return conversation->tools && conversation->tools->child;
}

const char *chat_reasoning(const cJSON *message) {
    return json_string(message, "reasoning_content",
                       json_string(message, "reasoning", json_string(message, "thinking", NULL)));
}

static jinja_value *member(jinja_run *run, jinja_value object, const char *key) {
    return object.kind == JINJA_DICT ? jinja_get(run, object.dict, jinja_word(key)) : NULL;
}

static jinja_value string_from(const char *string, chat_origin origin) {
    jinja_value value = jinja_word(string);
    value.text.origin = origin;
    return value;
}

// OpenAI's format holds arguments as JSON text, which templates would quote a second time.
static void parse_arguments(jinja_run *run, binding *job, jinja_value call) {
    jinja_value *function = member(run, call, "function");
    jinja_value *arguments = member(run, function ? *function : call, "arguments");
    if (!arguments || arguments->kind != JINJA_STRING)
        return;
    jinja_text text = arguments->text;
    if (!LIST_RESERVE(&job->parsed, job->parsed.count + 1, run->error))
        jinja_fail(run, "out of memory");
    cJSON *json = job->parsed.items[job->parsed.count++] = cJSON_ParseWithOpts(text.bytes, NULL, true);
    if (cJSON_IsObject(json) && chat_keep_numbers(json, text.bytes, text.length, run->error))
        *arguments = jinja_from_json(run, json, text.origin);
}

// Templates build control tokens such as <|user|> out of a role, so a known role counts as their own text.
static void trust_role(jinja_value *role) {
    static const char *const roles[] = {"user", "assistant", "system", "tool", "developer"};
    for (size_t i = 0; role && role->kind == JINJA_STRING && i < COUNT_OF(roles); i++)
        if (jinja_is(role->text, roles[i]))
            role->text.origin = ORIGIN_TEMPLATE;
}

// Tables give every row every column. A template would take a null or empty "tool_calls" for calls.
static void drop_empty_members(jinja_dict *message) {
    size_t kept = 0;
    for (size_t i = 0; i < message->count; i++) {
        jinja_value value = message->items[i].value;
        if (value.kind != JINJA_NONE && (value.kind != JINJA_LIST || value.list.count))
            message->items[kept++] = message->items[i];
    }
    message->count = kept;
}

static jinja_value message_value(jinja_run *run, binding *job, const cJSON *json, bool is_answer) {
    jinja_value message = jinja_from_json(run, json, is_answer ? ORIGIN_CONTENT : ORIGIN_CONTEXT);
    if (message.kind != JINJA_DICT)
        jinja_reject(run, message, "a message with a role and content");
    drop_empty_members(message.dict);
    trust_role(member(run, message, "role"));
    if (!member(run, message, "content"))
        jinja_set(run, message.dict, jinja_word("content"), jinja_word(""));

    const char *reasoning = chat_reasoning(json);
    if (reasoning) {
        jinja_value value = string_from(reasoning, is_answer ? ORIGIN_REASONING : ORIGIN_CONTEXT);
        jinja_set(run, message.dict, jinja_word("reasoning_content"), value);
        jinja_set(run, message.dict, jinja_word("thinking"), value);
    }
    jinja_value *calls = member(run, message, "tool_calls");
    if (calls && is_answer)
        *calls = jinja_from_json(run, json_member(json, "tool_calls"), ORIGIN_TOOL_CALLS);
    for (size_t i = 0; calls && calls->kind == JINJA_LIST && i < calls->list.count; i++)
        parse_arguments(run, job, calls->list.items[i]);
    return message;
}

static void bind_special_tokens(jinja_run *run, jinja_dict *variables, const hone_tokenizer *tokenizer) {
    const tokenizer_info *info = tokenizer_describe(tokenizer);
    const struct {
        const char *name;
        int32_t id;
    } tokens[] = {{"bos_token", info->bos},
                  {"eos_token", info->eos},
                  {"pad_token", info->pad},
                  {"unk_token", info->unknown}};
    for (size_t i = 0; i < COUNT_OF(tokens); i++)
        jinja_set(run, variables, jinja_word(tokens[i].name),
                  jinja_word(tokenizer_piece(tokenizer, tokens[i].id, NULL)));
}

static void bind_members(jinja_run *run, jinja_dict *variables, const cJSON *object, chat_origin origin) {
    for (const cJSON *item = cJSON_IsObject(object) ? object->child : NULL; item; item = item->next)
        jinja_set(run, variables, jinja_word(item->string), jinja_from_json(run, item, origin));
}

static void bind_conversation(jinja_run *run, jinja_dict *variables, void *user) {
    binding *job = user;
    const chat_conversation *conversation = job->conversation;
    bind_special_tokens(run, variables, job->format->tokenizer);
    jinja_set(run, variables, jinja_word("documents"), jinja_none());
    jinja_set(run, variables, jinja_word("tools"),
              jinja_from_json(run, has_tools(conversation) ? conversation->tools : NULL, ORIGIN_TOOLS));
    bind_members(run, variables, job->format->variables, ORIGIN_TEMPLATE);
    bind_members(run, variables, conversation->variables, ORIGIN_CONTEXT);

    jinja_list messages = {0};
    for (const cJSON *json = conversation->messages->child; json && messages.count < job->count;
         json = json->next)
        jinja_push(run, &messages,
                   message_value(run, job, json, !job->prompt && messages.count + 1 == job->count));
    jinja_set(run, variables, jinja_word("messages"), jinja_sequence(JINJA_LIST, messages));
    jinja_set(run, variables, jinja_word("add_generation_prompt"), jinja_boolean(job->prompt));
}

bool chat_render(const chat_format *format, const chat_conversation *conversation, size_t count, bool prompt,
                 jinja_output *output, hone_error *error) {
    binding job = {format, conversation, count, prompt};
    const jinja_template *compiled =
        has_tools(conversation) && format->with_tools ? format->with_tools : format->plain;
    bool ok = jinja_render(compiled, bind_conversation, &job, output, error) ||
              HONE_FAIL(error, error->status, "%s: %s", format->name, error->message);
    for (size_t i = 0; i < job.parsed.count; i++)
        cJSON_Delete(job.parsed.items[i]);
    free(job.parsed.items);
    return ok;
}

bool chat_encode(const chat_format *format, const jinja_output *output, size_t begin, bool continues,
                 token_list *ids, range_list *offsets, hone_error *error) {
    const char *origins = output->origins.items + begin;
    size_t length = output->text.count - begin;
    range_list literal = {0};
    bool ok = true;
    // ORIGIN_TEMPLATE is a NUL, as is the byte after the last origin.
    for (size_t at = 0; ok && at < length; at++) {
        byte_range range = {at, at + strlen(origins + at)};
        ok = range.end == at || LIST_PUSH(&literal, range, error);
        at = range.end;
    }
    tokenizer_input input = {
        output->text.items + begin, length, literal.items, literal.count, .add_bos = !begin,
        .continues = continues};
    ok = ok && tokenizer_encode(format->tokenizer, &input, ids, offsets, error);
    free(literal.items);
    return ok;
}

bool chat_prompt(const chat_format *format, const chat_conversation *conversation, token_list *ids,
                 hone_error *error) {
    jinja_output output = {0};
    bool ok = chat_render(format, conversation, SIZE_MAX, true, &output, error) &&
              chat_encode(format, &output, 0, false, ids, NULL, error);
    jinja_output_free(&output);
    return ok;
}
