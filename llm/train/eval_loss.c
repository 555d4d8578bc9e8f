#include <hone/eval.h>

#include "batch.h"
#include "core/support/report.h"

enum { MOST_TOKENS = 1 << 24 };

typedef struct evaluation {
    const hone_listener *listener;
    order walk;
    uint64_t done;
} evaluation;

static bool show_progress(void *user, const hone_plan *plan, hone_error *error) {
    const evaluation *job = user;
    (void)plan;
    return report_progress(job->listener, "evaluating", job->done, job->walk.end, error);
}

static bool packed_loss(hone_model *model, hone_runtime *runtime, evaluation *job,
                        const hone_generator_options *options, double *loss, hone_error *error) {
    int longest = hone_data_summarize(job->walk.data)->longest;
    network_options layout = {NETWORK_FROZEN, options->precision, longest, options->adapters,
                              options->adapter_count};
    int tokens = options->pass_tokens ? MIN(MAX(options->pass_tokens, longest), MOST_TOKENS) : MOST_TOKENS;
    batch_runner runner = {network_new(model, runtime, &layout, error),
                           {NETWORK_LOSSES, tokens, .memory_budget = options->memory_budget},
                           show_progress,
                           job};
    if (runner.net && !options->pass_tokens)
        runner.request.tokens = batch_usual_tokens(runner.net, job->walk.data, runner.request);
    bool ok = runner.net && batch_fit(runner.net, job->walk.data, &runner.request, error);
    if (!ok && runner.net && error->status == HONE_NO_MEMORY)
        hone_error_set(error, HONE_NO_MEMORY, "%s; allow more with --memory, or cut sequences with -c",
                       error->message);
    ok = ok && batch_mean_loss(&job->walk, &runner, &job->done, loss, error);
    network_free(runner.net);
    return ok;
}

// Self-Extend exists only in the KV cache's attention, so each sequence goes through that.
static bool cached_loss(hone_model *model, hone_runtime *runtime, const hone_data *data,
                        hone_generator_options *options, double *loss, hone_error *error) {
    const hone_data_summary *summary = hone_data_summarize(data);
    options->context = summary->longest;
    int32_t *ids = allocate(summary->longest, 2 * sizeof *ids, error);
    float *losses = ids ? allocate(summary->longest, sizeof *losses, error) : NULL;
    hone_generator *generator = losses ? hone_generator_new(model, runtime, options, error) : NULL;
    bool ok = generator;
    double sum = 0;
    for (uint64_t index = 0; ok && index < summary->sequences; index++) {
        hone_sequence sequence;
        int32_t *labels = ids + summary->longest;
        ok = hone_data_describe(data, index, &sequence, error) &&
             hone_data_read(data, index, ids, labels, error) &&
             hone_generator_score(generator, ids, labels, sequence.length, false, losses, error);
        for (int i = 0; ok && i < sequence.length; i++)
            sum += losses[i];
    }
    *loss = sum / (double)summary->labelled;
    hone_generator_free(generator);
    free(losses);
    free(ids);
    return ok;
}

bool hone_eval_loss(hone_model *model, hone_runtime *runtime, const hone_data *data,
                    const hone_eval_options *options, double *loss, hone_error *error) {
    hone_eval_options given;
    hone_generator_options generator;
    copy_sized(&given, sizeof given, options);
    copy_sized(&generator, sizeof generator, given.generator);
    generator.size = sizeof generator;
    if (given.without_adapters)
        generator.adapter_count = 0;
    evaluation job = {hone_runtime_listener(runtime), {data, .end = hone_data_summarize(data)->sequences}};
    if (!job.walk.end)
        return HONE_FAIL(error, HONE_INVALID, "the data is empty");
    return generator.group > 1 ? cached_loss(model, runtime, data, &generator, loss, error)
                               : packed_loss(model, runtime, &job, &generator, loss, error);
}
