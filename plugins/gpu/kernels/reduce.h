// Sums and maxima over teams: runs of `width` consecutive threads, a power of two up to GROUP_THREADS.
// Every thread of the group takes part, with the same width, and gets its team's result.
#ifndef HONE_KERNELS_REDUCE_H
#define HONE_KERNELS_REDUCE_H

#include "plugins/gpu/kernels/values.h"

SHARED float reduce_values[GROUP_THREADS];

DEVICE float partner_value(float value, uint32_t mask) {
    if (mask < LANES)
        return exchange(value, mask);
    barrier();
    reduce_values[THREAD] = value;
    barrier();
    return reduce_values[THREAD ^ mask];
}

DEVICE float team_sum(float value, uint32_t width) {
    for (uint32_t mask = 1u; mask < width; mask *= 2u)
        value += partner_value(value, mask);
    return value;
}

DEVICE float team_maximum(float value, uint32_t width) {
    for (uint32_t mask = 1u; mask < width; mask *= 2u)
        value = fmaxf(value, partner_value(value, mask));
    return value;
}

#endif
