// Data sets: files of text, rows or conversations, as sequences of ids and labels.
//
// Sequences are read at random from a token cache, so memory does not grow with the data. One thread
// at a time may use a data set and the part that was split from it.
#ifndef HONE_DATA_H
#define HONE_DATA_H

#include <hone/chat_format.h>
#include <hone/model.h>

typedef struct hone_data hone_data;

enum { HONE_NO_LOSS = -100 }; // the label of a token that is not learned

typedef struct hone_data_options {
    size_t size;
    const char *const *files;             // ends with NULL; "-" is standard input
    int context;                          // the longest sequence; 0 sizes it to the data, up to the model's
    bool raw;                             // a prompt is taken as it is, and not as a user's turn
    const char *prompt_column;            // in place of "prompt"
    const char *completion_column;        // in place of "completion"
    const hone_chat_format_options *chat; // may be NULL
    const hone_scaled_adapter *adapters;  // the template that one was trained with replaces the model's
    size_t adapter_count;
    int threads;           // 0 for every core
    const char *cache_dir; // NULL for hone/data in the user's cache directory
    uint64_t cache_bytes;  // beyond this, the tokens of other data leave the cache; 0 for 10 GB
} hone_data_options;

// Checks and tokenizes every file, with the model's tokenizer and chat template. A malformed row is an
// error that names its file and line, and so is data with nothing to learn. Rows that were cut or
// dropped are reported to the listener. The model must outlive the data set.
HONE_API hone_data *hone_data_open(hone_model *model, const hone_data_options *options,
                                   const hone_listener *listener, hone_error *error);
// Random ids, all labelled, for timing and for forecasts. The model needs no tokenizer.
HONE_API hone_data *hone_data_invent(const hone_model *model, uint64_t sequences, int length,
                                     hone_error *error);
HONE_API void hone_data_free(hone_data *data);

// Moves about `fraction` of the data into a new data set, always the same part: whole rows together
// with their duplicates, and the tail of plain text. Something always stays, so the result is empty
// where there is too little to share. The two may be freed in any order.
HONE_API hone_data *hone_data_split(hone_data *data, double fraction, hone_error *error);

typedef struct hone_data_summary {
    uint64_t sequences;
    uint64_t tokens;
    uint64_t labelled;    // tokens that have a label
    uint64_t prompts;     // sequences that have a prompt and an answer
    uint64_t fingerprint; // of every id and label, in order
    int longest;          // the most tokens in one sequence
    // The rest describes the files as they were opened, before any split.
    int context;               // as given, or as sized to the data
    uint64_t rows;             // plain text has none
    uint64_t cut_rows;         // longer than the context, and trained on their beginning
    uint64_t windowed_rows;    // text, longer than the context, that goes on in further sequences
    uint64_t dropped_rows;     // longer than the context, with no label inside it
    uint64_t empty_rows;       // with nothing to learn at any context
    uint64_t longest_row;      // in tokens, before any cut
    const char *chat_template; // the text of the one in use; empty where prompts are raw; or NULL
} hone_data_summary;

// The data set owns the result, which a split updates.
HONE_API const hone_data_summary *hone_data_summarize(const hone_data *data);

typedef struct hone_sequence {
    int length;        // from 2 to the context
    int labelled;      // at least 1
    int prompt_length; // the ids that generation is given for the last answer; 0 where there is no prompt
    bool cut;
    const char *file; // the data set owns it
    uint64_t line;    // where its row begins; 0 in plain text
} hone_sequence;

// Describes a sequence without reading its tokens. Sequences are numbered in the files' order.
HONE_API bool hone_data_describe(const hone_data *data, uint64_t index, hone_sequence *sequence,
                                 hone_error *error);

// Fills `length` ids and, unless it is NULL, as many labels. labels[i] is what should be predicted from
// the ids before i, or HONE_NO_LOSS; labels[0] always is the latter.
HONE_API bool hone_data_read(const hone_data *data, uint64_t index, int32_t *ids, int32_t *labels,
                             hone_error *error);

// The text that should follow a sequence's prompt, without its end token, to free().
HONE_API char *hone_data_answer(const hone_data *data, uint64_t index, hone_error *error);

#endif
