// The speed of training and of generation, on made-up tokens. The model needs no tokenizer.
#ifndef HONE_BENCH_H
#define HONE_BENCH_H

#include <hone/generate.h>
#include <hone/train.h>

// The work is done in rounds. One more round goes first, and is not timed. Progress goes to the runtime's
// listener, which may cancel.
typedef struct hone_speed {
    int tokens; // in one round
    int rounds;
    double tokens_per_second;      // of all the rounds together
    double best_tokens_per_second; // of the fastest
    // For training only.
    uint64_t peak_bytes;     // this process's resident memory
    uint64_t forecast_bytes; // what the trainer expected
    int recomputed_blocks;
} hone_speed;

// A round is a step of the trainer, on sequences of `context` tokens that are all labelled. Of the options,
// `steps` counts the rounds (3) and `step_tokens` is one sequence by default; those for validation and files
// are not read. `options` may be NULL.
HONE_API bool hone_bench_training(const hone_model *model, hone_runtime *runtime, int context,
                                  const hone_train_options *options, hone_speed *speed, hone_error *error);

typedef struct hone_bench_options {
    size_t size;
    int tokens;      // that a round reads through the KV cache
    int pass_tokens; // at a time, with logits for the last: 1 is generation. All of them by default.
    int depth;       // tokens that are in the cache before them
    int rounds;      // 3
    hone_precision precision;
    hone_cache_type cache_type;
    uint64_t memory_budget;
} hone_bench_options;

HONE_API bool hone_bench_inference(const hone_model *model, hone_runtime *runtime,
                                   const hone_bench_options *options, hone_speed *speed, hone_error *error);

#endif
