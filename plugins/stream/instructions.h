// The part of the dialect that is not plain C. HIP's half needs no ROCm, only clang's own builtins.
#pragma once

#include <stdint.h>

#define UNROLL _Pragma("unroll")

#ifdef __CUDACC__
#define DEVICE static __device__ __forceinline__
#define SHARED static __shared__
#define ENTRY(threads) extern "C" __global__ void __launch_bounds__(threads)
#define GROUP blockIdx.x
#define THREAD threadIdx.x
#define LANES 32u

#define barrier __syncthreads
#define exchange(value, mask) __shfl_xor_sync(0xffffffffu, value, mask)
#define float_bits __float_as_uint
#define bits_float __uint_as_float

DEVICE float half_float(uint32_t bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"((uint16_t)bits));
    return value;
}

DEVICE uint32_t float_half(float value) {
    uint16_t bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

// Without the steps that would keep a denormal result.
DEVICE float power_of_two(float exponent) {
    float power;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(exponent));
    return power;
}
#define exp2f power_of_two

DEVICE void load_read_only(uint32_t words[4], const void *address) {
    asm("ld.global.nc.v4.u32 {%0, %1, %2, %3}, [%4];"
        : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
        : "l"(__cvta_generic_to_global(address)));
}

DEVICE int32_t dot_bytes(uint32_t a, uint32_t b, int32_t sum) {
    return __dp4a((int32_t)a, (int32_t)b, sum);
}

#else
#define DEVICE static inline __attribute__((device, always_inline))
#define SHARED static __attribute__((shared))
#define ENTRY(threads) extern "C" __attribute__((global, amdgpu_flat_work_group_size(threads, threads))) void
#define GROUP __builtin_amdgcn_workgroup_id_x()
#define THREAD __builtin_amdgcn_workitem_id_x()
#ifdef __GFX9__
#define LANES 64u
#else
#define LANES 32u
#endif

#define exp2f __builtin_amdgcn_exp2f
#define log2f __builtin_log2f
#define sqrtf __builtin_sqrtf
#define fabsf __builtin_fabsf
#define fmaxf __builtin_fmaxf
#define fminf __builtin_fminf
#define floorf __builtin_floorf

DEVICE void barrier() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

DEVICE uint32_t float_bits(float value) {
    return __builtin_bit_cast(uint32_t, value);
}

DEVICE float bits_float(uint32_t bits) {
    return __builtin_bit_cast(float, bits);
}

DEVICE float exchange(float value, uint32_t mask) {
    return bits_float(__builtin_amdgcn_ds_bpermute(((THREAD % LANES) ^ mask) * 4u, float_bits(value)));
}

DEVICE float half_float(uint32_t bits) {
    return __builtin_bit_cast(_Float16, (uint16_t)bits);
}

DEVICE uint32_t float_half(float value) {
    return __builtin_bit_cast(uint16_t, (_Float16)value);
}

DEVICE int32_t dot_bytes(uint32_t a, uint32_t b, int32_t sum) {
#if defined(__GFX11__) || defined(__GFX12__)
    return __builtin_amdgcn_sudot4(true, a, true, b, sum, false);
#else
    return __builtin_amdgcn_sdot4(a, b, sum, false);
#endif
}
#endif
