// What `run` and `chat` share: a model in conversation, and its answers on standard output.
#pragma once

#include "setup.h"

typedef struct speaker {
    const char *name; // NULL unless there are two
    hone_generator *generator;
    hone_conversation *conversation;
} speaker;

// Starts zeroed, and ends with talk_free whether or not it was opened.
typedef struct talk {
    const options *given;
    loaded_model loaded;
    hone_runtime *runtime;
    char *prompt; // of -p or -f; may be empty
    bool transcript;
    hone_answer_options answers;
    speaker speakers[2]; // with --compare, the base model and then the tuned one
    int count;
    char line[48]; // the last line of the output, where it is short and plain
    size_t column; // its length
} talk;

// Takes the prompt from `piped` if neither -p nor -f was given, and it is not NULL.
bool talk_open(talk *session, const options *given, FILE *piped, hone_error *error);
// Starts each speaker's conversation.
bool talk_begin(talk *session, const char *system, hone_error *error);
void talk_free(talk *session);

// Gives every speaker the user's turn.
bool talk_add(talk *session, const char *text, hone_error *error);
// Streams a speaker's answer until it ends or Ctrl-C stops it. With --json it is one line of `event` instead.
const hone_answer *talk_answer(talk *session, int index, const char *event, hone_error *error);
// Both do nothing with --json.
void talk_show(talk *session, const char *text, size_t length);
void talk_end_line(talk *session);
