// Turns each pair (a, b) into (a cos - b sin, a sin + b cos). The backward turns the other way.
// A thread has eight pairs of one head, or an octet of what lies past its pairs.
#include "plugins/gpu/kernels/interface.h"

STRUCT(rope_parameters) {
    uint32_t tokens, heads, head_size, pairs, table_rows, interleaved;
    float direction;
};

#ifdef DEVICE
#include "plugins/gpu/kernels/values.h"

// Interleaved pairs run on from `low` into `high`; others have a member in each.
DEVICE float member_of(octet low, octet high, uint32_t index) {
    return index < OCTET ? low.at[index % OCTET] : high.at[index % OCTET];
}

KERNEL void rope(rope_parameters p, uint32_t variant, view x, view table, view positions, view y) {
    uint32_t turning = octets_in(p.pairs);
    uint32_t head_threads = turning + octets_in(p.head_size - 2u * p.pairs);
    uint32_t head = thread_in_dispatch() / head_threads;
    uint32_t pair = thread_in_dispatch() % head_threads * OCTET;
    if (head >= p.tokens * p.heads)
        return;
    if (pair >= p.pairs) {
        uint32_t column = 2u * p.pairs + pair - turning * OCTET;
        uint32_t index = head * p.head_size + column;
        store_octet(y, index, p.head_size - column, load_octet(x, index, p.head_size - column));
        return;
    }
    int32_t given = load_integer(positions, head / p.heads);
    uint32_t position = given < 0 ? 0u : smaller(to_uint(given), p.table_rows - 1u);
    uint32_t count = smaller(p.pairs - pair, OCTET);
    octet cosines = load_octet(table, 2u * position * p.pairs + pair, count);
    octet sines = load_octet(table, (2u * position + 1u) * p.pairs + pair, count);

    bool interleaved = p.interleaved != 0u;
    uint32_t first = head * p.head_size + (interleaved ? 2u * pair : pair);
    uint32_t second = first + (interleaved ? to_uint(OCTET) : p.pairs);
    uint32_t first_count = interleaved ? smaller(2u * count, OCTET) : count;
    octet low = load_octet(x, first, first_count);
    octet high = load_octet(x, second, 2u * count - first_count);
    octet a, b;
    EACH_OF_OCTET (i) {
        float before_a = interleaved ? member_of(low, high, 2u * i) : low.at[i];
        float before_b = interleaved ? member_of(low, high, 2u * i + 1u) : high.at[i];
        a.at[i] = before_a * cosines.at[i] - before_b * sines.at[i] * p.direction;
        b.at[i] = before_a * sines.at[i] * p.direction + before_b * cosines.at[i];
    }
    EACH_OF_OCTET (i) {
        low.at[i] = interleaved ? member_of(a, b, i % 2u * OCTET + i / 2u) : a.at[i];
        high.at[i] = interleaved ? member_of(a, b, i % 2u * OCTET + i / 2u + OCTET / 2u) : b.at[i];
    }
    store_octet(y, first, first_count, low);
    store_octet(y, second, 2u * count - first_count, high);
}
#endif
