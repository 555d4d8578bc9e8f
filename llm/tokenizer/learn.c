// Each distinct word is held once, as a linked run of symbols with the word's count. Each pair of tokens
// lists the places where it has stood, so a merge costs only as much as it changes.
#include "llm/tokenizer/learn.h"

#include "llm/base/heap.h"
#include "llm/base/text.h"
#include "llm/tokenizer/alphabet.h"
#include "llm/tokenizer/keys.h"
#include "llm/tokenizer/split.h"
#include "llm/tokenizer/tokenizer.h"
#include <xxhash.h>

#define SPLIT_RULE "smollm"

enum {
    NONE = -1,
    LONGEST_WORD = 64,      // longer ones are counted in parts
    MOST_SYMBOLS = 4 << 20, // bounds memory: new words after this many bytes of them are not counted
};

typedef struct symbol {
    int32_t token; // NONE once it is merged into the one before
    int32_t before, after;
    int32_t word;
} symbol;

typedef struct place {
    int32_t symbol, next;
} place;

typedef struct pair {
    int32_t left, right;
    int32_t first_place, last_place;
    int64_t count;
} pair;

// A pair's count when it was queued. Counts only fall after that, so the top is checked when it is taken.
typedef struct candidate {
    int64_t count;
    int32_t pair;
} candidate;

typedef LIST(candidate) candidate_heap;

// Numbers its keys from 0, in the order in which they come.
typedef struct numbering {
    struct slot {
        uint64_t key;
        int32_t number_after; // 0 in an empty slot
    } * slots;
    size_t count, capacity;
} numbering;

struct learner {
    splitter *split;
    numbering word_numbers; // by a 64-bit hash; a collision would only blur two counts
    LIST(int64_t) word_counts;
    LIST(symbol) symbols;
    numbering pair_numbers;
    LIST(pair) pairs;
    LIST(place) places;
    candidate_heap heap;
    LIST(char *) tokens, merges; // in GPT-2's alphabet
};

static struct slot *find_slot(const numbering *table, uint64_t key) {
    size_t at = XXH3_64bits(&key, sizeof key) & (table->capacity - 1);
    while (table->slots[at].number_after && table->slots[at].key != key)
        at = (at + 1) & (table->capacity - 1);
    return &table->slots[at];
}

// The key's number, which is the old count if it is new. NONE when memory runs out.
static int32_t number_of(numbering *table, uint64_t key, hone_error *error) {
    if (table->count * 2 >= table->capacity) {
        numbering grown = {NULL, table->count, MAX(table->capacity * 2, 1024)};
        if (!(grown.slots = allocate(grown.capacity, sizeof *grown.slots, error)))
            return NONE;
        for (size_t i = 0; i < table->capacity; i++)
            if (table->slots[i].number_after)
                *find_slot(&grown, table->slots[i].key) = table->slots[i];
        free(table->slots);
        *table = grown;
    }
    struct slot *slot = find_slot(table, key);
    if (!slot->number_after)
        *slot = (struct slot){key, (int32_t)++table->count};
    return slot->number_after - 1;
}

// ---- Counting words ----

static bool count_part(learner *student, const char *bytes, int32_t length, hone_error *error) {
    uint64_t key = XXH3_64bits(bytes, (size_t)length);
    if (student->symbols.count >= MOST_SYMBOLS && !find_slot(&student->word_numbers, key)->number_after)
        return true;
    int32_t word = number_of(&student->word_numbers, key, error);
    if (word == NONE)
        return false;
    if ((size_t)word < student->word_counts.count) {
        student->word_counts.items[word]++;
        return true;
    }
    bool ok = LIST_PUSH(&student->word_counts, 1, error);
    for (int32_t i = 0, at = (int32_t)student->symbols.count; ok && i < length; i++, at++) {
        symbol byte = {(uint8_t)bytes[i], i ? at - 1 : NONE, i + 1 < length ? at + 1 : NONE, word};
        ok = LIST_PUSH(&student->symbols, byte, error);
    }
    return ok;
}

static bool count_word(void *student, const char *word, size_t length, hone_error *error) {
    for (size_t done = 0; done < length; done += LONGEST_WORD)
        if (!count_part(student, word + done, (int32_t)MIN(length - done, LONGEST_WORD), error))
            return false;
    return true;
}

bool learner_read(learner *student, const char *text, size_t length, hone_error *error) {
    return splitter_run(student->split, text, length, count_word, student, error);
}

// ---- Merging ----

// Counts the pair that begins at a symbol, if there is one, in (+1) or out (-1).
static bool count_pair(learner *student, int32_t at, int sign, hone_error *error) {
    if (at == NONE || student->symbols.items[at].after == NONE)
        return true;
    const symbol *first = &student->symbols.items[at];
    pair fresh = {first->token, student->symbols.items[first->after].token, NONE, NONE};
    int32_t number =
        number_of(&student->pair_numbers, (uint64_t)fresh.left << 32 | (uint64_t)fresh.right, error);
    if (number == NONE ||
        ((size_t)number == student->pairs.count && !LIST_PUSH(&student->pairs, fresh, error)))
        return false;
    pair *counted = &student->pairs.items[number];
    counted->count += sign * student->word_counts.items[first->word];
    if (sign < 0)
        return true;
    int32_t added = (int32_t)student->places.count;
    *(counted->last_place == NONE ? &counted->first_place
                                  : &student->places.items[counted->last_place].next) = added;
    counted->last_place = added;
    return LIST_PUSH(&student->places, ((place){at, NONE}), error);
}

static bool outranks(candidate a, candidate b) {
    return a.count != b.count ? a.count > b.count : a.pair < b.pair;
}

DEFINE_HEAP(candidate_heap, candidate, outranks)

static bool enqueue(learner *student, int32_t number, hone_error *error) {
    candidate added = {student->pairs.items[number].count, number};
    return added.count < 2 || heap_push(&student->heap, added, error);
}

// Takes the string, which is NULL if it could not be made.
#define KEEP_STRING(list, string, error)                                                                     \
    (LIST_RESERVE(list, (list)->count + 1, error) && ((list)->items[(list)->count++] = (string)))

static bool merge(learner *student, pair merged, hone_error *error) {
    const char *left = student->tokens.items[merged.left], *right = student->tokens.items[merged.right];
    int32_t token = (int32_t)student->tokens.count;
    bool ok = KEEP_STRING(&student->tokens, format_string(error, "%s%s", left, right), error) &&
              KEEP_STRING(&student->merges, format_string(error, "%s %s", left, right), error);
    symbol *symbols = student->symbols.items;
    for (int32_t i = merged.first_place; ok && i != NONE; i = student->places.items[i].next) {
        int32_t at = student->places.items[i].symbol, second = symbols[at].after;
        if (symbols[at].token != merged.left || second == NONE || symbols[second].token != merged.right)
            continue;
        ok = count_pair(student, symbols[at].before, -1, error) && count_pair(student, second, -1, error);
        symbols[second].token = NONE;
        symbols[at].token = token;
        symbols[at].after = symbols[second].after;
        if (symbols[at].after != NONE)
            symbols[symbols[at].after].before = at;
        ok = ok && count_pair(student, symbols[at].before, 1, error) && count_pair(student, at, 1, error);
    }
    return ok;
}

static bool learn_merges(learner *student, size_t most_tokens, hone_error *error) {
    bool ok = true;
    for (size_t at = 0; ok && at < student->symbols.count; at++)
        ok = count_pair(student, (int32_t)at, 1, error);
    for (size_t queued = 0; ok && student->tokens.count < most_tokens;) {
        while (ok && queued < student->pairs.count)
            ok = enqueue(student, (int32_t)queued++, error);
        if (!ok || !student->heap.count)
            break;
        candidate top = heap_pop(&student->heap);
        pair best = student->pairs.items[top.pair];
        ok = best.count == top.count ? merge(student, best, error) : enqueue(student, top.pair, error);
    }
    return ok;
}

// ---- The result ----

static bool set_strings(metadata *keys, const char *key, char *const *strings, size_t count,
                        hone_error *error) {
    metadata_text *texts = allocate(count, sizeof *texts, error);
    for (size_t i = 0; texts && i < count; i++)
        texts[i] = (metadata_text){strings[i], strlen(strings[i])};
    bool ok = texts && metadata_set_array(keys, key, METADATA_STRING, texts, count, error);
    free(texts);
    return ok;
}

bool learner_finish(learner *student, int most_tokens, metadata *keys, hone_error *error) {
    enum { END_OF_TEXT, TURN_START, TURN_END, CONTROLS };
    static const char *const controls[CONTROLS] = {"<|endoftext|>", "<|im_start|>", "<|im_end|>"};
    bool ok = learn_merges(student, (size_t)most_tokens - CONTROLS, error);
    size_t learned = student->tokens.count, count = learned + CONTROLS;
    for (size_t i = 0; ok && i < CONTROLS; i++)
        ok = KEEP_STRING(&student->tokens, copy_string(controls[i], error), error);
    int32_t *kinds = ok ? allocate(count, sizeof *kinds, error) : NULL;
    for (size_t i = 0; kinds && i < count; i++)
        kinds[i] = i < learned ? TOKEN_NORMAL : TOKEN_CONTROL;
    ok = kinds && metadata_set_string(keys, KEY_MODEL, "gpt2", error) &&
         metadata_set_string(keys, KEY_PRE, SPLIT_RULE, error) &&
         set_strings(keys, KEY_TOKENS, student->tokens.items, count, error) &&
         metadata_set_array(keys, KEY_KINDS, METADATA_I32, kinds, count, error) &&
         set_strings(keys, KEY_MERGES, student->merges.items, student->merges.count, error) &&
         metadata_set_number(keys, KEY_BOS, METADATA_U32, (double)(learned + END_OF_TEXT), error) &&
         metadata_set_number(keys, KEY_EOS, METADATA_U32, (double)(learned + TURN_END), error) &&
         metadata_set_number(keys, KEY_ADD_BOS, METADATA_BOOL, false, error);
    free(kinds);
    return ok;
}

learner *learner_new(hone_error *error) {
    learner *student = allocate(1, sizeof *student, error);
    bool ok = student && (student->split = splitter_new(split_rule_named(SPLIT_RULE), error));
    for (int byte = 0; ok && byte < 256; byte++) {
        char written[3] = "";
        alphabet_encode(&(char){(char)byte}, 1, written);
        ok = KEEP_STRING(&student->tokens, copy_string(written, error), error);
    }
    if (ok)
        return student;
    learner_free(student);
    return NULL;
}

void learner_free(learner *student) {
    if (!student)
        return;
    splitter_free(student->split);
    for (size_t i = 0; i < student->tokens.count; i++)
        free(student->tokens.items[i]);
    for (size_t i = 0; i < student->merges.count; i++)
        free(student->merges.items[i]);
    void *parts[] = {student->word_numbers.slots,   student->word_counts.items,
                     student->symbols.items,        student->pair_numbers.slots,
                     student->pairs.items,          student->places.items,
                     student->heap.items,           (void *)student->tokens.items,
                     (void *)student->merges.items, student};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        free(parts[i]);
}
