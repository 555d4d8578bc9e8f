#include "batch.h"

#include <hone/ops.h>
#include <hone/team.h>

enum {
    // A shorter one saves less than it costs attention, and would leave the borrower openers of its own.
    SHORTEST_PREFIX = NETWORK_MOST_OPENERS,
    PASSES_SORTED = 16, // how much is read at once when only the loss is wanted
    CPU_PASS_TOKENS = 1024,
    GPU_PASS_TOKENS = 16384,
};

void batch_clear(batch *rows) {
    free(rows->memory);
    free(rows->rows.items);
    *rows = (batch){0};
}

static int common_length(const batch_row *a, const batch_row *b) {
    int length = 0;
    while (length < MIN(a->length, b->length) && a->ids[length] == b->ids[length])
        length++;
    return length;
}

// Equal rows keep their order, so that every qsort gives the same bits.
static int compare_rows(const void *first, const void *second) {
    const batch_row *a = first, *b = second;
    int common = common_length(a, b);
    if (common < MIN(a->length, b->length))
        return a->ids[common] < b->ids[common] ? -1 : 1;
    if (a->length != b->length)
        return a->length < b->length ? -1 : 1;
    return (a->ids > b->ids) - (a->ids < b->ids);
}

static bool add_row(batch *rows, const network *net, const hone_data *data, uint64_t index,
                    hone_error *error) {
    hone_sequence sequence;
    if (!hone_data_describe(data, index, &sequence, error))
        return false;
    int32_t *ids = rows->memory + 2 * (size_t)rows->tokens, *labels = ids + sequence.length;
    if (!hone_data_read(data, index, ids, labels, error))
        return false;
    batch_row row = {
        .ids = ids, .targets = labels + 1, .first_position = network_first_position(net, sequence.length)};
    for (int i = 0; i + 1 < sequence.length; i++) {
        if (labels[i + 1] == HONE_NO_LOSS)
            continue;
        if (!row.labelled++)
            row.unlabelled = i;
        row.length = i + 1;
    }
    row.openers = network_openers(net, ids, row.length);
    rows->tokens += sequence.length;
    rows->labelled += row.labelled;
    return LIST_PUSH(&rows->rows, row, error);
}

bool batch_gather(batch *rows, const network *net, const order *walk, int tokens, uint64_t *place,
                  hone_error *error) {
    const hone_data_summary *summary = hone_data_summarize(walk->data);
    size_t most = MIN(summary->tokens, (uint64_t)MAX(tokens, summary->longest));
    uint64_t first = *place;
    rows->rows.count = rows->tokens = rows->labelled = 0;
    free(rows->memory);
    rows->memory = allocate(most, 2 * sizeof *rows->memory, error);
    bool ok = rows->memory && order_advance(walk, tokens, place, error);
    for (uint64_t at = first; ok && (at == first || at < *place); at++) // a batch is never empty
        ok = add_row(rows, net, walk->data, order_index(walk, at), error);
    if (ok && rows->rows.count > 1)
        qsort(rows->rows.items, rows->rows.count, sizeof *rows->rows.items, compare_rows);
    return ok;
}

// A borrowed token gives no loss of the borrower's, so a prefix ends before its first target.
static int shareable(const batch_row *lender, const batch_row *row) {
    int length = MIN(common_length(lender, row), row->unlabelled);
    return length >= SHORTEST_PREFIX && lender->first_position == row->first_position ? length : 0;
}

// Decides what the rows of the next pass share and how large it is, and returns how many it holds.
static size_t pack(batch_row *rows, size_t count, int room, network_request *request) {
    const batch_row *lender = NULL;
    size_t taken = 0;
    request->tokens = request->picks = request->openers = 0;
    for (; taken < count; taken++) {
        batch_row *row = &rows[taken];
        row->shared = lender ? shareable(lender, row) : 0;
        // A row that borrows cannot lend, so it goes without where the next gains more by that.
        if (taken + 1 < count && shareable(row, row + 1) > 2 * row->shared)
            row->shared = 0;
        if (taken && request->tokens + row->length - row->shared > room)
            break;
        if (!row->shared)
            lender = row;
        request->tokens += row->length - row->shared;
        request->picks += row->labelled;
        request->openers += row->shared ? 0 : row->openers;
    }
    return taken;
}

void batch_measure(batch *rows, int room, network_request *largest) {
    for (size_t done = 0; done < rows->rows.count;) {
        network_request pass;
        done += pack(rows->rows.items + done, rows->rows.count - done, room, &pass);
        largest->tokens = MAX(largest->tokens, pass.tokens);
        largest->picks = MAX(largest->picks, pass.picks);
        largest->openers = MAX(largest->openers, pass.openers);
    }
}

static void fill(const network_pass *pass, const batch_row *rows, size_t count, float share) {
    int token = 0, pick = 0, lender_begin = 0;
    for (const batch_row *row = rows; row < rows + count; row++) {
        const int32_t segment[HONE_SEGMENT_COLUMNS] = {
            [HONE_SEGMENT_BEGIN] = token,
            [HONE_SEGMENT_END] = token + row->length - row->shared,
            [HONE_SEGMENT_PREFIX_BEGIN] = row->shared ? lender_begin : 0,
            [HONE_SEGMENT_PREFIX_END] = row->shared ? lender_begin + row->shared : 0,
        };
        if (!row->shared)
            lender_begin = token;
        for (int position = row->shared; position < row->length; position++, token++) {
            pass->ids[token] = row->ids[position];
            pass->positions[token] = row->first_position + position;
            memcpy(pass->segments + (size_t)token * HONE_SEGMENT_COLUMNS, segment, sizeof segment);
            if (row->targets[position] == HONE_NO_LOSS)
                continue;
            pass->picks[pick] = token;
            pass->targets[pick] = row->targets[position];
            pass->shares[pick++] = share;
        }
    }
}

const hone_plan *batch_plan_largest(network *net, const hone_data *data, network_request request,
                                    hone_error *error) {
    const hone_data_summary *summary = hone_data_summarize(data);
    request.tokens = (int)MIN((uint64_t)request.tokens, summary->tokens);
    request.picks = (int)MIN((uint64_t)request.tokens, summary->labelled);
    request.openers = (int)MIN((uint64_t)request.tokens, NETWORK_MOST_OPENERS * summary->sequences);
    const network_pass *pass = network_prepare(net, &request, error);
    return pass ? pass->plan : NULL;
}

int batch_usual_tokens(network *net, const hone_data *data, network_request request) {
    const hone_device_info *device = hone_runtime_device(network_runtime(net), 0)->info;
    uint64_t budget =
        request.memory_budget ? MIN(request.memory_budget, device->memory_bytes) : device->memory_bytes;
    int least = MAX(MIN(request.tokens, CPU_PASS_TOKENS), hone_data_summarize(data)->longest);
    request.tokens = device->kind == HONE_DEVICE_GPU ? MIN(request.tokens, GPU_PASS_TOKENS) : least;
    request.memory_budget = UINT64_MAX;
    for (; request.tokens > least; request.tokens /= 2) {
        hone_error ignored;
        const hone_plan *plan = batch_plan_largest(net, data, request, &ignored);
        if (plan && batch_plan_bytes(plan, 0) <= budget / 4 * 3)
            return request.tokens;
    }
    return least;
}

// The planner recomputes first, which changes no bit. Only when that is not enough do passes shrink.
bool batch_fit(network *net, const hone_data *data, network_request *request, hone_error *error) {
    int least = hone_data_summarize(data)->longest;
    for (;; request->tokens = MAX(request->tokens / 2, least)) {
        hone_error failure;
        if (batch_plan_largest(net, data, *request, &failure))
            return true;
        if (failure.status != HONE_NO_MEMORY || request->tokens <= least) {
            *error = failure;
            return false;
        }
    }
}

// Where a rank's share begins. Shares are runs of rows, so that neighbours still share their beginnings,
// and have about equal tokens: a row goes to the rank in whose part its middle lies.
static size_t share_begin(const batch *rows, int rank, int ranks) {
    int64_t total = 0, before = 0;
    for (size_t i = 0; i < rows->rows.count; i++)
        total += rows->rows.items[i].length;
    size_t row = 0;
    for (; row < rows->rows.count && (2 * before + rows->rows.items[row].length) * ranks < 2 * total * rank;
         row++)
        before += rows->rows.items[row].length;
    return rank == ranks ? rows->rows.count : row;
}

bool batch_run(batch *rows, const batch_runner *runner, double *loss_sum, hone_error *error) {
    hone_runtime *runtime = network_runtime(runner->net);
    const hone_team *team = hone_runtime_team(runtime);
    size_t done = share_begin(rows, team->rank, team->ranks),
           end = share_begin(rows, team->rank + 1, team->ranks);
    bool trains = runner->request.result == NETWORK_GRADIENTS;
    double loss = 0;
    if (trains && done == end && !network_sum_gradients(runner->net, false, error))
        return false;
    while (done < end) {
        batch_row *first = rows->rows.items + done;
        network_request request = runner->request;
        size_t count = pack(first, end - done, runner->request.tokens, &request);
        const network_pass *pass = network_prepare(runner->net, &request, error);
        if (!pass || !runner->before_pass(runner->user, pass->plan, error))
            return false;
        fill(pass, first, count, (float)(1.0 / rows->labelled));
        done += count;
        if (!(trains && done == end ? network_sum_gradients(runner->net, true, error)
                                    : network_run(runner->net, error)))
            return false;
        for (int pick = 0; pick < request.picks; pick++)
            loss += pass->results[pick];
    }
    bool ok = hone_team_sum(runtime, &loss, 1, error);
    *loss_sum += loss;
    return ok;
}

bool batch_mean_loss(const order *walk, const batch_runner *runner, uint64_t *done, double *loss,
                     hone_error *error) {
    batch rows = {0};
    double sum = 0, labelled = 0;
    bool ok = true;
    *done = 0;
    for (uint64_t place = 0; ok && place < walk->end; *done = place) {
        ok = batch_gather(&rows, runner->net, walk, PASSES_SORTED * runner->request.tokens, &place, error) &&
             batch_run(&rows, runner, &sum, error);
        labelled += rows.labelled;
    }
    batch_clear(&rows);
    if (ok)
        *loss = sum / labelled;
    return ok;
}
