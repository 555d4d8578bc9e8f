// The cache as lanes, each holding the start of one sequence, and the passes that fill them.
#include "llm/generate/generator.h"

#include <hone/ops.h>

size_t shared_prefix(const token_list *a, const int32_t *ids, size_t count) {
    size_t shared = 0;
    while (shared < MIN(a->count, count) && a->items[shared] == ids[shared])
        shared++;
    return shared;
}

void generator_forget(hone_generator *generator) {
    for (int lane = 0; lane < GENERATOR_MAX_LANES; lane++)
        generator->lanes[lane].count = 0;
}

bool generator_arrange(hone_generator *generator, int lanes, int context, size_t length,
                       bool without_adapters, hone_error *error) {
    network_cache_options *cache = &generator->cache;
    int short_length = network_short_length(generator->net);
    if (length <= (size_t)short_length)
        context = MIN(context, short_length);
    bool fits = cache->context == context && cache->rows >= lanes * context;
    if (!fits || without_adapters != generator->without_adapters)
        generator_forget(generator);
    generator->without_adapters = without_adapters;
    if (fits)
        return true;
    cache->context = context;
    cache->rows = lanes * context;
    if (network_set_cache(generator->net, cache, error))
        return true;
    cache->rows = 0;
    return false;
}

void generator_reuse(hone_generator *generator, int lane, const int32_t *ids, size_t count) {
    generator->lanes[lane].count = shared_prefix(&generator->lanes[lane], ids, count - 1);
}

void remove_ids(token_list *ids, size_t first, size_t count) {
    size_t end = MIN(first + count, ids->count);
    if (first >= end)
        return;
    memmove(ids->items + first, ids->items + end, (ids->count - end) * sizeof *ids->items);
    ids->count -= end - first;
}

bool generator_drop(hone_generator *generator, size_t first, size_t count, hone_error *error) {
    token_list *held = &generator->lanes[0];
    remove_ids(held, first, count);
    if (held->count <= first || network_move_cache(generator->net, (int)first, (int)(first + count),
                                                   (int)(held->count - first), error))
        return true;
    generator_forget(generator);
    return false;
}

const network_pass *generator_prepare(hone_generator *generator, network_result result, size_t tokens,
                                      size_t picks, hone_error *error) {
    network_request request = {.result = result,
                               .tokens = (int)tokens,
                               .picks = (int)picks,
                               .cached = true,
                               .without_adapters = generator->without_adapters,
                               .memory_budget = generator->memory_budget};
    const network_pass *pass = network_prepare(generator->net, &request, error);
    if (!pass && error->status == HONE_NO_MEMORY)
        hone_error_set(error, HONE_NO_MEMORY,
                       "%s; to generate in less, lower -c or -ub, or use --cache-type q8_0", error->message);
    return pass;
}

bool generator_place(hone_generator *generator, const network_pass *pass, size_t token, int lane, int32_t id,
                     hone_error *error) {
    if (id < 0 || id >= generator->info->vocabulary)
        return HONE_FAIL(error, HONE_INVALID, "token %d is outside the model's vocabulary of %d", id,
                         generator->info->vocabulary);
    token_list *held = &generator->lanes[lane];
    if (held->count >= (size_t)generator->cache.context)
        return HONE_FAIL(error, HONE_INVALID, "a sequence is longer than its %d rows of the cache",
                         generator->cache.context);
    int32_t *place = pass->places + token * HONE_PLACE_COLUMNS;
    pass->ids[token] = id;
    place[HONE_PLACE_BASE] = lane * generator->cache.context;
    place[HONE_PLACE_POSITION] = (int32_t)held->count;
    return LIST_PUSH(held, id, error);
}

// The ids of a feed that go into a pass which already has `tokens`.
static size_t share_of(const hone_generator *generator, const generator_feed *feed, size_t tokens) {
    return MIN(feed->count - generator->lanes[feed->lane].count, generator->pass_tokens - tokens);
}

bool generator_advance(hone_generator *generator, generator_feed *feeds, size_t count, hone_error *error) {
    size_t tokens = 0;
    size_t picks = 0;
    for (size_t i = 0; i < count; i++) {
        size_t share = share_of(generator, &feeds[i], tokens);
        tokens += share;
        picks += generator->lanes[feeds[i].lane].count + share == feeds[i].count;
    }
    const network_pass *pass = generator_prepare(generator, NETWORK_LOGITS, tokens, picks, error);
    bool ok = pass != NULL;
    tokens = picks = 0;
    for (generator_feed *feed = feeds; ok && feed < feeds + count; feed++) {
        const token_list *held = &generator->lanes[feed->lane];
        for (size_t end = tokens + share_of(generator, feed, tokens); ok && tokens < end; tokens++)
            ok = generator_place(generator, pass, tokens, feed->lane, feed->ids[held->count], error);
        feed->logits =
            held->count == feed->count ? pass->results + picks * generator->info->vocabulary : NULL;
        if (feed->logits)
            pass->picks[picks++] = (int32_t)tokens - 1;
    }
    if (ok && network_run(generator->net, error))
        return true;
    generator_forget(generator);
    return false;
}
