// Learns a byte-level BPE vocabulary from text. The same text always gives the same vocabulary.
#pragma once

#include "llm/files/metadata.h"

// The 256 bytes, and ChatML's three control tokens.
enum { LEARN_FEWEST_TOKENS = 256 + 3 };

typedef struct learner learner;

learner *learner_new(hone_error *error);
void learner_free(learner *student);
// Counts the words of a text.
bool learner_read(learner *student, const char *text, size_t length, hone_error *error);
// Merges the commonest pair until there are `most_tokens` or no pair occurs twice, and sets the tokenizer.*
// keys but for the chat template. Only learner_free may follow.
bool learner_finish(learner *student, int most_tokens, metadata *keys, hone_error *error);
