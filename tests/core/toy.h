// What the tests and the toy plugin share.
#pragma once

#include <hone/plugin.h>

// "product": y = a * b * (1 + BOOST). Its kernel is older than the schema, and knows no BOOST.
// "wave": y = sin(x), cheap. "floor" has no gradient; "twice" has one, and no backward kernel.
// "total": a loss, the sum of its input. "bump" adds one to an array in place.
enum { PRODUCT_BOOST };

// The plugin's one global, which tests find with dlsym.
typedef struct toy_state {
    int fail_at_call; // counts down over begin_capture, captured launches and end_capture; 1 fails
    bool fail_replay;
    bool refuses_backward; // of "wave"
    bool unsupported;      // open says so of every device
    int allocations;
    int live_buffers;
    int uploads;
    int replays;
    int live_captures;
} toy_state;
