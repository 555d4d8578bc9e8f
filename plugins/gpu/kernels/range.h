// F16 has too little range for activations and gradients, so a tensor is multiplied by a power of two on its
// way there. `largest` holds the tensor's largest magnitude, and is absent where nothing is scaled.
#ifndef HONE_KERNELS_RANGE_H
#define HONE_KERNELS_RANGE_H

#include "plugins/gpu/kernels/interface.h"

// The largest magnitude is brought to between this power of two and the next.
CONSTANT(RANGE_EXPONENT, 14);

#ifdef DEVICE
#include "plugins/gpu/kernels/values.h"

// What scaled values are multiplied by to be themselves again. Zeros are left as they are: their scale would
// be 2^126, which overflows where a compiler first multiplies it by another, and then turns them into NaN.
DEVICE float range_unit(view largest) {
    if (!largest.present)
        return 1.0f;
    uint32_t exponent = load_u32(largest, 0u) >> 23;
    return exponent > RANGE_EXPONENT ? bits_float((exponent - RANGE_EXPONENT) << 23) : 1.0f;
}

DEVICE float range_scale(view largest) {
    return bits_float((254u << 23) - float_bits(range_unit(largest)));
}
#endif

#endif
