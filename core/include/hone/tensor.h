// Element types and shapes. Every tensor is a dense matrix, stored row after row.
#ifndef HONE_TENSOR_H
#define HONE_TENSOR_H

#include <stddef.h>
#include <stdint.h>

// Name, GGUF's number, elements in a block, bytes in a block. A row is a whole number of blocks.
#define HONE_TYPES(X)                                                                                        \
    X(F32, 0, 1, 4)                                                                                          \
    X(F16, 1, 1, 2)                                                                                          \
    X(Q4_0, 2, 32, 18)                                                                                       \
    X(Q4_1, 3, 32, 20)                                                                                       \
    X(Q5_0, 6, 32, 22)                                                                                       \
    X(Q5_1, 7, 32, 24)                                                                                       \
    X(Q8_0, 8, 32, 34)                                                                                       \
    X(Q2_K, 10, 256, 84)                                                                                     \
    X(Q3_K, 11, 256, 110)                                                                                    \
    X(Q4_K, 12, 256, 144)                                                                                    \
    X(Q5_K, 13, 256, 176)                                                                                    \
    X(Q6_K, 14, 256, 210)                                                                                    \
    X(IQ4_NL, 20, 32, 18)                                                                                    \
    X(IQ4_XS, 23, 256, 136)                                                                                  \
    X(I32, 26, 1, 4)                                                                                         \
    X(BF16, 30, 1, 2)

#define HONE_TYPE_ENUM(name, number, elements, bytes) HONE_##name = (number),
typedef enum hone_type { HONE_TYPES(HONE_TYPE_ENUM) HONE_TYPE_LIMIT = 256 } hone_type;
#undef HONE_TYPE_ENUM

typedef struct hone_type_info {
    const char *name; // NULL for a number that hone does not know
    int block_elements;
    int block_bytes;
} hone_type_info;

static inline hone_type_info hone_type_describe(hone_type type) {
#define HONE_TYPE_CASE(name, number, elements, bytes)                                                        \
    case HONE_##name:                                                                                        \
        return (hone_type_info){#name, elements, bytes};
    switch (type) {
        HONE_TYPES(HONE_TYPE_CASE)
    default:
        return (hone_type_info){NULL, 1, 0};
    }
#undef HONE_TYPE_CASE
}

// A weight has one row for each output, as in PyTorch; GGUF lists the same two sizes as [columns, rows].
// A vector is one row, and activations have one row for each token.
typedef struct hone_shape {
    hone_type type;
    int64_t rows;
    int64_t columns;
} hone_shape;

static inline size_t hone_row_bytes(hone_shape shape) {
    hone_type_info info = hone_type_describe(shape.type);
    return (size_t)(shape.columns / info.block_elements) * (size_t)info.block_bytes;
}

static inline size_t hone_shape_bytes(hone_shape shape) {
    return hone_row_bytes(shape) * (size_t)shape.rows;
}

// The coarsest arithmetic that a kernel may use inside its matrix products. It may use a finer one.
typedef enum hone_precision {
    HONE_PRECISION_AUTO, // whichever the device prefers; a kernel is never handed this
    HONE_PRECISION_F32,
    HONE_PRECISION_BF16,
    HONE_PRECISION_INT8,
} hone_precision;

// An op's operands and attributes are numbered slots, up to these counts.
enum { HONE_MAX_INPUTS = 24, HONE_MAX_OUTPUTS = 8, HONE_MAX_ATTRIBUTES = 16 };

#endif
