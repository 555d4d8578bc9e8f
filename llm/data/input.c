#include "input.h"

#include "llm/base/file.h"
#include <errno.h>
#include <inttypes.h>

#define EXPORT "export it as JSON Lines or CSV"
#define UNPACK "unpack it, or pipe it to -f -"
static const struct {
    const char *magic, *kind, *cure;
} other_files[] = {
    {"PAR1\x15", "a Parquet file", EXPORT},
    {"ARROW1", "an Arrow file", EXPORT},
    {"\xff\xff\xff\xff", "an Arrow file", EXPORT},
    {"SQLite format 3", "an SQLite database", EXPORT},
    {"PK\x03\x04", "a zip archive, such as an xlsx, ods or docx file",
     "unpack it, or save it as CSV or text"},
    {"\xd0\xcf\x11\xe0", "an xls or doc file", "save it as CSV or text"},
    {"%PDF-", "a PDF file", "extract its text"},
    {"{\\rtf", "an RTF file", "save it as plain text"},
    {"\x1f\x8b", "compressed with gzip", UNPACK},
    {"\x28\xb5\x2f\xfd", "compressed with zstd", UNPACK},
    {"\3757zXZ", "compressed with xz", UNPACK},
    {"BZh91AY", "compressed with bzip2", UNPACK},
    {"GGUF\x03", "a GGUF file", "a model goes after -m"},
    {"version https://git-lfs", "a Git LFS pointer", "fetch the data with `git lfs pull`"},
};

const char *input_name(const char *path) {
    return strcmp(path, "-") ? path : "standard input";
}

static bool read_block(input *in, hone_error *error) {
    size_t count = fread(in->raw + in->raw_count, 1, sizeof in->raw - in->raw_count, in->stream);
    in->raw_count += count;
    in->bytes_read += count;
    return !ferror(in->stream) || file_fail_to_read(in->name, error);
}

static bool begins_with(const input *in, const char *magic) {
    return in->raw_count >= strlen(magic) && !memcmp(in->raw, magic, strlen(magic));
}

bool input_open(input *in, const char *path, hone_error *error) {
    in->name = input_name(path);
    in->stream = strcmp(path, "-") ? fopen(path, "rb") : stdin;
    if (!in->stream)
        return file_fail_to_read(in->name, error);
    if (!read_block(in, error))
        return false;
    for (size_t i = 0; i < COUNT_OF(other_files); i++)
        if (begins_with(in, other_files[i].magic))
            return HONE_FAIL(error, HONE_UNSUPPORTED, "%s is %s; %s", in->name, other_files[i].kind,
                             other_files[i].cure);
    // Android's iconv knows UTF-16 only by its byte order.
    const char *encoding = begins_with(in, "\xff\xfe")   ? "UTF-16LE"
                           : begins_with(in, "\xfe\xff") ? "UTF-16BE"
                                                         : "UTF-8";
    in->decoder = iconv_open("UTF-8", encoding);
    in->decoding = (intptr_t)in->decoder != -1;
    if (!in->decoding)
        return file_fail_to_read(in->name, error);
    if (!input_need(in, INPUT_BLOCK, error))
        return false;
    while (!strncmp(input_text(in), "\xef\xbb\xbf", 3))
        in->at += 3;
    return true;
}

void input_close(input *in) {
    if (in->stream && in->stream != stdin)
        fclose(in->stream);
    if (in->decoding)
        iconv_close(in->decoder);
    free(in->text.items);
}

// Adds the bytes that were decoded just past the text, with \r\n and \r as \n. It stops at a NUL.
static bool accept_decoded(input *in, const char *end) {
    char *to = in->text.items + in->text.count;
    const char *from = to;
    bool after_return = in->after_return;
    uint64_t lines = 0;
    for (; from < end && *from; from++) {
        char c = *from;
        if (c != '\n' || !after_return) {
            lines += c == '\n' || c == '\r';
            *to++ = c == '\r' ? '\n' : c;
        }
        after_return = c == '\r';
    }
    *to = '\0';
    in->text.count = (size_t)(to - in->text.items);
    in->after_return = after_return;
    in->lines_decoded += lines;
    return from == end;
}

static bool decode_block(input *in, hone_error *error) {
    size_t room = 2 * sizeof in->raw;
    if (!read_block(in, error) || !LIST_RESERVE(&in->text, in->text.count + room + 1, error))
        return false;
    char *from = in->raw, *to = in->text.items + in->text.count;
    in->ended = feof(in->stream);
    // A block may end inside a character, and a file may not.
    bool valid = iconv(in->decoder, &from, &in->raw_count, &to, &room) != (size_t)-1 ||
                 (errno == EINVAL && !in->ended);
    memmove(in->raw, from, in->raw_count);
    if (!accept_decoded(in, to))
        return HONE_FAIL(error, HONE_INVALID,
                         "%s:%" PRIu64 ": a NUL byte; the file is binary, or needs saving as UTF-8", in->name,
                         in->lines_decoded + 1);
    return valid || HONE_FAIL(error, HONE_INVALID,
                              "%s:%" PRIu64 ": byte 0x%02x is not UTF-8; save the file as UTF-8 (in a "
                              "spreadsheet, \"CSV UTF-8\"), or convert it with iconv",
                              in->name, in->lines_decoded + 1, (unsigned char)in->raw[0]);
}

bool input_need(input *in, size_t count, hone_error *error) {
    while (input_left(in) < count && !in->ended) {
        if (in->at) {
            memmove(in->text.items, input_text(in), input_left(in) + 1);
            in->text.count -= in->at;
            in->at = 0;
        }
        if (!decode_block(in, error))
            return false;
    }
    return true;
}
