#include "reader.h"

#include <inttypes.h>
#include <strings.h>

enum { TEXT_PIECE = 1 << 16, TEXT_PIECE_LIMIT = 1 << 20 };

// Whether the path ends with one of the extensions, in any case.
static bool has_extension(const char *path, const char *const *extensions) {
    const char *dot = strrchr(path, '.');
    while (dot && *extensions && strcasecmp(dot + 1, *extensions) != 0)
        extensions++;
    return dot && *extensions;
}

// The content decides. The name only keeps a broken file of rows from passing as plain text.
bool reader_open(reader *source, const char *path, const hone_data_options *options,
                 const hone_tokenizer *tokenizer, const hone_listener *listener, hone_error *error) {
    source->tokenizer = tokenizer;
    source->line = 1;
    if (!input_open(&source->in, path, error))
        return false;
    const char *head = input_text(&source->in);
    if (source->in.ended && !head[strspn(head, " \t\n")])
        return HONE_FAIL(error, HONE_INVALID, "%s is empty", source->in.name);
    if (json_rows_detect(head)) {
        source->format = FORMAT_JSON;
        return true;
    }

    bool named_json = has_extension(path, (const char *[]){"json", "jsonl", "ndjson", NULL});
    bool named_text = has_extension(path, (const char *[]){"txt", "md", NULL});
    bool named_table = has_extension(path, (const char *[]){"csv", "tsv", NULL});
    bool has_columns = options->prompt_column || options->completion_column;
    csv_hint hint = named_json || named_text     ? CSV_UNLIKELY
                    : named_table || has_columns ? CSV_CERTAIN
                                                 : CSV_POSSIBLE;
    if (!csv_rows_open(source, hint, options, listener, error))
        return false;
    if (source->format == FORMAT_TEXT && named_json)
        source->format = FORMAT_JSON;
    return true;
}

void reader_close(reader *source) {
    input_close(&source->in);
    csv_rows_close(&source->csv);
}

bool reader_row_too_long(const reader *source, uint64_t line, hone_error *error) {
    return HONE_FAIL(error, HONE_INVALID,
                     "%s:%" PRIu64
                     ": the row goes on for more than %d MiB; is a quote or bracket not closed?",
                     source->in.name, line, ROW_LIMIT >> 20);
}

// Ends where the tokenizer allows. Text that has no such place within the limit is cut between characters.
static bool text_next(reader *source, piece *next, hone_error *error) {
    input *in = &source->in;
    size_t length = 0;
    for (size_t wanted = TEXT_PIECE; !length; wanted *= 4) {
        if (!input_need(in, wanted + 1, error))
            return false;
        if (!input_left(in))
            return true;
        length = input_left(in) <= wanted ? input_left(in)
                                          : tokenizer_cut(source->tokenizer, input_text(in), wanted);
        if (!length && wanted >= TEXT_PIECE_LIMIT)
            for (length = wanted; (input_text(in)[length] & 0xc0) == 0x80;)
                length--;
    }
    *next = (piece){input_text(in), length};
    in->at += length;
    return true;
}

bool reader_next(reader *source, piece *next, hone_error *error) {
    *next = (piece){0};
    bool ok = source->format == FORMAT_JSON  ? json_rows_next(source, next, error)
              : source->format == FORMAT_CSV ? csv_rows_next(source, next, error)
                                             : text_next(source, next, error);
    next->first = !source->pieces;
    source->pieces += next->text != NULL;
    return ok && (source->pieces || HONE_FAIL(error, HONE_INVALID, "%s has no rows", source->in.name));
}

cJSON *reader_parse(const reader *source, const piece *row, hone_error *error) {
    return source->format == FORMAT_CSV ? csv_rows_parse(source, row, error)
                                        : json_rows_parse(source, row, error);
}
