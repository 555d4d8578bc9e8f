// Prints a model's logits at precision f32, for the cross-checks.
//
//     logits MODEL [ADAPTER SCALE]... < ids > floats
//
// Both streams are binary. Every token's row is written twice: from one packed pass, and then from several
// passes through the KV cache.
#include "core/support/memory.h"
#include "llm/model/network.h"

#include <hone/ops.h>

enum { MOST_IDS = 4096, MOST_ADAPTERS = 8, SINGLE_TOKENS = 3 };

static bool print_pass(network *net, const int32_t *ids, int first, int count, bool cached,
                       hone_error *error) {
    const network_pass *pass =
        network_prepare(net, &(network_request){NETWORK_LOGITS, count, count, cached}, error);
    if (!pass)
        return false;
    for (int i = 0; i < count; i++) {
        pass->ids[i] = ids[first + i];
        pass->picks[i] = i;
        if (cached) {
            const int32_t place[HONE_PLACE_COLUMNS] = {[HONE_PLACE_POSITION] = first + i};
            memcpy(pass->places + i * HONE_PLACE_COLUMNS, place, sizeof place);
        } else {
            const int32_t segment[HONE_SEGMENT_COLUMNS] = {[HONE_SEGMENT_END] = count};
            memcpy(pass->segments + i * HONE_SEGMENT_COLUMNS, segment, sizeof segment);
            pass->positions[i] = i;
        }
    }
    size_t row_bytes = (size_t)hone_model_describe(network_model(net))->vocabulary * sizeof(float);
    return network_run(net, error) &&
           fwrite(pass->results, row_bytes, (size_t)count, stdout) == (size_t)count;
}

static bool print_logits(network *net, const int32_t *ids, int count, hone_error *error) {
    int singles = MAX(count - SINGLE_TOKENS, 2);
    bool ok = print_pass(net, ids, 0, count, false, error) &&
              network_set_cache(net, &(network_cache_options){HONE_F32, count, count}, error) &&
              print_pass(net, ids, 0, singles / 2, true, error) &&
              print_pass(net, ids, singles / 2, singles - singles / 2, true, error);
    for (int i = singles; ok && i < count; i++)
        ok = print_pass(net, ids, i, 1, true, error);
    return ok;
}

int main(int count, char **arguments) {
    static int32_t ids[MOST_IDS];
    hone_error error = {HONE_INVALID, "usage: logits MODEL [ADAPTER SCALE]... < ids > floats"};
    hone_scaled_adapter adapters[MOST_ADAPTERS] = {0};
    network_options options = {.precision = HONE_PRECISION_F32, .adapters = adapters};
    options.context = (int)fread(ids, sizeof *ids, MOST_IDS, stdin);
    hone_model *model = count > 1 && options.context > 1 ? hone_model_open(arguments[1], NULL, &error) : NULL;
    bool ok = model != NULL;
    for (int i = 2; ok && i + 1 < count && options.adapter_count < MOST_ADAPTERS; i += 2) {
        hone_adapter *adapter = hone_adapter_open(model, arguments[i], &error);
        adapters[options.adapter_count++] = (hone_scaled_adapter){adapter, strtod(arguments[i + 1], NULL)};
        ok = adapter != NULL;
    }
    hone_runtime *runtime = ok ? hone_runtime_new(NULL, NULL, &error) : NULL;
    network *net = runtime ? network_new(model, runtime, &options, &error) : NULL;
    ok = net && print_logits(net, ids, options.context, &error);
    if (!ok)
        fprintf(stderr, "%s\n", error.message);
    network_free(net);
    hone_runtime_free(runtime);
    for (size_t i = 0; i < options.adapter_count; i++)
        hone_adapter_free((hone_adapter *)adapters[i].adapter);
    hone_model_free(model);
    return !ok;
}
