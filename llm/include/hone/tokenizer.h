// A model's tokenizer on its own. Any number of threads may use one at once.
#ifndef HONE_TOKENIZER_H
#define HONE_TOKENIZER_H

#include <hone/error.h>
#include <stddef.h>

typedef struct hone_tokenizer hone_tokenizer;

// `model` names a model as on the command line; its weights are not read. `overrides` is NULL, or a list
// of KEY=TYPE:VALUE that ends with NULL.
HONE_API hone_tokenizer *hone_tokenizer_open(const char *model, const char *const *overrides,
                                             const hone_listener *listener, hone_error *error);
HONE_API void hone_tokenizer_free(hone_tokenizer *tokenizer);

// The ids of any bytes, to free(). Control tokens are recognised. With `add_bos` the ids begin with BOS,
// once, if the model expects it.
HONE_API int32_t *hone_tokenize(const hone_tokenizer *tokenizer, const char *text, size_t length,
                                bool add_bos, size_t *count, hone_error *error);
// The text of some ids, control tokens included, as valid UTF-8 followed by a NUL, to free().
// `length` may be NULL.
HONE_API char *hone_detokenize(const hone_tokenizer *tokenizer, const int32_t *ids, size_t count,
                               size_t *length, hone_error *error);
// The bytes that one token stands for, and a NUL; they may be part of a character. The tokenizer owns them.
HONE_API const char *hone_token_bytes(const hone_tokenizer *tokenizer, int32_t id, size_t *length);

#endif
