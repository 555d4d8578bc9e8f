// The names of a run's files, and the care taken over what is already there.
#pragma once

#include <hone/train.h>

typedef enum output_file {
    OUTPUT_RESULT,
    OUTPUT_STAGED, // the result, while an earlier one makes way
    OUTPUT_BEST,
    OUTPUT_LATEST,
    OUTPUT_CHECKPOINT,
    OUTPUT_METRICS,
    OUTPUT_FILES
} output_file;

// Starts zeroed.
typedef struct outputs {
    char *path[OUTPUT_FILES];
    int stem; // the length of what all the paths begin with
} outputs;

bool outputs_name(outputs *files, const char *result, hone_error *error);
void outputs_clear(outputs *files);

// Fails if `path` cannot be written, or is a file that the run reads.
bool outputs_check_path(const hone_model *model, const hone_train_options *options, const char *path,
                        hone_error *error);
// Fails if the disk has less than `bytes` free.
bool outputs_check_room(const outputs *files, uint64_t bytes, hone_error *error);

// These three do nothing to a file that is not there.
bool outputs_remove(const outputs *files, output_file which, hone_error *error);
// Renames it to NAME.old-N..., with the first N that is free, and says so.
bool outputs_set_aside(const outputs *files, output_file which, const hone_listener *listener,
                       hone_error *error);
bool outputs_rename(const char *from, const char *to, hone_error *error);
