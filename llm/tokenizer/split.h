// Pre-tokenizers: the patterns that cut text into words, inside which byte-level BPE merges.
#pragma once

#include <hone/error.h>
#include <stddef.h>

enum { SPLIT_MAX_PATTERNS = 8 };

// The pattern of GPT-2, which a tokenizer.json's ByteLevel step implies.
#define SPLIT_GPT2 "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+"

typedef struct split_rule {
    const char *name;                         // as in tokenizer.ggml.pre; NULL for patterns out of a file
    const char *patterns[SPLIT_MAX_PATTERNS]; // each cuts up the words of the one before
    // What the name implies where a file does not say.
    bool nfc;         // text is normalised first
    bool whole_words; // a word that is in the vocabulary is one token, merges or not
    bool add_bos;
} split_rule;

// NULL for a name that hone does not know.
const split_rule *split_rule_named(const char *name);
// The named rule with the same patterns that is most like `rule`, or NULL.
const split_rule *split_rule_like(const split_rule *rule);

// One thread at a time may use a splitter.
typedef struct splitter splitter;
typedef bool split_visitor(void *user, const char *word, size_t length, hone_error *error);

splitter *splitter_new(const split_rule *rule, hone_error *error);
void splitter_free(splitter *split);
// Visits words that make up the whole text, in order. A byte that is not UTF-8 is a word of its own.
bool splitter_run(splitter *split, const char *text, size_t length, split_visitor *visit, void *user,
                  hone_error *error);
