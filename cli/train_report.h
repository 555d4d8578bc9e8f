// What `hone train` tells a person: before the run, while it lasts, and after it.
#pragma once

#include "setup.h"
#include <hone/train.h>

void report_settings(const char *name, const loaded_model *loaded, const hone_data *data,
                     const hone_train_info *info);
// The status line; and a line that stays, after a validation and now and then where there is no terminal.
void report_step(const hone_train_progress *now, int64_t steps);

void report_curve(const hone_train_progress *end, int64_t steps);
void report_outcome(const hone_train_progress *end, const hone_train_info *info, double seconds);
// The command that runs the result, for any POSIX shell.
void report_command(const options *given, const hone_data *data, const char *output);
