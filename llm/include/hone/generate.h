// Generation: answers to many prompts at once, conversations without end, and losses of long texts.
#ifndef HONE_GENERATE_H
#define HONE_GENERATE_H

#include <hone/chat_format.h>
#include <hone/model.h>
#include <hone/runtime.h>

// ---- A model that is ready to generate ----

typedef struct hone_generator hone_generator;

// AUTO is F16, or F32 at HONE_PRECISION_F32.
typedef enum hone_cache_type {
    HONE_CACHE_AUTO,
    HONE_CACHE_F16,
    HONE_CACHE_BF16,
    HONE_CACHE_Q8_0,
    HONE_CACHE_F32,
} hone_cache_type;

// Zero is the default for every member.
typedef struct hone_generator_options {
    size_t size;
    const hone_scaled_adapter *adapters; // they must outlive the generator; the list need not
    size_t adapter_count;
    // The template is the one named here, else the one that an adapter was trained with, else the model's.
    const hone_chat_format_options *chat;
    bool raw; // use no template
    hone_precision precision;
    hone_cache_type cache_type;
    // The most tokens that a sequence holds. By default that is what half a gigabyte of cache holds, from
    // 1,024 to 8,192, and more for an input that needs it; but never past the model's reach.
    int context;
    int pass_tokens; // of a prompt, in one pass through the model; 512 by default
    // Self-Extend, for a group above 1. Tokens further back than `neighbours` share positions in groups, so
    // that a model made for L positions reaches (L - neighbours) * group + neighbours.
    int group;
    int neighbours;         // by default a quarter of L, up to 1,024
    uint64_t memory_budget; // as hone_plan_options has it
} hone_generator_options;

// The model and the runtime must outlive it. Notes go to the runtime's listener. `options` may be NULL.
HONE_API hone_generator *hone_generator_new(hone_model *model, hone_runtime *runtime,
                                            const hone_generator_options *options, hone_error *error);
HONE_API void hone_generator_free(hone_generator *generator);
HONE_API bool hone_generator_has_template(const hone_generator *generator);

// ---- Answers ----

// Tokens are chosen in the order of the members. Zero turns each one off, so all zeros is greedy.
typedef struct hone_answer_options {
    size_t size;
    double repeat_penalty; // divides the positive logits of recent tokens, and multiplies the negative
    int repeat_last_n;     // how many tokens are recent; negative is all
    int top_k;
    double top_p;
    double min_p;
    double temperature;
    uint64_t seed;
    int max_tokens;
    const char *const *stops; // strings that end an answer; NULL ends the list
    bool without_adapters;    // the base model answers
} hone_answer_options;

typedef enum hone_answer_end {
    HONE_END_TOKEN, // the model ended it
    HONE_END_STOP,  // at one of the stop strings
    HONE_END_LIMIT, // at max_tokens, or in a batch at the end of the context
    HONE_END_CANCELLED,
} hone_answer_end;

typedef struct hone_answer {
    const char *text; // valid UTF-8 and a NUL, without control tokens or the stop string
    size_t length;
    const int32_t *ids; // every token that was chosen, an end token included
    size_t count;
    hone_answer_end end;
    size_t prompt_tokens;
    size_t reused_tokens;  // those of the prompt that were already in the cache
    size_t dropped_tokens; // from a conversation, to make room
    double prompt_seconds;
    double seconds; // after the first token
} hone_answer;

// ---- Batches ----

typedef struct hone_prompt {
    const int32_t *ids;
    size_t count;
} hone_prompt;

// Gets each answer as it ends, in no fixed order, and NULL after every pass. The answer lasts for the call.
// Returning false fails the batch with HONE_CANCELLED.
typedef bool hone_answer_receiver(void *user, size_t index, const hone_answer *answer);

// Answers many prompts side by side. One that fills the context gets an empty answer. Without max_tokens
// an answer has at most 1,024. `options` may be NULL.
HONE_API bool hone_generate(hone_generator *generator, const hone_prompt *prompts, size_t count,
                            const hone_answer_options *options, hone_answer_receiver *receive, void *user,
                            hone_error *error);

// Reads a sequence through the cache, with Self-Extend if it is on. losses[i] becomes the loss of labels[i]
// after the ids before i, or zero where i is 0 or the label is negative. NULL labels are the ids themselves.
// Progress goes to the runtime's listener, which may cancel.
HONE_API bool hone_generator_score(hone_generator *generator, const int32_t *ids, const int32_t *labels,
                                   size_t count, bool without_adapters, float *losses, hone_error *error);

// ---- Conversations ----

// With a template, a conversation is made of messages. Without one it is a plain transcript, in which stop
// strings stay as the cue for the user's turn. When the context fills, the oldest turns are dropped; BOS and
// the system prompt, or a transcript's opening, stay.
typedef struct hone_conversation hone_conversation;

// The generator must outlive it; conversations that share one read their history again at each change of
// turn. `system` and `options` may be NULL, and are copied. A transcript begins with `system`, as raw text
// in which control tokens are recognised.
HONE_API hone_conversation *hone_conversation_new(hone_generator *generator, const char *system,
                                                  const hone_answer_options *options, hone_error *error);
HONE_API void hone_conversation_free(hone_conversation *conversation);

// Adds the user's turn, in which control tokens stay text. It fails with HONE_INVALID for one that cannot
// fit, and the conversation goes on as it was.
HONE_API bool hone_conversation_add(hone_conversation *conversation, const char *text, hone_error *error);

// Gets the answer in whole characters as they come, and is called after every pass even with none. In a
// transcript it also gets the stop string. Returning false ends the answer there.
typedef bool hone_text_receiver(void *user, const char *text, size_t length);

// Lets the model take its turn. The conversation owns the result, until the next answer.
// `receive` may be NULL.
HONE_API const hone_answer *hone_conversation_answer(hone_conversation *conversation,
                                                     hone_text_receiver *receive, void *user,
                                                     hone_error *error);

#endif
