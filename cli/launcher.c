#include "launcher.h"

#include "core/support/memory.h"
#include "terminal.h"

int launcher_ranks(void) {
    // Open MPI's, MPICH's and Slurm's. SLURM_NTASKS would not do: a batch script has it too.
    static const char *const names[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = getenv(names[i]);
        if (value)
            return (int)MAX(1, MIN(strtol(value, NULL, 10), 1 << 20));
    }
    return 1;
}

bool launcher_check(const hone_runtime *runtime, hone_error *error) {
    const hone_team *team = hone_runtime_team(runtime);
    if (team->ranks != launcher_ranks())
        return HONE_FAIL(
            error, HONE_DEVICE,
            "%d processes were started, but MPI joins %d; use Open MPI's mpirun, or srun --mpi=pmix",
            launcher_ranks(), team->ranks);
    if (team->rank)
        terminal_mute();
    else if (team->ranks > 1)
        terminal_note("ranks: %d, of which %d on this machine", team->ranks, team->local_ranks);
    return true;
}
