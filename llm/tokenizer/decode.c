// Ids to text, a token at a time.
#include "llm/tokenizer/state.h"

#include <utf8proc.h>

// Writes the held bytes if they are a character, and U+FFFD if not.
static bool release(tokenizer_decoder *decoder, text_buffer *text, hone_error *error) {
    utf8proc_int32_t character;
    size_t count = decoder->held_count;
    decoder->held_count = 0;
    return utf8proc_iterate(decoder->held, count, &character) < 0
               ? text_append(text, "\xef\xbf\xbd", 3, error)
               : text_append(text, decoder->held, count, error);
}

static bool decode_byte(tokenizer_decoder *decoder, uint8_t byte, text_buffer *text, hone_error *error) {
    if (decoder->held_count && (byte & 0xc0) != 0x80 && !release(decoder, text, error))
        return false;
    decoder->held[decoder->held_count++] = byte;
    return decoder->held_count < utf8proc_utf8class[decoder->held[0]] || release(decoder, text, error);
}

bool tokenizer_decode(const hone_tokenizer *tokenizer, tokenizer_decoder *decoder, int32_t id,
                      text_buffer *text, hone_error *error) {
    if (id == NO_TOKEN)
        return release(decoder, text, error);
    size_t length;
    const char *piece = tokenizer_piece(tokenizer, id, &length);
    token_kind kind = tokenizer_kind(tokenizer, id);
    size_t skipped = 0;
    if (kind == TOKEN_CONTROL || kind == TOKEN_UNKNOWN) {
        skipped = decoder->show_control ? 0 : length;
    } else if (decoder->at_start) {
        skipped = tokenizer->prefix != PREFIX_NONE && piece[0] == ' ';
        decoder->at_start = false;
    }
    bool ok = text_append(text, "", 0, error);
    for (size_t i = skipped; ok && i < length; i++)
        ok = decode_byte(decoder, piece[i], text, error);
    return ok;
}
