// All that is used of the vendors' interfaces but constants, as rows. tests/headers compares each row with
// the vendors' own headers.
#pragma once

// clang-format off

// Our name, our type, CUDA's and HIP's.
#define DRIVER_TYPES(X)                                                                                      \
    X(vendor_result, int, CUresult, hipError_t)                                                              \
    X(vendor_attribute, int, CUdevice_attribute, hipDeviceAttribute_t)                                       \
    X(vendor_capture_mode, int, CUstreamCaptureMode, hipStreamCaptureMode)                                   \
    X(vendor_capture_status, int, CUstreamCaptureStatus, hipStreamCaptureStatus)                             \
    X(vendor_pointer, char *, CUdeviceptr, hipDeviceptr_t)                                                   \
    X(vendor_context, void *, CUcontext, hipCtx_t)                                                           \
    X(vendor_stream, void *, CUstream, hipStream_t)                                                          \
    X(vendor_event, void *, CUevent, hipEvent_t)                                                             \
    X(vendor_module, void *, CUmodule, hipModule_t)                                                          \
    X(vendor_function, void *, CUfunction, hipFunction_t)                                                    \
    X(vendor_graph, void *, CUgraph, hipGraph_t)                                                             \
    X(vendor_executable, void *, CUgraphExec, hipGraphExec_t)

#define BLAS_TYPES(X)                                                                                        \
    X(blas_result, int, cublasStatus_t, hipblasStatus_t)                                                     \
    X(blas_type, int, cudaDataType, hipDataType)                                                             \
    X(blas_compute, int, cublasComputeType_t, hipblasComputeType_t)                                          \
    X(blas_operation_key, int, cublasLtMatmulDescAttributes_t, hipblasLtMatmulDescAttributes_t)              \
    X(blas_preference_key, int, cublasLtMatmulPreferenceAttributes_t, hipblasLtMatmulPreferenceAttributes_t) \
    X(blas_handle, void *, cublasLtHandle_t, hipblasLtHandle_t)                                              \
    X(blas_operation, void *, cublasLtMatmulDesc_t, hipblasLtMatmulDesc_t)                                   \
    X(blas_layout, void *, cublasLtMatrixLayout_t, hipblasLtMatrixLayout_t)                                  \
    X(blas_preference, void *, cublasLtMatmulPreference_t, hipblasLtMatmulPreference_t)

// Our name, CUDA's, HIP's, and the parameters. Each returns a vendor_result, which is zero for success.
#define DRIVER_FUNCTIONS(X)                                                                                  \
    X(initialize, cuInit, hipInit, (unsigned flags))                                                         \
    X(version, cuDriverGetVersion, hipRuntimeGetVersion, (int *version))                                     \
    X(count_devices, cuDeviceGetCount, hipGetDeviceCount, (int *count))                                      \
    X(get_device, cuDeviceGet, hipDeviceGet, (int *device, int index))                                       \
    X(get_name, cuDeviceGetName, hipDeviceGetName, (char *name, int size, int device))                       \
    X(get_attribute, cuDeviceGetAttribute, hipDeviceGetAttribute,                                            \
      (int *value, vendor_attribute attribute, int device))                                                  \
    X(total_memory, cuDeviceTotalMem_v2, hipDeviceTotalMem, (size_t *bytes, int device))                     \
    X(free_memory, cuMemGetInfo_v2, hipMemGetInfo, (size_t *free, size_t *total))                            \
    X(allocate, cuMemAlloc_v2, hipMalloc, (vendor_pointer *memory, size_t bytes))                            \
    X(release, cuMemFree_v2, hipFree, (vendor_pointer memory))                                               \
    X(allocate_pinned, cuMemHostAlloc, hipHostMalloc, (void **memory, size_t bytes, unsigned flags))         \
    X(release_pinned, cuMemFreeHost, hipHostFree, (void *memory))                                            \
    X(upload, cuMemcpyHtoDAsync_v2, hipMemcpyHtoDAsync,                                                      \
      (vendor_pointer to, vendor_source from, size_t bytes, vendor_stream stream))                           \
    X(download, cuMemcpyDtoHAsync_v2, hipMemcpyDtoHAsync,                                                    \
      (void *to, vendor_pointer from, size_t bytes, vendor_stream stream))                                   \
    X(fill, cuMemsetD8Async, hipMemsetD8Async,                                                               \
      (vendor_pointer to, unsigned char value, size_t bytes, vendor_stream stream))                          \
    X(create_stream, cuStreamCreate, hipStreamCreateWithFlags, (vendor_stream *stream, unsigned flags))      \
    X(destroy_stream, cuStreamDestroy_v2, hipStreamDestroy, (vendor_stream stream))                          \
    X(wait_for_stream, cuStreamSynchronize, hipStreamSynchronize, (vendor_stream stream))                    \
    X(create_event, cuEventCreate, hipEventCreateWithFlags, (vendor_event *event, unsigned flags))           \
    X(destroy_event, cuEventDestroy_v2, hipEventDestroy, (vendor_event event))                               \
    X(record_event, cuEventRecord, hipEventRecord, (vendor_event event, vendor_stream stream))               \
    X(wait_for_event, cuEventSynchronize, hipEventSynchronize, (vendor_event event))                         \
    X(load_module, cuModuleLoadData, hipModuleLoadData, (vendor_module *module, const void *image))          \
    X(unload_module, cuModuleUnload, hipModuleUnload, (vendor_module module))                                \
    X(get_function, cuModuleGetFunction, hipModuleGetFunction,                                               \
      (vendor_function *function, vendor_module module, const char *name))                                   \
    X(launch, cuLaunchKernel, hipModuleLaunchKernel,                                                         \
      (vendor_function function, unsigned groups_x, unsigned groups_y, unsigned groups_z,                    \
       unsigned threads_x, unsigned threads_y, unsigned threads_z, unsigned shared_bytes,                    \
       vendor_stream stream, void **arguments, void **extra))                                                \
    X(begin_capture, cuStreamBeginCapture_v2, hipStreamBeginCapture,                                         \
      (vendor_stream stream, vendor_capture_mode mode))                                                      \
    X(capture_status, cuStreamIsCapturing, hipStreamIsCapturing,                                             \
      (vendor_stream stream, vendor_capture_status *status))                                                 \
    X(end_capture, cuStreamEndCapture, hipStreamEndCapture, (vendor_stream stream, vendor_graph *graph))     \
    X(destroy_graph, cuGraphDestroy, hipGraphDestroy, (vendor_graph graph))                                  \
    X(instantiate, cuGraphInstantiateWithFlags, hipGraphInstantiateWithFlags,                                \
      (vendor_executable *executable, vendor_graph graph, unsigned long long flags))                         \
    X(destroy_executable, cuGraphExecDestroy, hipGraphExecDestroy, (vendor_executable executable))           \
    X(replay, cuGraphLaunch, hipGraphLaunch, (vendor_executable executable, vendor_stream stream))

// These two have our name, the vendor's, the result and the parameters.
#define CUDA_FUNCTIONS(X)                                                                                    \
    X(get_uuid, cuDeviceGetUuid_v2, vendor_result, (vendor_uuid *uuid, int device))                          \
    X(retain_context, cuDevicePrimaryCtxRetain, vendor_result, (vendor_context *context, int device))        \
    X(release_context, cuDevicePrimaryCtxRelease_v2, vendor_result, (int device))                            \
    X(set_context, cuCtxSetCurrent, vendor_result, (vendor_context context))                                 \
    X(explain, cuGetErrorString, vendor_result, (vendor_result result, const char **text))

#define HIP_FUNCTIONS(X)                                                                                     \
    X(set_device, hipSetDevice, vendor_result, (int device))                                                 \
    X(take_last_error, hipGetLastError, vendor_result, (void))                                               \
    X(error_text, hipGetErrorString, const char *, (vendor_result result))

// Our name, what follows "cublasLt" or "hipblasLt", and the parameters. Each returns a blas_result.
#define BLAS_FUNCTIONS(X)                                                                                    \
    X(create, Create, (blas_handle *handle))                                                                 \
    X(destroy, Destroy, (blas_handle handle))                                                                \
    X(create_operation, MatmulDescCreate, (blas_operation *operation, blas_compute compute, blas_type type)) \
    X(set_operation, MatmulDescSetAttribute,                                                                 \
      (blas_operation operation, blas_operation_key key, const void *value, size_t bytes))                   \
    X(destroy_operation, MatmulDescDestroy, (blas_operation operation))                                      \
    X(create_layout, MatrixLayoutCreate,                                                                     \
      (blas_layout *layout, blas_type type, uint64_t rows, uint64_t columns, int64_t leading))               \
    X(destroy_layout, MatrixLayoutDestroy, (blas_layout layout))                                             \
    X(create_preference, MatmulPreferenceCreate, (blas_preference *preference))                              \
    X(set_preference, MatmulPreferenceSetAttribute,                                                          \
      (blas_preference preference, blas_preference_key key, const void *value, size_t bytes))                \
    X(destroy_preference, MatmulPreferenceDestroy, (blas_preference preference))                             \
    X(choose, MatmulAlgoGetHeuristic,                                                                        \
      (blas_handle handle, blas_operation operation, blas_layout a, blas_layout b, blas_layout c,            \
       blas_layout d, blas_preference preference, int wanted, blas_choice *choices, int *found))             \
    X(multiply, Matmul,                                                                                      \
      (blas_handle handle, blas_operation operation, const void *alpha, const void *a, blas_layout a_layout, \
       const void *b, blas_layout b_layout, const void *beta, const void *c, blas_layout c_layout, void *d,  \
       blas_layout d_layout, const blas_algorithm *algorithm, void *workspace, size_t workspace_bytes,       \
       vendor_stream stream))
// clang-format on
