// A tokenizer as the files that transformers loads.
#include "llm/tokenizer/alphabet.h"
#include "llm/tokenizer/folder.h"
#include "llm/tokenizer/keys.h"
#include "llm/tokenizer/state.h"

#define BYTE_LEVEL                                                                                           \
    "{\"type\":\"ByteLevel\",\"add_prefix_space\":false,\"trim_offsets\":false,\"use_regex\":false}"
#define REPLACE(from, to)                                                                                    \
    "{\"type\":\"Replace\",\"pattern\":{\"String\":\"" from "\"},\"content\":\"" to "\"}"
#define METASPACE(scheme)                                                                                    \
    "{\"type\":\"Metaspace\",\"replacement\":\"" SPACE_MARK                                                  \
    "\",\"split\":false,\"prepend_scheme\":\"" scheme "\"}"
#define UNMARK REPLACE(SPACE_MARK, " ") ",{\"type\":\"ByteFallback\"},{\"type\":\"Fuse\"}"
#define STRIP_SPACE "{\"type\":\"Strip\",\"content\":\" \",\"start\":1,\"stop\":0}"

// The JSON is written as text, since cJSON cannot hold a token with a NUL. The first failure sticks.
typedef struct writer {
    const hone_tokenizer *tokenizer;
    const metadata *keys;
    const metadata_text *texts; // as the vocabulary writes them
    text_buffer json;
    bool ok;
    hone_error *error;
} writer;

#define PUT(out, ...) ((out)->ok = (out)->ok && text_printf(&(out)->json, (out)->error, __VA_ARGS__))

// Begins an item of a list, or a member of an object.
static void put_comma(writer *out) {
    if (out->ok && !strchr("[{", out->json.items[out->json.count - 1]))
        PUT(out, ",");
}

static void put_string(writer *out, const char *bytes, size_t length, bool mark_spaces) {
    PUT(out, "\"");
    for (size_t i = 0; i < length; i++) {
        if ((unsigned char)bytes[i] < ' ' || bytes[i] == '"' || bytes[i] == '\\')
            PUT(out, "\\u%04x", bytes[i]);
        else if (bytes[i] == ' ' && mark_spaces)
            PUT(out, SPACE_MARK);
        else
            out->ok = out->ok && text_append(&out->json, bytes + i, 1, out->error);
    }
    PUT(out, "\"");
}

static void put_token(writer *out, int32_t id) {
    if (id == NO_TOKEN)
        PUT(out, "null");
    else
        put_string(out, out->texts[id].bytes, out->texts[id].length, !out->tokenizer->words.byte_level);
}

static const char *boolean(bool value) {
    return value ? "true" : "false";
}

static void put_added_tokens(writer *out) {
    const vocabulary *words = &out->tokenizer->words;
    PUT(out, "\"added_tokens\":[");
    for (int32_t id = 0; id < words->count; id++) {
        const token_entry *token = &words->tokens[id];
        if (!token->length || token->kind == TOKEN_NORMAL || token->kind == TOKEN_BYTE)
            continue;
        put_comma(out);
        PUT(out,
            "{\"id\":%d,\"single_word\":false,\"lstrip\":%s,\"rstrip\":%s,\"normalized\":false,\"special\":%"
            "s,",
            id, boolean(token->flags & TOKEN_STRIPS_BEFORE), boolean(token->flags & TOKEN_STRIPS_AFTER),
            boolean(token->kind != TOKEN_ADDED));
        PUT(out, "\"content\":");
        put_token(out, id);
        PUT(out, "}");
    }
    PUT(out, "],");
}

static void put_byte_level_steps(writer *out) {
    const split_rule *rule = &out->tokenizer->rule;
    PUT(out, "\"normalizer\":%s,", rule->nfc ? "{\"type\":\"NFC\"}" : "null");
    PUT(out, "\"pre_tokenizer\":{\"type\":\"Sequence\",\"pretokenizers\":[");
    for (size_t i = 0; i < SPLIT_MAX_PATTERNS && rule->patterns[i]; i++) {
        PUT(out, "{\"type\":\"Split\",\"behavior\":\"Isolated\",\"invert\":false,\"pattern\":{\"Regex\":");
        put_string(out, rule->patterns[i], strlen(rule->patterns[i]), false);
        PUT(out, "}},");
    }
    PUT(out, BYTE_LEVEL "]},\"decoder\":" BYTE_LEVEL ",");
}

static void put_sentencepiece_steps(writer *out) {
    static const struct {
        const char *normalizers, *pre_tokenizer, *decoders;
    } steps[] = {
        [PREFIX_NONE] = {REPLACE(" ", SPACE_MARK), "null", UNMARK},
        [PREFIX_EVERY] = {"{\"type\":\"Prepend\",\"prepend\":\"" SPACE_MARK "\"}," REPLACE(" ", SPACE_MARK),
                          "null", UNMARK "," STRIP_SPACE},
        [PREFIX_MISSING] = {"", METASPACE("always"), UNMARK "," STRIP_SPACE},
        [PREFIX_FIRST_MISSING] = {"", METASPACE("first"), UNMARK "," STRIP_SPACE},
    };
    space_prefix prefix = out->tokenizer->prefix;
    PUT(out, "\"normalizer\":{\"type\":\"Sequence\",\"normalizers\":[%s", steps[prefix].normalizers);
    if (out->tokenizer->rule.nfc) {
        put_comma(out);
        PUT(out, "{\"type\":\"NFC\"}");
    }
    PUT(out, "]},\"pre_tokenizer\":%s,\"decoder\":{\"type\":\"Sequence\",\"decoders\":[%s]},",
        steps[prefix].pre_tokenizer, steps[prefix].decoders);
}

static void put_post_processor(writer *out) {
#define BOS "{\"SpecialToken\":{\"id\":\"bos\",\"type_id\":0}},"
#define SEQUENCE(name) "{\"Sequence\":{\"id\":\"" name "\",\"type_id\":0}}"
    const tokenizer_info *info = &out->tokenizer->info;
    if (!info->add_bos)
        return;
    PUT(out, "\"post_processor\":{\"type\":\"TemplateProcessing\",\"single\":[%s%s],\"pair\":[%s%s,%s%s],",
        BOS, SEQUENCE("A"), BOS, SEQUENCE("A"), BOS, SEQUENCE("B"));
    PUT(out, "\"special_tokens\":{\"bos\":{\"id\":\"bos\",\"ids\":[%d],\"tokens\":[", info->bos);
    put_token(out, info->bos);
    PUT(out, "]}}},");
}

typedef LIST(token_pair) pair_list;

static int compare_pairs(const void *first, const void *second) {
    const token_pair *a = first;
    const token_pair *b = second;
    if (a->rank < b->rank || a->rank > b->rank)
        return a->rank < b->rank ? -1 : 1;
    return a->merged != b->merged ? a->merged - b->merged : a->left - b->left;
}

// Where tokens merge by score, every way of making one out of two others is a merge.
static bool list_merges(const vocabulary *words, pair_list *merges, hone_error *error) {
    bool ok = true;
    for (size_t i = 0; ok && i < words->pair_slots; i++)
        ok = words->pairs[i].merged == NO_TOKEN || LIST_PUSH(merges, words->pairs[i], error);
    for (int32_t id = 0; !words->pairs && id < words->count; id++) {
        const token_entry *token = &words->tokens[id];
        bool merged = token->kind == TOKEN_NORMAL || token->kind == TOKEN_ADDED;
        for (size_t cut = 1; ok && merged && cut < MIN(token->length, VOCABULARY_MAX_SPECIAL_LENGTH); cut++) {
            token_pair pair = {vocabulary_word(words, token->bytes, cut),
                               vocabulary_word(words, token->bytes + cut, token->length - cut), id,
                               -token->score};
            ok = pair.left == NO_TOKEN || pair.right == NO_TOKEN || LIST_PUSH(merges, pair, error);
        }
    }
    if (ok && merges->count)
        qsort(merges->items, merges->count, sizeof *merges->items, compare_pairs);
    return ok;
}

static void put_model(writer *out) {
    const vocabulary *words = &out->tokenizer->words;
    PUT(out, "\"model\":{\"type\":\"BPE\",\"byte_fallback\":%s,\"ignore_merges\":%s,\"unk_token\":",
        boolean(!words->byte_level), boolean(out->tokenizer->rule.whole_words));
    put_token(out, words->byte_level ? NO_TOKEN : out->tokenizer->info.unknown);
    PUT(out, ",\"vocab\":{");
    int32_t count = words->count;
    while (count && words->tokens[count - 1].kind == TOKEN_UNUSED)
        count--;
    for (int32_t id = 0; id < count; id++) {
        put_comma(out);
        put_token(out, id);
        PUT(out, ":%d", id);
    }
    PUT(out, "},\"merges\":[");
    pair_list merges = {0};
    out->ok = out->ok && list_merges(words, &merges, out->error);
    for (size_t i = 0; i < merges.count; i++) {
        PUT(out, i ? ",\n[" : "\n[");
        put_token(out, merges.items[i].left);
        PUT(out, ",");
        put_token(out, merges.items[i].right);
        PUT(out, "]");
    }
    free(merges.items);
    PUT(out, "]}");
}

static void put_tokenizer(writer *out) {
    PUT(out, "\"version\":\"1.0\",");
    put_added_tokens(out);
    (out->tokenizer->words.byte_level ? put_byte_level_steps : put_sentencepiece_steps)(out);
    put_post_processor(out);
    put_model(out);
}

static void put_settings(writer *out) {
    const tokenizer_info *info = &out->tokenizer->info;
    PUT(out, "\"tokenizer_class\":\"PreTrainedTokenizerFast\",\"clean_up_tokenization_spaces\":false,");
    PUT(out, "\"add_bos_token\":%s", boolean(info->add_bos));
    const char *names[] = {"bos", "eos", "pad", "unk"};
    int32_t ids[] = {info->bos, info->eos, info->pad, info->unknown};
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        PUT(out, ",\"%s_token\":", names[i]);
        // Naming an ordinary token here would make it a control token.
        put_token(out, tokenizer_kind(out->tokenizer, ids[i]) == TOKEN_NORMAL ? NO_TOKEN : ids[i]);
    }
    const char *template = metadata_string(out->keys, KEY_CHAT_TEMPLATE, NULL);
    if (template) {
        PUT(out, ",\"chat_template\":");
        put_string(out, template, strlen(template), false);
    }
}

static void put_generation(writer *out) {
    PUT(out, "\"eos_token_id\":[");
    for (int32_t id = 0; id < out->tokenizer->words.count; id++)
        if (tokenizer_is_end(out->tokenizer, id)) {
            put_comma(out);
            PUT(out, "%d", id);
        }
    PUT(out, "]");
}

static void write_object(writer *out, const char *folder, const char *name,
                         void (*put_members)(writer *out)) {
    out->json.count = 0;
    PUT(out, "{");
    put_members(out);
    PUT(out, "}\n");
    char *path = out->ok ? format_string(out->error, "%s/%s", folder, name) : NULL;
    out->ok = path && file_write(path, out->json.items, out->json.count, out->error);
    free(path);
}

bool tokenizer_write_folder(const metadata *keys, const char *folder, hone_error *error) {
    hone_tokenizer *tokenizer = tokenizer_new(keys, NULL, error);
    if (!tokenizer)
        return false;
    size_t count;
    writer out = {tokenizer, keys, metadata_array(keys, KEY_TOKENS, METADATA_STRING, &count), .ok = true,
                  .error = error};
    write_object(&out, folder, "tokenizer.json", put_tokenizer);
    write_object(&out, folder, "tokenizer_config.json", put_settings);
    write_object(&out, folder, "generation_config.json", put_generation);
    free(out.json.items);
    hone_tokenizer_free(tokenizer);
    return out.ok;
}
