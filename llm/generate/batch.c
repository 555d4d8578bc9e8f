// Many prompts side by side. A lane takes the next prompt as soon as its answer ends.
#include "llm/generate/reply.h"

enum { USUAL_MAX_TOKENS = 1024 };

typedef struct slot {
    bool busy;
    size_t index; // of its prompt
    token_list sequence;
    reply next;
} slot;

typedef struct batch {
    reply_rules rules;
    const hone_prompt *prompts;
    size_t count, started;
    int lanes, context;
    slot slots[GENERATOR_MAX_LANES];
    hone_answer_receiver *receive;
    void *user;
} batch;

static bool choose_lanes(batch *work, hone_error *error) {
    hone_generator *generator = work->rules.generator;
    hone_answer_options *options = &work->rules.options;
    options->max_tokens = options->max_tokens ? options->max_tokens : USUAL_MAX_TOKENS;
    size_t longest = 0;
    for (size_t i = 0; i < work->count; i++) {
        if (!work->prompts[i].count)
            return HONE_FAIL(error, HONE_INVALID, "prompt %zu is empty", i + 1);
        if (work->prompts[i].count < (size_t)generator->longest_context)
            longest = MAX(longest, work->prompts[i].count);
    }
    work->context = (int)MIN(longest + options->max_tokens, (size_t)generator->longest_context);
    work->lanes = (int)MIN((size_t)generator_lane_count(generator, work->context), work->count);
    generator_forget(generator);
    return true;
}

static bool deliver(const batch *work, size_t index, const hone_answer *answer, hone_error *error) {
    return work->receive(work->user, index, answer) ||
           HONE_FAIL(error, HONE_CANCELLED, "generation was cancelled");
}

// Frees the slot if its answer is over.
static bool settle(batch *work, slot *place, hone_error *error) {
    if (!place->next.ended && place->sequence.count >= (size_t)work->context &&
        !reply_end(&place->next, &work->rules, HONE_END_LIMIT, error))
        return false;
    place->busy = !place->next.ended;
    return place->busy || deliver(work, place->index, &place->next.answer, error);
}

static bool start_prompt(batch *work, int lane, hone_error *error) {
    slot *place = &work->slots[lane];
    place->index = work->started++;
    hone_prompt prompt = work->prompts[place->index];
    if (!LIST_RESERVE(&place->sequence, prompt.count, error))
        return false;
    memcpy(place->sequence.items, prompt.ids, prompt.count * sizeof *prompt.ids);
    place->sequence.count = prompt.count;
    reply_begin(&place->next, &work->rules, lane, &place->sequence, place->index);
    return settle(work, place, error);
}

// Answers under way come first, so that a long prompt holds none of them up.
static size_t list_feeds(const batch *work, generator_feed *feeds) {
    size_t count = 0;
    for (int reading = 0; reading <= 1; reading++)
        for (int lane = 0; lane < work->lanes; lane++) {
            const slot *place = &work->slots[lane];
            if (place->busy && (place->next.ids.count == 0) == reading)
                feeds[count++] = (generator_feed){lane, place->sequence.items, place->sequence.count};
        }
    return count;
}

static bool advance(const batch *work, generator_feed *feeds, size_t count, hone_error *error) {
    size_t longest = 0;
    for (size_t i = 0; i < count; i++)
        longest = MAX(longest, feeds[i].count);
    return generator_arrange(work->rules.generator, work->lanes, work->context, longest,
                             work->rules.options.without_adapters, error) &&
           generator_advance(work->rules.generator, feeds, count, error);
}

static bool run(batch *work, hone_error *error) {
    for (;;) {
        for (int lane = 0; lane < work->lanes; lane++)
            while (!work->slots[lane].busy && work->started < work->count)
                if (!start_prompt(work, lane, error))
                    return false;
        generator_feed feeds[GENERATOR_MAX_LANES];
        size_t count = list_feeds(work, feeds);
        if (!count)
            return true;
        bool ok = advance(work, feeds, count, error);
        for (size_t i = 0; ok && i < count; i++) {
            slot *place = &work->slots[feeds[i].lane];
            ok = !feeds[i].logits ||
                 (reply_extend(&place->next, &work->rules, feeds[i].logits, &place->sequence, error) &&
                  settle(work, place, error));
        }
        if (!ok || !deliver(work, 0, NULL, error))
            return false;
    }
}

bool hone_generate(hone_generator *generator, const hone_prompt *prompts, size_t count,
                   const hone_answer_options *options, hone_answer_receiver *receive, void *user,
                   hone_error *error) {
    batch work = {.prompts = prompts, .count = count, .receive = receive, .user = user};
    bool ok = reply_rules_set(&work.rules, generator, options, error) &&
              (!count || (choose_lanes(&work, error) && run(&work, error)));
    for (int lane = 0; lane < work.lanes; lane++) {
        free(work.slots[lane].sequence.items);
        reply_clear(&work.slots[lane].next);
    }
    reply_rules_clear(&work.rules);
    return ok;
}
