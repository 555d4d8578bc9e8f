// All that a run needs to go on, in one file. docs/fine-tuning.md gives the layout.
#pragma once

#include "optimizer.h"

#include <math.h>

// Written as it lies in memory, so every member has eight bytes. A change needs a new version.
typedef struct checkpoint_state {
    int64_t step;    // how many are done
    uint64_t place;  // in the order of the data
    int64_t updates; // steps that were not skipped
    int64_t skips_in_a_row;
    int64_t validated_step; // -1 before the first validation
    int64_t best_step;
    uint64_t tokens;
    uint64_t metrics_bytes;
    double seconds; // in steps
    double first_validation_loss;
    double validation_loss;
    double best_validation_loss;
    double curve_sums[HONE_CURVE_POINTS];
    double curve_labelled[HONE_CURVE_POINTS];
} checkpoint_state;

#define CHECKPOINT_FIRST_STATE                                                                               \
    ((checkpoint_state){.validated_step = -1, .first_validation_loss = NAN, NAN, NAN})

// What the bits of a run depend on, as lines of "name: value", to free(). It reads all of the model.
char *checkpoint_identity(const hone_model *model, const hone_data *data, const hone_train_options *settings,
                          hone_error *error);

// Where the first line that differs begins; SIZE_MAX for equal identities.
size_t checkpoint_identity_difference(const char *one, const char *other);

typedef struct checkpoint {
    const char *identity;
    checkpoint_state *state;
    network *net;
    optimizer *update;
} checkpoint;

bool checkpoint_write(const checkpoint *run, const char *path, hone_error *error);
// Fills the state, the weights and the moments. A file that is damaged, or has another identity, is
// refused before anything changes.
bool checkpoint_read(const checkpoint *run, const char *path, hone_error *error);
