#include "fibers.h"

#include <stddef.h>
#include <ucontext.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define __sanitizer_start_switch_fiber(saved, bottom, size) (void)(saved)
#define __sanitizer_finish_switch_fiber(saved, bottom, size) (void)(saved)
#endif

#define UNCHECKED __attribute__((noinline, no_sanitize("address", "undefined")))

// The odd size spreads the tops of the stacks over the cache's sets.
enum { STACK_BYTES = 256 * 1024 + 4096 + 320, CALLER = MOST_THREADS };

typedef struct fiber {
    void *registers[5];
    const void *stack;
    size_t stack_bytes;
} fiber;

typedef struct meeting {
    uint32_t arrived;
    warp_operation *operation;
} meeting;

uint32_t fibers_group, fibers_thread = CALLER;

static _Alignas(64) char stacks[MOST_THREADS][STACK_BYTES];
static fiber fibers[MOST_THREADS + 1];
static uint32_t started;

static struct {
    void (*kernel)(const void *);
    const void *arguments;
    uint32_t threads, finished, at_barrier;
    uint32_t ready_count;
    bool descending;
    const char *fault;
    meeting warps[MOST_THREADS / SMALLEST_WARP][2]; // of 32 lanes and of 64
} group;

static uint32_t ready[MOST_THREADS]; // a stack
static void *brought[MOST_THREADS];

// The compiler's own jumps save three registers, where swapcontext makes a system call.
static UNCHECKED void jump(fiber *to) {
    __builtin_longjmp(to->registers, 1);
}

static UNCHECKED void switch_to(uint32_t thread, const ucontext_t *first_time) {
    void *sanitizer = NULL;
    fiber *from = &fibers[fibers_thread];
    __sanitizer_start_switch_fiber(&sanitizer, fibers[thread].stack, fibers[thread].stack_bytes);
    fibers_thread = thread;
    if (!__builtin_setjmp(from->registers)) {
        if (first_time)
            setcontext(first_time);
        jump(&fibers[fibers_thread]);
    }
    __sanitizer_finish_switch_fiber(sanitizer, NULL, NULL);
}

static void run_next(void) {
    uint32_t next = group.ready_count ? ready[--group.ready_count] : CALLER;
    if (next != fibers_thread)
        switch_to(next, NULL);
}

static void make_ready(uint32_t first, uint32_t count) {
    uint32_t *top = &ready[group.ready_count];
    uint32_t start = group.descending ? first : first + count - 1, step = group.descending ? 1 : UINT32_MAX;
    for (uint32_t i = 0; i < count; i++)
        top[i] = start + i * step;
    group.ready_count += count;
}

// A fiber lasts as long as the process, and is the same thread of one group after another.
static void serve(void) {
    __sanitizer_finish_switch_fiber(NULL, &fibers[CALLER].stack, &fibers[CALLER].stack_bytes);
    switch_to(CALLER, NULL);
    for (;;) {
        group.kernel(group.arguments);
        group.finished++;
        run_next();
    }
}

static void start_fiber(uint32_t thread) {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = stacks[thread], .ss_size = STACK_BYTES};
    makecontext(&context, serve, 0);
    fibers[thread] = (fiber){.stack = stacks[thread], .stack_bytes = STACK_BYTES};
    switch_to(thread, &context);
}

const char *fibers_run(void (*kernel)(const void *), const void *arguments, uint32_t number,
                       uint32_t threads) {
    static bool descending;
    while (started < threads)
        start_fiber(started++);
    descending = !descending;
    group = (__typeof__(group)){kernel, arguments, threads, .descending = descending};
    fibers_group = number;
    make_ready(0, threads);
    run_next();
    if (group.finished == threads)
        return NULL;
    started = 0; // they are stuck in the kernel
    if (group.fault)
        return group.fault;
    return group.at_barrier ? "some threads never reach a barrier"
                            : "some lanes never reach an instruction of their whole warp";
}

void fibers_fault(const char *what) {
    group.fault = what;
    switch_to(CALLER, NULL);
}

void fibers_meet_warp(uint32_t lanes, warp_operation *operation, void *operands) {
    uint32_t first = fibers_thread & -lanes;
    meeting *warp = &group.warps[first / SMALLEST_WARP][lanes > SMALLEST_WARP];
    if (warp->arrived && warp->operation != operation)
        fibers_fault("the lanes of a warp are at different instructions");
    warp->operation = operation;
    brought[fibers_thread] = operands;
    if (++warp->arrived == lanes) {
        warp->arrived = 0;
        operation(&brought[first]);
        make_ready(first, lanes);
    }
    run_next();
}

void fibers_meet_group(void) {
    if (++group.at_barrier == group.threads) {
        group.at_barrier = 0;
        group.descending = !group.descending;
        make_ready(0, group.threads);
    }
    run_next();
}
