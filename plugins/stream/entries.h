// All device code, as nvcc and clang are given it: an entry point named hone_NAME_VARIANT for each row of
// the kernel table that the architecture can run, and hone_features.
#include "plugins/stream/arguments.h"
#include "plugins/stream/dialect.h"

#include "plugins/gpu/all_kernels.h"
#include "plugins/gpu/kernels/units.h"

DEVICE view operand_view(stream_operand operand) {
    view v = {operand.address, operand.type, operand.address != 0, operand.adds != 0};
    return v;
}

#define VIEW(index) operand_view(arguments.operand[index])

#define IF_0(...) __VA_ARGS__
#define IF_GPU_INTEGER_DOT(...) __VA_ARGS__
#define IF_GPU_HALF_ARITHMETIC(...)
#ifdef TILE_UNITS
#define IF_GPU_MATRIX_UNITS(...) __VA_ARGS__
#else
#define IF_GPU_MATRIX_UNITS(...)
#define TILE_TYPE HONE_F32
#endif

#define GPU_KERNEL(name, variant, file, operands, threads, needs)                                            \
    IF_##needs(ENTRY(threads) hone_##name##_##variant(stream_arguments arguments) {                          \
        file##_parameters parameters;                                                                        \
        __builtin_memcpy(&parameters, arguments.parameters, sizeof parameters);                              \
        name(parameters, variant, VIEWS_##operands);                                                         \
    })
#include "plugins/gpu/kernel_table.h"

// Only the driver knows which architecture's code it has loaded, so the host asks the code for the type
// that its matrix units take. F32 means that it has none.
ENTRY(1) hone_features(stream_arguments arguments) {
    store_u32(VIEW(0), 0u, TILE_TYPE);
}
