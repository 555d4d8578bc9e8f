// What a conversation remembers, and the window of ids that the model sees of it.
#pragma once

#include "llm/generate/generator.h"

// Starts zeroed, and ends with history_clear.
typedef struct history {
    hone_generator *generator;
    int context;
    token_list window;
    size_t kept;    // ids at the window's start that are never dropped
    size_t dropped; // ids so far

    // With a template.
    cJSON *messages;
    int first_turn;      // 1 after a system prompt
    size_t prompt_count; // the ids of the window that the messages make; the rest is the answer so far

    // In a transcript.
    LIST(size_t) turns; // where in the window each of the user's turns begins
} history;

bool history_begin(history *past, hone_generator *generator, const char *system, hone_error *error);
void history_clear(history *past);

// Fails, and changes nothing, for a turn that cannot fit even alone.
bool history_add_turn(history *past, const char *text, hone_error *error);
// Sets the window up for the model's turn, which then appends to it.
bool history_begin_answer(history *past, hone_error *error);
bool history_end_answer(history *past, const char *text, hone_error *error);
// Appends text to a transcript's window.
bool history_append(history *past, const char *text, hone_error *error);

// If the window has outgrown the context, drops its oldest part, from the cache's first lane too.
bool history_make_room(history *past, hone_error *error);
