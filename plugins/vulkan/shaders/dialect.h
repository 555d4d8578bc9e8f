// The kernels' dialect (see plugins/gpu/kernels/README.md) in GLSL.
#include "plugins/vulkan/shaders/extensions.h"

#define DEVICE
#define KERNEL
#define STRUCT(name) struct name
#define CONSTANT(name, value) const uint name = value
#define SHARED shared
#define INOUT inout
#define UNROLL [[unroll]]
#define ALIGNED
#define EACH_POSSIBLE(name, value, count)                                                                    \
    UNROLL                                                                                                   \
    for (uint name = 0u; name < (count); name++)                                                             \
        if (name == (value))

#define uint32_t uint
#define int32_t int
#define to_float float
#define to_uint uint
#define to_int int
#define float_bits floatBitsToUint
#define bits_float uintBitsToFloat
#define exp2f exp2
#define log2f log2
#define sqrtf sqrt
#define fabsf abs
#define fmaxf max
#define fminf min

// Set when a pipeline is made, in pipelines.c.
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint VARIANT = 0u;
layout(constant_id = 2) const uint LANES = 1u;
layout(constant_id = 3) const uint COOPERATIVE_M = 16u;
layout(constant_id = 4) const uint COOPERATIVE_N = 16u;
layout(constant_id = 5) const uint COOPERATIVE_K = 16u;

uint GROUP;

#if EXTENDED
// Vulkan does not promise which invocations share a subgroup, so threads are numbered by subgroup.
#define THREAD (LANES > 1u ? gl_SubgroupID * LANES + gl_SubgroupInvocationID : gl_LocalInvocationID.x)
#define exchange subgroupShuffleXor
#else
#define THREAD gl_LocalInvocationID.x
#define exchange(value, mask) (value)
#endif

#ifdef INTEGER_DOT
int dot_bytes(uint a, uint b, int sum) {
    return sum + dotPacked4x8EXT(int(a), int(b));
}
#endif

#define HALVES_MAY_FLUSH

float half_float(uint bits) {
    return unpackHalf2x16(bits).x;
}

// packHalf2x16 may round towards zero.
uint float_half(float value) {
    uint magnitude = float_bits(value) & 0x7fffffffu;
    uint normal = min((magnitude - 0x38000000u + 0xfffu + ((magnitude >> 13) & 1u)) >> 13, 0x7c00u);
    uint subnormal = uint(roundEven(min(abs(value) * 16777216.0, 1024.0)));
    uint bits = magnitude > 0x7f800000u ? 0x7e00u : magnitude < 0x38800000u ? subnormal : normal;
    return bits | ((float_bits(value) >> 16) & 0x8000u);
}

#include "plugins/vulkan/shaders/views.h"
