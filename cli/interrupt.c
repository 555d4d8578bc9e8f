#include "interrupt.h"

#include "llm/base/clock.h"

#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>

static atomic_int caught;

// timeout(1) signals a process and then its group, so one that follows at once is the same request.
static void on_signal(int number) {
    static atomic_llong first_milliseconds;
    long long now = (long long)(clock_seconds() * 1000);
    if (!atomic_exchange(&caught, number)) {
        first_milliseconds = now;
    } else if (first_milliseconds && now - first_milliseconds > 100) {
        signal(number, SIG_DFL);
        raise(number);
    }
}

void interrupt_catch(void) {
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigemptyset(&action.sa_mask);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

bool interrupt_pending(void) {
    return caught != 0;
}

void interrupt_clear(void) {
    int expected = SIGINT;
    atomic_compare_exchange_strong(&caught, &expected, 0);
}
