#include "llm/tokenizer/split.h"

#include "core/support/memory.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <utf8proc.h>

// Patterns are spelled as in the models' tokenizer.json, which is how split_rule_like knows them.
#define SUFFIX "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
#define LEAD "[^\\r\\n\\p{L}\\p{N}]?"
#define UPPER "[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]"
#define LOWER "[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]"
#define REST(digits, line_ends)                                                                              \
    "|" digits "| ?[^\\s\\p{L}\\p{N}]+" line_ends "*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"
#define PLAIN_WORDS(digits) SUFFIX "|" LEAD "\\p{L}+" REST(digits, "[\\r\\n]")
#define CASED_WORDS(suffix, digits)                                                                          \
    LEAD UPPER "*" LOWER "+" suffix "|" LEAD UPPER "+" LOWER "*" suffix REST(digits, "[\\r\\n/]")
#define DIGIT "\\p{N}"
#define THREE_DIGITS "\\p{N}{1,3}"

static const split_rule rules[] = {
    {"gpt-2", {SPLIT_GPT2}},
    {"llama-bpe", {PLAIN_WORDS(THREE_DIGITS)}, .whole_words = true, .add_bos = true},
    {"smaug-bpe", {PLAIN_WORDS(THREE_DIGITS)}}, // SmolLM3
    {"qwen2", {PLAIN_WORDS(DIGIT)}, .nfc = true},
    {"smollm", {DIGIT, SPLIT_GPT2}},
    {"tekken", {CASED_WORDS("", DIGIT)}, .whole_words = true, .add_bos = true}, // Mistral NeMo
    {"gpt-4o", {CASED_WORDS(SUFFIX "?", THREE_DIGITS)}},                        // Phi-4-mini
    {"deepseek-coder", {"[\r\n]", "\\s?\\p{L}+", "\\s?\\p{P}+", "[一-龥ࠀ-一가-퟿]+", DIGIT}},
};

static const struct {
    const char *name, *rule;
} other_names[] = {
    {"llama3", "llama-bpe"}, {"llama-v3", "llama-bpe"},     {"dbrx", "smaug-bpe"}, // Phi-4
    {"phi-2", "gpt-2"},      {"deepseek-r1-qwen", "qwen2"}, {"olmo", "gpt-2"},
    {"mpt", "gpt-2"},        {"starcoder", "smollm"},       {"refact", "smollm"},
};

// The steps that one match of a stranger's pattern may take. The named ones never backtrack far.
enum { STRANGER_MATCH_LIMIT = 100000 };

const split_rule *split_rule_named(const char *name) {
    for (size_t i = 0; i < COUNT_OF(other_names); i++)
        if (!strcmp(name, other_names[i].name))
            name = other_names[i].rule;
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (!strcmp(name, rules[i].name))
            return &rules[i];
    return NULL;
}

static bool same_patterns(const split_rule *a, const split_rule *b) {
    for (size_t i = 0; i < SPLIT_MAX_PATTERNS && (a->patterns[i] || b->patterns[i]); i++)
        if (!a->patterns[i] || !b->patterns[i] || strcmp(a->patterns[i], b->patterns[i]) != 0)
            return false;
    return true;
}

const split_rule *split_rule_like(const split_rule *rule) {
    const split_rule *best = NULL;
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (same_patterns(rule, &rules[i]) && (!best || rules[i].whole_words == rule->whole_words))
            best = &rules[i];
    return best;
}

struct splitter {
    pcre2_code *patterns[SPLIT_MAX_PATTERNS];
    size_t count;
    pcre2_match_data *match;
    pcre2_match_context *limits;
    split_visitor *visit;
    void *user;
};

static bool fail_pattern(int code, hone_error *error) {
    PCRE2_UCHAR reason[128];
    pcre2_get_error_message(code, reason, sizeof reason);
    return HONE_FAIL(error, HONE_INVALID, "the tokenizer's split pattern fails: %s", (char *)reason);
}

static bool add_pattern(splitter *split, const char *pattern, hone_error *error) {
    int code;
    PCRE2_SIZE offset;
    pcre2_code *compiled =
        pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED,
                      PCRE2_UTF | PCRE2_UCP | PCRE2_NEVER_BACKSLASH_C, &code, &offset, NULL);
    if (!compiled)
        return fail_pattern(code, error);
    pcre2_jit_compile(compiled, PCRE2_JIT_COMPLETE); // without it, matching is only slower
    split->patterns[split->count++] = compiled;
    return true;
}

splitter *splitter_new(const split_rule *rule, hone_error *error) {
    splitter *split = allocate(1, sizeof *split, error);
    if (!split)
        return NULL;
    split->match = pcre2_match_data_create(1, NULL);
    split->limits = pcre2_match_context_create(NULL);
    bool ok = (split->match && split->limits) || out_of_memory(error);
    for (size_t i = 0; ok && i < SPLIT_MAX_PATTERNS && rule->patterns[i]; i++)
        ok = add_pattern(split, rule->patterns[i], error);
    if (!ok) {
        splitter_free(split);
        return NULL;
    }
    pcre2_set_match_limit(split->limits, rule->name ? UINT32_MAX : STRANGER_MATCH_LIMIT);
    return split;
}

void splitter_free(splitter *split) {
    if (!split)
        return;
    for (size_t i = 0; i < split->count; i++)
        pcre2_code_free(split->patterns[i]);
    pcre2_match_data_free(split->match);
    pcre2_match_context_free(split->limits);
    free(split);
}

// Matches, and the gaps between them, are all words for the next pattern.
static bool split_by(splitter *split, size_t pattern, const char *text, size_t length, hone_error *error) {
    if (pattern == split->count)
        return !length || split->visit(split->user, text, length, error);
    const PCRE2_SIZE *found = pcre2_get_ovector_pointer(split->match);
    for (size_t done = 0; done < length;) {
        int code = pcre2_match(split->patterns[pattern], (PCRE2_SPTR)text, length, done,
                               PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY, split->match, split->limits);
        if (code < 0 && code != PCRE2_ERROR_NOMATCH)
            return fail_pattern(code, error);
        bool matched = code >= 0 && found[0] >= done && found[1] > found[0];
        size_t begin = matched ? found[0] : length;
        size_t end = matched ? found[1] : length;
        if ((begin > done && !split_by(split, pattern + 1, text + done, begin - done, error)) ||
            !split_by(split, pattern + 1, text + begin, end - begin, error))
            return false;
        done = end;
    }
    return true;
}

static size_t valid_length(const char *text, size_t length) {
    const utf8proc_uint8_t *bytes = (const utf8proc_uint8_t *)text;
    size_t done = 0;
    while (done < length) {
        utf8proc_int32_t character;
        utf8proc_ssize_t size =
            bytes[done] < 0x80 ? 1 : utf8proc_iterate(bytes + done, length - done, &character);
        if (size < 0)
            break;
        done += size;
    }
    return done;
}

bool splitter_run(splitter *split, const char *text, size_t length, split_visitor *visit, void *user,
                  hone_error *error) {
    split->visit = visit;
    split->user = user;
    for (size_t done = 0; done < length;) {
        size_t valid = valid_length(text + done, length - done);
        if (!(valid ? split_by(split, 0, text + done, valid, error) : visit(user, text + done, 1, error)))
            return false;
        done += MAX(valid, 1);
    }
    return true;
}
