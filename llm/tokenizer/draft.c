#include "llm/tokenizer/draft.h"

#include "llm/tokenizer/alphabet.h"

draft_token *draft_token_at(draft *found, double id, hone_error *error) {
    if (!(id >= 0 && id < VOCABULARY_MAX_TOKENS)) {
        hone_error_set(error, HONE_INVALID, "a token's id is not between 0 and %d", VOCABULARY_MAX_TOKENS);
        return NULL;
    }
    while (found->tokens.count <= (size_t)id)
        if (!LIST_PUSH(&found->tokens, ((draft_token){{""}, TOKEN_UNUSED}), error))
            return NULL;
    return &found->tokens.items[(size_t)id];
}

// Some models leave their turn markers unmarked, though users' text must never become one.
static bool looks_like_control(const char *text) {
    size_t length = strlen(text);
    return (length > 4 && !strncmp(text, "<|", 2) && !strcmp(text + length - 2, "|>")) ||
           (length > 8 && !strncmp(text, "<｜", 4) && !strcmp(text + length - 4, "｜>"));
}

bool draft_add_token(draft *found, double id, const cJSON *added, hone_error *error) {
    const char *text = json_string(added, "content", NULL);
    if (!text)
        return HONE_FAIL(error, HONE_INVALID, "an added token has no content");
    draft_token *token = draft_token_at(found, id, error);
    if (!token)
        return false;
    bool control = json_flag(added, "special", false) || looks_like_control(text);
    // Gemma lists its runs of space marks as added tokens, but real spaces reach them only by merging.
    if (!control && token->kind == TOKEN_NORMAL && !found->byte_level && strstr(text, SPACE_MARK))
        return true;
    token->text = (metadata_text){text, strlen(text)};
    token->kind = token->kind == TOKEN_UNKNOWN ? TOKEN_UNKNOWN : control ? TOKEN_CONTROL : TOKEN_ADDED;
    token->flags = (json_flag(added, "lstrip", false) ? TOKEN_STRIPS_BEFORE : 0) |
                   (json_flag(added, "rstrip", false) ? TOKEN_STRIPS_AFTER : 0);
    return true;
}
