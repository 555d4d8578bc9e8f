// The turns of a conversation, and the loop that writes an answer.
#include "llm/generate/history.h"
#include "llm/generate/reply.h"

struct hone_conversation {
    reply_rules rules;
    history past;
    reply next;
    uint64_t answers;
};

hone_conversation *hone_conversation_new(hone_generator *generator, const char *system,
                                         const hone_answer_options *options, hone_error *error) {
    hone_conversation *conversation = allocate(1, sizeof *conversation, error);
    if (conversation && reply_rules_set(&conversation->rules, generator, options, error) &&
        history_begin(&conversation->past, generator, system, error))
        return conversation;
    hone_conversation_free(conversation);
    return NULL;
}

void hone_conversation_free(hone_conversation *conversation) {
    if (!conversation)
        return;
    reply_rules_clear(&conversation->rules);
    history_clear(&conversation->past);
    reply_clear(&conversation->next);
    free(conversation);
}

bool hone_conversation_add(hone_conversation *conversation, const char *text, hone_error *error) {
    return history_add_turn(&conversation->past, text, error);
}

static bool arrange(const hone_conversation *conversation, hone_error *error) {
    const history *past = &conversation->past;
    return generator_arrange(past->generator, 1, past->context, past->window.count,
                             conversation->rules.options.without_adapters, error);
}

// One pass: some of the prompt, or the next token.
static bool advance(hone_conversation *conversation, hone_error *error) {
    history *past = &conversation->past;
    if (!history_make_room(past, error) || !arrange(conversation, error))
        return false;
    generator_feed feed = {0, past->window.items, past->window.count};
    return generator_advance(past->generator, &feed, 1, error) &&
           (!feed.logits ||
            reply_extend(&conversation->next, &conversation->rules, feed.logits, &past->window, error));
}

// A transcript has no place for an end token. It gets a new line instead, and the cue for the user's turn.
static bool replace_end_token(hone_conversation *conversation, hone_error *error) {
    text_buffer *text = &conversation->next.text;
    size_t written = text->count;
    const char *cue = conversation->rules.stops.count ? conversation->rules.stops.items[0] : "";
    bool has_line = cue[0] == '\n' || (written && text->items[written - 1] == '\n');
    conversation->past.window.count--;
    return text_printf(text, error, "%s%s", has_line ? "" : "\n", cue) &&
           history_append(&conversation->past, text->items + written, error);
}

const hone_answer *hone_conversation_answer(hone_conversation *conversation, hone_text_receiver *receive,
                                            void *user, hone_error *error) {
    history *past = &conversation->past;
    reply *next = &conversation->next;
    const reply_rules *rules = &conversation->rules;
    past->dropped = 0;
    if (!history_begin_answer(past, error) || !arrange(conversation, error))
        return NULL;
    reply_begin(next, rules, 0, &past->window, conversation->answers++);

    size_t shown = 0;
    bool ok = advance(conversation, error);
    while (ok && !next->ended) {
        size_t settled = reply_settled(next, rules);
        bool goes_on = !receive || receive(user, settled ? next->text.items + shown : "", settled - shown);
        shown = settled;
        ok = goes_on ? advance(conversation, error) : reply_end(next, rules, HONE_END_CANCELLED, error);
    }
    bool transcript = !past->messages;
    if (!ok || !history_end_answer(past, next->answer.text, error) ||
        (transcript && next->answer.end == HONE_END_TOKEN && !replace_end_token(conversation, error)))
        return NULL;
    size_t length = transcript ? next->text.count : next->answer.length;
    if (receive)
        receive(user, next->text.items + shown, length - shown);
    next->answer.dropped_tokens = past->dropped;
    return &next->answer;
}
