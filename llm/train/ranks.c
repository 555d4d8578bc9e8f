// What the ranks of one run must agree on. Rank 0 alone reads and writes the run's files.
#include "trainer.h"

#include "llm/base/random.h"

#include <hone/team.h>
#include <inttypes.h>

enum { IDENTITY_BYTES = 4096 };

bool ranks_lead(const hone_runtime *runtime) {
    return hone_runtime_team(runtime)->rank == 0;
}

bool ranks_any(hone_trainer *trainer, bool *flag, hone_error *error) {
    double count = *flag;
    bool ok = hone_team_sum(trainer->runtime, &count, 1, error);
    *flag = count > 0;
    return ok;
}

// Gives every rank the bytes of rank 0: a sum to which the others bring zeros.
static bool broadcast(hone_trainer *trainer, void *data, size_t size, hone_error *error) {
    unsigned char *bytes = data;
    double *values = allocate(size, sizeof *values, error);
    for (size_t i = 0; values && ranks_lead(trainer->runtime) && i < size; i++)
        values[i] = bytes[i];
    bool ok = values && hone_team_sum(trainer->runtime, values, size, error);
    for (size_t i = 0; ok && i < size; i++)
        bytes[i] = (unsigned char)values[i];
    free(values);
    return ok;
}

// Gradients are summed group by group, so the ranks' groups must line up too.
static void describe_run(const hone_trainer *trainer, char text[IDENTITY_BYTES]) {
    uint64_t sizes = 0;
    const network_group *group;
    for (size_t i = 0; (group = network_group_at(trainer->net, i)); i++)
        sizes = random_fork(sizes, (uint64_t)hone_array_shape(group->weights).columns).state;
    snprintf(text, IDENTITY_BYTES, "%show many layers each device takes, which -ngl sets: %" PRIu64 "\n",
             trainer->identity, sizes);
}

static bool check_same_run(hone_trainer *trainer, hone_error *error) {
    char ours[IDENTITY_BYTES] = "", leaders[IDENTITY_BYTES];
    if (!storage_identify(trainer, error))
        return false;
    describe_run(trainer, ours);
    memcpy(leaders, ours, sizeof leaders);
    if (!broadcast(trainer, leaders, sizeof leaders, error))
        return false;
    // Each rank marks where its first differing line begins, so that all can name the earliest.
    double marks[IDENTITY_BYTES] = {0};
    size_t line = checkpoint_identity_difference(ours, leaders);
    if (line < IDENTITY_BYTES)
        marks[line] = 1;
    if (!hone_team_sum(trainer->runtime, marks, IDENTITY_BYTES, error))
        return false;
    for (line = 0; line < IDENTITY_BYTES; line++)
        if (marks[line])
            return HONE_FAIL(error, HONE_INVALID,
                             "the ranks differ in %.*s; give each the same files and options",
                             (int)strcspn(leaders + line, ":"), leaders + line);
    return true;
}

static bool broadcast_state(hone_trainer *trainer, hone_error *error) {
    bool ok = broadcast(trainer, &trainer->state, sizeof trainer->state, error);
    hone_array *array;
    for (size_t group = 0; ok && network_group_at(trainer->net, group); group++)
        for (int which = 0; ok && (array = optimizer_array(trainer->update, group, which)); which++)
            ok = (ranks_lead(trainer->runtime) || hone_array_clear(array, error)) &&
                 hone_team_sum_arrays(trainer->runtime, NULL, &array, 1, error);
    return ok;
}

bool ranks_start(hone_trainer *trainer, hone_error *error) {
    if (hone_runtime_team(trainer->runtime)->ranks == 1 || trainer->ranks_started)
        return storage_load(trainer, error);
    trainer->ranks_started = check_same_run(trainer, error) &&
                             (!ranks_lead(trainer->runtime) || storage_load(trainer, error)) &&
                             ranks_any(trainer, &trainer->finished, error) &&
                             (trainer->finished || broadcast_state(trainer, error));
    trainer->has_weights = trainer->ranks_started && !trainer->finished;
    return trainer->ranks_started;
}
