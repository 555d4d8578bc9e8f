// Vectors as wide as the instruction set being compiled. C's operators work on them lane by lane,
// and a comparison gives a vi32 of 0 or -1. No pointer here needs more than its element's alignment.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

// NATIVE(add_ps) is the x86 intrinsic of the right width.
#if defined(__AVX512F__)
#include <immintrin.h>
#define LANES 16
#define NATIVE(name) _mm512_##name
typedef __m512i native_integers;
#elif defined(__AVX2__)
#include <immintrin.h>
#define LANES 8
#define NATIVE(name) _mm256_##name
typedef __m256i native_integers;
#elif defined(__SSE2__)
#include <emmintrin.h>
#define LANES 4
#define NATIVE(name) _mm_##name
#elif defined(__aarch64__)
#include <arm_neon.h>
#define LANES 4
#else
#define LANES 4
#endif

// Kernels get their speed from being copied with constant arguments. Under sanitizers those copies would
// take many minutes to compile.
#if defined(SANITIZED)
#define INLINE static inline
#define UNROLLED_FOR for
#else
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED_FOR _Pragma("GCC unroll 32") for
#endif

typedef float vf32 __attribute__((vector_size(LANES * 4)));
typedef int32_t vi32 __attribute__((vector_size(LANES * 4)));
typedef uint32_t vu32 __attribute__((vector_size(LANES * 4)));
typedef uint16_t vu16 __attribute__((vector_size(LANES * 2))); // LANES of bf16 or f16

// f(0), f(1) and so on, for each lane.
#define FOUR_LANES(f, first) f(first), f((first) + 1), f((first) + 2), f((first) + 3)
#if LANES == 16
#define EACH_LANE(f) FOUR_LANES(f, 0), FOUR_LANES(f, 4), FOUR_LANES(f, 8), FOUR_LANES(f, 12)
#elif LANES == 8
#define EACH_LANE(f) FOUR_LANES(f, 0), FOUR_LANES(f, 4)
#else
#define EACH_LANE(f) FOUR_LANES(f, 0)
#endif

// ---- Memory ----

INLINE vf32 vec_load(const void *from) {
    vf32 v;
    memcpy(&v, from, sizeof v);
    return v;
}

INLINE void vec_store(void *to, vf32 v) {
    memcpy(to, &v, sizeof v);
}

// These four touch only the first `count` elements, or LANES if that is fewer. Other lanes load as 0.
INLINE vf32 vec_load_part(const void *from, int64_t count) {
    if (__builtin_expect(count >= LANES, 1))
        return vec_load(from);
#if LANES == 16
    return _mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), from);
#else
    float lanes[LANES] = {0};
    memcpy(lanes, from, (size_t)count * 4);
    return vec_load(lanes);
#endif
}

INLINE void vec_store_part(void *to, vf32 v, int64_t count) {
    if (__builtin_expect(count >= LANES, 1)) {
        vec_store(to, v);
        return;
    }
#if LANES == 16
    _mm512_mask_storeu_ps(to, (__mmask16)((1U << count) - 1), v);
#else
    float lanes[LANES];
    vec_store(lanes, v);
    memcpy(to, lanes, (size_t)count * 4);
#endif
}

INLINE vu16 halves_load(const void *from, int64_t count) {
    vu16 v;
    if (__builtin_expect(count >= LANES, 1)) {
        memcpy(&v, from, sizeof v);
        return v;
    }
#if LANES == 16
    return (vu16)_mm256_maskz_loadu_epi16((__mmask16)((1U << count) - 1), from);
#else
    vu16 part = {0};
    memcpy(&part, from, (size_t)count * 2);
    return part;
#endif
}

INLINE void halves_store(void *to, vu16 v, int64_t count) {
    if (__builtin_expect(count >= LANES, 1)) {
        memcpy(to, &v, sizeof v);
        return;
    }
#if LANES == 16
    _mm256_mask_storeu_epi16(to, (__mmask16)((1U << count) - 1), (__m256i)v);
#else
    vu16 part = v;
    memcpy(to, &part, (size_t)count * 2);
#endif
}

// ---- Arithmetic ----

INLINE vf32 vec_splat(float x) {
    return x - (vf32){0};
}

// 0, 1, 2 and so on.
INLINE vi32 vec_lane_numbers(void) {
    return (vi32){EACH_LANE(+)};
}

INLINE vf32 vec_select(vi32 mask, vf32 yes, vf32 no) {
    return (vf32)((mask & (vi32)yes) | (~mask & (vi32)no));
}

// a * b + c
INLINE vf32 vec_fma(vf32 a, vf32 b, vf32 c) {
#if defined(__FMA__)
    return NATIVE(fmadd_ps)(a, b, c);
#else
    return a * b + c;
#endif
}

// Both pass on a NaN in b.
INLINE vf32 vec_max(vf32 a, vf32 b) {
#if defined(NATIVE)
    return NATIVE(max_ps)(a, b);
#elif defined(__aarch64__)
    return vmaxq_f32(a, b);
#else
    return vec_select(a > b, a, b);
#endif
}

INLINE vf32 vec_min(vf32 a, vf32 b) {
#if defined(NATIVE)
    return NATIVE(min_ps)(a, b);
#elif defined(__aarch64__)
    return vminq_f32(a, b);
#else
    return vec_select(a < b, a, b);
#endif
}

INLINE vi32 vec_max_integers(vi32 a, vi32 b) {
#if LANES >= 8
    return (vi32)NATIVE(max_epi32)((native_integers)a, (native_integers)b);
#elif defined(__aarch64__)
    return vmaxq_s32(a, b);
#else
    return (vi32)vec_select(a > b, (vf32)a, (vf32)b);
#endif
}

INLINE vf32 vec_abs(vf32 v) {
    return (vf32)((vu32)v & 0x7fffffff);
}

INLINE vf32 vec_sqrt(vf32 v) {
#if defined(NATIVE)
    return NATIVE(sqrt_ps)(v);
#else
    for (int lane = 0; lane < LANES; lane++)
        v[lane] = __builtin_sqrtf(v[lane]);
    return v;
#endif
}

// Lane i of the result is lane i ^ 1 of v; likewise i ^ 2, and so on.
#define LANE_XOR_1(i) ((i) ^ 1)
#define LANE_XOR_2(i) ((i) ^ 2)
#define LANE_XOR_4(i) (((i) ^ 4) % LANES)
#define LANE_XOR_8(i) (((i) ^ 8) % LANES)
#define VEC_SWAP(v, distance) __builtin_shufflevector(v, v, EACH_LANE(LANE_XOR_##distance))

// Lane i of the result is lane lanes[i] of v.
INLINE vf32 vec_pick(vf32 v, vi32 lanes) {
#if LANES == 16
    return _mm512_permutexvar_ps((__m512i)lanes, v);
#elif LANES == 8
    return _mm256_permutevar8x32_ps(v, (__m256i)lanes);
#elif defined(__aarch64__)
    return (vf32)vqtbl1q_u8((uint8x16_t)v, (uint8x16_t)(lanes * 0x04040404 + 0x03020100));
#else
    return (vf32){v[lanes[0]], v[lanes[1]], v[lanes[2]], v[lanes[3]]};
#endif
}

// Of the lanes of a and then b: every second one; or the front or back halves, interleaved.
#define EVEN_LANES(lane) (2 * (lane))
#define ODD_LANES(lane) (2 * (lane) + 1)
#define ZIP_FRONT(lane) ((lane) / 2 + (lane) % 2 * LANES)
#define ZIP_BACK(lane) (ZIP_FRONT(lane) + LANES / 2)
#define VEC_MIX(a, b, lanes) __builtin_shufflevector(a, b, EACH_LANE(lanes))

INLINE float vec_sum(vf32 v) {
    if (LANES > 8)
        v += VEC_SWAP(v, 8);
    if (LANES > 4)
        v += VEC_SWAP(v, 4);
    v += VEC_SWAP(v, 2);
    return (v + VEC_SWAP(v, 1))[0];
}

INLINE float vec_largest(vf32 v) {
    if (LANES > 8)
        v = vec_max(v, VEC_SWAP(v, 8));
    if (LANES > 4)
        v = vec_max(v, VEC_SWAP(v, 4));
    v = vec_max(v, VEC_SWAP(v, 2));
    return vec_max(v, VEC_SWAP(v, 1))[0];
}

// ---- Conversions, which round to the nearest even ----

INLINE vi32 vec_round(vf32 v) {
#if defined(NATIVE)
    return (vi32)NATIVE(cvtps_epi32)(v);
#elif defined(__aarch64__)
    return vcvtnq_s32_f32(v);
#else
    return (vi32)(v + 0x1.8p23F) - 0x4b400000;
#endif
}

INLINE vf32 vec_from_integers(vi32 v) {
    return __builtin_convertvector(v, vf32);
}

typedef uint32_t sixteen_bytes __attribute__((vector_size(16)));

// Takes LANES bytes.
INLINE vf32 vec_from_bytes(const uint8_t *bytes) {
#if LANES >= 8
    const void *from = bytes;
    return vec_from_integers(
        (vi32)NATIVE(cvtepu8_epi32)(LANES == 16 ? _mm_loadu_si128(from) : _mm_loadl_epi64(from)));
#elif defined(__aarch64__)
    uint32_t four;
    memcpy(&four, bytes, sizeof four);
    return vcvtq_f32_u32(vmovl_u16(vget_low_u16(vmovl_u8((uint8x8_t)vdup_n_u32(four)))));
#else
    return vec_from_integers((vi32){bytes[0], bytes[1], bytes[2], bytes[3]});
#endif
}

// Takes the first LANES of them.
INLINE vf32 vec_from_signed_bytes(sixteen_bytes bytes) {
#if LANES >= 8
    return vec_from_integers((vi32)NATIVE(cvtepi8_epi32)((__m128i)bytes));
#else
    return vec_from_integers((vi32)(bytes[0] << (vu32){24, 16, 8, 0}) >> 24);
#endif
}

INLINE vu32 halves_widen(vu16 v) {
#if LANES == 16
    return (vu32)_mm512_cvtepu16_epi32((__m256i)v);
#elif LANES == 8
    return (vu32)_mm256_cvtepu16_epi32((__m128i)v);
#elif defined(__aarch64__)
    return vmovl_u16(v);
#else
    return __builtin_convertvector(v, vu32);
#endif
}

INLINE vf32 vec_from_bf16(vu16 v) {
    return (vf32)(halves_widen(v) << 16);
}

INLINE vu16 vec_to_bf16(vf32 v) {
#if defined(__AVX512BF16__)
    return (vu16)_mm512_cvtneps_pbh(v);
#elif defined(__ARM_FEATURE_BF16_VECTOR_ARITHMETIC)
    return (vu16)vcvt_bf16_f32(v);
#else
    vu32 bits = (vu32)v;
    vu32 rounded = bits + 0x7fff + (bits >> 16 & 1);
    vi32 is_nan = (vi32)vec_abs(v) > 0x7f800000;
    return __builtin_convertvector((vu32)vec_select(is_nan, (vf32)(bits | 0x400000), (vf32)rounded) >> 16,
                                   vu16);
#endif
}

INLINE vf32 vec_from_f16(vu16 v) {
#if LANES == 16
    return _mm512_cvtph_ps((__m256i)v);
#elif LANES == 8
    return _mm256_cvtph_ps((__m128i)v);
#elif defined(__aarch64__)
    return vcvt_f32_f16((float16x4_t)v);
#else
    vi32 size = (vi32)(halves_widen(v) & 0x7fff);
    vi32 normal = (size << 13) + (112 << 23) + ((size >= 0x7c00) & 112 << 23);
    vf32 value = vec_select(size < 0x400, vec_from_integers(size) * 0x1p-24F, (vf32)normal);
    return (vf32)((vu32)value | (halves_widen(v) & 0x8000) << 16);
#endif
}

// What is beyond f16's range becomes its largest number, not infinity.
INLINE vu16 vec_to_f16(vf32 v) {
    v = vec_min(vec_splat(65504), vec_max(vec_splat(-65504), v));
#if LANES >= 8
    return (vu16)NATIVE(cvtps_ph)(v, _MM_FROUND_TO_NEAREST_INT);
#elif defined(__aarch64__)
    return (vu16)vcvt_f16_f32(v);
#else
    vf32 size = vec_abs(v);
    vu32 normal = ((vu32)size - (112 << 23) + 0xfff + ((vu32)size >> 13 & 1)) >> 13;
    vf32 half = vec_select(size < 0x1p-14F, (vf32)vec_round(size * 0x1p24F), (vf32)normal);
    half = vec_select((vi32)size > 0x7f800000, (vf32)((vu32){0} + 0x7e00), half);
    return __builtin_convertvector((vu32)half | ((vu32)v >> 16 & 0x8000), vu16);
#endif
}

// ---- Functions ----

#define LOG2_E 1.44269504089F

// 2^x to within 2e-7 of itself: zero far below -126, and finite however large x is.
INLINE vf32 vec_exp2(vf32 x) {
    x = vec_min(vec_splat(127), vec_max(vec_splat(-127), x));
    vf32 shifted = x + (0x1.8p23F + 127); // its low bits are the nearest whole number, as an exponent
    vf32 f = x - (shifted - (0x1.8p23F + 127));
    vf32 p = vec_fma(f, vec_splat(1.32647272e-3F), vec_splat(9.67151265e-3F));
    p = vec_fma(f, p, vec_splat(5.55073374e-2F));
    p = vec_fma(f, p, vec_splat(2.40222421e-1F));
    p = vec_fma(f, p, vec_splat(6.93146978e-1F));
    return vec_fma(f, p, vec_splat(1)) * (vf32)((vu32)shifted << 23);
}

INLINE vf32 vec_exp(vf32 x) {
    return vec_exp2(x * LOG2_E);
}

INLINE vf32 vec_tanh(vf32 x) {
    // Near zero the quotient loses its digits, and the series does not.
    vf32 square = x * x;
    vf32 series = x + x * square * (-1.0F / 3 + square * (2.0F / 15 + square * (-17.0F / 315)));
    return vec_select(square < 0.04F, series, 1 - 2 / (vec_exp2(x * (2 * LOG2_E)) + 1));
}
