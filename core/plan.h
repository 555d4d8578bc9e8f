// A finished schedule, and what running it needs.
#pragma once

#include "schedule.h"

// Steps that go to one device together. A stretch of kernels may be captured; any other step is alone.
typedef struct stretch {
    size_t first;
    size_t end;
    void *capture;
} stretch;

struct hone_plan {
    schedule schedule;
    hone_launch *launches; // by step
    LIST(stretch) stretches;
    hone_array **exposed; // by value
    size_t value_count;
    hone_plan_cost costs[HONE_MAX_DEVICES];
    bool bound; // its buffers have addresses, as of `arena_moves`
    uint64_t arena_moves;
    bool warm; // it has run, so libraries have made their first-use allocations
    bool capture_failed;
};

void plan_release_captures(hone_plan *plan);

// Called after each stretch, whose work may still be running on `busy`.
typedef bool plan_watcher(void *user, size_t steps_queued, const device *busy, hone_error *error);
// hone_plan_run, with a watcher unless that is NULL.
bool plan_run_watched(hone_plan *plan, plan_watcher *watch, void *user, hone_error *error);
