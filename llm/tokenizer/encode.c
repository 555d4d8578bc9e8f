// Text to ids: special tokens first, then each stretch between them is normalised, split and merged.
#include "llm/tokenizer/alphabet.h"
#include "llm/tokenizer/merge.h"
#include "llm/tokenizer/normalize.h"
#include "llm/tokenizer/state.h"

#include <utf8proc.h>

struct encoder {
    encoder *next; // in the pool
    const hone_tokenizer *tokenizer;
    splitter *split;
    merger *merge;
    normalized stretch;
    size_t stretch_begin;
    token_list *ids;
    range_list *offsets;
};

static void encoder_free(encoder *coder) {
    if (!coder)
        return;
    splitter_free(coder->split);
    merger_free(coder->merge);
    normalized_clear(&coder->stretch);
    free(coder);
}

static encoder *encoder_new(const hone_tokenizer *tokenizer, hone_error *error) {
    encoder *coder = allocate(1, sizeof *coder, error);
    if (!coder)
        return NULL;
    coder->tokenizer = tokenizer;
    coder->split = splitter_new(&tokenizer->rule, error);
    if (coder->split)
        coder->merge =
            merger_new(&tokenizer->words, tokenizer->rule.whole_words, tokenizer->info.unknown, error);
    if (coder->merge)
        return coder;
    encoder_free(coder);
    return NULL;
}

encoder_pool *encoder_pool_new(hone_error *error) {
    encoder_pool *pool = allocate(1, sizeof *pool, error);
    if (pool)
        *pool = (encoder_pool){PTHREAD_MUTEX_INITIALIZER};
    return pool;
}

void encoder_pool_free(encoder_pool *pool) {
    if (!pool)
        return;
    while (pool->idle) {
        encoder *coder = pool->idle;
        pool->idle = coder->next;
        encoder_free(coder);
    }
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

static encoder *take_encoder(const hone_tokenizer *tokenizer, hone_error *error) {
    encoder_pool *pool = tokenizer->pool;
    pthread_mutex_lock(&pool->lock);
    encoder *coder = pool->idle;
    if (coder)
        pool->idle = coder->next;
    pthread_mutex_unlock(&pool->lock);
    return coder ? coder : encoder_new(tokenizer, error);
}

static void return_encoder(encoder_pool *pool, encoder *coder) {
    pthread_mutex_lock(&pool->lock);
    coder->next = pool->idle;
    pool->idle = coder;
    pthread_mutex_unlock(&pool->lock);
}

static bool emit(encoder *coder, int32_t id, byte_range range, hone_error *error) {
    return LIST_PUSH(coder->ids, id, error) && (!coder->offsets || LIST_PUSH(coder->offsets, range, error));
}

static bool encode_word(void *user, const char *word, size_t length, hone_error *error) {
    encoder *coder = user;
    const word_token *tokens;
    size_t count;
    bool ok = merger_run(coder->merge, word, length, &tokens, &count, error);
    size_t start = word - coder->stretch.text;
    size_t begin = coder->stretch_begin + normalized_origin(&coder->stretch, start);
    for (size_t i = 0; ok && i < count; i++) {
        size_t end = coder->stretch_begin + normalized_origin(&coder->stretch, start + tokens[i].end);
        ok = emit(coder, tokens[i].id, (byte_range){begin, end}, error);
        begin = end;
    }
    return ok;
}

// SentencePiece has no words, but nothing can merge across two characters that no token has side by side.
static bool encode_unsplit(void *user, const char *text, size_t length, hone_error *error) {
    const vocabulary *words = &((encoder *)user)->tokenizer->words;
    size_t begin = 0;
    for (size_t at = 1; at <= length; at++) {
        if (at < length && ((text[at] & 0xc0) == 0x80 || vocabulary_joins(words, text[at - 1], text[at])))
            continue;
        if (!encode_word(user, text + begin, at - begin, error))
            return false;
        begin = at;
    }
    return true;
}

static bool wants_space(space_prefix prefix, const tokenizer_input *input, byte_range stretch) {
    const char *text = input->text + stretch.begin;
    if (prefix == PREFIX_NONE || (stretch.begin == 0 && input->continues) ||
        (stretch.begin > 0 && prefix == PREFIX_FIRST_MISSING))
        return false;
    bool marked =
        stretch.end - stretch.begin >= SPACE_MARK_LENGTH && !memcmp(text, SPACE_MARK, SPACE_MARK_LENGTH);
    return prefix == PREFIX_EVERY || (text[0] != ' ' && !marked);
}

static bool encode_stretch(encoder *coder, const tokenizer_input *input, byte_range stretch,
                           hone_error *error) {
    if (stretch.begin == stretch.end)
        return true;
    const hone_tokenizer *tokenizer = coder->tokenizer;
    normalize_options options = {.space_first = wants_space(tokenizer->prefix, input, stretch),
                                 .unmark = !tokenizer->words.byte_level,
                                 .nfc = tokenizer->rule.nfc,
                                 .track = coder->offsets != NULL};
    coder->stretch_begin = stretch.begin;
    return normalize(&coder->stretch, input->text + stretch.begin, stretch.end - stretch.begin, options,
                     error) &&
           splitter_run(coder->split, coder->stretch.text, coder->stretch.length,
                        tokenizer->words.byte_level ? encode_word : encode_unsplit, coder, error);
}

// The length of the whitespace character that the text begins with, or zero.
static size_t space_length(const char *text, size_t length) {
    utf8proc_int32_t character;
    utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)text, length, &character);
    if (size <= 0)
        return 0;
    utf8proc_category_t category = utf8proc_category(character);
    bool space = (character >= '\t' && character <= '\r') || character == 0x85 ||
                 (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
    return space ? size : 0;
}

// Widens a special token's range over the whitespace that it swallows, no further back than `done`.
static byte_range swallow_spaces(const tokenizer_input *input, unsigned flags, size_t done,
                                 byte_range range) {
    for (size_t size = 1; (flags & TOKEN_STRIPS_BEFORE) && size <= 3 && size <= range.begin - done; size++)
        if (space_length(input->text + range.begin - size, size) == size) {
            range.begin -= size;
            size = 0;
        }
    for (size_t size = 1; (flags & TOKEN_STRIPS_AFTER) && size; range.end += size)
        size = space_length(input->text + range.end, input->length - range.end);
    return range;
}

// The bytes from `at` to the next literal text. *literal counts the ranges that are behind.
static size_t control_room(const tokenizer_input *input, size_t at, size_t *literal) {
    for (; *literal < input->literal_count; ++*literal) {
        byte_range range = input->literal[*literal];
        if (range.end > at && range.end > range.begin)
            return range.begin > at ? range.begin - at : 0;
    }
    return input->length - at;
}

static bool wants_bos(const hone_tokenizer *tokenizer, const tokenizer_input *input) {
    size_t literal = 0;
    return input->add_bos && tokenizer->info.add_bos &&
           vocabulary_special(&tokenizer->words, input->text, input->length,
                              control_room(input, 0, &literal)) != tokenizer->info.bos;
}

static bool encode_text(encoder *coder, const tokenizer_input *input, hone_error *error) {
    const vocabulary *words = &coder->tokenizer->words;
    if (wants_bos(coder->tokenizer, input) &&
        !emit(coder, coder->tokenizer->info.bos, (byte_range){0}, error))
        return false;
    size_t done = 0;
    size_t literal = 0;
    for (size_t at = 0; at < input->length; at = MAX(at + 1, done)) {
        if (!words->starts_special[(unsigned char)input->text[at]])
            continue;
        int32_t id = vocabulary_special(words, input->text + at, input->length - at,
                                        control_room(input, at, &literal));
        if (id == NO_TOKEN)
            continue;
        const token_entry *token = &words->tokens[id];
        byte_range range = swallow_spaces(input, token->flags, done, (byte_range){at, at + token->length});
        if (!encode_stretch(coder, input, (byte_range){done, range.begin}, error) ||
            !emit(coder, id, range, error))
            return false;
        done = range.end;
    }
    return encode_stretch(coder, input, (byte_range){done, input->length}, error);
}

bool tokenizer_encode(const hone_tokenizer *tokenizer, const tokenizer_input *input, token_list *ids,
                      range_list *offsets, hone_error *error) {
    encoder *coder = take_encoder(tokenizer, error);
    if (!coder)
        return false;
    coder->ids = ids;
    coder->offsets = offsets;
    bool ok = encode_text(coder, input, error);
    return_encoder(tokenizer->pool, coder);
    return ok;
}
