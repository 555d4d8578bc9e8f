// Going on after a device is lost, and its memory with it.
#include "trainer.h"

#include "core/support/report.h"
#include "llm/base/file.h"

#include <hone/team.h>
#include <inttypes.h>

enum { MOST_LOSSES_IN_PLACE = 3 };

// The other ranks would have to go back too, so a team ends, and is resumed as a whole.
static bool may_go_on(hone_trainer *trainer) {
    if (trainer->state.step > trainer->lost_at)
        trainer->losses = 0;
    trainer->lost_at = MAX(trainer->lost_at, trainer->state.step);
    return ++trainer->losses <= MOST_LOSSES_IN_PLACE && hone_runtime_team(trainer->runtime)->ranks == 1;
}

static bool start_again(hone_trainer *trainer, hone_error *error) {
    report_note(trainer->listener, "%s. Opening the device again, after step %" PRId64, error->message,
                trainer->state.step);
    optimizer_free(trainer->update);
    network_free(trainer->net);
    trainer->update = NULL;
    trainer->net = NULL;
    trainer->has_weights = false;
    return hone_runtime_reopen(trainer->runtime, error) && trainer_make_network(trainer, error) &&
           storage_rewind(trainer, error);
}

bool recovery_attempt(hone_trainer *trainer, hone_error *error) {
    while (error->status == HONE_DEVICE_LOST && may_go_on(trainer))
        if (start_again(trainer, error))
            return true;
    if (error->status != HONE_DEVICE && error->status != HONE_DEVICE_LOST && trainer->has_weights)
        return false;
    trainer->broken = true;
    if (trainer->metrics && file_exists(trainer->info.checkpoint_path))
        hone_error_set(error, error->status, "%s. Add --resume to the same command to go on from %s",
                       error->message, trainer->info.checkpoint_path);
    return false;
}
