// The memory, limits and way out of one compilation or render.
//
// Everything that the engine allocates lives in the run's arena. So a failure has nothing to clean up, and
// jumps straight back to jinja_protect: no function that takes a run returns an error.
#pragma once

#include "core/support/memory.h"
#include <setjmp.h>

typedef struct jinja_block jinja_block;

typedef struct jinja_run {
    jmp_buf failure;
    hone_error *error;
    jinja_block *arena;
    size_t memory_left, steps_left;
    int depth;
    int line; // for messages; 0 outside the template
    struct jinja_dict *variables;
} jinja_run;

// Starts the run and calls `body`; false if that fails. Either way, end with jinja_arena_free(run->arena).
bool jinja_protect(jinja_run *run, void (*body)(jinja_run *run, void *user), void *user, hone_error *error);
void jinja_arena_free(jinja_block *arena);
HONE_PRINTF(2, 3) _Noreturn void jinja_fail(jinja_run *run, const char *format, ...);

// Memory that is not zeroed.
void *jinja_allocate(jinja_run *run, size_t count, size_t size);
// Returns `items` if it has room for one more than `count`, or else a larger copy.
void *jinja_grow(jinja_run *run, void *items, size_t count, size_t *capacity, size_t size);
// Raises the limits in proportion to the input, so that they catch runaway templates and not long chats.
void jinja_allow(jinja_run *run, size_t input_bytes);

// Every loop whose length a template can choose pays for its work here.
static inline void jinja_spend(jinja_run *run, size_t steps) {
    if (steps > run->steps_left)
        jinja_fail(run, "the template takes too many steps");
    run->steps_left -= steps;
}

// These two surround every recursion.
static inline void jinja_enter(jinja_run *run) {
    enum { MAX_DEPTH = 256 };
    jinja_spend(run, 1);
    if (++run->depth > MAX_DEPTH)
        jinja_fail(run, "the template or its data is nested too deeply");
}

static inline void jinja_leave(jinja_run *run) {
    run->depth--;
}
