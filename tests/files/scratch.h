// A group's setup and teardown that run its tests inside an empty folder.
#pragma once

#include "tests/support/test.h"

#include <ftw.h>
#include <stdlib.h>
#include <unistd.h>

static inline int enter_scratch_folder(void **state) {
    static char folder[] = TEST_BUILD_DIR "/scratch-XXXXXX";
    *state = mkdtemp(folder);
    return !*state || chdir(folder);
}

static inline int remove_scratch_entry(const char *path, const struct stat *status, int kind,
                                       struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static inline int leave_scratch_folder(void **state) {
    return chdir(TEST_BUILD_DIR) || nftw(*state, remove_scratch_entry, 8, FTW_DEPTH | FTW_PHYS);
}
