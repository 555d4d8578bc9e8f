// The inside of a hone_data: a list of sequences that fit the context, over a store that it may share.
#pragma once

#include "store.h"

// What a data set and the part split from it share.
typedef struct data_origin {
    int users;
    store tokens;
    const hone_tokenizer *tokenizer; // NULL for invented data
    chat_format *chat;
    char *cache_dir;
    LIST(char *) names; // of the files
} data_origin;

struct hone_data {
    data_origin *origin;
    spool *sequences; // of records
    hone_data_summary summary;
};

// An empty list over the same store, with the same facts about the files.
hone_data *data_new_like(const hone_data *data, hone_error *error);
bool data_add(hone_data *data, const record *entry, hone_error *error);
bool data_record(const hone_data *data, uint64_t index, record *entry, hone_error *error);

// Fills an empty list from its store. A `context` of 0 is sized to the data, up to `limit`.
bool data_fit(hone_data *data, int context, int limit, const hone_listener *listener, hone_error *error);
