// The part of the dialect that is not plain C, on fibers.
#pragma once

#include "tests/standin/card.h"
#include "tests/standin/fibers.h"
#include "tests/standin/instructions.h"
#include "tests/standin/numbers.h"

#define UNROLL
#define DEVICE static inline __attribute__((unused))
#define SHARED static __attribute__((section(SHARED_SECTION), unused))
#define ENTRY(threads) static void
#define GROUP fibers_group
#define THREAD fibers_thread
#define LANES standin.card.lanes

#define barrier fibers_meet_group
#define exchange(value, mask) exchange_in_warp(LANES, value, mask)

// Both vendors' instructions flush a denormal result.
DEVICE float power_of_two(float exponent) {
    return exponent < -126 ? 0 : exp2f(exponent);
}
#define exp2f power_of_two

// A NaN loses. The C library's are calls.
DEVICE float maximum_of(float a, float b) {
    return a > b || isnan(b) ? a : b;
}
#define fmaxf maximum_of

DEVICE int32_t dot_bytes(uint32_t a, uint32_t b, int32_t sum) {
#pragma GCC unroll 4
    for (int shift = 0; shift < 32; shift += 8)
        sum += (int8_t)(a >> shift) * (int8_t)(b >> shift);
    return sum;
}
