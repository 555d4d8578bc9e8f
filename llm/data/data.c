// Opens data sets, and reads their sequences.
#include "data.h"

#include "llm/base/random.h"
#include "llm/model/adapter.h"
#include <inttypes.h>
#include <xxhash.h>

// ---- Lists ----

static void origin_release(data_origin *origin) {
    if (!origin || --origin->users)
        return;
    spool_free(&origin->tokens.bytes);
    chat_format_free(origin->chat);
    for (size_t i = 0; i < origin->names.count; i++)
        free(origin->names.items[i]);
    free((void *)origin->names.items);
    free(origin->cache_dir);
    free(origin);
}

void hone_data_free(hone_data *data) {
    if (!data)
        return;
    if (data->sequences)
        spool_free(data->sequences);
    free(data->sequences);
    origin_release(data->origin);
    free(data);
}

// Over `origin`, or over a new one if that is NULL.
static hone_data *data_new(data_origin *origin, hone_error *error) {
    hone_data *data = allocate(1, sizeof *data, error);
    if (data && (data->sequences = allocate(1, sizeof *data->sequences, error)) &&
        (data->origin = origin ? origin : allocate(1, sizeof *origin, error))) {
        data->origin->users++;
        data->sequences->folder = data->origin->cache_dir;
        return data;
    }
    hone_data_free(data);
    return NULL;
}

hone_data *data_new_like(const hone_data *data, hone_error *error) {
    hone_data *empty = data_new(data->origin, error);
    if (empty) {
        hone_data_summary *summary = &empty->summary;
        *summary = data->summary;
        summary->sequences = summary->tokens = summary->labelled = summary->prompts = summary->fingerprint =
            0;
        summary->longest = 0;
    }
    return empty;
}

bool data_add(hone_data *data, const record *entry, hone_error *error) {
    hone_data_summary *summary = &data->summary;
    uint64_t facts[] = {data->origin->tokens.footer.word_hash, entry->offset, entry->length};
    summary->fingerprint = XXH3_64bits_withSeed(facts, sizeof facts, summary->fingerprint);
    summary->sequences++;
    summary->tokens += entry->length;
    summary->labelled += entry->labelled;
    summary->prompts += entry->prompt_length > 0;
    summary->longest = MAX(summary->longest, (int)entry->length);
    return spool_append(data->sequences, entry, sizeof *entry, error);
}

bool data_record(const hone_data *data, uint64_t index, record *entry, hone_error *error) {
    if (index >= data->summary.sequences)
        return HONE_FAIL(error, HONE_INVALID, "there is no sequence %" PRIu64 " among %" PRIu64, index,
                         data->summary.sequences);
    return spool_read(data->sequences, index * sizeof *entry, entry, sizeof *entry, error);
}

// ---- Opening ----

static bool add_name(data_origin *origin, const char *name, hone_error *error) {
    return LIST_PUSH(&origin->names, NULL, error) &&
           (origin->names.items[origin->names.count - 1] = copy_string(name, error));
}

// A template that hone cannot use matters only once a row needs it, unless the user named it.
static bool choose_format(const metadata *keys, encoder *rules, hone_error *error) {
    hone_chat_format_options chat;
    copy_sized(&chat, sizeof chat, rules->options.chat);
    rules->has_template = chat_format_exists(keys, rules->options.chat);
    rules->chat = chat_format_new(rules->tokenizer, keys, rules->options.chat, &rules->chat_error);
    if (rules->chat || !chat.chat_template)
        return true;
    *error = rules->chat_error;
    return false;
}

static bool prepare_encoder(hone_model *model, encoder *rules, hone_error *error) {
    rules->tokenizer = hone_model_tokenizer(model, error);
    if (!rules->tokenizer)
        return false;
    rules->vocabulary = model->info.vocabulary;
    metadata trained = {0};
    const metadata *keys =
        adapter_chat_keys(model, rules->options.adapters, rules->options.adapter_count, &trained, error);
    if (keys == &trained && !chat_format_exists(keys, rules->options.chat)) {
        rules->options.raw = true; // as the adapter was trained
        keys = &model->source->metadata;
    }
    bool ok = keys && choose_format(keys, rules, error);
    metadata_clear(&trained);
    return ok;
}

static bool open_files(hone_data *data, hone_model *model, encoder *rules, const hone_listener *listener,
                       hone_error *error) {
    const hone_data_options *options = &rules->options;
    if (!options->files || !*options->files)
        return HONE_FAIL(error, HONE_INVALID, "no data file was given");
    if (options->context < 0 || options->context == 1)
        return HONE_FAIL(error, HONE_INVALID, "the context (-c) must be at least 2 tokens");
    data_origin *origin = data->origin;
    bool ok = !options->cache_dir || (origin->cache_dir = copy_string(options->cache_dir, error));
    for (const char *const *path = options->files; ok && *path; path++)
        ok = add_name(origin, input_name(*path), error);
    if (!ok || !prepare_encoder(model, rules, error))
        return false;
    origin->tokenizer = rules->tokenizer;
    origin->chat = rules->chat;
    origin->tokens.bytes.folder = data->sequences->folder = origin->cache_dir;
    ok = store_open(&origin->tokens, rules, &model->source->metadata, listener, error) &&
         data_fit(data, options->context, model->info.context, listener, error);
    if (options->raw && data->summary.prompts)
        data->summary.chat_template = "";
    else if (rules->chat)
        data->summary.chat_template = chat_format_source(rules->chat);
    return ok;
}

hone_data *hone_data_open(hone_model *model, const hone_data_options *options, const hone_listener *listener,
                          hone_error *error) {
    encoder rules = {0};
    copy_sized(&rules.options, sizeof rules.options, options);
    hone_data *data = data_new(NULL, error);
    if (data && open_files(data, model, &rules, listener, error))
        return data;
    hone_data_free(data);
    return NULL;
}

static bool invent_tokens(store *tokens, uint64_t sequences, int length, int vocabulary, hone_error *error) {
    random_stream stream = {0};
    spool records = {0};
    bool ok = true;
    for (uint64_t i = 0; ok && i < sequences; i++) {
        record entry = {.offset = i * (uint64_t)length,
                        .length = (uint64_t)length,
                        .row_hash = random_next(&stream),
                        .labelled = (uint32_t)length - 1,
                        .flags = RECORD_FIRST};
        ok = spool_append(&records, &entry, sizeof entry, error);
        for (int j = 0; ok && j < length; j++) {
            uint32_t word = (uint32_t)(random_next(&stream) % (uint64_t)vocabulary) | WORD_LABELLED;
            ok = spool_append(&tokens->bytes, &word, sizeof word, error);
        }
    }
    ok = ok && store_seal(tokens, &records, error);
    spool_free(&records);
    return ok;
}

hone_data *hone_data_invent(const hone_model *model, uint64_t sequences, int length, hone_error *error) {
    bool valid = (sequences && length >= 2) ||
                 HONE_FAIL(error, HONE_INVALID, "the context (-c) must be at least 2 tokens");
    hone_data *data = valid ? data_new(NULL, error) : NULL;
    if (data && add_name(data->origin, "invented data", error) &&
        invent_tokens(&data->origin->tokens, sequences, length, model->info.vocabulary, error) &&
        data_fit(data, length, length, NULL, error))
        return data;
    hone_data_free(data);
    return NULL;
}

// ---- Reading ----

const hone_data_summary *hone_data_summarize(const hone_data *data) {
    return &data->summary;
}

bool hone_data_describe(const hone_data *data, uint64_t index, hone_sequence *sequence, hone_error *error) {
    record entry;
    if (!data_record(data, index, &entry, error))
        return false;
    *sequence = (hone_sequence){.length = (int)entry.length,
                                .labelled = (int)entry.labelled,
                                .prompt_length = (int)entry.prompt_length,
                                .cut = entry.flags & RECORD_CUT,
                                .file = data->origin->names.items[entry.file],
                                .line = entry.line};
    return true;
}

bool hone_data_read(const hone_data *data, uint64_t index, int32_t *ids, int32_t *labels, hone_error *error) {
    record entry;
    if (!data_record(data, index, &entry, error) ||
        !store_tokens(&data->origin->tokens, &entry, ids, labels, error))
        return false;
    // A later window begins on the last token of the one before, unless the model needs BOS there.
    if ((entry.flags & (RECORD_WINDOWS | RECORD_FIRST)) == RECORD_WINDOWS) {
        const tokenizer_info *info = tokenizer_describe(data->origin->tokenizer);
        ids[0] = info->add_bos && info->bos != NO_TOKEN ? info->bos : ids[0];
    }
    return true;
}

static bool decode_answer(const data_origin *origin, const int32_t *labels, size_t count, text_buffer *text,
                          hone_error *error) {
    tokenizer_decoder decoder = {0};
    for (size_t i = 0; i < count && labels[i] != HONE_NO_LOSS; i++) {
        if (origin->chat ? chat_is_end(origin->chat, labels[i])
                         : tokenizer_is_end(origin->tokenizer, labels[i]))
            break;
        if (!tokenizer_decode(origin->tokenizer, &decoder, labels[i], text, error))
            return false;
    }
    return tokenizer_decode(origin->tokenizer, &decoder, NO_TOKEN, text, error) &&
           text_append(text, "", 0, error);
}

char *hone_data_answer(const hone_data *data, uint64_t index, hone_error *error) {
    record entry;
    if (!data_record(data, index, &entry, error))
        return NULL;
    text_buffer text = {0};
    int32_t *ids = allocate(2 * entry.length, sizeof *ids, error);
    bool ok = ids &&
              (entry.prompt_length ||
               HONE_FAIL(error, HONE_INVALID, "sequence %" PRIu64 " has no prompt", index)) &&
              hone_data_read(data, index, ids, ids + entry.length, error) &&
              decode_answer(data->origin, ids + entry.length + entry.prompt_length,
                            entry.length - entry.prompt_length, &text, error);
    free(ids);
    if (ok)
        return text.items;
    free(text.items);
    return NULL;
}
