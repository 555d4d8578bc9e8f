// The dialect of plugins/gpu/kernels for CUDA and HIP: the part that is plain C.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "plugins/stream/instructions.h"

#define INTEGER_DOT
#define KERNEL DEVICE
#define INOUT
#define ALIGNED __attribute__((aligned(16)))
#define EACH_POSSIBLE(name, value, count) for (uint32_t name = (value), once = 1u; once; once = 0u)
#define STRUCT(name)                                                                                         \
    typedef struct name name;                                                                                \
    struct name
#define CONSTANT(name, value) enum { name = (value) }

#define to_float(value) ((float)(value))
#define to_uint(value) ((uint32_t)(value))
#define to_int(value) ((int32_t)(value))

STRUCT(view) {
    char *address;
    uint32_t type;
    bool present, adds;
};

typedef struct __attribute__((aligned(16))) quad {
    uint32_t at[4];
} quad;

DEVICE view view_at(view v, uint32_t bytes) {
    v.address += (int32_t)bytes;
    return v;
}

DEVICE void *view_address(view v, uint32_t byte) {
    char *address = v.address + byte;
#ifdef __CUDACC__
    __builtin_assume(__isGlobal(address)); // which nvcc forgets of a view that is chosen at run time
#endif
    return address;
}

DEVICE bool is_aligned(view v, uint32_t byte, uint32_t size) {
    return ((uint32_t)(uintptr_t)v.address + byte) % size == 0u;
}

DEVICE uint32_t load_u16(view v, uint32_t byte) {
    return *(const uint16_t *)view_address(v, byte);
}

DEVICE uint32_t load_u32(view v, uint32_t byte) {
    return *(const uint32_t *)view_address(v, byte);
}

DEVICE quad load_u128(view v, uint32_t byte) {
    return *(const quad *)view_address(v, byte);
}

// nvcc would cut a plain load down to the words that each caller uses.
DEVICE quad load_constant_u128(view v, uint32_t byte) {
#ifdef __CUDACC__
    quad words;
    load_read_only(words.at, view_address(v, byte));
    return words;
#else
    return load_u128(v, byte);
#endif
}

DEVICE void store_u16(view v, uint32_t byte, uint32_t value) {
    *(uint16_t *)view_address(v, byte) = (uint16_t)value;
}

DEVICE void store_u32(view v, uint32_t byte, uint32_t value) {
    *(uint32_t *)view_address(v, byte) = value;
}

DEVICE void store_u128(view v, uint32_t byte, quad value) {
    *(quad *)view_address(v, byte) = value;
}
