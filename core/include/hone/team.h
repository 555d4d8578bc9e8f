// Several processes, or ranks, that work on one job.
//
// A runtime joins the team that its launcher made when its config names a collective plugin, as in
// {"team": "mpi"}. A device with no "index" is then each rank's own among those of its machine.
// Otherwise the runtime is rank 0 of 1, and all of this works just the same.
//
// Every rank must make the same calls, in the same order and with the same sizes.
#ifndef HONE_TEAM_H
#define HONE_TEAM_H

#include <hone/graph.h>

// The runtime owns the result.
HONE_API const hone_team *hone_runtime_team(const hone_runtime *runtime);

// Replaces each value with its sum over the ranks.
HONE_API bool hone_team_sum(hone_runtime *runtime, double values[], size_t count, hone_error *error);

// Runs the plan, which may be NULL, and replaces each F32 array with its sum over the ranks. The
// arrays are sent in the order given, each from its end to its start as a backward pass fills it, and
// each part as soon as the plan is done with it.
HONE_API bool hone_team_sum_arrays(hone_runtime *runtime, hone_plan *plan, hone_array *const arrays[],
                                   size_t count, hone_error *error);

// Waits for all ranks to call this, and ends the team. A rank that fails alone skips it and ends its
// process, upon which the launcher stops the others.
HONE_API void hone_team_leave(hone_runtime *runtime);

#endif
