// The inside of a hone_trainer. trainer.c and budget.c plan a run, run.c trains, storage.c and metrics.c keep
// its files.
#pragma once

#include "batch.h"
#include "checkpoint.h"
#include "outputs.h"

struct hone_trainer {
    // Fixed when it is made.
    const hone_model *model;
    hone_runtime *runtime;
    const hone_listener *listener;
    hone_train_options settings;
    hone_train_info info;
    hone_data *split; // the validation data, where it is the trainer's own
    order training;
    order validation;
    network *net;
    optimizer *update;
    bool pass_is_default; // its size then follows the device, and is no part of the run's identity
    uint64_t pass_budget; // what the memory budget leaves for a pass
    outputs files;
    LIST(hone_train_share) shares;

    // The run.
    bool has_weights;
    bool broken; // a device failed, and took the weights with it
    bool ranks_started;
    bool stopping; // this rank's callback has asked to stop
    bool finished; // the output is written, perhaps by an earlier process
    checkpoint_state state;
    hone_train_progress progress;
    batch rows;
    LIST(int) launches; // in the last step, for each device
    char *identity;     // NULL until a file needs it
    FILE *metrics;      // locked, for as long as the run owns its files
    char *json;
    double checkpoint_due; // on the clock
    int losses;            // of a device, since the run last got further than `lost_at`
    int64_t lost_at;       // the latest step at which one was lost

    // During hone_trainer_run.
    hone_train_callback *callback;
    void *user;
};

static inline int longest_of(const hone_data *data) {
    return data ? hone_data_summarize(data)->longest : 0;
}

// With its optimizer.
bool trainer_make_network(hone_trainer *trainer, hone_error *error);
// Settles the size of a pass, or refuses the run.
bool budget_fit(hone_trainer *trainer, hone_error *error);
// After a failure. Where a device was lost it goes back to the last checkpoint, on the device opened anew.
// Otherwise, or if that cannot be done, it fails too, and adds to the message how to go on.
bool recovery_attempt(hone_trainer *trainer, hone_error *error);

bool ranks_lead(const hone_runtime *runtime);
// Sets the flag on every rank if it is set on any.
bool ranks_any(hone_trainer *trainer, bool *flag, hone_error *error);
// storage_load on rank 0, and its result on the others, once all are known to have the same run.
bool ranks_start(hone_trainer *trainer, hone_error *error);

// Fills in `identity`.
bool storage_identify(hone_trainer *trainer, hone_error *error);
// Gives the weights their first values, or a checkpoint's, unless they have them. Where `resume` finds
// that the run is finished, it only sets that.
bool storage_load(hone_trainer *trainer, hone_error *error);
// Goes back to the run's own checkpoint, or to its beginning.
bool storage_rewind(hone_trainer *trainer, hone_error *error);

// These do nothing for a run with no output.

// Takes over the run's files, unless it has them.
bool storage_begin(hone_trainer *trainer, hone_error *error);
bool storage_checkpoint(hone_trainer *trainer, hone_error *error);
bool storage_save(hone_trainer *trainer, output_file which, hone_error *error);
// Writes the result, and removes what only an unfinished run needs.
bool storage_finish(hone_trainer *trainer, hone_error *error);

// Opens and locks the metrics, without changing them.
bool metrics_open(hone_trainer *trainer, hone_error *error);
// Drops the lines that came after the state, and are about to be written again.
bool metrics_rewind(hone_trainer *trainer, hone_error *error);
bool metrics_sync(hone_trainer *trainer, hone_error *error);
// Each makes progress.json, and adds it to the metrics if they are open.
bool metrics_start(hone_trainer *trainer, hone_error *error);
bool metrics_step(hone_trainer *trainer, hone_error *error);
bool metrics_done(hone_trainer *trainer, hone_error *error);

typedef enum metrics_ending {
    METRICS_UNFINISHED,
    METRICS_OF_ANOTHER_RUN,
    METRICS_OF_THIS_RUN
} metrics_ending;

// How the metrics on disk end. For THIS_RUN, progress.json becomes their last line.
bool metrics_read_ending(hone_trainer *trainer, metrics_ending *ending, hone_error *error);
