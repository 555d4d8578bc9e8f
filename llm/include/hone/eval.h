// How well a model, with or without adapters, does on a data set.
#ifndef HONE_EVAL_H
#define HONE_EVAL_H

#include <hone/data.h>
#include <hone/generate.h>

// Zero is the default for every member.
typedef struct hone_eval_options {
    size_t size;
    const hone_generator_options *generator; // adapters, precision, Self-Extend and so on
    bool without_adapters;                   // the base model's result
    // For answers only.
    uint64_t most_prompts; // the first so many; all
    int max_tokens;        // of an answer; a little more than the longest that is expected
} hone_eval_options;

// For both functions `options` may be NULL, and progress goes to the runtime's listener, which may cancel.

// The mean loss of the labelled tokens. Its exponential is the perplexity.
HONE_API bool hone_eval_loss(hone_model *model, hone_runtime *runtime, const hone_data *data,
                             const hone_eval_options *options, double *loss, hone_error *error);

typedef struct hone_graded_answer {
    const hone_sequence *sequence;
    const char *question; // the prompt's last turn
    const char *expected;
    const char *text;
    bool matches; // the two are the same, but for white space around them
} hone_graded_answer;

// The answer lasts for the call. To stop, fill in the error and return false.
typedef bool hone_graded_receiver(void *user, const hone_graded_answer *answer, hone_error *error);

// Answers the data's prompts greedily, in batches, and hands the answers over in the data's order.
HONE_API bool hone_eval_answers(hone_model *model, hone_runtime *runtime, const hone_data *data,
                                const hone_eval_options *options, hone_graded_receiver *receive, void *user,
                                hone_error *error);

#endif
