// Whether mpirun or srun started this process as one of several.
#pragma once

#include <hone/team.h>

// How many ranks the launcher started; 1 without one.
int launcher_ranks(void);
// Fails unless the runtime's team is all of those. Ranks other than 0 then print only their errors.
bool launcher_check(const hone_runtime *runtime, hone_error *error);
