// Numbers come in the same order in a JSON text and in its tree, so one walk through both pairs them up.
#include "llm/chat/chat.h"

typedef struct scanner {
    const char *at, *end;
} scanner;

static bool starts_number(char byte) {
    return byte == '-' || (byte >= '0' && byte <= '9');
}

static char *next_number(scanner *text, hone_error *error) {
    for (bool in_string = false; text->at < text->end && (in_string || !starts_number(*text->at));
         text->at++) {
        if (*text->at == '"')
            in_string = !in_string;
        else if (*text->at == '\\' && text->at + 1 < text->end)
            text->at++;
    }
    const char *begin = text->at;
    while (text->at < text->end && *text->at && strchr("0123456789+-.eE", *text->at))
        text->at++;
    size_t length = (size_t)(text->at - begin);
    char *spelling = cJSON_malloc(length + 1);
    if (!spelling) {
        out_of_memory(error);
        return NULL;
    }
    memcpy(spelling, begin, length);
    spelling[length] = 0;
    return spelling;
}

static bool keep_numbers(cJSON *json, scanner *text, hone_error *error) {
    if (cJSON_IsNumber(json)) {
        cJSON_free(json->valuestring);
        json->valuestring = next_number(text, error);
        return json->valuestring != NULL;
    }
    for (cJSON *child = json->child; child; child = child->next)
        if (!keep_numbers(child, text, error))
            return false;
    return true;
}

bool chat_keep_numbers(cJSON *document, const char *text, size_t length, hone_error *error) {
    return keep_numbers(document, &(scanner){text, text + length}, error);
}
