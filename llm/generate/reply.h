// An answer as it is written: its tokens, its text, and when it ends.
#pragma once

#include "llm/generate/generator.h"
#include "llm/generate/sampler.h"

// What all the replies of a batch or a conversation go by. Starts zeroed, and ends with reply_rules_clear.
typedef struct reply_rules {
    hone_generator *generator;
    hone_answer_options options;
    LIST(char *) stops;
    sampler *choose;
} reply_rules;

bool reply_rules_set(reply_rules *rules, hone_generator *generator, const hone_answer_options *options,
                     hone_error *error);
void reply_rules_clear(reply_rules *rules);

// Starts zeroed, may be begun again and again, and ends with reply_clear.
typedef struct reply {
    hone_answer answer; // whole once it has ended
    bool ended;
    text_buffer text; // with any stop string, and the rest of the token that finished it
    text_buffer trimmed;
    token_list ids;
    tokenizer_decoder decoder;
    random_stream random;
    double began;
} reply;

// Begins the answer to `sequence`, reusing what the lane holds of it.
void reply_begin(reply *next, const reply_rules *rules, int lane, const token_list *sequence,
                 uint64_t number);
// Chooses the next token, and appends it to the sequence too.
bool reply_extend(reply *next, const reply_rules *rules, float *logits, token_list *sequence,
                  hone_error *error);
bool reply_end(reply *next, const reply_rules *rules, hone_answer_end end, hone_error *error);
// How much of the text is sure to be in the answer: all but what may be the start of a stop string.
size_t reply_settled(const reply *next, const reply_rules *rules);
void reply_clear(reply *next);
