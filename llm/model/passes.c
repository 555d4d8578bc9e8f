// Plans for passes of rounded sizes, of which the most recent are kept.
#include "llm/model/network_state.h"

#include <hone/ops.h>
#include <hone/team.h>
#include <math.h>

enum { FINE_STEP = 8, COARSE_STEPS_PER_DOUBLING = 8, MOST_TOKENS = 1 << 24 };

// Padding is wasted work, so sizes are rounded only a little, unless a device pays for each new plan.
static int round_count(const network *net, int count) {
    bool captures = false;
    for (int device = 0; hone_runtime_device(net->runtime, device); device++)
        captures |= hone_runtime_device(net->runtime, device)->captures;
    int step = count > FINE_STEP ? FINE_STEP : 1;
    while (captures && 2 * step * COARSE_STEPS_PER_DOUBLING <= count)
        step *= 2;
    return (int)round_up((size_t)MAX(count, 1), (size_t)step);
}

int network_openers(const network *net, const int32_t *ids, int length) {
    return ids[0] == net->bos ? 0 : MIN(length, NETWORK_MOST_OPENERS);
}

// None are needed where every device computes in f32.
static int round_openers(const network *net, int count) {
    for (int device = 0; hone_runtime_device(net->runtime, device); device++)
        if (count > 0 && network_rounds(net, device))
            return round_count(net, (int)round_up((size_t)count, NETWORK_MOST_OPENERS));
    return 0;
}

static bool same_size(const network_request *a, const network_request *b) {
    return a->result == b->result && a->tokens == b->tokens && a->picks == b->picks &&
           a->openers == b->openers && a->cached == b->cached && a->sensitive == b->sensitive &&
           a->without_adapters == b->without_adapters && a->memory_budget == b->memory_budget;
}

static void set_segment(int32_t *segments, int token, int begin, int length) {
    const int32_t segment[HONE_SEGMENT_COLUMNS] = {
        [HONE_SEGMENT_BEGIN] = begin, [HONE_SEGMENT_END] = begin + length};
    memcpy(segments + token * HONE_SEGMENT_COLUMNS, segment, sizeof segment);
}

static bool plan_pass(const network *net, planned_pass *entry, hone_error *error) {
    hone_graph *graph = hone_graph_new(net->runtime, error);
    if (!graph)
        return false;
    forward_values values = forward_build(net, &entry->size, graph);
    hone_plan_options options = {sizeof options, net->precision, entry->size.memory_budget};
    hone_plan *plan = hone_plan_new(graph, &options, error);
    hone_graph_free(graph);
    if (!plan)
        return false;
    entry->pass = (network_pass){
        .plan = plan,
        .ids = hone_plan_data(plan, values.tokens.ids),
        .positions = hone_plan_data(plan, values.tokens.positions),
        .segments = hone_plan_data(plan, values.tokens.segments),
        .places = hone_plan_data(plan, values.tokens.places),
        .picks = hone_plan_data(plan, values.picks),
        .targets = hone_plan_data(plan, values.targets),
        .shares = hone_plan_data(plan, values.shares),
        .results = hone_plan_data(plan, values.results),
    };
    entry->values = values;
    return true;
}

// A token of padding is in no table and sees only itself. A pick of padding has no token and no share.
static void pad(const planned_pass *entry, const network_request *request) {
    const network_pass *pass = &entry->pass;
    for (int i = request->tokens; i < entry->size.tokens; i++) {
        pass->ids[i] = -1;
        if (request->cached) {
            const int32_t place[HONE_PLACE_COLUMNS] = {[HONE_PLACE_POSITION] = -1};
            memcpy(pass->places + i * HONE_PLACE_COLUMNS, place, sizeof place);
        } else {
            set_segment(pass->segments, i, i, 1);
            pass->positions[i] = 0;
        }
    }
    for (int i = request->picks; i < entry->size.picks; i++) {
        pass->picks[i] = -1;
        if (request->result != NETWORK_LOGITS) {
            pass->targets[i] = -1;
            pass->shares[i] = 0;
        }
    }
}

static bool check_request(const network *net, const network_request *request, hone_error *error) {
    if (request->tokens < 1 || request->tokens > MOST_TOKENS || request->picks < 0 ||
        request->picks > MOST_TOKENS)
        return HONE_FAIL(error, HONE_INVALID, "a pass must have from 1 to %d tokens", MOST_TOKENS);
    return !request->cached || net->cache.layers || HONE_FAIL(error, HONE_INVALID, "there is no KV cache");
}

const network_pass *network_prepare(network *net, const network_request *request, hone_error *error) {
    if (!check_request(net, request, error))
        return NULL;
    planned_pass entry = {*request};
    entry.size.tokens = round_count(net, request->tokens);
    entry.size.picks = round_count(net, request->picks);
    entry.size.openers = round_openers(net, request->openers);
    size_t at = 0;
    while (at < NETWORK_PLANS - 1 && !same_size(&net->plans[at].size, &entry.size))
        at++;
    if (same_size(&net->plans[at].size, &entry.size))
        entry = net->plans[at];
    else if (plan_pass(net, &entry, error))
        hone_plan_free(net->plans[at].pass.plan);
    else
        return NULL;
    memmove(net->plans + 1, net->plans, at * sizeof *net->plans);
    net->plans[0] = entry;
    net->picks_wanted = request->picks;
    pad(&entry, request);
    return &net->plans[0].pass;
}

// Copies the openers out of the inputs that the caller has filled in, as segments of their own.
static void gather_openers(const network *net) {
    const planned_pass *entry = &net->plans[0];
    const network_pass *pass = &entry->pass;
    int32_t *opener_of = hone_plan_data(pass->plan, entry->values.opener_of);
    int32_t *ids = hone_plan_data(pass->plan, entry->values.openers.ids);
    int32_t *positions = hone_plan_data(pass->plan, entry->values.openers.positions);
    int32_t *segments = hone_plan_data(pass->plan, entry->values.openers.segments);
    int count = 0;
    for (int token = 0; opener_of && token < entry->size.tokens; token++) {
        const int32_t *own = pass->segments + token * HONE_SEGMENT_COLUMNS;
        int place = token - own[HONE_SEGMENT_BEGIN];
        int length =
            network_openers(net, pass->ids + token - place, own[HONE_SEGMENT_END] - own[HONE_SEGMENT_BEGIN]);
        bool opens =
            !own[HONE_SEGMENT_PREFIX_END] && place < length && count - place + length <= entry->size.openers;
        opener_of[token] = opens ? count : -1;
        if (!opens)
            continue;
        ids[count] = pass->ids[token];
        positions[count] = pass->positions[token];
        set_segment(segments, count, count - place, length);
        count++;
    }
    for (; count < entry->size.openers; count++) {
        ids[count] = -1;
        set_segment(segments, count, count, 1);
    }
}

bool network_run(network *net, hone_error *error) {
    const planned_pass *entry = &net->plans[0];
    gather_openers(net);
    if (!hone_plan_run(entry->pass.plan, error))
        return false;
    const model_settings *settings = &net->model->settings;
    float cap = (float)settings->logit_cap;
    if (entry->size.result == NETWORK_LOGITS && cap != 0)
        for (size_t i = 0; i < (size_t)net->picks_wanted * (size_t)settings->sizes.vocabulary; i++)
            entry->pass.results[i] = cap * tanhf(entry->pass.results[i] / cap);
    return true;
}

// The backward pass finishes the last group's matrices first, and the vectors of all groups last.
bool network_sum_gradients(network *net, bool with_pass, hone_error *error) {
    hone_array **arrays = allocate(net->groups.count, sizeof *arrays, error);
    size_t count = 0;
    for (int matrices = 1; arrays && matrices >= 0; matrices--)
        for (size_t i = net->groups.count; i-- > 0;)
            if (net->groups.items[i].decays == matrices)
                arrays[count++] = net->groups.items[i].gradients;
    if (with_pass)
        gather_openers(net);
    bool ok = arrays && hone_team_sum_arrays(net->runtime, with_pass ? net->plans[0].pass.plan : NULL, arrays,
                                             count, error);
    free(arrays);
    return ok;
}

void passes_forget(network *net) {
    for (size_t i = 0; i < NETWORK_PLANS; i++)
        hone_plan_free(net->plans[i].pass.plan);
    memset(net->plans, 0, sizeof net->plans);
}
