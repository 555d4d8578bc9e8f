// All device code: an entry point named hone_NAME_VARIANT for each row of the kernel table, and
// hone_features. Whoever includes it first defines what dialect.h asks for, and
//     ENTRY(threads)    what precedes an entry point's name, its `void` included
//     FEATURES          the gpu_feature bits of the architecture being compiled for
#pragma once

#include "plugins/stream/arguments.h"
#include "plugins/stream/dialect.h"

#include "plugins/gpu/all_kernels.h"

DEVICE view operand_view(stream_operand operand) {
    view v = {operand.address, operand.type, operand.address != 0, operand.adds != 0};
    return v;
}

#define VIEW(index) operand_view(arguments.operand[index])

// A kernel that needs what this architecture lacks is left empty, and is never launched.
#define GPU_KERNEL(name, variant, file, operands, threads, needs)                                            \
    ENTRY(threads) hone_##name##_##variant(stream_arguments arguments) {                                     \
        file##_parameters parameters;                                                                        \
        __builtin_memcpy(&parameters, arguments.parameters, sizeof parameters);                              \
        if (((needs) & ~(FEATURES)) == 0)                                                                    \
            name(parameters, variant, VIEWS_##operands);                                                     \
    }
#include "plugins/gpu/kernel_table.h"

// Only the driver knows which architecture's code it has loaded, so the host asks the code.
ENTRY(1) hone_features(stream_arguments arguments) {
    store_u32(VIEW(0), 0u, FEATURES);
}
