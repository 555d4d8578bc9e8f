// Opening a model for its tokenizer, and the calls of the public header.
#include "llm/tokenizer/folder.h"
#include "llm/tokenizer/tokenizer.h"

source *tokenizer_open_source(const char *name, const char *const *overrides, const hone_listener *listener,
                              hone_error *error) {
    source *opened = source_open(name, listener, error);
    if (!opened)
        return NULL;
    const source_tensor *embedding = source_find(opened, "token_embd.weight");
    if ((!opened->folder || tokenizer_read_folder(opened->folder, embedding ? embedding->shape.rows : 0,
                                                  &opened->metadata, error)) &&
        metadata_override(&opened->metadata, overrides, listener, error))
        return opened;
    source_free(opened);
    return NULL;
}

static hone_tokenizer *named_tokenizer(const char *name, const metadata *keys, const hone_listener *listener,
                                       hone_error *error) {
    hone_tokenizer *tokenizer = tokenizer_new(keys, listener, error);
    if (!tokenizer)
        hone_error_set(error, error->status, "%s: %s", name, error->message);
    return tokenizer;
}

hone_tokenizer *hone_tokenizer_open(const char *model, const char *const *overrides,
                                    const hone_listener *listener, hone_error *error) {
    hone_tokenizer *tokenizer = NULL;
    if (file_is_folder(model)) { // which need hold no weights
        metadata keys = {0};
        if (tokenizer_read_folder(model, 0, &keys, error) &&
            metadata_override(&keys, overrides, listener, error))
            tokenizer = named_tokenizer(model, &keys, listener, error);
        metadata_clear(&keys);
        return tokenizer;
    }
    source *opened = tokenizer_open_source(model, overrides, listener, error);
    if (opened)
        tokenizer = named_tokenizer(model, &opened->metadata, listener, error);
    source_free(opened);
    return tokenizer;
}

int32_t *hone_tokenize(const hone_tokenizer *tokenizer, const char *text, size_t length, bool add_bos,
                       size_t *count, hone_error *error) {
    token_list ids = {0};
    if (!LIST_RESERVE(&ids, 1, error) ||
        !tokenizer_encode(tokenizer, &(tokenizer_input){text, length, .add_bos = add_bos}, &ids, NULL,
                          error)) {
        free(ids.items);
        return NULL;
    }
    *count = ids.count;
    return ids.items;
}

char *hone_detokenize(const hone_tokenizer *tokenizer, const int32_t *ids, size_t count, size_t *length,
                      hone_error *error) {
    tokenizer_decoder decoder = {.show_control = true, .at_start = true};
    text_buffer text = {0};
    bool ok = true;
    for (size_t i = 0; ok && i <= count; i++)
        ok = tokenizer_decode(tokenizer, &decoder, i < count ? ids[i] : NO_TOKEN, &text, error);
    if (!ok) {
        free(text.items);
        return NULL;
    }
    if (length)
        *length = text.count;
    return text.items;
}

const char *hone_token_bytes(const hone_tokenizer *tokenizer, int32_t id, size_t *length) {
    return tokenizer_piece(tokenizer, id, length);
}
