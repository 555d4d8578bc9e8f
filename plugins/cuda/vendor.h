// What the host layer in plugins/stream needs to know of CUDA's driver API and of cuBLASLt.
#pragma once

#define VENDOR_PLUGIN "cuda"
#define VENDOR_NAME "CUDA"
#define VENDOR_OPTION "nvidia_architectures"
#define VENDOR_LIBRARIES "libcuda.so.1"
#define VENDOR_FOLDER "/usr/local/cuda/lib64"
#define VENDOR_CHOICE(cuda, hip) cuda
#define VENDOR_FUNCTIONS CUDA_FUNCTIONS

// A driver runs the code of any nvcc of its own major version or an earlier one.
#define VENDOR_MAJOR_UNIT 1000
#define VENDOR_LEAST_VERSION (NVCC_MAJOR * VENDOR_MAJOR_UNIT)
#if NVCC_MAJOR >= 13
#define VENDOR_REQUIREMENT "NVIDIA's driver 580 or later (or build hone with nvcc 12, for driver 525)"
#else
#define VENDOR_REQUIREMENT "NVIDIA's driver 525 or later"
#endif

// Our name, the vendor's, and the value.
#define DRIVER_CONSTANTS(X)                                                                                  \
    X(RESULT_OUT_OF_MEMORY, CUDA_ERROR_OUT_OF_MEMORY, 2)                                                     \
    X(RESULT_NO_DEVICE, CUDA_ERROR_NO_DEVICE, 100)                                                           \
    X(RESULT_INVALID_DEVICE, CUDA_ERROR_INVALID_DEVICE, 101)                                                 \
    X(RESULT_NO_BINARY, CUDA_ERROR_NO_BINARY_FOR_GPU, 209)                                                   \
    X(RESULT_ILLEGAL_ADDRESS, CUDA_ERROR_ILLEGAL_ADDRESS, 700)                                               \
    X(RESULT_LAUNCH_FAILED, CUDA_ERROR_LAUNCH_FAILED, 719)                                                   \
    X(ATTRIBUTE_MULTIPROCESSORS, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                               \
    X(ATTRIBUTE_INTEGRATED, CU_DEVICE_ATTRIBUTE_INTEGRATED, 18)                                              \
    X(ATTRIBUTE_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                                     \
    X(ATTRIBUTE_MINOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                                     \
    X(STREAM_NON_BLOCKING, CU_STREAM_NON_BLOCKING, 1)                                                        \
    X(EVENT_WITHOUT_TIMING, CU_EVENT_DISABLE_TIMING, 2)                                                      \
    X(CAPTURE_THREAD_LOCAL, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, 1)                                          \
    X(CAPTURE_ACTIVE, CU_STREAM_CAPTURE_STATUS_ACTIVE, 1)

#define BLAS_NAME "cuBLASLt"
#define BLAS_PREFIX "cublasLt"

#define BLAS_CONSTANTS(X)                                                                                    \
    X(BLAS_F32, CUDA_R_32F, 0)                                                                               \
    X(BLAS_BF16, CUDA_R_16BF, 14)                                                                            \
    X(BLAS_COMPUTE_F32, CUBLAS_COMPUTE_32F, 68)                                                              \
    X(BLAS_AS_IT_IS, CUBLAS_OP_N, 0)                                                                         \
    X(BLAS_TRANSPOSED, CUBLAS_OP_T, 1)                                                                       \
    X(BLAS_FORM_OF_A, CUBLASLT_MATMUL_DESC_TRANSA, 3)                                                        \
    X(BLAS_FORM_OF_B, CUBLASLT_MATMUL_DESC_TRANSB, 4)                                                        \
    X(BLAS_MOST_WORKSPACE, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, 1)                                      \
    X(BLAS_REDUCTIONS, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, 3)                                        \
    X(BLAS_REDUCE_IN_F32, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE, 2)                                         \
    X(BLAS_ALIGNMENT_OF_A, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 5)                                    \
    X(BLAS_ALIGNMENT_OF_B, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, 6)                                    \
    X(BLAS_ALIGNMENT_OF_C, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, 7)                                    \
    X(BLAS_ALIGNMENT_OF_D, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, 8)                                    \
    X(BLAS_CHOICE_WORDS, sizeof(cublasLtMatmulHeuristicResult_t) / 8, 12)

// Keys with 32-bit values. A sum that is split is finished in f32 and in a fixed order, in the workspace.
#define BLAS_PREFERENCES(alignment)                                                                          \
    {BLAS_REDUCTIONS, BLAS_REDUCE_IN_F32}, {BLAS_ALIGNMENT_OF_A, alignment},                                 \
        {BLAS_ALIGNMENT_OF_B, alignment}, {BLAS_ALIGNMENT_OF_C, alignment},                                  \
        {BLAS_ALIGNMENT_OF_D, alignment},
