// Arithmetic on denormal numbers is many times slower on most CPUs, and no model needs it.
#pragma once

#include <stdint.h>

#if defined(__x86_64__)
#include <xmmintrin.h>

enum { FLUSH_DENORMALS = 0x8040 }; // flush to zero, and denormals are zero

static inline uint64_t float_mode(void) {
    return _mm_getcsr();
}

static inline void float_mode_set(uint64_t mode) {
    _mm_setcsr((unsigned)mode);
}
#elif defined(__aarch64__)
enum { FLUSH_DENORMALS = 1 << 24 };

static inline uint64_t float_mode(void) {
    uint64_t mode = 0;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

static inline void float_mode_set(uint64_t mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}
#else
enum { FLUSH_DENORMALS = 0 };

static inline uint64_t float_mode(void) {
    return 0;
}

static inline void float_mode_set(uint64_t mode) {
    (void)mode;
}
#endif

// Makes this thread treat denormals as zero, and returns the mode to go back to.
static inline uint64_t denormals_flush(void) {
    uint64_t mode = float_mode();
    float_mode_set(mode | FLUSH_DENORMALS);
    return mode;
}
