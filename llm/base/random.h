// Seeded random numbers that are the same on every machine (SplitMix64).
#pragma once

#include <math.h>
#include <stdint.h>

// Any value is a good seed.
typedef struct random_stream {
    uint64_t state;
} random_stream;

static inline uint64_t random_next(random_stream *stream) {
    uint64_t z = stream->state += UINT64_C(0x9e3779b97f4a7c15);
    z = (z ^ (z >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ (z >> 27)) * UINT64_C(0x94d049bb133111eb);
    return z ^ (z >> 31);
}

// The stream numbered `index` among those of one seed.
static inline random_stream random_fork(uint64_t seed, uint64_t index) {
    random_stream parent = {seed};
    parent.state = random_next(&parent) ^ index;
    return (random_stream){random_next(&parent)};
}

// In [0, 1).
static inline double random_uniform(random_stream *stream) {
    return (double)(random_next(stream) >> 11) * 0x1p-53;
}

// Mean 0, variance 1.
static inline double random_normal(random_stream *stream) {
    double radius = sqrt(-2 * log(1 - random_uniform(stream)));
    return radius * cos(2 * M_PI * random_uniform(stream));
}
