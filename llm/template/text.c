#include "llm/template/text.h"

#include <utf8proc.h>

enum { REPLACEMENT_CHARACTER = 0xfffd, BYTES_PER_STEP = 32 };

size_t jinja_find(jinja_run *run, jinja_text text, jinja_text part, size_t from) {
    for (; from <= text.length && part.length <= text.length - from; from++) {
        if (!part.length)
            return from;
        size_t places = text.length - from - part.length + 1;
        const char *candidate = memchr(text.bytes + from, part.bytes[0], places);
        size_t skipped = candidate ? (size_t)(candidate - text.bytes) - from : places;
        jinja_spend(run, 1 + (skipped + part.length) / BYTES_PER_STEP);
        from += skipped;
        if (candidate && !memcmp(candidate, part.bytes, part.length))
            return from;
    }
    return JINJA_NOT_FOUND;
}

int32_t jinja_next_character(jinja_text text, size_t *offset) {
    const uint8_t *at = (const uint8_t *)text.bytes + *offset;
    int32_t character = *at;
    ptrdiff_t size =
        character < 0x80 ? 1 : utf8proc_iterate(at, (ptrdiff_t)(text.length - *offset), &character);
    *offset += (size_t)MAX(size, 1);
    return size > 0 ? character : REPLACEMENT_CHARACTER;
}

size_t jinja_count_characters(jinja_run *run, jinja_text text) {
    jinja_spend(run, text.length / 4);
    size_t count = 0;
    for (size_t offset = 0; offset < text.length; count++)
        jinja_next_character(text, &offset);
    return count;
}

// Python's definition, which takes in the separators U+001C to U+001F.
bool jinja_is_space(int32_t character) {
    if (character < 0x80)
        return (character >= '\t' && character <= '\r') || (character >= 0x1c && character <= ' ');
    utf8proc_category_t category = utf8proc_category(character);
    return character == 0x85 || (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

static bool is_stripped(jinja_run *run, jinja_text text, size_t *offset, const jinja_text *set) {
    size_t begin = *offset;
    int32_t character = jinja_next_character(text, offset);
    jinja_spend(run, 1);
    if (!set)
        return jinja_is_space(character);
    return jinja_find(run, *set, jinja_slice(text, begin, *offset), 0) != JINJA_NOT_FOUND;
}

jinja_text jinja_strip(jinja_run *run, jinja_text text, const jinja_text *set, int sides) {
    size_t begin = 0, end = text.length;
    for (size_t next = 0; sides & JINJA_LEFT && begin < end && is_stripped(run, text, &next, set);)
        begin = next;
    while (sides & JINJA_RIGHT && begin < end) {
        size_t last = end - 1;
        while (last > begin && (text.bytes[last] & 0xc0) == 0x80)
            last--;
        size_t after = last;
        if (!is_stripped(run, text, &after, set) || after != end)
            break;
        end = last;
    }
    return jinja_slice(text, begin, end);
}

void jinja_reserve(jinja_run *run, jinja_buffer *buffer, size_t more) {
    if (buffer->bytes && more <= buffer->capacity - buffer->length)
        return;
    size_t capacity = MAX(buffer->length + more, buffer->capacity * 2);
    char *bytes = jinja_allocate(run, capacity, 2);
    if (buffer->bytes) {
        memcpy(bytes, buffer->bytes, buffer->length);
        memcpy(bytes + capacity, buffer->origins, buffer->length);
    }
    *buffer = (jinja_buffer){bytes, (uint8_t *)bytes + capacity, buffer->length, capacity};
}

void jinja_append(jinja_run *run, jinja_buffer *buffer, jinja_text text) {
    jinja_spend(run, 1);
    jinja_reserve(run, buffer, text.length);
    memcpy(buffer->bytes + buffer->length, text.bytes, text.length);
    if (text.origins)
        memcpy(buffer->origins + buffer->length, text.origins, text.length);
    else
        memset(buffer->origins + buffer->length, text.origin, text.length);
    buffer->length += text.length;
}

void jinja_append_word(jinja_run *run, jinja_buffer *buffer, const char *word) {
    jinja_append(run, buffer, jinja_text_of(word));
}

static uint8_t first_origin(jinja_text text) {
    return text.origins && text.length ? text.origins[0] : text.origin;
}

void jinja_append_for(jinja_run *run, jinja_buffer *buffer, const char *word, jinja_text source) {
    jinja_append(run, buffer, (jinja_text){word, strlen(word), NULL, first_origin(source)});
}

void jinja_append_character(jinja_run *run, jinja_buffer *buffer, int32_t character, jinja_text source) {
    uint8_t bytes[4];
    size_t length = (size_t)utf8proc_encode_char(character, bytes);
    jinja_append(run, buffer, (jinja_text){(const char *)bytes, length, NULL, first_origin(source)});
}
