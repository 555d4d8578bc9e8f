#include "llm/tokenizer/normalize.h"

#include "llm/tokenizer/alphabet.h"

#include <utf8proc.h>

// Marks are sorted in quadratic time, so a longer pile of them than any script uses is taken in parts.
enum { LONGEST_CLUSTER = 512 };
// The first byte of U+0300. No character before it is ever changed, or composes with the one before.
enum { FIRST_CHANGING_BYTE = 0xcc };

typedef struct rewriter {
    normalized *result;
    const char *text;
    size_t length;
    size_t done; // bytes of the text that are in the result
    bool track;
} rewriter;

// Copies the text up to `begin`, then writes `bytes` in place of the text up to `end`.
static bool replace(rewriter *writer, size_t begin, size_t end, const void *bytes, size_t count,
                    hone_error *error) {
    normalized *result = writer->result;
    if (!text_append(&result->changed, writer->text + writer->done, begin - writer->done, error) ||
        !text_append(&result->changed, bytes, count, error))
        return false;
    if (writer->track) {
        if (!LIST_RESERVE(&result->origins, result->changed.count + 1, error))
            return false;
        for (size_t at = writer->done; result->origins.count < result->changed.count; at++)
            result->origins.items[result->origins.count++] = MIN(at, begin);
        result->origins.items[result->origins.count] = end;
    }
    writer->done = end;
    return true;
}

// The length of the character at `at`. A byte that is not UTF-8 is a character of -1.
static size_t read_character(const rewriter *writer, size_t at, utf8proc_int32_t *character) {
    utf8proc_ssize_t size =
        utf8proc_iterate((const utf8proc_uint8_t *)writer->text + at, writer->length - at, character);
    return MAX(size, 1);
}

// Marks, and Hangul's vowels and final consonants, are all that can compose with what precedes them.
static bool attaches(utf8proc_int32_t character) {
    utf8proc_category_t category = utf8proc_category(character);
    return category == UTF8PROC_CATEGORY_MN || category == UTF8PROC_CATEGORY_MC ||
           category == UTF8PROC_CATEGORY_ME || (character >= 0x1161 && character <= 0x11c2);
}

// Composes the character at *at with those that attach to it, and moves past them.
static bool compose_cluster(rewriter *writer, size_t *at, hone_error *error) {
    size_t begin = *at;
    utf8proc_int32_t first;
    size_t first_end = *at += read_character(writer, begin, &first);
    if (first < 0)
        return true;
    while (*at < writer->length && *at - begin < LONGEST_CLUSTER) {
        utf8proc_int32_t next;
        size_t size = read_character(writer, *at, &next);
        if (next < 0 || !attaches(next))
            break;
        *at += size;
    }
    const utf8proc_property_t *property = utf8proc_get_property(first);
    if (*at == first_end && (property->decomp_seqindex == UINT16_MAX || property->decomp_type))
        return true;

    utf8proc_uint8_t *composed;
    utf8proc_ssize_t size = utf8proc_map((const utf8proc_uint8_t *)writer->text + begin, *at - begin,
                                         &composed, UTF8PROC_STABLE | UTF8PROC_COMPOSE);
    if (size < 0)
        return out_of_memory(error);
    bool same = (size_t)size == *at - begin && !memcmp(composed, writer->text + begin, size);
    bool ok = same || replace(writer, begin, *at, composed, size, error);
    free(composed);
    return ok;
}

// The first place from `at` on where a character might be changed, or else the end.
static size_t skip_plain(const rewriter *writer, size_t at) {
    const unsigned char *text = (const unsigned char *)writer->text;
    size_t next = at;
    while (next < writer->length && text[next] < FIRST_CHANGING_BYTE)
        next++;
    if (next == writer->length || next == at)
        return next;
    // Back up to the letter that a mark may attach to.
    return next - 1 > at && (text[next - 1] & 0xc0) == 0x80 && text[next - 2] >= 0xc2 ? next - 2 : next - 1;
}

bool normalize(normalized *result, const char *text, size_t length, normalize_options options,
               hone_error *error) {
    rewriter writer = {result, text, length, 0, options.track};
    result->changed.count = result->origins.count = 0;
    bool ok = !options.space_first || replace(&writer, 0, 0, " ", 1, error);
    for (size_t at = 0; ok && (options.unmark || options.nfc);) {
        at = skip_plain(&writer, at);
        if (at == length)
            break;
        if (options.unmark && length - at >= SPACE_MARK_LENGTH &&
            !memcmp(text + at, SPACE_MARK, SPACE_MARK_LENGTH)) {
            ok = replace(&writer, at, at + SPACE_MARK_LENGTH, " ", 1, error);
            at += SPACE_MARK_LENGTH;
        } else if (options.nfc) {
            ok = compose_cluster(&writer, &at, error);
        } else {
            at++;
        }
    }
    bool changed = result->changed.count > 0;
    ok = ok && (!changed || replace(&writer, length, length, "", 0, error));
    result->text = changed ? result->changed.items : text;
    result->length = changed ? result->changed.count : length;
    return ok;
}

void normalized_clear(normalized *result) {
    free(result->changed.items);
    free(result->origins.items);
}
