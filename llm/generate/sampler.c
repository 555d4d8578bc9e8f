#include "llm/generate/sampler.h"

typedef struct candidate {
    float logit;
    int32_t id;
} candidate;

struct sampler {
    hone_answer_options options;
    int vocabulary;
    bool *penalised;
    candidate *candidates;
    size_t count;
};

sampler *sampler_new(const hone_answer_options *options, int vocabulary, hone_error *error) {
    if (!(options->temperature >= 0 && options->top_k >= 0 && options->top_p >= 0 && options->top_p <= 1 &&
          options->min_p >= 0 && options->min_p <= 1 && options->repeat_penalty >= 0 &&
          options->max_tokens >= 0)) {
        hone_error_set(error, HONE_INVALID, "an option of the answer is out of range");
        return NULL;
    }
    sampler *choose = allocate(1, sizeof *choose, error);
    if (!choose)
        return NULL;
    *choose = (sampler){*options, vocabulary, allocate(vocabulary, sizeof(bool), error),
                        allocate(vocabulary, sizeof(candidate), error)};
    if (choose->penalised && choose->candidates)
        return choose;
    sampler_free(choose);
    return NULL;
}

void sampler_free(sampler *choose) {
    if (!choose)
        return;
    free(choose->penalised);
    free(choose->candidates);
    free(choose);
}

// A token is penalised once, however often it came.
static void penalise(sampler *choose, float *logits, const token_list *before) {
    float penalty = (float)choose->options.repeat_penalty;
    if (penalty == 0 || penalty == 1)
        return;
    int last = choose->options.repeat_last_n;
    size_t first = last < 0 ? 0 : before->count - MIN(before->count, (size_t)last);
    for (size_t i = first; i < before->count; i++) {
        int32_t id = before->items[i];
        if (!choose->penalised[id])
            logits[id] = logits[id] > 0 ? logits[id] / penalty : logits[id] * penalty;
        choose->penalised[id] = true;
    }
    for (size_t i = first; i < before->count; i++)
        choose->penalised[before->items[i]] = false;
}

static int likeliest_first(const void *first, const void *second) {
    const candidate *a = first;
    const candidate *b = second;
    return a->logit != b->logit ? (a->logit < b->logit) - (a->logit > b->logit) : a->id - b->id;
}

static void keep_likeliest(sampler *choose, size_t most) {
    qsort(choose->candidates, choose->count, sizeof *choose->candidates, likeliest_first);
    choose->count = MIN(choose->count, most);
}

// Gathers the `most` likeliest tokens, or for zero all of them, unsorted. The floor rises as
// likelier ones turn up, so that nearly every token costs one comparison.
static void gather(sampler *choose, const float *logits, size_t most) {
    float floor = -INFINITY;
    choose->count = 0;
    for (int32_t id = 0; id < choose->vocabulary; id++) {
        if (!(logits[id] > floor))
            continue;
        choose->candidates[choose->count++] = (candidate){logits[id], id};
        if (most && choose->count == 2 * most) {
            keep_likeliest(choose, most);
            floor = choose->candidates[most - 1].logit;
        }
    }
    if (most)
        keep_likeliest(choose, most);
}

static double weight_of(candidate token, float best, double temperature) {
    return expf((float)((token.logit - best) / temperature));
}

static double total_weight(const sampler *choose, float best, double temperature) {
    double total = 0;
    for (size_t i = 0; i < choose->count; i++)
        total += weight_of(choose->candidates[i], best, temperature);
    return total;
}

// Keeps the tokens that are at least `share` times as likely as the best.
static void keep_above(sampler *choose, float best, double share) {
    double least = best + log(MIN(share, 1));
    size_t kept = 0;
    for (size_t i = 0; i < choose->count; i++)
        if (choose->candidates[i].logit >= least)
            choose->candidates[kept++] = choose->candidates[i];
    choose->count = kept;
}

// Both filters keep a run of the likeliest, so min-p may go first once top-p has its total. Tokens below
// (1 - p) / count of the total cannot add up to 1 - p, which spares sorting them.
static void filter(sampler *choose, float best) {
    double top_p = choose->options.top_p;
    if (top_p == 0 || top_p == 1) {
        keep_above(choose, best, choose->options.min_p);
        return;
    }
    double total = total_weight(choose, best, 1);
    keep_above(choose, best, MAX(choose->options.min_p, (1 - top_p) * total / (double)choose->count));
    keep_likeliest(choose, choose->count);
    size_t kept = 0;
    for (double sum = 0; kept < choose->count && sum < top_p * total; kept++)
        sum += weight_of(choose->candidates[kept], best, 1);
    choose->count = kept;
}

static int32_t draw(const sampler *choose, float best, random_stream *random) {
    double temperature = choose->options.temperature;
    double left = random_uniform(random) * total_weight(choose, best, temperature);
    size_t i = 0;
    for (; i + 1 < choose->count; i++) {
        left -= weight_of(choose->candidates[i], best, temperature);
        if (left < 0)
            break;
    }
    return choose->candidates[i].id;
}

bool sampler_next(sampler *choose, float *logits, const token_list *before, random_stream *random,
                  int32_t *id, hone_error *error) {
    bool greedy = choose->options.temperature == 0;
    penalise(choose, logits, before);
    gather(choose, logits, greedy ? 1 : choose->options.top_k);
    float best = -INFINITY;
    for (size_t i = 0; i < choose->count; i++)
        best = MAX(best, choose->candidates[i].logit);
    if (!isfinite(best))
        return HONE_FAIL(error, HONE_INVALID,
                         "the model's output is not a number; its weights or an adapter may be damaged, or "
                         "may need --cache-type bf16");
    filter(choose, best);
    *id = greedy ? choose->candidates[0].id : draw(choose, best, random);
    return true;
}
