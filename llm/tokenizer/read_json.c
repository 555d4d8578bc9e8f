// tokenizer.json. A step that hone lacks is an error, since the ids would be wrong without it.
#include "llm/tokenizer/alphabet.h"
#include "llm/tokenizer/draft.h"
#include "llm/tokenizer/keys.h"
#include "llm/tokenizer/split.h"

// What the normalizer, pre-tokenizer and post-processor add up to.
typedef struct pipeline {
    split_rule rule;
    size_t pattern_count;
    bool byte_level, marks_spaces, space_prefix, add_bos;
    const char *prepend_scheme;
} pipeline;

typedef bool step_reader(pipeline *steps, const char *type, const cJSON *step);

static bool is(const char *text, const char *expected) {
    return !strcmp(text, expected);
}

static bool has(const cJSON *object, const char *key, const char *expected) {
    return is(json_string(object, key, ""), expected);
}

static bool add_pattern(pipeline *steps, const char *pattern) {
    if (!pattern || steps->pattern_count == SPLIT_MAX_PATTERNS || steps->byte_level || steps->marks_spaces)
        return false;
    steps->rule.patterns[steps->pattern_count++] = pattern;
    return true;
}

static bool read_normalizer(pipeline *steps, const char *type, const cJSON *step) {
    if (is(type, "NFC"))
        return steps->rule.nfc = true;
    if (is(type, "Prepend"))
        return steps->space_prefix = has(step, "prepend", SPACE_MARK);
    return steps->marks_spaces = is(type, "Replace") && has(json_member(step, "pattern"), "String", " ") &&
                                 has(step, "content", SPACE_MARK);
}

static bool read_split(pipeline *steps, const cJSON *step) {
    const cJSON *pattern = json_member(step, "pattern");
    if (steps->marks_spaces && has(pattern, "String", " "))
        return true; // Gemma splits at spaces after it has replaced them all
    // Phi-4 keeps the matches and removes the rest, of which its pattern leaves none.
    return has(step, "behavior", json_flag(step, "invert", false) ? "Removed" : "Isolated") &&
           add_pattern(steps, json_string(pattern, "Regex", NULL));
}

static bool read_metaspace(pipeline *steps, const cJSON *step) {
    const char *scheme =
        json_string(step, "prepend_scheme", json_flag(step, "add_prefix_space", true) ? "always" : "never");
    if (!is(scheme, "never") && !steps->space_prefix) {
        steps->space_prefix = true;
        steps->prepend_scheme = scheme;
    }
    return steps->marks_spaces = has(step, "replacement", SPACE_MARK) && !json_flag(step, "split", true);
}

static bool read_pre_tokenizer(pipeline *steps, const char *type, const cJSON *step) {
    if (is(type, "Split"))
        return read_split(steps, step);
    if (is(type, "Metaspace"))
        return read_metaspace(steps, step);
    if (is(type, "Digits"))
        return add_pattern(steps, json_flag(step, "individual_digits", false) ? "\\p{N}" : "\\p{N}+");
    return steps->byte_level = is(type, "ByteLevel") && !json_flag(step, "add_prefix_space", false) &&
                               (!json_flag(step, "use_regex", true) || add_pattern(steps, SPLIT_GPT2));
}

static bool read_post_processor(pipeline *steps, const char *type, const cJSON *step) {
    if (is(type, "TemplateProcessing"))
        steps->add_bos =
            json_member(cJSON_GetArrayItem(json_member(step, "single"), 0), "SpecialToken") != NULL;
    return true;
}

// `list` is the member in which a Sequence of this stage keeps its steps.
static bool read_stage(pipeline *steps, const cJSON *step, const char *list, step_reader *read,
                       hone_error *error) {
    const char *type = json_string(step, "type", "");
    if (!is(type, "Sequence"))
        return !step || read(steps, type, step) ||
               HONE_FAIL(error, HONE_UNSUPPORTED, "hone lacks the step \"%s\" as it is set up here", type);
    const cJSON *inner;
    cJSON_ArrayForEach(inner, json_member(step, list)) {
        if (!read_stage(steps, inner, list, read, error))
            return false;
    }
    return true;
}

static bool set_rule(metadata *keys, const pipeline *steps, hone_error *error) {
    const split_rule *known = split_rule_like(&steps->rule);
    if (known)
        return metadata_set_string(keys, KEY_PRE, known->name, error);
    metadata_text patterns[SPLIT_MAX_PATTERNS];
    for (size_t i = 0; i < steps->pattern_count; i++)
        patterns[i] = (metadata_text){steps->rule.patterns[i], strlen(steps->rule.patterns[i])};
    return metadata_set_array(keys, KEY_PATTERNS, METADATA_STRING, patterns, steps->pattern_count, error);
}

static bool set_pipeline(metadata *keys, const pipeline *steps, hone_error *error) {
    if (steps->byte_level == steps->marks_spaces ||
        (steps->byte_level ? steps->space_prefix : steps->pattern_count))
        return HONE_FAIL(error, HONE_UNSUPPORTED, "it is neither byte-level BPE nor SentencePiece's");
    return metadata_set_number(keys, KEY_NFC, METADATA_BOOL, steps->rule.nfc, error) &&
           metadata_set_number(keys, KEY_WHOLE_WORDS, METADATA_BOOL,
                               steps->byte_level && steps->rule.whole_words, error) &&
           metadata_set_number(keys, KEY_SPACE_PREFIX, METADATA_BOOL, steps->space_prefix, error) &&
           (!steps->prepend_scheme ||
            metadata_set_string(keys, KEY_PREPEND_SCHEME, steps->prepend_scheme, error)) &&
           (!steps->byte_level || set_rule(keys, steps, error));
}

static bool read_tokens(draft *found, const cJSON *model, hone_error *error) {
    const cJSON *tokens = json_member(model, "vocab");
    if (!is(json_string(model, "type", "BPE"), "BPE") || !cJSON_IsObject(tokens) ||
        *json_string(model, "continuing_subword_prefix", "") || *json_string(model, "end_of_word_suffix", ""))
        return HONE_FAIL(error, HONE_UNSUPPORTED, "its model is not plain BPE, the only kind that hone has");
    const char *unknown = json_string(model, "unk_token", "");
    const cJSON *entry;
    cJSON_ArrayForEach(entry, tokens) {
        draft_token *token = draft_token_at(found, cJSON_GetNumberValue(entry), error);
        if (!token)
            return false;
        token->text = (metadata_text){entry->string, strlen(entry->string)};
        bool byte = !found->byte_level && alphabet_named_byte(token->text.bytes, token->text.length) >= 0;
        token->kind = byte ? TOKEN_BYTE : is(entry->string, unknown) ? TOKEN_UNKNOWN : TOKEN_NORMAL;
    }
    return true;
}

// A merge is "left right", or a list of the two. Each is written with a NUL after it.
static bool join_merge(text_buffer *joined, const cJSON *merge, hone_error *error) {
    const char *whole = cJSON_GetStringValue(merge);
    if (whole)
        return text_append(joined, whole, strlen(whole) + 1, error);
    const char *left = cJSON_GetStringValue(cJSON_GetArrayItem(merge, 0));
    const char *right = cJSON_GetStringValue(cJSON_GetArrayItem(merge, 1));
    return ((left && right) || HONE_FAIL(error, HONE_INVALID, "a merge is not two tokens")) &&
           text_append(joined, left, strlen(left), error) && text_append(joined, " ", 1, error) &&
           text_append(joined, right, strlen(right) + 1, error);
}

static bool read_merges(metadata *keys, const cJSON *merges, hone_error *error) {
    text_buffer joined = {0};
    size_t count = cJSON_GetArraySize(merges);
    metadata_text *texts = allocate(count, sizeof *texts, error);
    bool ok = texts != NULL;
    const cJSON *merge;
    cJSON_ArrayForEach(merge, merges) {
        ok = ok && join_merge(&joined, merge, error);
    }
    for (size_t i = 0, at = 0; ok && at < joined.count; at += texts[i++].length + 1)
        texts[i] = (metadata_text){joined.items + at, strlen(joined.items + at)};
    ok = ok && metadata_set_array(keys, KEY_MERGES, METADATA_STRING, texts, count, error);
    free(joined.items);
    free(texts);
    return ok;
}

bool draft_read_json(draft *found, const cJSON *file, hone_error *error) {
    const cJSON *model = json_member(file, "model");
    pipeline steps = {.rule.whole_words = json_flag(model, "ignore_merges", false)};
    bool ok =
        read_stage(&steps, json_member(file, "normalizer"), "normalizers", read_normalizer, error) &&
        read_stage(&steps, json_member(file, "pre_tokenizer"), "pretokenizers", read_pre_tokenizer, error) &&
        read_stage(&steps, json_member(file, "post_processor"), "processors", read_post_processor, error);
    found->byte_level = steps.byte_level;
    found->add_bos = steps.add_bos;
    ok = ok && read_tokens(found, model, error) && set_pipeline(found->keys, &steps, error) &&
         read_merges(found->keys, json_member(model, "merges"), error);
    const cJSON *added;
    cJSON_ArrayForEach(added, json_member(file, "added_tokens")) {
        ok = ok && draft_add_token(found, json_number(added, "id", -1), added, error);
    }
    return ok;
}
