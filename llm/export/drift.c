// Compares a merged model's predictions with those of its base and adapters.
#include "llm/model/model.h"
#include "llm/model/network.h"
#include "llm/tokenizer/keys.h"
#include "llm/tokenizer/tokenizer.h"

#include <hone/export.h>
#include <hone/ops.h>
#include <math.h>

enum { MOST_TOKENS = 128 };

// A little of each kind of text that models are tuned on.
static const char probe[] =
    "Question: The ferry leaves at 7:40 and takes 95 minutes. When does it reach the island?\n"
    "Answer: It arrives at 9:15, in time for the morning market.\n\n"
    "Write a query for the ten largest orders.\nSELECT id, total FROM orders ORDER BY total DESC LIMIT "
    "10;\n\n"
    "By evening the rain had stopped, and she walked down to the harbour to see what the storm had left.\n\n"
    "def mean(values):\n    return sum(values) / len(values)\n";

// A model with no tokenizer gets the text's bytes as ids.
static bool encode_probe(hone_model *model, token_list *ids, hone_error *error) {
    tokenizer_input input = {probe, sizeof probe - 1, .add_bos = true};
    bool ok = true;
    if (metadata_find(&model->source->metadata, KEY_TOKENS)) {
        const hone_tokenizer *tokenizer = hone_model_tokenizer(model, error);
        ok = tokenizer && tokenizer_encode(tokenizer, &input, ids, NULL, error);
    } else {
        for (size_t i = 0; ok && i < input.length; i++)
            ok = LIST_PUSH(ids, probe[i] % model->info.vocabulary, error);
    }
    ids->count = MIN(ids->count, (size_t)MIN(MOST_TOKENS, model->info.context));
    return ok;
}

// Turns logits into the logarithms of probabilities.
static void normalise(const float *logits, float *logs, int count) {
    float largest = -INFINITY;
    for (int i = 0; i < count; i++)
        largest = MAX(largest, logits[i]);
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += expf(logits[i] - largest);
    double offset = largest + log(sum);
    for (int i = 0; i < count; i++)
        logs[i] = (float)(logits[i] - offset);
}

// Fills in a row of log-probabilities for each token.
static bool predict(const hone_model *model, hone_runtime *runtime, const network_options *options,
                    const token_list *ids, float *logs, hone_error *error) {
    int count = (int)ids->count, vocabulary = model->info.vocabulary;
    network *net = network_new(model, runtime, options, error);
    const network_pass *pass =
        net ? network_prepare(net, &(network_request){NETWORK_LOGITS, count, count}, error) : NULL;
    for (int i = 0; pass && i < count; i++) {
        int32_t segment[HONE_SEGMENT_COLUMNS] = {[HONE_SEGMENT_END] = count};
        memcpy(pass->segments + i * HONE_SEGMENT_COLUMNS, segment, sizeof segment);
        pass->ids[i] = ids->items[i];
        pass->positions[i] = pass->picks[i] = i;
    }
    bool ok = pass && network_run(net, error);
    for (int64_t i = 0; ok && i < count; i++)
        normalise(pass->results + i * vocabulary, logs + i * vocabulary, vocabulary);
    network_free(net);
    return ok;
}

static double mean_divergence(const float *wanted, const float *got, int tokens, int vocabulary) {
    double sum = 0;
    for (int64_t i = 0; i < (int64_t)tokens * vocabulary; i++)
        sum += expf(wanted[i]) * ((double)wanted[i] - got[i]);
    return sum < 0 ? 0 : sum / tokens;
}

static int likeliest(const float *logs, int count) {
    int best = 0;
    for (int i = 1; i < count; i++)
        best = logs[i] > logs[best] ? i : best;
    return best;
}

static double agreement(const float *wanted, const float *got, int tokens, int vocabulary) {
    int same = 0;
    for (int64_t i = 0; i < tokens; i++)
        same += likeliest(wanted + i * vocabulary, vocabulary) == likeliest(got + i * vocabulary, vocabulary);
    return (double)same / tokens;
}

bool hone_measure_drift(hone_model *model, const hone_scaled_adapter *adapters, size_t adapter_count,
                        const hone_model *merged, hone_runtime *runtime, hone_precision precision,
                        hone_drift *drift, hone_error *error) {
    int vocabulary = model->info.vocabulary;
    if (merged->info.vocabulary != vocabulary)
        return HONE_FAIL(error, HONE_INVALID, "%s and %s have different vocabularies", model->info.name,
                         merged->info.name);
    token_list ids = {0};
    bool ok = encode_probe(model, &ids, error);
    int tokens = (int)ids.count;
    network_options plain = {NETWORK_FROZEN, precision ? precision : HONE_PRECISION_F32, tokens};
    network_options adapted = {plain.role, plain.precision, tokens, adapters, adapter_count};
    float *wanted = ok ? allocate(2 * ids.count * (size_t)vocabulary, sizeof *wanted, error) : NULL;
    float *got = wanted ? wanted + ids.count * (size_t)vocabulary : NULL;
    ok = wanted && predict(model, runtime, &adapted, &ids, wanted, error) &&
         predict(model, runtime, &plain, &ids, got, error);
    double effect = ok ? mean_divergence(wanted, got, tokens, vocabulary) : 0;
    ok = ok && predict(merged, runtime, &plain, &ids, got, error);
    if (ok)
        *drift = (hone_drift){mean_divergence(wanted, got, tokens, vocabulary), effect,
                              agreement(wanted, got, tokens, vocabulary), tokens};
    free(wanted);
    free(ids.items);
    return ok;
}
