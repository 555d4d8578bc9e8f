// Choosing and compiling a template, and finding out how it ends an answer.
#include "llm/chat/format.h"

#include "llm/base/file.h"
#include "llm/chat/builtin.h"
#include <utf8proc.h>
#include <xxhash.h>

static hone_chat_format_options read_options(const hone_chat_format_options *options) {
    hone_chat_format_options copy;
    copy_sized(&copy, sizeof copy, options);
    return copy;
}

bool chat_format_exists(const metadata *keys, const hone_chat_format_options *options) {
    return read_options(options).chat_template || *metadata_string(keys, KEY_CHAT_TEMPLATE, "");
}

static bool is_text(const char *bytes, size_t size) {
    int32_t character;
    for (ptrdiff_t step; size; bytes += step, size -= (size_t)step)
        if ((step = utf8proc_iterate((const uint8_t *)bytes, (ptrdiff_t)size, &character)) < 0 || !character)
            return false;
    return true;
}

// Without what editors add unseen: a byte-order mark, and blank lines after the last statement, which would
// end up in every prompt.
static const char *tidy(char *text, size_t size) {
    while (size && strchr(CHAT_SPACES, text[size - 1]))
        size--;
    if (!size || (size >= 2 && !strncmp(text + size - 2, "%}", 2)))
        text[size] = 0;
    return strncmp(text, "\xef\xbb\xbf", 3) ? text : text + 3;
}

static char *read_template_file(const char *path, hone_error *error) {
    if (!file_exists(path)) {
        hone_error_set(error, HONE_INVALID,
                       "--chat-template %s is not a file, nor one of " CHAT_BUILTIN_NAMES, path);
        return NULL;
    }
    size_t size;
    char *text = file_read(path, &size, error), *source = NULL;
    const char *tidied = text && is_text(text, size) ? tidy(text, size) : NULL;
    if (text && !tidied)
        hone_error_set(error, HONE_INVALID, "the chat template %s is not UTF-8 text; save it as UTF-8", path);
    else if (text && file_has_suffix(path, ".json"))
        hone_error_set(error, HONE_INVALID,
                       "--chat-template takes a Jinja file; save the text of \"chat_template\" in %s as one",
                       path);
    else if (text && !*tidied)
        hone_error_set(error, HONE_INVALID, "the chat template %s is empty", path);
    else if (text)
        source = copy_string(tidied, error);
    free(text);
    return source;
}

static char *find_source(const metadata *keys, const char *chosen, hone_error *error) {
    const char *source =
        chosen ? chat_builtin_template(chosen) : metadata_string(keys, KEY_CHAT_TEMPLATE, "");
    if (!source)
        return read_template_file(chosen, error);
    if (*source)
        return copy_string(source, error);
    hone_error_set(
        error, HONE_INVALID,
        "the model has no chat template; give --chat-template a Jinja file or one of " CHAT_BUILTIN_NAMES);
    return NULL;
}

static void add_to_hash(chat_format *format, const char *text) {
    format->hash = XXH64(text, strlen(text), format->hash);
}

static jinja_template *compile(chat_format *format, const char *source, hone_error *error) {
    add_to_hash(format, source);
    jinja_template *compiled = jinja_compile(source, error);
    if (!compiled)
        hone_error_set(error, error->status, "%s: %s; --chat-template chooses another", format->name,
                       error->message);
    return compiled;
}

// JSON, or else text. Python's spellings are taken too, because as text "False" would be true.
static cJSON *parse_variable(const char *text, hone_error *error) {
    static const char *const spellings[][2] = {{"True", "true"}, {"False", "false"}, {"None", "null"}};
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (!strcmp(text, spellings[i][0]))
            text = spellings[i][1];
    cJSON *value = cJSON_ParseWithOpts(text, NULL, true);
    if (!value)
        return cJSON_CreateString(text);
    if (chat_keep_numbers(value, text, strlen(text), error))
        return value;
    cJSON_Delete(value);
    return NULL;
}

// Begins the source with a line that makes the value a default, in whichever program runs the template.
// JSON is Jinja too, once null has a meaning.
static bool save_variable(chat_format *format, const cJSON *value, const char *text, hone_error *error) {
    bool as_typed = !cJSON_IsString(value) && !cJSON_IsBool(value); // for the spelling of numbers
    char *printed = cJSON_PrintUnformatted(value);
    char *source =
        printed ? format_string(error, "%s{%% if %s is not defined %%}{%% set %s = %s %%}{%% endif %%}\n%s",
                                strstr(printed, "null") ? "{% set null = none %}" : "", value->string,
                                value->string, as_typed ? text : printed, format->source)
                : NULL;
    cJSON_free(printed);
    if (!source)
        return out_of_memory(error);
    free(format->source);
    format->source = source;
    jinja_template *compiled = jinja_compile(source, error);
    bool valid = compiled;
    jinja_free(compiled);
    return valid || HONE_FAIL(error, error->status, "--template-var %s=%s cannot be written in Jinja",
                              value->string, text);
}

static bool add_variable(chat_format *format, const char *assignment, hone_error *error) {
    const char *equals = strchr(assignment, '=');
    if (!equals || equals == assignment)
        return HONE_FAIL(error, HONE_INVALID,
                         "--template-var %s: write NAME=VALUE, such as enable_thinking=false", assignment);
    add_to_hash(format, assignment);
    char *name = strndup(assignment, (size_t)(equals - assignment));
    cJSON *value = parse_variable(equals + 1, error);
    bool ok =
        (name && value && cJSON_AddItemToObject(format->variables, name, value)) || out_of_memory(error);
    // A misspelled name would otherwise change nothing, in silence.
    if (ok && !strstr(format->source, strcmp(name, "today") ? name : "strftime_now"))
        ok = HONE_FAIL(error, HONE_INVALID, "--template-var %s: %s does not use '%s'", assignment,
                       format->name, name);
    else if (!ok)
        cJSON_Delete(value);
    free(name);
    return ok && save_variable(format, value, equals + 1, error);
}

static bool find_end_token(chat_format *format, hone_error *error) {
    token_list ids = {0};
    tokenizer_input input = {format->closing, strlen(format->closing), .continues = true};
    bool ok = tokenizer_encode(format->tokenizer, &input, &ids, NULL, error);
    for (size_t i = 0; ok && i < ids.count && format->end_token == NO_TOKEN; i++)
        if (tokenizer_kind(format->tokenizer, ids.items[i]) == TOKEN_CONTROL ||
            tokenizer_is_end(format->tokenizer, ids.items[i]))
            format->end_token = ids.items[i];
    free(ids.items);
    return ok;
}

// Tries the template on one exchange. A template may refuse that, for want of tools say, and yet serve.
static bool find_closing(chat_format *format, hone_error *error) {
    cJSON *messages =
        cJSON_Parse("[{\"role\":\"user\",\"content\":\"q\"},{\"role\":\"assistant\",\"content\":\"a\"}]");
    jinja_output output = {0};
    hone_error refusal;
    bool rendered =
        messages && chat_render(format, &(chat_conversation){messages}, 2, false, &output, &refusal);
    const char *answer = rendered ? memchr(output.origins.items, ORIGIN_CONTENT, output.origins.count) : NULL;
    format->closing =
        copy_string(answer ? output.text.items + (answer - output.origins.items) + 1 : "", error);
    bool ok = (messages || out_of_memory(error)) && format->closing && find_end_token(format, error);
    jinja_output_free(&output);
    cJSON_Delete(messages);
    return ok;
}

static bool fill_format(chat_format *format, const metadata *keys, hone_chat_format_options options,
                        hone_error *error) {
    const char *chosen = options.chat_template;
    const char *tool_source = chosen ? NULL : metadata_string(keys, CHAT_TOOL_TEMPLATE_KEY, NULL);
    format->name = chosen ? format_string(error, "the chat template %s", chosen)
                          : copy_string("the model's chat template", error);
    format->source = format->name ? find_source(keys, chosen, error) : NULL;
    format->plain = format->source ? compile(format, format->source, error) : NULL;
    format->with_tools = format->plain && tool_source ? compile(format, tool_source, error) : NULL;
    format->variables = cJSON_CreateObject();
    bool ok =
        format->plain && (format->with_tools || !tool_source) && (format->variables || out_of_memory(error));
    for (const char *const *variable = options.variables; ok && variable && *variable; variable++)
        ok = add_variable(format, *variable, error);
    return ok && find_closing(format, error);
}

chat_format *chat_format_new(const hone_tokenizer *tokenizer, const metadata *keys,
                             const hone_chat_format_options *options, hone_error *error) {
    chat_format *format = allocate(1, sizeof *format, error);
    if (!format)
        return NULL;
    *format = (chat_format){tokenizer, .end_token = NO_TOKEN};
    if (fill_format(format, keys, read_options(options), error))
        return format;
    chat_format_free(format);
    return NULL;
}

void chat_format_free(chat_format *format) {
    if (!format)
        return;
    free(format->name);
    free(format->source);
    jinja_free(format->plain);
    jinja_free(format->with_tools);
    cJSON_Delete(format->variables);
    free(format->closing);
    free(format);
}

const char *chat_format_source(const chat_format *format) {
    return format->source;
}

bool chat_store_template(metadata *keys, const char *source, hone_error *error) {
    if (!source || !strcmp(source, metadata_string(keys, KEY_CHAT_TEMPLATE, "")))
        return true;
    metadata_remove(keys, KEY_CHAT_TEMPLATE); // with its variants, which would be taken in its place
    return !*source || metadata_set_string(keys, KEY_CHAT_TEMPLATE, source, error);
}

uint64_t chat_format_hash(const chat_format *format) {
    return format->hash;
}

bool chat_is_end(const chat_format *format, int32_t id) {
    return tokenizer_is_end(format->tokenizer, id) || (id != NO_TOKEN && id == format->end_token);
}
