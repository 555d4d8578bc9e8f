// Compiles only if what the HIP plugin declares is what HIP's headers declare. hipBLASLt's header is C++,
// and Debian lacks it; where it is installed, compile this file as C++ to compare with that too.
// NOLINTBEGIN(bugprone-reserved-identifier)
#define __HIP_PLATFORM_AMD__
#define __HIP_DISABLE_CPP_FUNCTIONS__
// NOLINTEND(bugprone-reserved-identifier)
#include "compare.h"
#include "plugins/hip/vendor.h"
#include <hip/hip_runtime_api.h>

#ifdef __cplusplus
#include <hipblaslt/hipblaslt.h>
#define _Static_assert static_assert
#define __builtin_types_compatible_p __is_same
#endif

#if HIP_VERSION_MAJOR >= 7
typedef const void *vendor_source;
#else
typedef void *vendor_source;
#endif
_Static_assert(hipSuccess == 0, "success");
_Static_assert(HIP_VERSION / VENDOR_MAJOR_UNIT == HIP_VERSION_MAJOR, "version");

DRIVER_TYPES(SAME_TYPE)
DRIVER_CONSTANTS(SAME_CONSTANT)
DRIVER_FUNCTIONS(SAME_DRIVER_FUNCTION)
VENDOR_FUNCTIONS(SAME_FUNCTION)

#ifdef __cplusplus
typedef hipblasLtMatmulAlgo_t blas_algorithm;
typedef hipblasLtMatmulHeuristicResult_t blas_choice;
_Static_assert(offsetof(blas_choice, algo) == 0, "a choice begins with its algorithm");
_Static_assert(HIPBLAS_STATUS_SUCCESS == 0, "success");

BLAS_TYPES(SAME_TYPE)
BLAS_CONSTANTS(SAME_CONSTANT)
BLAS_FUNCTIONS(SAME_BLAS_FUNCTION)
#endif
