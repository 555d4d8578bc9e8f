// What a model should write after a prompt, found by rendering a conversation with and without its answer.
#pragma once

#include "llm/chat/format.h"

// Starts zeroed, may be used again and again, and ends with chat_exchange_free.
typedef struct chat_exchange {
    jinja_output prompt;   // what generation is given
    jinja_output answered; // the same bytes, then the answer and whatever the template closes it with
} chat_exchange;

// `answer` is message number `index`. Fails, rather than teach something else, if the template leaves out a
// part of the answer or writes it in a way that cannot follow the prompt.
bool chat_render_exchange(const chat_format *format, const chat_conversation *conversation,
                          const cJSON *answer, size_t index, chat_exchange *exchange, hone_error *error);
void chat_exchange_free(chat_exchange *exchange);

// The place just after the last byte before `end` whose origin is `least` or higher; 0 if there is none.
size_t chat_after_origin(const jinja_output *output, size_t end, chat_origin least);
