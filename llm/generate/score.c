// The losses of a sequence as generation would see it.
#include "llm/generate/generator.h"

#include "core/support/report.h"

// Reads ids [first, end), and scores the label after each.
static bool score_part(hone_generator *generator, const int32_t *ids, const int32_t *labels, size_t first,
                       size_t end, float *losses, hone_error *error) {
    size_t picks = 0;
    for (size_t i = first; i < end; i++)
        picks += labels[i + 1] >= 0;
    const network_pass *pass =
        generator_prepare(generator, picks ? NETWORK_LOSSES : NETWORK_LOGITS, end - first, picks, error);
    if (!pass)
        return false;
    for (size_t i = first, pick = 0; i < end; i++) {
        if (!generator_place(generator, pass, i - first, 0, ids[i], error))
            return false;
        if (labels[i + 1] < 0)
            continue;
        pass->picks[pick] = (int32_t)(i - first);
        pass->targets[pick] = labels[i + 1];
        pass->shares[pick++] = 1;
    }
    if (!network_run(generator->net, error))
        return false;
    for (size_t pick = 0; pick < picks; pick++)
        losses[first + pass->picks[pick] + 1] = pass->results[pick];
    return true;
}

bool hone_generator_score(hone_generator *generator, const int32_t *ids, const int32_t *labels, size_t count,
                          bool without_adapters, float *losses, hone_error *error) {
    if (count > (size_t)generator->longest_context)
        return HONE_FAIL(error, HONE_INVALID,
                         "a sequence of %zu tokens is longer than the context of %d; raise -c", count,
                         generator->longest_context);
    int context = MAX((int)count, generator->usual_context);
    bool ok = generator_arrange(generator, 1, context, count, without_adapters, error);
    generator_forget(generator);
    memset(losses, 0, count * sizeof *losses);
    for (size_t first = 0; ok && first + 1 < count; first += generator->pass_tokens) {
        size_t end = MIN(first + generator->pass_tokens, count - 1);
        ok = score_part(generator, ids, labels ? labels : ids, first, end, losses, error) &&
             report_progress(generator->listener, "scoring", end, count - 1, error);
    }
    generator_forget(generator);
    return ok;
}
