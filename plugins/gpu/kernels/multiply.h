// c = scale * a b^T + addend, for operands as prepare.h leaves them. A group has a tile of c and one of
// `splits` parts of the sum. With several parts, c is their results one below the other, for multiply_finish.
#include "plugins/gpu/kernels/interface.h"

// The bits of a variant, and of `form`, which the plain kernel reads instead of being compiled for each.
CONSTANT(MULTIPLY_NARROW, 1);
CONSTANT(MULTIPLY_B_TRANSPOSED, 2);
CONSTANT(MULTIPLY_A_TRANSPOSED, 4);

// A tile is square, or a quarter as wide. Its sum goes a step at a time.
CONSTANT(PLAIN_SIDE, 64);
CONSTANT(PLAIN_STEP, 16);
CONSTANT(UNITS_SIDE, 128);
CONSTANT(UNITS_STEP, 32);
CONSTANT(NARROWING, 4);

STRUCT(multiply_parameters) {
    uint32_t rows, columns, depth, form;
    uint32_t a_stride, b_stride, c_stride, addend_stride; // in values
    uint32_t splits, split_depth;
    uint32_t c_step; // from one column to the next, in multiply_finish
    float scale;
};

#ifdef DEVICE
#include "plugins/gpu/kernels/multiply/plain.h"
#include "plugins/gpu/kernels/multiply/tiled.h"

// A thread has one value.
KERNEL void multiply_finish(multiply_parameters p, uint32_t variant, view parts, view addend, view c) {
    uint32_t row = thread_in_dispatch() / p.columns;
    uint32_t column = thread_in_dispatch() % p.columns;
    if (row >= p.rows)
        return;
    float sum = addend.present ? load_value(addend, row * p.addend_stride + column) : 0.0f;
    for (uint32_t split = 0u; split < p.splits; split++)
        sum += bits_float(load_u32(parts, ((split * p.rows + row) * p.columns + column) * 4u));
    store_value(c, row * p.c_stride + column * p.c_step, sum);
}
#endif
