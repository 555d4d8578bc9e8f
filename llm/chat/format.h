// The inside of a chat format, shared by the files of this folder.
#pragma once

#include "llm/chat/chat.h"
#include "llm/template/jinja.h"

#define CHAT_SPACES " \t\r\n"

struct chat_format {
    const hone_tokenizer *tokenizer;
    char *name; // for messages
    char *source;
    jinja_template *plain;
    jinja_template *with_tools; // NULL unless the model has a template for them
    cJSON *variables;
    uint64_t hash;
    char *closing;     // what the template writes after the content of a last answer
    int32_t end_token; // the control token that begins it, or NO_TOKEN
};

// Where a rendered byte came from. The last three are parts of the answer that is being trained.
typedef enum chat_origin {
    ORIGIN_TEMPLATE,
    ORIGIN_CONTEXT,
    ORIGIN_TOOLS,
    ORIGIN_CONTENT,
    ORIGIN_REASONING,
    ORIGIN_TOOL_CALLS,
} chat_origin;

// Renders the first `count` messages: as a prompt for the next answer, or else ending with an answer.
bool chat_render(const chat_format *format, const chat_conversation *conversation, size_t count, bool prompt,
                 jinja_output *output, hone_error *error);
// Appends the ids of the output from byte `begin` on, where a sequence starts if that is 0. Only the
// template's own bytes can spell a control token. `offsets`, which may be NULL, count from `begin`.
bool chat_encode(const chat_format *format, const jinja_output *output, size_t begin, bool continues,
                 token_list *ids, range_list *offsets, hone_error *error);
// An assistant's reasoning, under any of the names that data sets give it, or NULL.
const char *chat_reasoning(const cJSON *message);
