// New models, with random weights, to be trained from nothing.
#ifndef HONE_INIT_H
#define HONE_INIT_H

#include <hone/error.h>
#include <stddef.h>

// Whatever is zero or NULL is the preset's or, without one, follows from the rest.
typedef struct hone_init_options {
    size_t size;
    const char *preset;       // one of hone_model_preset's names
    const char *architecture; // GGUF's name; llama by default
    int width;                // 256 by default
    int layers;               // 4 by default
    int feed_forward, heads, kv_heads, head_size, context;

    // One of these two gives the vocabulary.
    const char *tokenizer;    // a model whose tokenizer and chat template are copied
    const char *const *files; // data to learn byte-level BPE from, with ChatML; ends with NULL
    int vocabulary;           // the most tokens to learn; by default it follows the data's size

    const char *chat_template; // a built-in name or a Jinja file, in place of the vocabulary's own
    uint64_t seed;
    int threads; // 0 is every core; the weights do not depend on it
} hone_init_options;

// Writes an F32 GGUF, whole or not at all. One tensor at a time is in memory.
HONE_API bool hone_init(const char *path, const hone_init_options *options, const hone_listener *listener,
                        hone_error *error);

#endif
