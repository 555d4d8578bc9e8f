#include "encode.h"

#include "layout.h"
#include <inttypes.h>
#include <xxhash.h>

// ---- Text ----

static bool label_from(chat_sequences *sequence, size_t first_labelled, hone_error *error) {
    if (!LIST_RESERVE(&sequence->labels, sequence->ids.count, error))
        return false;
    for (size_t i = 0; i < sequence->ids.count; i++)
        sequence->labels.items[i] = i < first_labelled ? HONE_NO_LOSS : sequence->ids.items[i];
    return LIST_PUSH(&sequence->ends, sequence->ids.count, error);
}

static bool add_text(const encoder *rules, const char *text, size_t length, bool begins, token_list *ids,
                     hone_error *error) {
    tokenizer_input source = {.text = text, .length = length, .add_bos = begins, .continues = !begins};
    return tokenizer_encode(rules->tokenizer, &source, ids, NULL, error);
}

static bool is_blank(const char *text) {
    return !text[strspn(text, " \t\r\n")];
}

// Text that was rendered beforehand already has an end token, perhaps with a newline after it.
static bool add_end(const encoder *rules, token_list *ids, size_t from, hone_error *error) {
    size_t last = ids->count;
    while (last > from && !tokenizer_is_end(rules->tokenizer, ids->items[last - 1]) &&
           is_blank(tokenizer_piece(rules->tokenizer, ids->items[last - 1], NULL)))
        last--;
    int32_t eos = tokenizer_describe(rules->tokenizer)->eos;
    return eos == NO_TOKEN || (last > from && tokenizer_is_end(rules->tokenizer, ids->items[last - 1])) ||
           LIST_PUSH(ids, eos, error);
}

static bool read_text(const encoder *rules, const cJSON *value, chat_sequences *sequence, hone_error *error) {
    const char *text = layout_text(value, error);
    if (!text || is_blank(text))
        return text;
    return add_text(rules, text, strlen(text), true, &sequence->ids, error) &&
           add_end(rules, &sequence->ids, 0, error) && label_from(sequence, 1, error);
}

// The two are tokenized apart, so that the prompt has the ids that generation will give it.
static bool read_raw_pair(const encoder *rules, const char *prompt, const char *answer,
                          chat_sequences *sequence, hone_error *error) {
    if (!add_text(rules, prompt, strlen(prompt), true, &sequence->ids, error))
        return false;
    size_t prompt_length = sequence->ids.count;
    return add_text(rules, answer, strlen(answer), false, &sequence->ids, error) &&
           add_end(rules, &sequence->ids, prompt_length, error) && label_from(sequence, prompt_length, error);
}

// ---- Conversations ----

// A column that may be absent or, in a table, empty.
static bool optional_column(cJSON *row, const char *name, const cJSON **value, hone_error *error) {
    cJSON *column = layout_column(row, name);
    if (!column || (cJSON_IsString(column) && is_blank(column->valuestring)))
        return true;
    if (!layout_unpack(column, error))
        return false;
    *value = column->child ? column : NULL;
    return true;
}

static const char *content_of(const cJSON *message) {
    return cJSON_GetStringValue(layout_column(message, "content"));
}

static bool read_conversation(const encoder *rules, const layout *found, chat_sequences *sequences,
                              hone_error *error) {
    conversation turns;
    if (!layout_conversation(found, &turns, error))
        return false;
    if (found->second && !cJSON_IsArray(found->second) && is_blank(found->second->valuestring))
        return true;
    bool bare = found->second && !cJSON_IsArray(found->first) && !cJSON_IsArray(found->second);
    bool raw = rules->options.raw || (found->kind == LAYOUT_PAIR && !rules->has_template);
    const cJSON *first = turns.messages->child;
    if (bare && raw && turns.first_trained > 1)
        return HONE_FAIL(error, HONE_INVALID,
                         "a system prompt or history needs a chat template; leave out --raw, or give "
                         "--chat-template");
    if (bare && raw)
        return read_raw_pair(rules, content_of(first), content_of(first->next), sequences, error);
    if (!rules->chat) {
        *error = rules->chat_error;
        return false;
    }
    chat_conversation chat = {.messages = turns.messages, .first_trained = turns.first_trained};
    return !first || (optional_column(found->row, "tools", &chat.tools, error) &&
                      optional_column(found->row, "chat_template_kwargs", &chat.variables, error) &&
                      chat_training_sequences(rules->chat, &chat, sequences, error));
}

// ---- Ids ----

// Appends a column's numbers, but for those that the attention mask marks as padding.
static bool read_numbers(const encoder *rules, cJSON *column, const cJSON *mask, bool are_labels,
                         token_list *list, hone_error *error) {
    const cJSON *kept = mask ? mask->child : NULL;
    size_t place = 0;
    for (const cJSON *item = column->child; item; item = item->next, place++) {
        bool fits = cJSON_IsNumber(item) && item->valuedouble == item->valueint &&
                    ((item->valueint >= 0 && item->valueint < rules->vocabulary) ||
                     (are_labels && item->valueint == HONE_NO_LOSS));
        if (!fits)
            return HONE_FAIL(error, HONE_INVALID, "%s[%zu] must be one of this model's ids, from 0 to %d%s",
                             column->string, place, rules->vocabulary - 1, are_labels ? ", or -100" : "");
        if ((!kept || kept->valueint) && !LIST_PUSH(list, item->valueint, error))
            return false;
        kept = kept ? kept->next : NULL;
    }
    return true;
}

static bool check_length(cJSON *column, const cJSON *ids, hone_error *error) {
    return !column || (layout_unpack(column, error) &&
                       (cJSON_GetArraySize(column) == cJSON_GetArraySize(ids) ||
                        HONE_FAIL(error, HONE_INVALID, "\"%s\" has %d entries, and \"input_ids\" has %d",
                                  column->string, cJSON_GetArraySize(column), cJSON_GetArraySize(ids))));
}

static bool read_ids(const encoder *rules, const layout *found, chat_sequences *sequence, hone_error *error) {
    cJSON *ids = layout_unpack(found->first, error), *labels = layout_column(found->row, "labels");
    cJSON *mask = layout_column(found->row, "attention_mask");
    return ids && check_length(labels, ids, error) && check_length(mask, ids, error) &&
           read_numbers(rules, ids, mask, false, &sequence->ids, error) &&
           read_numbers(rules, labels ? labels : ids, mask, true, &sequence->labels, error) &&
           LIST_PUSH(&sequence->ends, sequence->ids.count, error);
}

// ---- Records ----

static bool add_record(encoded *out, size_t begin, size_t end, record entry, hone_error *error) {
    const int32_t *ids = out->sequences.ids.items, *labels = out->sequences.labels.items;
    for (size_t i = begin + 1; i < end; i++) {
        if (labels[i] == HONE_NO_LOSS)
            continue;
        entry.labelled++;
        entry.flags |= labels[i] != ids[i] ? RECORD_PAIRS : 0;
        if (labels[i - 1] == HONE_NO_LOSS && !(entry.flags & RECORD_WINDOWS))
            entry.prompt_length = (uint32_t)(i - begin);
    }
    if (!entry.labelled)
        return true;
    entry.offset = out->words.count;
    entry.length = end - begin;
    if (!LIST_RESERVE(&out->words, out->words.count + 2 * entry.length, error))
        return false;
    for (size_t i = begin; i < end; i++) {
        bool labelled = i > begin && labels[i] != HONE_NO_LOSS;
        out->words.items[out->words.count++] = (uint32_t)ids[i] | (labelled ? WORD_LABELLED : 0);
        if (entry.flags & RECORD_PAIRS)
            out->words.items[out->words.count++] = (uint32_t)labels[i];
    }
    return LIST_PUSH(&out->records, entry, error);
}

static bool add_row(encoded *out, record blank, hone_error *error) {
    size_t first_word = out->words.count, first_record = out->records.count;
    for (size_t i = 0, begin = 0; i < out->sequences.ends.count; begin = out->sequences.ends.items[i++])
        if (!add_record(out, begin, out->sequences.ends.items[i], blank, error))
            return false;
    if (out->records.count > first_record) {
        uint64_t hash =
            XXH3_64bits(out->words.items + first_word, (out->words.count - first_word) * sizeof(uint32_t));
        for (size_t i = first_record; i < out->records.count; i++)
            out->records.items[i].row_hash = hash;
    } else if (!LIST_PUSH(&out->records, blank, error)) {
        return false;
    }
    out->records.items[first_record].flags |= RECORD_FIRST;
    return true;
}

static bool encode_row(const encoder *rules, cJSON *row, uint64_t line, encoded *out, hone_error *error) {
    layout found = layout_of(row, &rules->options);
    if (!found.kind) {
        layout_explain(row, &rules->options, error);
        return false;
    }
    bool ok = found.kind == LAYOUT_IDS    ? read_ids(rules, &found, &out->sequences, error)
              : found.kind == LAYOUT_TEXT ? read_text(rules, found.first, &out->sequences, error)
                                          : read_conversation(rules, &found, &out->sequences, error);
    return ok && add_row(out, (record){.line = line, .flags = found.kind == LAYOUT_TEXT ? RECORD_WINDOWS : 0},
                         error);
}

static bool encode_plain(const encoder *rules, const piece *next, encoded *out, hone_error *error) {
    token_list *ids = &out->sequences.ids;
    if (!add_text(rules, next->text, next->length, next->first, ids, error) ||
        !LIST_RESERVE(&out->words, out->words.count + ids->count, error))
        return false;
    for (size_t i = 0; i < ids->count; i++)
        out->words.items[out->words.count++] = (uint32_t)ids->items[i] | WORD_LABELLED;
    return true;
}

bool encode_piece(const encoder *rules, const reader *source, const piece *next, encoded *out,
                  hone_error *error) {
    out->sequences.ids.count = out->sequences.labels.count = out->sequences.ends.count = 0;
    if (source->format == FORMAT_TEXT)
        return encode_plain(rules, next, out, error);
    cJSON *row = reader_parse(source, next, error);
    bool ok = row && (encode_row(rules, row, next->line, out, error) ||
                      HONE_FAIL(error, error->status, "%s:%" PRIu64 ": %s", source->in.name, next->line,
                                error->message));
    cJSON_Delete(row);
    return ok;
}

void encoded_free(encoded *out) {
    free(out->words.items);
    free(out->records.items);
    chat_sequences_free(&out->sequences);
}
