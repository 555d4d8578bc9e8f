// Turns every head as at its token's position, a part for each thread. The backward turns the other way.
#include "plugins/gpu/kernels/turning.h"

STRUCT(rope_parameters) {
    head_layout head;
    uint32_t tokens, heads;
    float direction;
};

#ifdef DEVICE
KERNEL void rope(rope_parameters p, uint32_t variant, view x, view table, view positions, view y) {
    uint32_t head = thread_in_dispatch() / p.head.parts;
    if (head >= p.tokens * p.heads)
        return;
    head_part part = part_of_head(p.head, thread_in_dispatch() % p.head.parts);
    int32_t position = load_integer(positions, head / p.heads);
    part_values values = load_part(x, head * p.head.size, part);
    part_values angles = load_angles(p.head, part, table, position < 0 ? 0u : to_uint(position));
    EACH_OF_OCTET (i)
        angles.high.at[i] *= p.direction;
    store_part(y, head * p.head.size, part, turn_part(p.head, part, values, angles));
}
#endif
