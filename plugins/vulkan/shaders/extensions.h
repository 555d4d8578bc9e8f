// The extensions of GLSL that a shader may use. NEEDS is its row's gpu_feature bits. EXTENDED is 1 for
// devices with 16-bit storage and subgroup shuffles; with 0, nothing beyond Vulkan 1.1 is used.
#define GPU_MATRIX_UNITS 1
#define GPU_INTEGER_DOT 2
#define GPU_HALF_ARITHMETIC 4

#extension GL_EXT_control_flow_attributes : require
#if EXTENDED
#extension GL_EXT_shader_16bit_storage : require
#extension GL_KHR_shader_subgroup_shuffle : require
#endif
#if NEEDS & GPU_MATRIX_UNITS
#define COOPERATIVE_MATRICES
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#endif
#if NEEDS & GPU_INTEGER_DOT
#define INTEGER_DOT
#extension GL_EXT_integer_dot_product : require
#endif
#if NEEDS & GPU_HALF_ARITHMETIC
#define HALF_ARITHMETIC
#endif
#if defined(HALF_ARITHMETIC) || defined(COOPERATIVE_MATRICES)
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#endif
