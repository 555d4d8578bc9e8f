// Tells a file's format from its content, and cuts it into pieces that can be tokenized apart: rows, or
// stretches of plain text. It holds one piece at a time.
#pragma once

#include "input.h"
#include "llm/tokenizer/tokenizer.h"
#include <cJSON.h>
#include <csv.h>
#include <hone/data.h>

enum { ROW_LIMIT = 64 << 20 }; // bytes

typedef enum data_format { FORMAT_TEXT, FORMAT_JSON, FORMAT_CSV } data_format;

typedef struct csv_rows {
    struct csv_parser parser;
    text_buffer cells; // of the row being read, each followed by a NUL
    bool row_ended, no_memory;
    cJSON *header; // a member for each column
} csv_rows;

// Starts zeroed, and ends with reader_close.
typedef struct reader {
    input in;
    data_format format;
    uint64_t line;   // of the first unused byte
    uint64_t pieces; // how many have been given out
    const hone_tokenizer *tokenizer;
    bool in_array; // of JSON
    csv_rows csv;
} reader;

typedef struct piece {
    const char *text; // NULL at the end of the file
    size_t length;
    uint64_t line;
    bool first;
} piece;

bool reader_open(reader *source, const char *path, const hone_data_options *options,
                 const hone_tokenizer *tokenizer, const hone_listener *listener, hone_error *error);
void reader_close(reader *source);
// The piece's text lasts until the next call.
bool reader_next(reader *source, piece *next, hone_error *error);
// A row's piece as an object, to cJSON_Delete. Any thread may call this, even during reader_next.
cJSON *reader_parse(const reader *source, const piece *row, hone_error *error);

// ---- Between reader.c and the formats ----

bool reader_row_too_long(const reader *source, uint64_t line, hone_error *error);

bool json_rows_detect(const char *head);
bool json_rows_next(reader *source, piece *next, hone_error *error);
cJSON *json_rows_parse(const reader *source, const piece *row, hone_error *error);

// How much speaks for CSV, before the content is looked at.
typedef enum csv_hint { CSV_UNLIKELY, CSV_POSSIBLE, CSV_CERTAIN } csv_hint;

// Where the file is a table, sets its format and moves past the header.
bool csv_rows_open(reader *source, csv_hint hint, const hone_data_options *options,
                   const hone_listener *listener, hone_error *error);
bool csv_rows_next(reader *source, piece *next, hone_error *error);
cJSON *csv_rows_parse(const reader *source, const piece *row, hone_error *error);
void csv_rows_close(csv_rows *rows);
