// How conversations are written out for a model. What is trained with these options keeps them as its
// defaults.
#ifndef HONE_CHAT_FORMAT_H
#define HONE_CHAT_FORMAT_H

#include <hone/error.h>
#include <stddef.h>

typedef struct hone_chat_format_options {
    size_t size;
    // A built-in name (chatml, llama3, gemma, phi3, zephyr) or the path of a Jinja file.
    // NULL takes the model's own template.
    const char *chat_template;
    // Template variables: NULL, or a list of NAME=VALUE that ends with NULL. A value is JSON, such as
    // `enable_thinking=false`, or else plain text.
    const char *const *variables;
} hone_chat_format_options;

#endif
