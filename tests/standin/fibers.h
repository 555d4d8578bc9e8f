// Runs a group of GPU threads on the calling thread, each as a fiber.
//
// A thread runs until it has to meet others, and a warp runs as far ahead of the rest as it may. The order
// is reversed from one group to the next and at each barrier, so a missing barrier changes the result.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { MOST_THREADS = 1024, SMALLEST_WARP = 32 };

// The group that is running, and the thread in it.
extern uint32_t fibers_group, fibers_thread;

// Gives NULL, or what the threads did wrong.
const char *fibers_run(void (*kernel)(const void *arguments), const void *arguments, uint32_t number,
                       uint32_t threads);

// What a warp does together, given what each of its lanes brought.
typedef void warp_operation(void *const lane[]);

// Waits for the warp, of 32 or 64 lanes, which then performs the operation once.
void fibers_meet_warp(uint32_t lanes, warp_operation *operation, void *operands);
void fibers_meet_group(void);

// Ends the group, from one of its threads.
void fibers_fault(const char *what);
