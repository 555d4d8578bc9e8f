// What the host layer in plugins/stream needs to know of ROCm's HIP runtime and of hipBLASLt.
#pragma once

#define VENDOR_PLUGIN "hip"
#define VENDOR_NAME "HIP"
#define VENDOR_OPTION "amd_architectures"
#define VENDOR_LIBRARIES "libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"
#define VENDOR_FOLDER "/opt/rocm/lib"
#define VENDOR_CHOICE(cuda, hip) hip
#define VENDOR_FUNCTIONS HIP_FUNCTIONS

#define VENDOR_MAJOR_UNIT 10000000
#define VENDOR_LEAST_VERSION 50700000
#define VENDOR_REQUIREMENT "the HIP runtime of ROCm 5.7 or later"

// Our name, the vendor's, and the value.
#define DRIVER_CONSTANTS(X)                                                                                  \
    X(RESULT_OUT_OF_MEMORY, hipErrorOutOfMemory, 2)                                                          \
    X(RESULT_NO_DEVICE, hipErrorNoDevice, 100)                                                               \
    X(RESULT_INVALID_DEVICE, hipErrorInvalidDevice, 101)                                                     \
    X(RESULT_NO_BINARY, hipErrorNoBinaryForGpu, 209)                                                         \
    X(RESULT_ILLEGAL_ADDRESS, hipErrorIllegalAddress, 700)                                                   \
    X(RESULT_LAUNCH_FAILED, hipErrorLaunchFailure, 719)                                                      \
    X(ATTRIBUTE_INTEGRATED, hipDeviceAttributeIntegrated, 16)                                                \
    X(ATTRIBUTE_MAJOR, hipDeviceAttributeComputeCapabilityMajor, 23)                                         \
    X(ATTRIBUTE_MULTIPROCESSORS, hipDeviceAttributeMultiprocessorCount, 63)                                  \
    X(ATTRIBUTE_PCI_BUS, hipDeviceAttributePciBusId, 67)                                                     \
    X(ATTRIBUTE_PCI_DEVICE, hipDeviceAttributePciDeviceId, 68)                                               \
    X(ATTRIBUTE_PCI_DOMAIN, hipDeviceAttributePciDomainID, 69)                                               \
    X(STREAM_NON_BLOCKING, hipStreamNonBlocking, 1)                                                          \
    X(EVENT_WITHOUT_TIMING, hipEventDisableTiming, 2)                                                        \
    X(CAPTURE_THREAD_LOCAL, hipStreamCaptureModeThreadLocal, 1)                                              \
    X(CAPTURE_ACTIVE, hipStreamCaptureStatusActive, 1)

#define BLAS_NAME "hipBLASLt"
#define BLAS_PREFIX "hipblasLt"

// As of ROCm 6.0; the types were numbered differently before it.
#define BLAS_CONSTANTS(X)                                                                                    \
    X(BLAS_F32, HIP_R_32F, 0)                                                                                \
    X(BLAS_BF16, HIP_R_16BF, 14)                                                                             \
    X(BLAS_COMPUTE_F32, HIPBLAS_COMPUTE_32F, 2)                                                              \
    X(BLAS_AS_IT_IS, HIPBLAS_OP_N, 111)                                                                      \
    X(BLAS_TRANSPOSED, HIPBLAS_OP_T, 112)                                                                    \
    X(BLAS_FORM_OF_A, HIPBLASLT_MATMUL_DESC_TRANSA, 0)                                                       \
    X(BLAS_FORM_OF_B, HIPBLASLT_MATMUL_DESC_TRANSB, 1)                                                       \
    X(BLAS_MOST_WORKSPACE, HIPBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, 1)                                     \
    X(BLAS_CHOICE_WORDS, sizeof(hipblasLtMatmulHeuristicResult_t) / 8, 7)

#define BLAS_PREFERENCES(alignment)
