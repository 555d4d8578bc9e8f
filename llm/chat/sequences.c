// A conversation as training sequences.
//
// Each answer is rendered after its own prompt. A prompt whose ids begin with the sequence so far continues
// that sequence; any other starts a new one. Text is tokenized only from the last control token that it
// shares with the text before it, so a long conversation is tokenized about once.
#include "llm/base/json.h"
#include "llm/chat/answer.h"

// A template is run twice for each answer, over all the messages before it.
enum { MAX_MESSAGES = 2048, MAX_TOKENS = 1 << 25 };

// A control token of the sequence: nothing after it changes the ids before it.
typedef struct anchor {
    size_t index;
    byte_range bytes;
} anchor;

typedef struct builder {
    const chat_format *format;
    chat_sequences *done;
    token_list ids, labels; // the open sequence
    LIST(anchor) anchors;
    chat_exchange exchange, previous;
    anchor from; // where the latest encoding began
    token_list encoded;
    range_list offsets;
    size_t taken; // how many of `encoded` the open sequence holds
} builder;

static bool append_tokens(token_list *list, const token_list *tokens, hone_error *error) {
    if (!LIST_RESERVE(list, list->count + tokens->count, error))
        return false;
    for (size_t i = 0; i < tokens->count; i++)
        list->items[list->count++] = tokens->items[i];
    return true;
}

static bool close_sequence(builder *b, hone_error *error) {
    if (!b->ids.count)
        return true;
    if (b->done->ids.count + b->ids.count > MAX_TOKENS)
        return HONE_FAIL(error, HONE_INVALID, "the conversation makes more than %d tokens; split it",
                         MAX_TOKENS);
    return append_tokens(&b->done->ids, &b->ids, error) &&
           append_tokens(&b->done->labels, &b->labels, error) &&
           LIST_PUSH(&b->done->ends, b->done->ids.count, error);
}

static bool push_token(builder *b, int32_t id, bool learned, hone_error *error) {
    return LIST_PUSH(&b->ids, id, error) && LIST_PUSH(&b->labels, learned ? id : CHAT_NO_LABEL, error);
}

// Moves the next encoded token to the sequence.
static bool take_token(builder *b, bool learned, bool may_anchor, hone_error *error) {
    int32_t id = b->encoded.items[b->taken];
    byte_range bytes = b->offsets.items[b->taken++];
    anchor place = {b->ids.count, {b->from.bytes.begin + bytes.begin, b->from.bytes.begin + bytes.end}};
    bool anchors =
        may_anchor && place.bytes.begin && tokenizer_kind(b->format->tokenizer, id) == TOKEN_CONTROL;
    return push_token(b, id, learned, error) && (!anchors || LIST_PUSH(&b->anchors, place, error));
}

static bool encode_from(builder *b, anchor from, const jinja_output *output, bool continues,
                        hone_error *error) {
    b->from = from;
    b->encoded.count = b->offsets.count = b->taken = 0;
    return chat_encode(b->format, output, from.bytes.begin, continues, &b->encoded, &b->offsets, error);
}

static bool encode_from_last_anchor(builder *b, const jinja_output *output, hone_error *error) {
    return encode_from(b, b->anchors.count ? b->anchors.items[b->anchors.count - 1] : (anchor){0}, output,
                       false, error);
}

// Whether the encoded tokens agree with the sequence to its end. Those that agree count as taken.
static bool encoding_continues(builder *b) {
    size_t held = b->ids.count - b->from.index;
    while (b->taken < MIN(held, b->encoded.count) &&
           b->ids.items[b->from.index + b->taken] == b->encoded.items[b->taken])
        b->taken++;
    return b->taken == held;
}

static size_t shared_length(const jinja_output *a, const jinja_output *b) {
    size_t length = 0, most = MIN(a->text.count, b->text.count);
    while (length < most && a->text.items[length] == b->text.items[length] &&
           !a->origins.items[length] == !b->origins.items[length])
        length++;
    return length;
}

static bool add_prompt(builder *b, hone_error *error) {
    size_t shared = shared_length(&b->exchange.prompt, &b->previous.answered);
    while (b->anchors.count && b->anchors.items[b->anchors.count - 1].bytes.end > shared)
        b->anchors.count--;
    bool ok = encode_from_last_anchor(b, &b->exchange.prompt, error);
    if (ok && !encoding_continues(b)) {
        ok = close_sequence(b, error);
        b->ids.count = b->labels.count = b->from.index + b->taken;
        for (size_t i = 0; i < b->labels.count; i++)
            b->labels.items[i] = CHAT_NO_LABEL;
    }
    while (ok && b->taken < b->encoded.count)
        ok = take_token(b, false, true, error);
    return ok &&
           (b->ids.count || HONE_FAIL(error, HONE_INVALID, "%s writes an empty prompt", b->format->name));
}

static bool add_answer(builder *b, hone_error *error) {
    const jinja_output *answered = &b->exchange.answered;
    if (!encode_from_last_anchor(b, answered, error))
        return false;
    // Where a token would span the prompt and the answer, the prompt keeps its ids and the answer starts
    // afresh.
    bool whole = encoding_continues(b);
    if (!whole &&
        !encode_from(b, (anchor){b->ids.count, {b->exchange.prompt.text.count}}, answered, true, error))
        return false;

    size_t last_word = chat_after_origin(answered, answered->text.count, ORIGIN_CONTENT);
    while (b->taken < b->encoded.count) {
        bool ends = chat_is_end(b->format, b->encoded.items[b->taken]) &&
                    b->from.bytes.begin + b->offsets.items[b->taken].end > last_word;
        if (!take_token(b, true, whole, error))
            return false;
        if (ends)
            return true;
    }
    int32_t eos = tokenizer_describe(b->format->tokenizer)->eos;
    if (eos == NO_TOKEN)
        return HONE_FAIL(error, HONE_INVALID,
                         "%s ends answers with no control token, and the model has no EOS", b->format->name);
    return push_token(b, eos, true, error);
}

// A greeting that opens a conversation answers no prompt.
static bool is_trained(const chat_conversation *conversation, const cJSON *message, size_t index) {
    return index && index >= conversation->first_trained &&
           !strcmp(json_string(message, "role", ""), "assistant") && json_number(message, "weight", 1) != 0;
}

bool chat_training_sequences(const chat_format *format, const chat_conversation *conversation,
                             chat_sequences *sequences, hone_error *error) {
    sequences->ids.count = sequences->labels.count = sequences->ends.count = 0;
    if (cJSON_GetArraySize(conversation->messages) > MAX_MESSAGES)
        return HONE_FAIL(error, HONE_INVALID, "the conversation has more than %d messages; split it",
                         MAX_MESSAGES);

    builder b = {format, sequences};
    bool ok = true;
    size_t index = 0;
    for (const cJSON *message = conversation->messages->child; ok && message;
         message = message->next, index++) {
        if (!is_trained(conversation, message, index))
            continue;
        chat_exchange spare = b.previous;
        b.previous = b.exchange;
        b.exchange = spare;
        ok = chat_render_exchange(format, conversation, message, index, &b.exchange, error) &&
             add_prompt(&b, error) && add_answer(&b, error);
    }
    ok = ok && close_sequence(&b, error);

    chat_exchange_free(&b.exchange);
    chat_exchange_free(&b.previous);
    void *lists[] = {b.ids.items, b.labels.items, b.anchors.items, b.encoded.items, b.offsets.items};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        free(lists[i]);
    return ok;
}

void chat_sequences_free(chat_sequences *sequences) {
    free(sequences->ids.items);
    free(sequences->labels.items);
    free(sequences->ends.items);
    *sequences = (chat_sequences){0};
}
