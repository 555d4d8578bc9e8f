#include "llm/tokenizer/merge.h"

#include "llm/base/heap.h"
#include <utf8proc.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

// The word's symbols are a linked list, each stored at the index of its first byte.
typedef struct symbol {
    int32_t id;
    int32_t previous; // -1 for the first
    int32_t end;      // where the next one begins; zero once it is merged away
} symbol;

// A merge of the symbol at `begin` and the next. It is stale if they no longer end at `end`.
typedef struct candidate {
    float rank;
    int32_t begin, end, merged;
} candidate;

typedef LIST(candidate) candidate_heap;

// One cache line.
typedef struct cached_word {
    uint8_t length, count;
    char bytes[22];
    uint8_t ends[8];
    int32_t ids[8];
} cached_word;

enum { CACHED_WORDS = 1 << 16 };

struct merger {
    const vocabulary *words;
    bool whole_words;
    int32_t unknown;
    const char *word;
    int32_t length;
    LIST(symbol) symbols;
    candidate_heap heap;
    LIST(word_token) tokens;
    cached_word cache[CACHED_WORDS];
};

merger *merger_new(const vocabulary *words, bool whole_words, int32_t unknown, hone_error *error) {
    merger *merge = allocate(1, sizeof *merge, error);
    if (merge) {
        merge->words = words;
        merge->whole_words = whole_words;
        merge->unknown = unknown;
    }
    return merge;
}

void merger_free(merger *merge) {
    if (!merge)
        return;
    free(merge->symbols.items);
    free(merge->heap.items);
    free(merge->tokens.items);
    free(merge);
}

static bool comes_first(candidate a, candidate b) {
    return a.rank < b.rank || (a.rank == b.rank && a.begin < b.begin);
}

DEFINE_HEAP(candidate_heap, candidate, comes_first)

// Queues the merge of the symbol at `begin` with the next, if there is such a merge.
static bool propose(merger *merge, int32_t begin, hone_error *error) {
    const symbol *symbols = merge->symbols.items;
    if (begin < 0 || symbols[begin].end == merge->length)
        return true;
    const symbol *right = &symbols[symbols[begin].end];
    if (merge->words->pairs) {
        const token_pair *pair = vocabulary_pair(merge->words, symbols[begin].id, right->id);
        return !pair ||
               heap_push(&merge->heap, (candidate){pair->rank, begin, right->end, pair->merged}, error);
    }
    int32_t id = vocabulary_word(merge->words, merge->word + begin, right->end - begin);
    return id == NO_TOKEN ||
           heap_push(&merge->heap, (candidate){-merge->words->tokens[id].score, begin, right->end, id},
                     error);
}

// A byte, or for SentencePiece a character. Some byte-level vocabularies lack a few bytes, which their
// models never saw: they are passed over, as Hugging Face's tokenizers do.
static symbol first_symbol(const merger *merge, int32_t begin, int32_t previous) {
    const unsigned char *word = (const unsigned char *)merge->word;
    if (!merge->words->byte_level) {
        utf8proc_int32_t character;
        utf8proc_ssize_t size = utf8proc_iterate(word + begin, merge->length - begin, &character);
        size = MAX(size, 1);
        return (symbol){vocabulary_word(merge->words, merge->word + begin, size), previous,
                        begin + (int32_t)size};
    }
    symbol first = {merge->words->byte_tokens[word[begin]], previous, begin + 1};
    while (first.end < merge->length && merge->words->byte_tokens[word[first.end]] == NO_TOKEN)
        first.end++;
    return first;
}

static bool merge_symbols(merger *merge, hone_error *error) {
    if (!LIST_RESERVE(&merge->symbols, (size_t)merge->length, error))
        return false;
    symbol *symbols = merge->symbols.items;
    merge->heap.count = 0;
    for (int32_t begin = 0, previous = -1; begin < merge->length;
         previous = begin, begin = symbols[begin].end) {
        symbols[begin] = first_symbol(merge, begin, previous);
        if (!propose(merge, previous, error))
            return false;
    }
    while (merge->heap.count) {
        candidate best = heap_pop(&merge->heap);
        symbol *left = &symbols[best.begin];
        if (!left->end || left->end >= best.end || symbols[left->end].end != best.end)
            continue;
        symbols[left->end].end = 0;
        *left = (symbol){best.merged, left->previous, best.end};
        if (best.end < merge->length)
            symbols[best.end].previous = best.begin;
        if (!propose(merge, left->previous, error) || !propose(merge, best.begin, error))
            return false;
    }
    return true;
}

static bool add_token(merger *merge, int32_t id, int32_t end, hone_error *error) {
    return id == NO_TOKEN || LIST_PUSH(&merge->tokens, ((word_token){id, end}), error);
}

// A character that is no token becomes its bytes' tokens, or else the unknown token.
static bool add_fallback(merger *merge, int32_t begin, int32_t end, hone_error *error) {
    bool ok = true;
    for (int32_t i = begin; ok && i < end; i++) {
        int32_t id = merge->words->byte_tokens[(unsigned char)merge->word[i]];
        if (id == NO_TOKEN && !merge->words->byte_level)
            return add_token(merge, merge->unknown, end, error);
        ok = add_token(merge, id, i + 1, error);
    }
    return ok;
}

static bool merge_word(merger *merge, hone_error *error) {
    int32_t whole = merge->whole_words ? vocabulary_word(merge->words, merge->word, merge->length) : NO_TOKEN;
    if (whole != NO_TOKEN)
        return add_token(merge, whole, merge->length, error);
    bool ok = merge_symbols(merge, error);
    for (int32_t begin = 0; ok && begin < merge->length; begin = merge->symbols.items[begin].end) {
        symbol next = merge->symbols.items[begin];
        ok = next.id == NO_TOKEN ? add_fallback(merge, begin, next.end, error)
                                 : add_token(merge, next.id, next.end, error);
    }
    return ok;
}

static void remember(const merger *merge, cached_word *cached) {
    cached->length = merge->length;
    cached->count = merge->tokens.count;
    memcpy(cached->bytes, merge->word, merge->length);
    for (size_t i = 0; i < MIN(cached->count, COUNT_OF(cached->ids)); i++) {
        cached->ids[i] = merge->tokens.items[i].id;
        cached->ends[i] = merge->tokens.items[i].end;
    }
}

bool merger_run(merger *merge, const char *word, size_t length, const word_token **tokens, size_t *count,
                hone_error *error) {
    if (length > INT32_MAX)
        return HONE_FAIL(error, HONE_UNSUPPORTED, "the text has a word longer than the limit of 2 GB");
    merge->word = word;
    merge->length = (int32_t)length;
    merge->tokens.count = 0;
    cached_word *cached =
        length <= sizeof cached->bytes ? &merge->cache[XXH3_64bits(word, length) % CACHED_WORDS] : NULL;
    bool ok = true;
    if (cached && cached->length == length && !memcmp(cached->bytes, word, length)) {
        for (size_t i = 0; ok && i < cached->count; i++)
            ok = add_token(merge, cached->ids[i], cached->ends[i], error);
    } else {
        ok = merge_word(merge, error);
        if (ok && cached && merge->tokens.count <= COUNT_OF(cached->ids))
            remember(merge, cached);
    }
    *tokens = merge->tokens.items;
    *count = merge->tokens.count;
    return ok;
}
