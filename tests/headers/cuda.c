// Compiles only if what the CUDA plugin declares is what cuda.h and cublasLt.h declare.
#include "compare.h"
#include "plugins/cuda/vendor.h"
#include <cublasLt.h>
#include <cuda.h>

typedef const void *vendor_source;
typedef CUuuid vendor_uuid;
typedef cublasLtMatmulAlgo_t blas_algorithm;
typedef cublasLtMatmulHeuristicResult_t blas_choice;
_Static_assert(sizeof(vendor_uuid) == 16, "uuid");
_Static_assert(offsetof(blas_choice, algo) == 0, "a choice begins with its algorithm");
_Static_assert(CUDA_SUCCESS == 0 && CUBLAS_STATUS_SUCCESS == 0, "success");

DRIVER_TYPES(SAME_TYPE)
DRIVER_CONSTANTS(SAME_CONSTANT)
DRIVER_FUNCTIONS(SAME_DRIVER_FUNCTION)
VENDOR_FUNCTIONS(SAME_FUNCTION)

BLAS_TYPES(SAME_TYPE)
BLAS_CONSTANTS(SAME_CONSTANT)
BLAS_FUNCTIONS(SAME_BLAS_FUNCTION)

// cuda.h renames a function to its newest version with a macro. A symbol without that suffix is the old one.
#define TEXT(symbol) #symbol
#define NOT_RENAMED(name, symbol, ...) _Static_assert(sizeof(#symbol) == sizeof(TEXT(symbol)), #name);
DRIVER_FUNCTIONS(NOT_RENAMED)
VENDOR_FUNCTIONS(NOT_RENAMED)
