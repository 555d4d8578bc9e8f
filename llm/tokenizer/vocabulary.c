#include "llm/tokenizer/vocabulary.h"

#include "llm/tokenizer/alphabet.h"
#include "llm/tokenizer/keys.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

// These end a turn in any model that has them, though many files neither list nor mark them.
static const char *const turn_ends[] = {"<|im_end|>",    "<|eot_id|>",    "<|eom_id|>",     "<|end|>",
                                        "<end_of_turn>", "<|endoftext|>", "<|end_of_text|>"};
// Nor are these always marked, and as ordinary tokens they would be spelled out in every prompt.
static const char *const turn_starts[] = {"<|im_start|>", "<start_of_turn>"};

// The table's address is the seed, so that a file cannot choose tokens that collide.
static size_t first_slot(const void *table, size_t slots, const void *key, size_t length) {
    return XXH3_64bits_withSeed(key, length, (uintptr_t)table) & (slots - 1);
}

static void *new_table(size_t count, size_t slot_size, size_t *slots, hone_error *error) {
    for (*slots = 16; *slots < count + count / 2 + 1;)
        *slots *= 2;
    void *table = allocate(*slots, slot_size, error);
    return table ? memset(table, 0xff, *slots * slot_size) : NULL; // NO_TOKEN
}

static int32_t *word_slot(const vocabulary *words, const char *bytes, size_t length) {
    for (size_t slot = first_slot(words->words, words->word_slots, bytes, length);; slot++) {
        int32_t *id = &words->words[slot & (words->word_slots - 1)];
        if (*id == NO_TOKEN ||
            (words->tokens[*id].length == length && !memcmp(words->tokens[*id].bytes, bytes, length)))
            return id;
    }
}

static token_pair *pair_slot(const vocabulary *words, int32_t left, int32_t right) {
    int32_t key[] = {left, right};
    for (size_t slot = first_slot(words->pairs, words->pair_slots, key, sizeof key);; slot++) {
        token_pair *pair = &words->pairs[slot & (words->pair_slots - 1)];
        if (pair->merged == NO_TOKEN || (pair->left == left && pair->right == right))
            return pair;
    }
}

int32_t vocabulary_word(const vocabulary *words, const char *bytes, size_t length) {
    return *word_slot(words, bytes, length);
}

const token_pair *vocabulary_pair(const vocabulary *words, int32_t left, int32_t right) {
    const token_pair *pair = pair_slot(words, left, right);
    return pair->merged == NO_TOKEN ? NULL : pair;
}

// The first of the specials in [low, high), all longer than `depth`, whose byte there is at least `byte`.
static size_t first_special(const vocabulary *words, size_t low, size_t high, size_t depth, int byte) {
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if ((unsigned char)words->specials.items[middle]->bytes[depth] < byte)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int32_t vocabulary_special(const vocabulary *words, const char *text, size_t length, size_t control_length) {
    int32_t longest = NO_TOKEN;
    size_t low = 0;
    size_t high = words->specials.count;
    for (size_t depth = 0; depth < length && low < high; depth++) {
        low = first_special(words, low, high, depth, (unsigned char)text[depth]);
        high = first_special(words, low, high, depth, (unsigned char)text[depth] + 1);
        const token_entry *token = low < high ? words->specials.items[low] : NULL;
        if (token && token->length == depth + 1) {
            low++;
            if (token->kind == TOKEN_ADDED || token->length <= control_length)
                longest = (int32_t)(token - words->tokens);
        }
    }
    return longest;
}

static size_t decode_word(const vocabulary *words, const char *written, size_t length, char *bytes) {
    return (words->byte_level ? alphabet_decode : alphabet_unmark)(written, length, bytes);
}

static bool is_among(metadata_text text, const char *const *markers, size_t count) {
    for (size_t i = 0; text.bytes[0] == '<' && i < count; i++)
        if (!strcmp(text.bytes, markers[i]))
            return true;
    return false;
}

// Settles the token's kind, and writes the bytes that it stands for.
static token_entry read_token(const vocabulary *words, metadata_text text, double kind, char *bytes) {
    token_entry token = {bytes,
                         .kind = kind >= TOKEN_NORMAL && kind <= TOKEN_BYTE ? (uint8_t)kind : TOKEN_UNUSED};
    int byte = alphabet_named_byte(text.bytes, text.length);
    if (is_among(text, turn_ends, COUNT_OF(turn_ends))) {
        token.kind = TOKEN_CONTROL;
        token.flags = TOKEN_ENDS;
    } else if (is_among(text, turn_starts, COUNT_OF(turn_starts))) {
        token.kind = TOKEN_CONTROL;
    } else if (!words->byte_level && byte >= 0) {
        token.kind = TOKEN_BYTE;
    } else if (token.kind == TOKEN_BYTE) {
        token.kind = TOKEN_NORMAL;
    }

    if (token.kind == TOKEN_BYTE) {
        bytes[token.length++] = (char)byte;
    } else if (token.kind == TOKEN_NORMAL || (token.kind == TOKEN_ADDED && !words->byte_level)) {
        token.length = decode_word(words, text.bytes, text.length, bytes);
    } else if (token.kind != TOKEN_UNUSED) {
        memcpy(bytes, text.bytes, text.length);
        token.length = text.length;
    }
    return token;
}

static bool index_token(vocabulary *words, int32_t id, hone_error *error) {
    const token_entry *token = &words->tokens[id];
    const unsigned char *bytes = (const unsigned char *)token->bytes;
    if (!token->length)
        return true;
    if (token->kind == TOKEN_BYTE || (words->byte_level && token->kind == TOKEN_NORMAL && token->length == 1))
        words->byte_tokens[bytes[0]] = id;
    if (token->kind == TOKEN_NORMAL || token->kind == TOKEN_ADDED) {
        int32_t *slot = word_slot(words, token->bytes, token->length);
        if (*slot == NO_TOKEN || words->tokens[*slot].kind == TOKEN_ADDED)
            *slot = id;
        for (size_t i = 1; i < token->length; i++)
            words->neighbours[bytes[i - 1]][bytes[i] / 8] |= 1 << bytes[i] % 8;
    }
    if (token->kind == TOKEN_NORMAL || token->kind == TOKEN_BYTE)
        return true;
    if (token->length > VOCABULARY_MAX_SPECIAL_LENGTH)
        return HONE_FAIL(error, HONE_UNSUPPORTED, "special token %d is longer than the limit of %d bytes", id,
                         VOCABULARY_MAX_SPECIAL_LENGTH);
    words->starts_special[bytes[0]] = true;
    return LIST_PUSH(&words->specials, token, error);
}

static int compare_bytes(const token_entry *a, const token_entry *b) {
    int order = memcmp(a->bytes, b->bytes, MIN(a->length, b->length));
    return order ? order : (int)a->length - (int)b->length;
}

static int compare_specials(const void *first, const void *second) {
    const token_entry *a = *(const token_entry *const *)first;
    const token_entry *b = *(const token_entry *const *)second;
    int order = compare_bytes(a, b);
    return order ? order : (a > b) - (a < b);
}

// Of several with the same bytes, the lowest id stays.
static void sort_specials(vocabulary *words) {
    const token_entry **items = words->specials.items;
    if (!items)
        return;
    qsort(items, words->specials.count, sizeof *items, compare_specials);
    size_t kept = 1;
    for (size_t i = 1; i < words->specials.count; i++)
        if (compare_bytes(items[kept - 1], items[i]))
            items[kept++] = items[i];
    words->specials.count = kept;
}

// An optional array of one number for each token.
static bool find_column(const metadata *keys, const char *key, size_t count, const metadata_entry **column,
                        hone_error *error) {
    *column = metadata_find(keys, key);
    return !*column || ((*column)->type != METADATA_STRING && (*column)->count >= count) ||
           HONE_FAIL(error, HONE_INVALID, "%s lacks a number for each of the %zu tokens", key, count);
}

static bool read_tokens(vocabulary *words, const metadata *keys, hone_error *error) {
    size_t count;
    const metadata_text *texts = metadata_array(keys, KEY_TOKENS, METADATA_STRING, &count);
    if (!count || count > VOCABULARY_MAX_TOKENS)
        return HONE_FAIL(error, HONE_INVALID, KEY_TOKENS " must list 1 to %d strings", VOCABULARY_MAX_TOKENS);
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += texts[i].length + 1;
    if (total > INT32_MAX)
        return HONE_FAIL(error, HONE_UNSUPPORTED, KEY_TOKENS " is larger than the limit of 2 GB");

    const metadata_entry *kinds;
    const metadata_entry *scores;
    bool ok = find_column(keys, KEY_KINDS, count, &kinds, error) &&
              find_column(keys, KEY_SCORES, count, &scores, error);
    words->count = (int32_t)count;
    words->tokens = ok ? allocate(count, sizeof *words->tokens, error) : NULL;
    words->bytes = words->tokens ? allocate(total, 1, error) : NULL;
    words->words = words->bytes ? new_table(count, sizeof *words->words, &words->word_slots, error) : NULL;
    if (!words->words)
        return false;

    memset(words->byte_tokens, 0xff, sizeof words->byte_tokens);
    char *bytes = words->bytes;
    for (int32_t id = 0; ok && id < words->count; id++) {
        words->tokens[id] =
            read_token(words, texts[id], kinds ? metadata_element(kinds, id) : TOKEN_NORMAL, bytes);
        words->tokens[id].score = scores ? (float)metadata_element(scores, id) : (float)-id;
        bytes += words->tokens[id].length + 1;
        ok = index_token(words, id, error);
    }
    sort_specials(words);
    return ok;
}

// A merge is two tokens with a space between. One that involves no token can never apply.
static void add_merge(vocabulary *words, metadata_text merge, size_t rank, char *bytes) {
    const char *space = merge.length ? memchr(merge.bytes + 1, ' ', merge.length - 1) : NULL;
    if (!space)
        return;
    size_t left = decode_word(words, merge.bytes, space - merge.bytes, bytes);
    size_t right = decode_word(words, space + 1, merge.bytes + merge.length - space - 1, bytes + left);
    token_pair pair = {vocabulary_word(words, bytes, left), vocabulary_word(words, bytes + left, right),
                       vocabulary_word(words, bytes, left + right), (float)rank};
    token_pair *slot = pair_slot(words, pair.left, pair.right);
    if (pair.left != NO_TOKEN && pair.right != NO_TOKEN && slot->merged == NO_TOKEN)
        *slot = pair;
}

static bool read_merges(vocabulary *words, const metadata *keys, hone_error *error) {
    size_t count;
    const metadata_text *merges = metadata_array(keys, KEY_MERGES, METADATA_STRING, &count);
    if (!count && !words->byte_level)
        return true;
    if (!metadata_find(keys, KEY_MERGES))
        return HONE_FAIL(error, HONE_INVALID, "the tokenizer lacks " KEY_MERGES "; convert the model again");
    size_t longest = 0;
    for (size_t i = 0; i < count; i++)
        longest = MAX(longest, merges[i].length);
    words->pairs = new_table(count, sizeof *words->pairs, &words->pair_slots, error);
    char *bytes = words->pairs ? allocate(longest, 1, error) : NULL;
    if (!bytes)
        return false;
    for (size_t i = 0; i < count; i++)
        add_merge(words, merges[i], i, bytes);
    free(bytes);
    return true;
}

bool vocabulary_read(vocabulary *words, const metadata *keys, hone_error *error) {
    const char *model = metadata_string(keys, KEY_MODEL, NULL);
    if (!model)
        return HONE_FAIL(error, HONE_INVALID,
                         "the model has no tokenizer: a GGUF file needs " KEY_MODEL
                         ", and a folder tokenizer.json or tokenizer.model");
    words->byte_level = !strcmp(model, "gpt2");
    if (!words->byte_level && strcmp(model, "llama") != 0)
        return HONE_FAIL(error, HONE_UNSUPPORTED,
                         "the tokenizer is \"%s\"; hone has gpt2 (byte-level BPE) and llama (SentencePiece)",
                         model);
    return read_tokens(words, keys, error) && read_merges(words, keys, error);
}

void vocabulary_clear(vocabulary *words) {
    free(words->tokens);
    free(words->bytes);
    free(words->words);
    free(words->pairs);
    free(words->specials.items);
}
