// A tokenizer's settings, out of the metadata.
#include "core/support/report.h"
#include "llm/tokenizer/keys.h"
#include "llm/tokenizer/state.h"

#include <strings.h>

// Old files do not name their pre-tokenizer. These vocabularies are each known by their count of merges
// and by where one of their control tokens stands.
static const struct {
    const char *rule;
    size_t merges;
    int32_t id;
    const char *token;
} known_vocabularies[] = {
    {"gpt-2", 50000, 50256, "<|endoftext|>"},
    {"llama-bpe", 280147, 128000, "<|begin_of_text|>"},
    {"qwen2", 151387, 151643, "<|endoftext|>"},
    {"smollm", 48900, 3, "<repo_name>"},
};

#define NAME_THE_RULE                                                                                        \
    "name it with --override-kv " KEY_PRE "=str:NAME, such as llama3, qwen2, smollm or gpt-2"

static const token_entry *token_at(const hone_tokenizer *tokenizer, int32_t id) {
    static const token_entry outside = {"", .kind = TOKEN_UNUSED};
    return id >= 0 && id < tokenizer->words.count ? &tokenizer->words.tokens[id] : &outside;
}

const tokenizer_info *tokenizer_describe(const hone_tokenizer *tokenizer) {
    return &tokenizer->info;
}

token_kind tokenizer_kind(const hone_tokenizer *tokenizer, int32_t id) {
    return token_at(tokenizer, id)->kind;
}

const char *tokenizer_piece(const hone_tokenizer *tokenizer, int32_t id, size_t *length) {
    if (length)
        *length = token_at(tokenizer, id)->length;
    return token_at(tokenizer, id)->bytes;
}

bool tokenizer_is_end(const hone_tokenizer *tokenizer, int32_t id) {
    return token_at(tokenizer, id)->flags & TOKEN_ENDS;
}

int32_t tokenizer_find(const hone_tokenizer *tokenizer, const char *text) {
    size_t length = strlen(text);
    int32_t id = vocabulary_special(&tokenizer->words, text, length, length);
    if (token_at(tokenizer, id)->length != length)
        id = vocabulary_word(&tokenizer->words, text, length);
    return id == NO_TOKEN && length == 1 ? tokenizer->words.byte_tokens[(unsigned char)*text] : id;
}

static bool read_patterns(hone_tokenizer *tokenizer, const metadata_entry *entry, hone_error *error) {
    if (entry->type != METADATA_STRING || entry->count > SPLIT_MAX_PATTERNS)
        return HONE_FAIL(error, HONE_INVALID, KEY_PATTERNS " must list at most %d strings",
                         SPLIT_MAX_PATTERNS);
    if (!metadata_set(&tokenizer->patterns, entry, error))
        return false;
    const metadata_text *patterns = tokenizer->patterns.items[0].values;
    for (size_t i = 0; i < entry->count; i++)
        tokenizer->rule.patterns[i] = patterns[i].bytes;
    return true;
}

static const char *recognise_vocabulary(const hone_tokenizer *tokenizer, const metadata *keys) {
    size_t merges;
    metadata_array(keys, KEY_MERGES, METADATA_STRING, &merges);
    for (size_t i = 0; i < COUNT_OF(known_vocabularies); i++)
        if (merges == known_vocabularies[i].merges &&
            !strcmp(token_at(tokenizer, known_vocabularies[i].id)->bytes, known_vocabularies[i].token))
            return known_vocabularies[i].rule;
    return NULL;
}

static bool read_rule(hone_tokenizer *tokenizer, const metadata *keys, const hone_listener *listener,
                      hone_error *error) {
    const char *name = metadata_string(keys, KEY_PRE, "");
    if (!*name || !strcmp(name, "default")) {
        const metadata_entry *patterns = metadata_find(keys, KEY_PATTERNS);
        if (patterns)
            return read_patterns(tokenizer, patterns, error);
        name = recognise_vocabulary(tokenizer, keys);
        if (!name)
            return HONE_FAIL(error, HONE_INVALID,
                             "the model does not say which pre-tokenizer it has; " NAME_THE_RULE);
        report_note(listener, "the model lacks " KEY_PRE "; using %s, whose vocabulary it has", name);
    }
    const split_rule *rule = split_rule_named(name);
    if (!rule)
        return HONE_FAIL(
            error, HONE_UNSUPPORTED,
            "hone lacks the pre-tokenizer \"%s\"; use the model's Hugging Face folder, or if it is "
            "the same as another, " NAME_THE_RULE,
            name);
    tokenizer->rule = *rule;
    return true;
}

static space_prefix read_prefix(const metadata *keys) {
    const char *scheme = metadata_string(keys, KEY_PREPEND_SCHEME, "");
    if (!metadata_flag(keys, KEY_SPACE_PREFIX, true))
        return PREFIX_NONE;
    return !strcmp(scheme, "first")    ? PREFIX_FIRST_MISSING
           : !strcmp(scheme, "always") ? PREFIX_MISSING
                                       : PREFIX_EVERY;
}

// Without the key, SentencePiece's usual id serves if a special token stands there.
static int32_t read_id(const vocabulary *words, const metadata *keys, const char *key, int32_t usual) {
    bool serves = !words->byte_level && usual >= 0 && usual < words->count &&
                  (words->tokens[usual].kind == TOKEN_CONTROL || words->tokens[usual].kind == TOKEN_UNKNOWN);
    int64_t id = metadata_integer(keys, key, serves ? usual : NO_TOKEN);
    return id >= 0 && id < words->count ? (int32_t)id : NO_TOKEN;
}

// The key is one id, or an array of them.
static void flag_tokens(vocabulary *words, const metadata *keys, const char *key, token_flags flag) {
    const metadata_entry *ids = metadata_find(keys, key);
    for (size_t i = 0; ids && ids->type != METADATA_STRING && i < ids->count; i++) {
        double id = metadata_element(ids, i);
        if (id >= 0 && id < words->count)
            words->tokens[(size_t)id].flags |= flag;
    }
}

// Phi-3's markers swallow the whitespace after them, which its GGUF files tell only by the model's name.
// A tokenizer.json, which always gives KEY_NFC, says so itself, whatever its folder is called.
static void flag_phi3_markers(vocabulary *words, const metadata *keys) {
    bool named = false;
    for (const char *name = metadata_string(keys, "general.name", ""); *name; name++)
        named = named || !strncasecmp(name, "phi-3", 5) || !strncasecmp(name, "phi 3", 5) ||
                !strncasecmp(name, "phi3", 4);
    if (!named || words->byte_level || metadata_find(keys, KEY_STRIP_AFTER) || metadata_find(keys, KEY_NFC))
        return;
    for (int32_t id = 0; id < words->count; id++) {
        token_entry *token = &words->tokens[id];
        if ((token->kind == TOKEN_CONTROL || token->kind == TOKEN_ADDED) &&
            strcmp(token->bytes, "<s>") != 0 && strcmp(token->bytes, "<|endoftext|>") != 0)
            token->flags |= TOKEN_STRIPS_AFTER;
    }
}

static void read_settings(hone_tokenizer *tokenizer, const metadata *keys) {
    vocabulary *words = &tokenizer->words;
    bool sentencepiece = !words->byte_level;
    tokenizer->prefix = sentencepiece ? read_prefix(keys) : PREFIX_NONE;
    tokenizer->rule.nfc = metadata_flag(keys, KEY_NFC, tokenizer->rule.nfc);
    tokenizer->rule.whole_words = metadata_flag(keys, KEY_WHOLE_WORDS, tokenizer->rule.whole_words);

    tokenizer_info *info = &tokenizer->info;
    info->token_count = words->count;
    info->unknown = read_id(words, keys, KEY_UNKNOWN, 0);
    info->bos = read_id(words, keys, KEY_BOS, 1);
    info->eos = read_id(words, keys, KEY_EOS, 2);
    info->pad = read_id(words, keys, KEY_PAD, NO_TOKEN);
    info->add_bos =
        info->bos != NO_TOKEN && metadata_flag(keys, KEY_ADD_BOS, sentencepiece || tokenizer->rule.add_bos);

    if (info->eos != NO_TOKEN)
        words->tokens[info->eos].flags |= TOKEN_ENDS;
    flag_tokens(words, keys, KEY_EOT, TOKEN_ENDS);
    flag_tokens(words, keys, KEY_EOM, TOKEN_ENDS);
    flag_tokens(words, keys, KEY_ENDS, TOKEN_ENDS);
    flag_tokens(words, keys, KEY_STRIP_BEFORE, TOKEN_STRIPS_BEFORE);
    flag_tokens(words, keys, KEY_STRIP_AFTER, TOKEN_STRIPS_AFTER);
    flag_phi3_markers(words, keys);
}

static bool read_tokenizer(hone_tokenizer *tokenizer, const metadata *keys, const hone_listener *listener,
                           hone_error *error) {
    if (!vocabulary_read(&tokenizer->words, keys, error) ||
        (tokenizer->words.byte_level && !read_rule(tokenizer, keys, listener, error)))
        return false;
    read_settings(tokenizer, keys);
    // Encoding nothing compiles the patterns, so that a bad one fails now.
    token_list none = {0};
    tokenizer->pool = encoder_pool_new(error);
    return tokenizer->pool && tokenizer_encode(tokenizer, &(tokenizer_input){""}, &none, NULL, error);
}

hone_tokenizer *tokenizer_new(const metadata *keys, const hone_listener *listener, hone_error *error) {
    hone_tokenizer *tokenizer = allocate(1, sizeof *tokenizer, error);
    if (tokenizer && read_tokenizer(tokenizer, keys, listener, error))
        return tokenizer;
    hone_tokenizer_free(tokenizer);
    return NULL;
}

void hone_tokenizer_free(hone_tokenizer *tokenizer) {
    if (!tokenizer)
        return;
    encoder_pool_free(tokenizer->pool);
    vocabulary_clear(&tokenizer->words);
    metadata_clear(&tokenizer->patterns);
    free(tokenizer);
}
