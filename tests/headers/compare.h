// Each of these turns a row of plugins/stream/functions.h, or of a plugin's vendor.h, into an assertion
// about the vendor's headers. The vendor's types take our names, so that signatures must match exactly.
#pragma once

#include "plugins/stream/functions.h"
#include <stddef.h>
#include <stdint.h>

#define SAME_TYPE(name, ours, cuda, hip)                                                                     \
    typedef VENDOR_CHOICE(cuda, hip) name;                                                                   \
    _Static_assert(sizeof(name) == sizeof(ours), #name);

#define SAME_CONSTANT(name, theirs, value) _Static_assert((theirs) == (value), #name);

#define SAME_FUNCTION(name, symbol, result, parameters)                                                      \
    _Static_assert(__builtin_types_compatible_p(__typeof__(symbol), result parameters), #name);

#define SAME_DRIVER_FUNCTION(name, cuda, hip, parameters)                                                    \
    SAME_FUNCTION(name, VENDOR_CHOICE(cuda, hip), vendor_result, parameters)

#define SAME_BLAS_FUNCTION(name, symbol, parameters)                                                         \
    SAME_FUNCTION(name, VENDOR_CHOICE(cublasLt##symbol, hipblasLt##symbol), blas_result, parameters)
