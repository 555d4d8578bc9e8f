#include "llm/generate/reply.h"

#include "llm/base/clock.h"

bool reply_rules_set(reply_rules *rules, hone_generator *generator, const hone_answer_options *options,
                     hone_error *error) {
    rules->generator = generator;
    copy_sized(&rules->options, sizeof rules->options, options);
    for (const char *const *stop = rules->options.stops; stop && *stop; stop++) {
        if (!**stop)
            return HONE_FAIL(error, HONE_INVALID, "a stop string (-r) is empty");
        char *copy =
            LIST_RESERVE(&rules->stops, rules->stops.count + 1, error) ? copy_string(*stop, error) : NULL;
        if (!copy)
            return false;
        rules->stops.items[rules->stops.count++] = copy;
    }
    rules->choose = sampler_new(&rules->options, generator->info->vocabulary, error);
    return rules->choose != NULL;
}

void reply_rules_clear(reply_rules *rules) {
    for (size_t i = 0; i < rules->stops.count; i++)
        free(rules->stops.items[i]);
    free(rules->stops.items);
    sampler_free(rules->choose);
}

void reply_begin(reply *next, const reply_rules *rules, int lane, const token_list *sequence,
                 uint64_t number) {
    hone_generator *generator = rules->generator;
    generator_reuse(generator, lane, sequence->items, sequence->count);
    next->answer =
        (hone_answer){.prompt_tokens = sequence->count, .reused_tokens = generator->lanes[lane].count};
    next->ended = false;
    next->text.count = next->trimmed.count = next->ids.count = 0;
    next->decoder = (tokenizer_decoder){.at_start = generator->format != NULL};
    next->random = random_fork(rules->options.seed, number);
    next->began = clock_seconds();
}

// The first place where a stop string ends past `seen`, or with `partly` may yet; else the text's length.
static size_t find_stop(const reply_rules *rules, const text_buffer *text, size_t seen, bool partly) {
    size_t first = text->count;
    for (size_t i = 0; i < rules->stops.count; i++) {
        size_t length = strlen(rules->stops.items[i]);
        for (size_t at = seen - MIN(seen, length - 1); at < first; at++)
            if ((partly || length <= text->count - at) &&
                !memcmp(text->items + at, rules->stops.items[i], MIN(length, text->count - at)))
                first = at;
    }
    return first;
}

size_t reply_settled(const reply *next, const reply_rules *rules) {
    return next->ended ? next->answer.length : find_stop(rules, &next->text, next->text.count, true);
}

bool reply_end(reply *next, const reply_rules *rules, hone_answer_end end, hone_error *error) {
    if (!tokenizer_decode(rules->generator->tokenizer, &next->decoder, NO_TOKEN, &next->text, error) ||
        !text_append(&next->trimmed, next->text.items, find_stop(rules, &next->text, 0, false), error))
        return false;
    hone_answer *answer = &next->answer;
    answer->text = next->trimmed.items;
    answer->length = next->trimmed.count;
    answer->ids = next->ids.items;
    answer->count = next->ids.count;
    answer->end = end;
    answer->seconds = clock_seconds() - next->began - answer->prompt_seconds;
    return next->ended = true;
}

// A control token is left out of the text, but may be named as a stop string.
static bool is_stop(const reply_rules *rules, int32_t id) {
    for (size_t i = 0; i < rules->stops.count; i++)
        if (!strcmp(rules->stops.items[i], tokenizer_piece(rules->generator->tokenizer, id, NULL)))
            return true;
    return false;
}

bool reply_extend(reply *next, const reply_rules *rules, float *logits, token_list *sequence,
                  hone_error *error) {
    int32_t id;
    if (!sampler_next(rules->choose, logits, sequence, &next->random, &id, error) ||
        !LIST_PUSH(&next->ids, id, error) || !LIST_PUSH(sequence, id, error))
        return false;
    if (next->ids.count == 1)
        next->answer.prompt_seconds = clock_seconds() - next->began;
    if (generator_is_end(rules->generator, id))
        return reply_end(next, rules, HONE_END_TOKEN, error);
    size_t seen = next->text.count;
    if (!tokenizer_decode(rules->generator->tokenizer, &next->decoder, id, &next->text, error))
        return false;
    if (is_stop(rules, id) || find_stop(rules, &next->text, seen, false) < next->text.count)
        return reply_end(next, rules, HONE_END_STOP, error);
    return next->ids.count != (size_t)rules->options.max_tokens ||
           reply_end(next, rules, HONE_END_LIMIT, error);
}

void reply_clear(reply *next) {
    free(next->text.items);
    free(next->trimmed.items);
    free(next->ids.items);
}
