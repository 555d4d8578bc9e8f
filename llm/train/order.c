#include "order.h"

#include "core/support/memory.h"
#include "llm/base/random.h"

enum { ROUNDS = 8, MOST_WALKED = 1 << 20 };

// A Feistel network permutes the numbers of 2 * `half` bits, whatever its round function.
static uint64_t permute(uint64_t number, int half, uint64_t key) {
    uint64_t mask = (UINT64_C(1) << half) - 1;
    uint64_t left = number >> half, right = number & mask;
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t mixed = left ^ (random_fork(key + round, right).state & mask);
        left = right;
        right = mixed;
    }
    return left << half | right;
}

uint64_t order_index(const order *walk, uint64_t place) {
    uint64_t count = hone_data_summarize(walk->data)->sequences;
    uint64_t index = place % count;
    if (!walk->shuffled)
        return index;
    int half = 2;
    while (half < 32 && count > UINT64_C(1) << 2 * half)
        half++;
    // Following a cycle until it comes back below the count permutes just the numbers below it.
    uint64_t key = random_fork(walk->seed, place / count).state;
    do
        index = permute(index, half, key);
    while (index >= count);
    return index;
}

bool order_advance(const order *walk, int64_t tokens, uint64_t *place, hone_error *error) {
    uint64_t count = hone_data_summarize(walk->data)->sequences;
    uint64_t first = *place, end = MIN(walk->end, round_up(first + 1, count));
    for (; *place < end; ++*place) {
        hone_sequence sequence;
        if (!hone_data_describe(walk->data, order_index(walk, *place), &sequence, error))
            return false;
        tokens -= sequence.length;
        if (tokens < 0 && *place > first)
            break;
    }
    return true;
}

bool order_count_steps(order *walk, int64_t tokens, int64_t *steps, hone_error *error) {
    uint64_t limit = round_up(MOST_WALKED, hone_data_summarize(walk->data)->sequences), place = 0;
    for (*steps = 0; place < MIN(walk->end, limit); ++*steps)
        if (!order_advance(walk, tokens, &place, error))
            return false;
    if (place < walk->end) {
        *steps = (int64_t)((double)*steps * ((double)walk->end / (double)place) + 0.5);
        walk->end = UINT64_MAX;
    }
    return true;
}
