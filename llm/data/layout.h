// What a row's columns mean, and its conversation in the one form that chat templates take.
// Errors name no file or line; the caller adds them.
#pragma once

#include <cJSON.h>
#include <hone/data.h>

typedef enum layout_kind {
    LAYOUT_NONE,
    LAYOUT_IDS,      // first: input_ids
    LAYOUT_MESSAGES, // first: the messages
    LAYOUT_PAIR,     // first: the prompt; second: the completion
    LAYOUT_ALPACA,   // first: the instruction; second: the output
    LAYOUT_TEXT,     // first: the text
} layout_kind;

typedef struct layout {
    layout_kind kind;
    cJSON *row, *first, *second;
} layout;

// A column by its name in any case; NULL where it is missing or null.
cJSON *layout_column(const cJSON *row, const char *name);
layout layout_of(cJSON *row, const hone_data_options *options);
// Sets the error for a row that has no layout.
void layout_explain(const cJSON *row, const hone_data_options *options, hone_error *error);

// A string, or a number as it was written.
const char *layout_text(const cJSON *value, hone_error *error);
// The value if it is a list or an object. A string that holds one as JSON, as in a CSV cell, is first
// turned into it.
cJSON *layout_unpack(cJSON *value, hone_error *error);

typedef struct conversation {
    cJSON *messages; // owned by the row
    size_t first_trained;
} conversation;

// For any layout but ids and text. It changes the row.
bool layout_conversation(const layout *found, conversation *result, hone_error *error);
