// Turns each way of writing a conversation into messages of {"role", "content"}.
#include "layout.h"

#include "llm/base/json.h"
#include "llm/base/text.h"
#include <strings.h>

static const struct {
    const char *written, *role;
} roles[] = {
    {"system", "system"},
    {"developer", "system"},
    {"user", "user"},
    {"human", "user"},
    {"assistant", "assistant"},
    {"gpt", "assistant"},
    {"chatgpt", "assistant"},
    {"model", "assistant"},
    {"bot", "assistant"},
    {"function_call", "assistant"},
    {"tool", "tool"},
    {"function", "tool"},
    {"function_response", "tool"},
    {"observation", "tool"},
    {"ipython", "tool"},
};

static bool set_text(cJSON *object, const char *key, const char *text, hone_error *error) {
    return json_put(object, key, cJSON_CreateString(text ? text : ""), error);
}

// ---- One message ----

// Tables give every message every member, with null for those that it lacks.
static void drop_nulls(cJSON *message) {
    for (cJSON *member = message->child, *next; member; member = next) {
        next = member->next;
        if (cJSON_IsNull(member) || (cJSON_IsArray(member) && !member->child))
            cJSON_Delete(cJSON_DetachItemViaPointer(message, member));
    }
}

static bool join_parts(cJSON *message, const cJSON *parts, hone_error *error) {
    text_buffer text = {0}, reasoning = {0};
    bool ok = true;
    for (const cJSON *part = parts->child; ok && part; part = part->next) {
        const char *thought = json_string(part, "thinking", NULL);
        const char *words = cJSON_IsString(part) ? part->valuestring : json_string(part, "text", thought);
        ok = words ? text_append(words == thought ? &reasoning : &text, words, strlen(words), error)
                   : HONE_FAIL(error, HONE_UNSUPPORTED,
                               "its content has a part of type \"%s\"; only text is read",
                               json_string(part, "type", "unknown"));
    }
    ok = ok && set_text(message, "content", text.items, error) &&
         (!reasoning.count || set_text(message, "reasoning_content", reasoning.items, error));
    free(text.items);
    free(reasoning.items);
    return ok;
}

static bool read_content(cJSON *message, bool is_tool, hone_error *error) {
    cJSON *content = layout_column(message, "content");
    content = content ? content : layout_column(message, "value");
    if (!content)
        return json_member(message, "tool_calls") || json_member(message, "function_call") ||
               HONE_FAIL(error, HONE_INVALID, "it has no \"content\"");
    // A tool's result may be any JSON, unless it is a list of text parts.
    if (is_tool &&
        (cJSON_IsObject(content) || (cJSON_IsArray(content) && !json_member(content->child, "text")))) {
        char *printed = cJSON_PrintUnformatted(content);
        bool ok = printed ? set_text(message, "content", printed, error) : out_of_memory(error);
        cJSON_free(printed);
        return ok;
    }
    if (cJSON_IsArray(content))
        return join_parts(message, content, error);
    if (cJSON_IsString(content) && !strcmp(content->string, "content"))
        return true;
    const char *text = layout_text(content, error);
    return text && set_text(message, "content", text, error);
}

// Moves a member that holds one function's {"name", "arguments"}, or a list of them, into "tool_calls".
static bool read_function_calls(cJSON *message, const char *key, hone_error *error) {
    cJSON *found = layout_column(message, key);
    if (!found)
        return true;
    if (!layout_unpack(found, error))
        return false;
    cJSON *calls = cJSON_CreateArray();
    bool ok = json_put(message, "tool_calls", calls, error), several = cJSON_IsArray(found);
    for (cJSON *function = several ? found->child : found; ok && function;
         function = several ? function->next : NULL) {
        cJSON *call = cJSON_CreateObject();
        ok = (cJSON_AddItemToArray(calls, call) || out_of_memory(error)) &&
             set_text(call, "type", "function", error) &&
             json_put(call, "function", cJSON_Duplicate(function, true), error);
    }
    cJSON_DeleteItemFromObject(message, key);
    return ok;
}

static bool read_message(cJSON *message, hone_error *error) {
    if (!cJSON_IsObject(message))
        return HONE_FAIL(error, HONE_INVALID, "it must be an object with \"role\" and \"content\"");
    drop_nulls(message);
    const cJSON *speaker = layout_column(message, "role");
    const char *written = cJSON_GetStringValue(speaker ? speaker : layout_column(message, "from"));
    if (!written)
        return HONE_FAIL(error, HONE_INVALID, "it has no \"role\"");
    size_t i = 0;
    while (i < COUNT_OF(roles) && strcasecmp(roles[i].written, written) != 0)
        i++;
    if (i == COUNT_OF(roles))
        return HONE_FAIL(error, HONE_INVALID, "the role \"%s\" is not system, user, assistant or tool",
                         written);

    const cJSON *weight = json_member(message, "weight");
    if (weight && cJSON_GetNumberValue(weight) != 0 && cJSON_GetNumberValue(weight) != 1)
        return HONE_FAIL(error, HONE_INVALID, "its \"weight\" must be the number 0 or 1");

    const char *role = roles[i].role;
    bool is_call = !strcmp(roles[i].written, "function_call");
    return (!strcmp(json_string(message, "role", ""), role) || set_text(message, "role", role, error)) &&
           read_content(message, !strcmp(role, "tool"), error) &&
           read_function_calls(message, is_call ? "content" : "function_call", error);
}

// ---- Whole rows ----

static bool add_message(cJSON *messages, const char *role, const char *text, hone_error *error) {
    cJSON *message = text ? cJSON_CreateObject() : NULL;
    return text && (cJSON_AddItemToArray(messages, message) || out_of_memory(error)) &&
           set_text(message, "role", role, error) && set_text(message, "content", text, error);
}

// Moves a column's messages to the list. Any other value is one message of the role.
static bool add_column(cJSON *messages, const char *role, cJSON *column, hone_error *error) {
    if (!cJSON_IsArray(column))
        return add_message(messages, role, layout_text(column, error), error);
    while (column->child)
        cJSON_AddItemToArray(messages, cJSON_DetachItemViaPointer(column, column->child));
    return true;
}

// A "system" column, and Alpaca's "history" of [question, answer] pairs.
static bool add_preamble(cJSON *messages, const layout *found, hone_error *error) {
    const cJSON *system = layout_column(found->row, "system");
    const char *first_role =
        json_string(found->first->child, "role", json_string(found->first->child, "from", ""));
    if (system && system != found->first && strcasecmp(first_role, "system") != 0) {
        const char *text = layout_text(system, error);
        if (!text || (*text && !add_message(messages, "system", text, error)))
            return false;
    }
    cJSON *history = found->kind == LAYOUT_ALPACA ? layout_column(found->row, "history") : NULL;
    if (!history || (cJSON_IsString(history) && !*history->valuestring))
        return true;
    bool ok = layout_unpack(history, error);
    for (cJSON *pair = history->child; ok && pair; pair = pair->next)
        ok = cJSON_IsArray(pair) && cJSON_GetArraySize(pair) == 2
                 ? add_column(messages, "user", pair->child, error) &&
                       add_column(messages, "assistant", pair->child->next, error)
                 : HONE_FAIL(error, HONE_INVALID, "\"history\" must be a list of [question, answer] pairs");
    return ok;
}

static bool add_instruction(cJSON *messages, const layout *found, hone_error *error) {
    const cJSON *input = layout_column(found->row, "input");
    const char *task = layout_text(found->first, error), *detail = input ? layout_text(input, error) : "";
    char *joined =
        task && detail ? format_string(error, "%s%s%s", task, *task && *detail ? "\n\n" : "", detail) : NULL;
    bool ok = add_message(messages, "user", joined, error);
    free(joined);
    return ok;
}

static bool gather_messages(const layout *found, conversation *result, hone_error *error) {
    cJSON *messages = result->messages;
    if (found->kind == LAYOUT_MESSAGES)
        return layout_unpack(found->first, error) &&
               (cJSON_IsArray(found->first) ||
                HONE_FAIL(error, HONE_INVALID, "\"%s\" must be a list", found->first->string)) &&
               add_preamble(messages, found, error) && add_column(messages, NULL, found->first, error);
    bool ok = add_preamble(messages, found, error) &&
              (found->kind == LAYOUT_ALPACA ? add_instruction(messages, found, error)
                                            : add_column(messages, "user", found->first, error));
    result->first_trained = (size_t)cJSON_GetArraySize(messages);
    return ok && add_column(messages, "assistant", found->second, error);
}

bool layout_conversation(const layout *found, conversation *result, hone_error *error) {
    *result = (conversation){cJSON_AddArrayToObject(found->row, "")};
    if (!result->messages)
        return out_of_memory(error);
    if (!gather_messages(found, result, error))
        return false;
    size_t number = 1;
    for (cJSON *message = result->messages->child; message; message = message->next, number++)
        if (!read_message(message, error))
            return HONE_FAIL(error, error->status, "message %zu: %s", number, error->message);
    return true;
}
