// Some sequences in memory, and the passes that compute them.
//
// A pass holds whole sequences, end to end. Tokens after a sequence's last label are left out, and a
// beginning that sequences share is computed once. None of that changes what a sequence gives alone.
#pragma once

#include "order.h"

#include "core/support/memory.h"
#include "llm/model/network.h"

typedef struct batch_row {
    const int32_t *ids;
    const int32_t *targets; // targets[i] should follow ids[i], or is HONE_NO_LOSS
    int length;             // up to the last target
    int unlabelled;         // before the first target
    int labelled;
    int first_position;
    int openers; // unless it borrows
    int shared;  // in its pass: how many tokens it borrows, from the last row before it that borrows none
} batch_row;

// Starts zeroed.
typedef struct batch {
    int32_t *memory;
    LIST(batch_row) rows; // sorted, so that rows which begin alike are neighbours
    int tokens;           // of the sequences as the data has them
    int labelled;
} batch;

void batch_clear(batch *rows);
// Replaces the rows with those that order_advance passes over.
bool batch_gather(batch *rows, const network *net, const order *walk, int tokens, uint64_t *place,
                  hone_error *error);

// Raises the request's counts to the most that a pass of these rows has, with `room` as its limit.
void batch_measure(batch *rows, int room, network_request *largest);

// The tokens in a pass that keep the first device's matrix products busy, where its budget has ample room for
// them; more would only take memory. It is at most request.tokens, unless one sequence is longer.
int batch_usual_tokens(network *net, const hone_data *data, network_request request);
// Plans the largest pass that the data can give with request->tokens as the limit, and halves that limit
// until the pass fits the request's budget. It fails where the longest sequence alone does not.
bool batch_fit(network *net, const hone_data *data, network_request *request, hone_error *error);
// That largest pass, for one limit.
const hone_plan *batch_plan_largest(network *net, const hone_data *data, network_request request,
                                    hone_error *error);

static inline uint64_t batch_plan_bytes(const hone_plan *plan, int device) {
    return hone_plan_cost_on(plan, device)->array_bytes + hone_plan_cost_on(plan, device)->working_bytes;
}

typedef struct batch_runner {
    network *net;
    network_request request; // `tokens` is the most in a pass, unless one row alone is longer
    // Called before each pass, which it may forbid by failing.
    bool (*before_pass)(void *user, const hone_plan *plan, hone_error *error);
    void *user;
} batch_runner;

// Adds the loss of every labelled token to `loss_sum`. A gradient is that of the batch's mean loss.
// Each rank computes its share of the rows, and all get the sums.
bool batch_run(batch *rows, const batch_runner *runner, double *loss_sum, hone_error *error);

// The mean loss of an order's sequences. `done` follows the place, for before_pass to report.
bool batch_mean_loss(const order *walk, const batch_runner *runner, uint64_t *done, double *loss,
                     hone_error *error);
