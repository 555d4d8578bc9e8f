// A folder's tokenizer files, put together as metadata.
#include "llm/tokenizer/draft.h"
#include "llm/tokenizer/folder.h"
#include "llm/tokenizer/keys.h"

enum { TOKENIZER, SETTINGS, SPECIAL_TOKENS, GENERATION, MODEL_CONFIG, TEMPLATE, JSON_FILES };
static const char *const json_names[] = {
    "tokenizer.json",         "tokenizer_config.json", "special_tokens_map.json",
    "generation_config.json", "config.json",           "chat_template.json"};

typedef struct folder_files {
    cJSON *json[JSON_FILES];
    char *sentencepiece;
    size_t sentencepiece_size;
    char *template;
} folder_files;

static const struct {
    const char *name, *id_name, *key;
} roles[] = {
    {"bos_token", "bos_token_id", KEY_BOS},
    {"eos_token", "eos_token_id", KEY_EOS},
    {"pad_token", "pad_token_id", KEY_PAD},
    {"unk_token", "unk_token_id", KEY_UNKNOWN},
};

static bool read_optional(const char *folder, const char *name, char **bytes, size_t *size,
                          hone_error *error) {
    char *path = format_string(error, "%s/%s", folder, name);
    file_mapping mapping = {0};
    bool ok = path != NULL;
    if (ok && file_exists(path)) {
        text_buffer copy = {0};
        ok = file_map(path, &mapping, error) && text_append(&copy, mapping.data, mapping.size, error);
        *bytes = copy.items;
        *size = copy.count;
    }
    file_unmap(&mapping);
    free(path);
    return ok;
}

static bool read_files(folder_files *files, const char *folder, hone_error *error) {
    size_t size;
    for (int i = 0; i < JSON_FILES; i++)
        if (!json_read_optional(folder, json_names[i], &files->json[i], error))
            return false;
    return read_optional(folder, "chat_template.jinja", &files->template, &size, error) &&
           (files->json[TOKENIZER] || read_optional(folder, "tokenizer.model", &files->sentencepiece,
                                                    &files->sentencepiece_size, error));
}

static bool read_vocabulary(draft *found, const folder_files *files, hone_error *error) {
    bool ok = files->sentencepiece
                  ? draft_read_sentencepiece(found, files->sentencepiece, files->sentencepiece_size, error)
                  : draft_read_json(found, files->json[TOKENIZER], error);
    const cJSON *added;
    cJSON_ArrayForEach(added, json_member(files->json[SETTINGS], "added_tokens_decoder")) {
        ok = ok && draft_add_token(found, added->string ? strtod(added->string, NULL) : -1, added, error);
    }
    return ok;
}

// Gemma 3's text models have no row for the image token that their tokenizer adds.
static bool fit_vocabulary(draft *found, size_t token_count, hone_error *error) {
    for (size_t id = token_count; id < found->tokens.count; id++)
        if (found->tokens.items[id].kind == TOKEN_NORMAL)
            return HONE_FAIL(error, HONE_INVALID, "it has %zu tokens, and the model only %zu",
                             found->tokens.count, token_count);
    if (!draft_token_at(found, (double)token_count - 1, error))
        return false;
    found->tokens.count = token_count;
    return true;
}

static int32_t find_token(const draft *found, const char *text) {
    size_t length = strlen(text);
    for (size_t id = 0; length && id < found->tokens.count; id++) {
        metadata_text candidate = found->tokens.items[id].text;
        if (candidate.length == length && !memcmp(candidate.bytes, text, length))
            return (int32_t)id;
    }
    return NO_TOKEN;
}

static draft_token *token_numbered(const draft *found, double id) {
    return id >= 0 && id < (double)found->tokens.count ? &found->tokens.items[(size_t)id] : NULL;
}

static bool set_roles(draft *found, const folder_files *files, hone_error *error) {
    for (size_t i = 0; i < COUNT_OF(roles); i++) {
        const cJSON *named = json_member(files->json[SETTINGS], roles[i].name);
        named = named ? named : json_member(files->json[SPECIAL_TOKENS], roles[i].name);
        double id = json_number(files->json[MODEL_CONFIG], roles[i].id_name, NO_TOKEN);
        if (named)
            id = find_token(found,
                            cJSON_IsString(named) ? named->valuestring : json_string(named, "content", ""));
        draft_token *token = token_numbered(found, id);
        if (token && named && token->kind != TOKEN_UNKNOWN)
            token->kind = TOKEN_CONTROL;
        if (token && !metadata_set_number(found->keys, roles[i].key, METADATA_U32, (uint32_t)id, error))
            return false;
    }
    return true;
}

// One id, or a list of them.
static void flag_ends(draft *found, const cJSON *ends) {
    for (const cJSON *end = cJSON_IsArray(ends) ? ends->child : ends; end;
         end = end == ends ? NULL : end->next) {
        draft_token *token = token_numbered(found, cJSON_GetNumberValue(end));
        if (token)
            token->flags |= TOKEN_ENDS;
    }
}

static bool set_flagged(const draft *found, token_flags flag, const char *key, hone_error *error) {
    token_list ids = {0};
    bool ok = true;
    for (size_t id = 0; ok && id < found->tokens.count; id++)
        ok = !(found->tokens.items[id].flags & flag) || LIST_PUSH(&ids, (int32_t)id, error);
    ok =
        ok && (!ids.count || metadata_set_array(found->keys, key, METADATA_I32, ids.items, ids.count, error));
    free(ids.items);
    return ok;
}

static bool set_tokens(const draft *found, hone_error *error) {
    size_t count = found->tokens.count;
    metadata_text *texts = allocate(count, sizeof *texts, error);
    int32_t *kinds = allocate(count, sizeof *kinds, error);
    char(*fillers)[32] = allocate(count, sizeof *fillers, error);
    bool ok = texts && kinds && fillers;
    for (size_t id = 0; ok && id < count; id++) {
        texts[id] = found->tokens.items[id].text;
        kinds[id] = found->tokens.items[id].kind;
        if (!texts[id].length) {
            texts[id] = (metadata_text){fillers[id], snprintf(fillers[id], sizeof *fillers, "[PAD%zu]", id)};
            kinds[id] = TOKEN_UNUSED;
        }
    }
    ok = ok && metadata_set_string(found->keys, KEY_MODEL, found->byte_level ? "gpt2" : "llama", error) &&
         metadata_set_array(found->keys, KEY_TOKENS, METADATA_STRING, texts, count, error) &&
         metadata_set_array(found->keys, KEY_KINDS, METADATA_I32, kinds, count, error);
    free(texts);
    free(kinds);
    free(fillers);
    return ok;
}

// Other programs merge SentencePiece's tokens by score alone. Where the file has merges instead, a token's
// score says how early it is first made.
static bool set_scores(const draft *found, hone_error *error) {
    vocabulary words = {0};
    float *scores = allocate(found->tokens.count, sizeof *scores, error);
    bool ok = scores && vocabulary_read(&words, found->keys, error);
    for (size_t id = 0; ok && id < found->tokens.count; id++)
        scores[id] = words.pairs ? -1e9f : found->tokens.items[id].score;
    for (size_t i = 0; ok && words.pairs && i < words.pair_slots; i++)
        if (words.pairs[i].merged != NO_TOKEN)
            scores[words.pairs[i].merged] = MAX(scores[words.pairs[i].merged], -words.pairs[i].rank);
    ok = ok && metadata_set_array(found->keys, KEY_SCORES, METADATA_F32, scores, found->tokens.count, error);
    vocabulary_clear(&words);
    free(scores);
    return ok;
}

static bool set_named_template(metadata *keys, const cJSON *named, hone_error *error) {
    const char *name = json_string(named, "name", "");
    char *key = strcmp(name, "default") != 0 ? format_string(error, KEY_CHAT_TEMPLATE ".%s", name)
                                             : copy_string(KEY_CHAT_TEMPLATE, error);
    bool ok = key && metadata_set_string(keys, key, json_string(named, "template", ""), error);
    free(key);
    return ok;
}

static bool set_templates(metadata *keys, const folder_files *files, hone_error *error) {
    enum { MOST_TEMPLATES = 16 };
    const cJSON *listed = json_member(files->json[SETTINGS], "chat_template");
    listed = listed ? listed : json_member(files->json[TEMPLATE], "chat_template");
    const char *only = files->template ? files->template : cJSON_GetStringValue(listed);
    if (only)
        return metadata_set_string(keys, KEY_CHAT_TEMPLATE, only, error);
    for (int i = 0; i < MOST_TEMPLATES && cJSON_GetArrayItem(listed, i); i++)
        if (!set_named_template(keys, cJSON_GetArrayItem(listed, i), error))
            return false;
    return true;
}

static bool set_keys(draft *found, const folder_files *files, size_t token_count, hone_error *error) {
    if (!read_vocabulary(found, files, error) || (token_count && !fit_vocabulary(found, token_count, error)))
        return false;
    flag_ends(found, json_member(files->json[GENERATION], "eos_token_id"));
    flag_ends(found, json_member(files->json[MODEL_CONFIG], "eos_token_id"));
    bool add_bos = json_flag(files->json[SETTINGS], "add_bos_token", found->add_bos);
    return set_roles(found, files, error) && set_tokens(found, error) &&
           (found->byte_level || set_scores(found, error)) &&
           metadata_set_number(found->keys, KEY_ADD_BOS, METADATA_BOOL, add_bos, error) &&
           set_flagged(found, TOKEN_ENDS, KEY_ENDS, error) &&
           set_flagged(found, TOKEN_STRIPS_BEFORE, KEY_STRIP_BEFORE, error) &&
           set_flagged(found, TOKEN_STRIPS_AFTER, KEY_STRIP_AFTER, error) &&
           set_templates(found->keys, files, error);
}

bool tokenizer_read_folder(const char *folder, size_t token_count, metadata *keys, hone_error *error) {
    folder_files files = {0};
    draft found = {.keys = keys};
    bool ok = read_files(&files, folder, error);
    if (ok && (files.json[TOKENIZER] || files.sentencepiece) && !set_keys(&found, &files, token_count, error))
        ok = HONE_FAIL(error, error->status, "%s/tokenizer.%s: %s", folder,
                       files.sentencepiece ? "model" : "json", error->message);
    for (int i = 0; i < JSON_FILES; i++)
        cJSON_Delete(files.json[i]);
    free(files.sentencepiece);
    free(files.template);
    free(found.tokens.items);
    return ok;
}
