// What a GPU backend gives the ops of this folder, which CUDA, HIP and Vulkan share.
//
// An op is a series of dispatches of the kernels in kernels/. A backend compiles those kernels in its
// dialect (see kernels/README.md), provides memory and a queue, and calls gpu_add_kernels.
#pragma once

#include <hone/plugin.h>

enum { GPU_MOST_OPERANDS = 10, GPU_MOST_PARAMETER_BYTES = 84 };

// A backend places every tensor at a multiple of this many bytes.
enum { GPU_ALIGNMENT = 16 };

// What a kernel needs beyond the baseline.
typedef enum gpu_feature {
    GPU_MATRIX_UNITS = 1,
    GPU_INTEGER_DOT = 2,
    GPU_HALF_ARITHMETIC = 4,
} gpu_feature;

// One variant of one kernel. The rows come from the table in meson.build.
typedef struct gpu_kernel {
    const char *name;
    uint32_t variant;
    int operands;
    int threads; // in a group
    uint32_t needs;
} gpu_kernel;

extern const gpu_kernel gpu_kernels[];
extern const size_t gpu_kernel_count;

// A tensor, or a rectangle of one. With no rows it is absent.
typedef struct gpu_matrix {
    hone_address address;
    hone_type type;
    bool adds; // stores add to what is there
    int64_t rows, columns;
    size_t stride; // bytes from one row to the next
} gpu_matrix;

// From its first byte to its last.
static inline size_t gpu_span(gpu_matrix matrix) {
    size_t last_row = hone_row_bytes((hone_shape){matrix.type, 1, matrix.columns});
    return matrix.rows > 0 ? (size_t)(matrix.rows - 1) * matrix.stride + last_row : 0;
}

// Groups are numbered along one axis and never wait for each other, so a backend may run them in pieces.
// A dispatch sees all that earlier ones wrote.
typedef struct gpu_dispatch {
    const char *kernel;
    uint32_t variant;
    int64_t groups;
    const void *parameters;
    size_t parameter_bytes;
    gpu_matrix operand[GPU_MOST_OPERANDS]; // in the order of the kernel's arguments
    double multiplications;                // roughly; zero where the operands' bytes tell how long it takes
} gpu_dispatch;

// c = scale * a b^T, summed in f32, plus c where c.adds, or else the addend, which is absent or laid out as
// c. `a` and `b` are both F32 or both BF16, and hold the axis that is summed over along their rows, or down
// their columns where transposed.
typedef struct gpu_product {
    gpu_matrix a, b, c, addend;
    bool a_transposed, b_transposed;
    float scale;
} gpu_product;

// A backend's device begins with this.
typedef struct gpu_device gpu_device;
struct gpu_device {
    uint32_t features;
    hone_type tile_type; // with GPU_MATRIX_UNITS, the TILE_TYPE of kernels/units.h
    size_t largest_span; // of one operand; at most 2 GiB, since kernels count bytes in 32 bits
    int64_t full_groups; // roughly how many groups of 128 threads it takes to keep the device busy
    bool (*dispatch)(gpu_device *device, const gpu_kernel *kernel, const gpu_dispatch *dispatch,
                     hone_error *error);
    // The vendor's matrix product, where there is one. The first looks at no address but its offset.
    bool (*takes_product)(gpu_device *device, const gpu_product *product);
    bool (*multiply)(gpu_device *device, const gpu_product *product, hone_error *error);
};

// Registers every op, for a driver whose open returns a gpu_device.
bool gpu_add_kernels(const hone_host *host, hone_error *error);

// For the end of a driver's open. Compares each faster path with the plain kernels, in some milliseconds. One
// that differs is taken out of `device`, with a line in the log.
bool gpu_self_test(gpu_device *device, const hone_driver *driver, const hone_host *host, hone_error *error);
