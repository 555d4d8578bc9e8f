// hone tokenize: the ids of a text.
#include "commands.h"
#include "prompt.h"

static bool print_token(const hone_tokenizer *tokenizer, int32_t id, hone_error *error) {
    size_t length;
    const char *text = hone_token_bytes(tokenizer, id, &length);
    terminal_print("%7d \"", id);
    for (size_t at = 0; at < length; at++) {
        size_t plain = strcspn(text + at, "\n\t");
        terminal_print("%.*s", (int)plain, text + at);
        at += plain;
        if (at < length)
            terminal_print("%s", text[at] == '\n' ? "\\n" : text[at] == '\t' ? "\\t" : "\\x00");
    }
    terminal_print("\"\n");
    return terminal_check(error);
}

static bool print_ids(const options *given, const hone_tokenizer *tokenizer, const int32_t *ids, size_t count,
                      hone_error *error) {
    if (given->json.on) {
        line_begin(NULL);
        line_ids("ids", ids, count);
        return line_end(error);
    }
    for (size_t i = 0; i < count; i++)
        if (!print_token(tokenizer, ids[i], error))
            return false;
    terminal_note("%zu token%s", count, plural(count));
    return true;
}

bool command_tokenize(const options *given, hone_error *error) {
    size_t length;
    size_t count;
    char *text = prompt_read(given, &length, error);
    hone_tokenizer *tokenizer = text ? hone_tokenizer_open(given->model.text, given->override_kv.texts.items,
                                                           &terminal_listener, error)
                                     : NULL;
    int32_t *ids =
        tokenizer ? hone_tokenize(tokenizer, text, length, !given->no_bos.on, &count, error) : NULL;
    bool ok = ids && print_ids(given, tokenizer, ids, count, error);
    free(ids);
    hone_tokenizer_free(tokenizer);
    free(text);
    return ok;
}
