// Conversations to token ids, through a model's chat template.
// A format never changes, so any number of threads may use one at once.
#pragma once

#include "llm/tokenizer/keys.h"
#include "llm/tokenizer/tokenizer.h"
#include <cJSON.h>
#include <hone/chat_format.h>

#define CHAT_TOOL_TEMPLATE_KEY "tokenizer.chat_template.tool_use"

enum { CHAT_NO_LABEL = -100 };

typedef struct chat_format chat_format;

// Whether the model has a template or the options, which may be NULL, name one.
bool chat_format_exists(const metadata *keys, const hone_chat_format_options *options);
// Borrows the tokenizer, and copies the rest. Without a template it fails, naming --chat-template.
chat_format *chat_format_new(const hone_tokenizer *tokenizer, const metadata *keys,
                             const hone_chat_format_options *options, hone_error *error);
void chat_format_free(chat_format *format);

// The template in use, with the format's variables written into it as defaults.
const char *chat_format_source(const chat_format *format);
// Makes a template a model's own. An empty one leaves the model with none, and NULL changes nothing.
bool chat_store_template(metadata *keys, const char *source, hone_error *error);
// A hash of the templates and variables: all that decides the ids, besides the tokenizer.
uint64_t chat_format_hash(const chat_format *format);
// Whether the token ends an answer: tokenizer_is_end, or the control token that this template closes one
// with.
bool chat_is_end(const chat_format *format, int32_t id);

typedef struct chat_conversation {
    // An array of {"role", "content"}, with any other members that templates know ("tool_calls",
    // "reasoning_content"). Roles are system, user, assistant and tool. Content is a string; null or absent
    // counts as empty. A tool call's "arguments" may be an object or its JSON text.
    const cJSON *messages;
    const cJSON *tools;     // an array, or NULL
    const cJSON *variables; // an object whose members override the format's variables, or NULL
    size_t first_trained;   // answers before this message are context only, as are those with "weight": 0
} chat_conversation;

// cJSON forgets whether a number was written 1 or 1.0, and templates print the two differently. Call this on
// a whole parsed document, with the text that it came from, to keep each number's spelling in its
// `valuestring`. It does not read the text if there are no numbers.
bool chat_keep_numbers(cJSON *document, const char *text, size_t length, hone_error *error);

// Appends the ids after which the model writes its next answer. They begin with at most one BOS.
bool chat_prompt(const chat_format *format, const chat_conversation *conversation, token_list *ids,
                 hone_error *error);

// Sequences laid end to end. Starts zeroed, may be used again and again, and ends with chat_sequences_free.
typedef struct chat_sequences {
    token_list ids;
    token_list labels; // labels[i] is ids[i] where that token is learned, and CHAT_NO_LABEL elsewhere
    LIST(size_t) ends; // sequence n runs from ends[n - 1], or 0, to ends[n]
} chat_sequences;

// Replaces the sequences with those that teach the conversation's answers. Each answer and its end token
// follow exactly the ids that chat_prompt gives for the messages before it. That takes one sequence, or more
// where the template rewrites earlier turns; there are none if the conversation has no answer to train.
bool chat_training_sequences(const chat_format *format, const chat_conversation *conversation,
                             chat_sequences *sequences, hone_error *error);
void chat_sequences_free(chat_sequences *sequences);
