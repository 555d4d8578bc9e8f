// Where a long text can be cut, to be encoded in parts.
#include "llm/tokenizer/vocabulary.h"

#include <utf8proc.h>

enum { WINDOW = VOCABULARY_MAX_SPECIAL_LENGTH, MOST_TRIES = 256 };

static utf8proc_category_t category_at(const char *text) {
    utf8proc_int32_t character;
    return utf8proc_iterate((const utf8proc_uint8_t *)text, 4, &character) > 0 ? utf8proc_category(character)
                                                                               : UTF8PROC_CATEGORY_CN;
}

// A letter or digit and then a space or punctuation is the end of a word, whatever came long before.
static bool ends_word(const char *next) {
    const char *last = next - 1;
    while (next - last < 4 && (*last & 0xc0) == 0x80)
        last--;
    utf8proc_category_t before = category_at(last);
    utf8proc_category_t after = category_at(next);
    return ((before >= UTF8PROC_CATEGORY_LU && before <= UTF8PROC_CATEGORY_LO) ||
            before == UTF8PROC_CATEGORY_ND) &&
           (*next == ' ' || *next == '\n' || *next == '\r' || *next == '\t' ||
            (after >= UTF8PROC_CATEGORY_PC && after <= UTF8PROC_CATEGORY_PO));
}

// Special tokens, suffixes and SentencePiece can all span the end of a word, so the cut is tried out.
static bool changes_nothing(const hone_tokenizer *tokenizer, const char *cut, size_t before) {
    tokenizer_input both = {cut - before, before + WINDOW, .continues = true};
    tokenizer_input left = {cut - before, before, .continues = true};
    tokenizer_input right = {cut, WINDOW, .continues = true};
    token_list whole = {0};
    token_list parts = {0};
    hone_error error;
    bool same = tokenizer_encode(tokenizer, &both, &whole, NULL, &error) &&
                tokenizer_encode(tokenizer, &left, &parts, NULL, &error) &&
                tokenizer_encode(tokenizer, &right, &parts, NULL, &error) && whole.count == parts.count &&
                whole.count && !memcmp(whole.items, parts.items, whole.count * sizeof *whole.items);
    free(whole.items);
    free(parts.items);
    return same;
}

size_t tokenizer_cut(const hone_tokenizer *tokenizer, const char *text, size_t length) {
    int tries = 0;
    for (size_t at = length > WINDOW ? length - WINDOW : 0; at >= 4 && tries < MOST_TRIES; at--) {
        if (!ends_word(text + at))
            continue;
        if (changes_nothing(tokenizer, text + at, MIN(at, WINDOW)))
            return at;
        tries++;
    }
    return 0;
}
