// Tables as spreadsheets save them: any usual separator, titles above the header, and empty rows.
#include "reader.h"

#include "core/support/report.h"
#include "layout.h"
#include <ctype.h>
#include <inttypes.h>

enum { TITLE_LINES = 20 }; // the most that may stand above the header

static const char separators[] = ",;\t|";

// ---- Cells ----

static void on_cell(void *bytes, size_t count, void *user) {
    csv_rows *rows = user;
    hone_error ignored;
    if (!text_append(&rows->cells, bytes, count, &ignored) || !text_append(&rows->cells, "", 1, &ignored))
        rows->no_memory = true;
}

static void on_row(int terminator, void *user) {
    (void)terminator;
    ((csv_rows *)user)->row_ended = true;
}

static int is_never_space(unsigned char c) {
    (void)c;
    return 0;
}

static int is_plain_space(unsigned char c) {
    return c == ' ';
}

static void restart_parser(csv_rows *rows, char separator, bool trims) {
    csv_free(&rows->parser);
    csv_init(&rows->parser, CSV_STRICT | CSV_STRICT_FINI);
    csv_set_delim(&rows->parser, (unsigned char)separator);
    csv_set_space_func(&rows->parser, trims ? is_plain_space : is_never_space);
    csv_set_blk_size(&rows->parser, INPUT_BLOCK);
    rows->cells.count = 0;
}

// ---- The header ----

// An object with a member for each cell of the line. It has none if the line is not valid CSV.
static cJSON *parse_header(csv_rows *rows, const char *line, char separator, hone_error *error) {
    restart_parser(rows, separator, true);
    size_t length = strcspn(line, "\n");
    if (csv_parse(&rows->parser, line, length, on_cell, on_row, rows) < length ||
        csv_fini(&rows->parser, on_cell, on_row, rows))
        rows->cells.count = 0;
    cJSON *header = cJSON_CreateObject();
    for (size_t at = 0; header && at < rows->cells.count;) {
        char *name = rows->cells.items + at;
        size_t end = strlen(name);
        at += end + 1;
        while (end && name[end - 1] == ' ')
            name[--end] = '\0';
        rows->no_memory |= !cJSON_AddTrueToObject(header, name + strspn(name, " "));
    }
    if (header && !rows->no_memory)
        return header;
    cJSON_Delete(header);
    out_of_memory(error);
    return NULL;
}

// Whether a line is nothing but two or more single words, such as `question,answer`.
static bool looks_like_header(const char *line) {
    size_t length = strcspn(line, "\n"), first = strcspn(line, ",;\t\n");
    for (size_t i = 0; i < length; i++)
        if (!isalnum((unsigned char)line[i]) && !strchr("_\",;\t", line[i]))
            return false;
    return first + 1 < length;
}

static bool check_header(const reader *source, hone_error *error) {
    for (const cJSON *column = source->csv.header->child; column; column = column->next)
        if (*column->string && cJSON_GetObjectItem(source->csv.header, column->string) != column)
            return HONE_FAIL(error, HONE_INVALID, "%s:%" PRIu64 ": two columns are named \"%s\"",
                             source->in.name, source->line, column->string);
    return true;
}

// Takes the line as the header if it names columns to learn from. Otherwise the reader keeps the widest
// line so far, for the message.
static bool try_header(reader *source, const char *line, csv_hint hint, const hone_data_options *options,
                       hone_error *error) {
    csv_rows *rows = &source->csv;
    for (const char *separator = separators; *separator; separator++) {
        cJSON *header = parse_header(rows, line, *separator, error);
        if (!header)
            return false;
        int columns = cJSON_GetArraySize(header);
        bool fits = (columns > 1 || hint == CSV_CERTAIN) && layout_of(header, options).kind;
        bool kept = fits || columns > cJSON_GetArraySize(rows->header);
        cJSON_Delete(kept ? rows->header : header);
        rows->header = kept ? header : rows->header;
        if (fits) {
            // Spaces belong to the cells, unless the header shows that they follow each separator.
            const char *first = memchr(line, *separator, strcspn(line, "\n"));
            // In a single column nothing is a separator; the input has no NUL.
            restart_parser(rows, columns > 1 ? *separator : '\0', first && first[1] == ' ');
            source->format = FORMAT_CSV;
            break;
        }
    }
    return true;
}

bool csv_rows_open(reader *source, csv_hint hint, const hone_data_options *options,
                   const hone_listener *listener, hone_error *error) {
    const char *head = input_text(&source->in), *line = head;
    bool tabular = hint == CSV_CERTAIN || (hint == CSV_POSSIBLE && looks_like_header(head));
    uint64_t number = 0, titles = 0;
    // In a file that may be prose, only the first line can be a header.
    for (; *line && source->format != FORMAT_CSV && titles <= (tabular ? TITLE_LINES : 0); number++) {
        size_t length = strcspn(line, "\n");
        if (strspn(line, ",;\t ") < length && strncmp(line + (*line == '"'), "sep=", 4) != 0) {
            if (!try_header(source, line, hint, options, error))
                return false;
            titles += source->format != FORMAT_CSV;
        }
        line += length + (line[length] == '\n');
    }
    if (source->format != FORMAT_CSV && tabular) {
        layout_explain(source->csv.header, options, error);
        return HONE_FAIL(error, HONE_INVALID, "%s: as a table with a header, %s", source->in.name,
                         error->message);
    }
    if (source->format != FORMAT_CSV)
        return true;
    if (titles)
        report_note(listener, "%s: the header is on line %" PRIu64 "; what is above it is skipped",
                    source->in.name, number);
    source->line = number;
    bool ok = check_header(source, error);
    source->line++;
    source->in.at += (size_t)(line - head);
    return ok;
}

void csv_rows_close(csv_rows *rows) {
    csv_free(&rows->parser);
    free(rows->cells.items);
    cJSON_Delete(rows->header);
}

// ---- Rows ----

static bool bad_quote(const reader *source, uint64_t line, hone_error *error) {
    if (source->csv.parser.status != CSV_EPARSE)
        return out_of_memory(error);
    return HONE_FAIL(error, HONE_INVALID,
                     "%s:%" PRIu64
                     ": a quote in this row is not closed or is out of place; put the whole cell "
                     "in quotes, and write a quote inside it as \"\"",
                     source->in.name, line);
}

// Gives the parser a line at a time, until it has ended a row, or has passed a blank line.
static bool read_row(reader *source, hone_error *error) {
    csv_rows *rows = &source->csv;
    input *in = &source->in;
    uint64_t line = source->line;
    rows->cells.count = 0;
    rows->row_ended = false;
    for (size_t total = 0; !rows->row_ended;) {
        if (!input_need(in, 1, error))
            return false;
        if (!input_left(in))
            return !csv_fini(&rows->parser, on_cell, on_row, rows) || bad_quote(source, line, error);
        const char *text = input_text(in);
        size_t length = strcspn(text, "\n");
        bool whole = text[length] == '\n';
        rows->row_ended = whole && !total && strspn(text, " ") == length;
        length += whole;
        if (!rows->row_ended && csv_parse(&rows->parser, text, length, on_cell, on_row, rows) < length)
            return bad_quote(source, line, error);
        in->at += length;
        source->line += whole;
        total += length;
        if (total > ROW_LIMIT)
            return reader_row_too_long(source, line, error);
    }
    return true;
}

static bool is_blank(const char *cells, size_t length) {
    while (length && strchr(" \t", cells[length - 1]))
        length--;
    return !length;
}

bool csv_rows_next(reader *source, piece *next, hone_error *error) {
    csv_rows *rows = &source->csv;
    do {
        uint64_t line = source->line;
        if (!read_row(source, error))
            return false;
        if (rows->no_memory)
            return out_of_memory(error);
        if (!is_blank(rows->cells.items, rows->cells.count))
            *next = (piece){rows->cells.items, rows->cells.count, line};
    } while (!next->text && rows->row_ended);
    return true;
}

cJSON *csv_rows_parse(const reader *source, const piece *row, hone_error *error) {
    cJSON *object = cJSON_CreateObject();
    const char *cell = row->text, *end = cell + row->length;
    bool ok = object;
    for (const cJSON *column = source->csv.header->child; ok && column && cell < end; column = column->next) {
        ok = cJSON_AddStringToObject(object, column->string, cell);
        cell += strlen(cell) + 1;
    }
    if (!ok)
        out_of_memory(error);
    else if (is_blank(cell, (size_t)(end - cell)))
        return object;
    else
        hone_error_set(error, HONE_INVALID,
                       "%s:%" PRIu64
                       ": the row has more cells than the header; put quotes around a cell that "
                       "holds a separator",
                       source->in.name, row->line);
    cJSON_Delete(object);
    return NULL;
}
