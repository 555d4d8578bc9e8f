// Lets the Python cross-checks reach the template engine and chat formats.
//
// Reads requests, one JSON object a line, and answers each with a line. Without arguments, a request is
// {"template", "variables"} and the answer {"text"}. Given a tokenizer's folder, a request is {"messages"},
// perhaps with "template", "tools" and "variables", and the answer {"ids", "labels", "ends"}, or {"ids"} with
// "prompt": true. A failure is answered with {"error"}.
#include "llm/base/json.h"
#include "llm/chat/chat.h"
#include "llm/template/jinja.h"
#include "llm/tokenizer/folder.h"

static void bind_variables(jinja_run *run, jinja_dict *variables, void *user) {
    *variables = *jinja_from_json(run, user, 1).dict;
}

static bool render(const cJSON *request, cJSON *reply, hone_error *error) {
    jinja_template *compiled = jinja_compile(json_string(request, "template", ""), error);
    jinja_output output = {0};
    bool ok =
        compiled &&
        jinja_render(compiled, bind_variables, cJSON_GetObjectItem(request, "variables"), &output, error) &&
        cJSON_AddStringToObject(reply, "text", output.text.items);
    jinja_output_free(&output);
    jinja_free(compiled);
    return ok;
}

static bool converse(const hone_tokenizer *tokenizer, metadata *keys, const cJSON *request, cJSON *reply,
                     hone_error *error) {
    const char *text = json_string(request, "template", NULL);
    if (text && !metadata_set_string(keys, KEY_CHAT_TEMPLATE, text, error))
        return false;
    chat_format *format = chat_format_new(tokenizer, keys, NULL, error);
    chat_conversation conversation = {json_member(request, "messages"), json_member(request, "tools"),
                                      json_member(request, "variables")};
    chat_sequences made = {0};
    bool ok = format && (json_flag(request, "prompt", false)
                             ? chat_prompt(format, &conversation, &made.ids, error)
                             : chat_training_sequences(format, &conversation, &made, error));
    cJSON_AddItemToObject(reply, "ids", cJSON_CreateIntArray(made.ids.items, (int)made.ids.count));
    cJSON_AddItemToObject(reply, "labels", cJSON_CreateIntArray(made.labels.items, (int)made.labels.count));
    cJSON *ends = cJSON_AddArrayToObject(reply, "ends");
    for (size_t i = 0; i < made.ends.count; i++)
        cJSON_AddItemToArray(ends, cJSON_CreateNumber((double)made.ends.items[i]));
    chat_sequences_free(&made);
    chat_format_free(format);
    return ok;
}

int main(int count, char **arguments) {
    hone_error error = {0};
    metadata keys = {0};
    bool has_keys = count > 1 && tokenizer_read_folder(arguments[1], 0, &keys, &error);
    hone_tokenizer *tokenizer = has_keys ? tokenizer_new(&keys, NULL, &error) : NULL;
    bool ready = count == 1 || tokenizer;
    char *line = NULL;
    size_t room = 0;
    for (ssize_t length; (length = getline(&line, &room, stdin)) > 0;) {
        cJSON *request = json_parse(line, (size_t)length, "request", 1, &error),
              *reply = cJSON_CreateObject();
        bool ok =
            ready && request && chat_keep_numbers(request, line, (size_t)length, &error) &&
            (tokenizer ? converse(tokenizer, &keys, request, reply, &error) : render(request, reply, &error));
        if (!ok)
            cJSON_AddStringToObject(reply, "error", error.message);
        char *printed = cJSON_PrintUnformatted(reply);
        puts(printed);
        free(printed);
        cJSON_Delete(reply);
        cJSON_Delete(request);
    }
    free(line);
    hone_tokenizer_free(tokenizer);
    metadata_clear(&keys);
    return 0;
}
