// Gives a product to the vendor's library, or else chooses our own kernel, its tile, and how to split the
// sum.
#include "kernels/multiply.h"
#include "multiply.h"
#include "ops.h"

enum { LEAST_SPLIT_DEPTH = 256, MOST_SPLITS = 64 };

typedef struct method {
    const char *kernel;
    int64_t side;
    uint32_t compiled_form; // the bits that the kernel has variants for
} method;

static method choose_method(const gpu_job *job, gpu_factor a) {
    if (a.values.type != HONE_F32 && job->device->features & GPU_MATRIX_UNITS)
        return (method){"multiply_tiled", UNITS_SIDE, ~0U};
    bool halves = a.values.type == HONE_F16 && !a.transposed;
    return (method){halves ? "multiply_half" : "multiply_plain", PLAIN_SIDE, MULTIPLY_NARROW};
}

// For a product that can add only one of c and the addend.
static void add_first(gpu_job *job, gpu_matrix *c, gpu_matrix *addend) {
    gpu_copy(job, *c, *addend, 1);
    c->adds = true;
    *addend = (gpu_matrix){0};
}

static bool multiply_by_vendor(gpu_job *job, gpu_product product) {
    gpu_device *device = job->device;
    if (!device->takes_product || product.a.type == HONE_F16 || !device->takes_product(device, &product))
        return false;
    gpu_matrix addend = product.addend;
    if (addend.rows && (product.c.adds || addend.type != product.c.type || addend.stride != product.c.stride))
        add_first(job, &product.c, &product.addend);
    if (!job->planning && !job->failed)
        job->failed = !device->multiply(device, &product, job->error);
    return true;
}

// Too few tiles to fill the device each take a part of the sum. The shapes alone decide, so the bits are the
// same in every run.
static void split_sum(const gpu_job *job, multiply_parameters *p, int64_t tiles) {
    int64_t wanted = job->device->full_groups / (p->form & MULTIPLY_NARROW ? 2 : 4) / tiles;
    int64_t room = gpu_piece_rows(job, p->columns) / p->rows;
    int64_t splits = MAX(MIN(MIN(wanted, room), MIN(p->depth / LEAST_SPLIT_DEPTH, MOST_SPLITS)), 1);
    p->split_depth = divide_up(p->depth, splits * UNITS_STEP) * UNITS_STEP;
    p->splits = divide_up(p->depth, p->split_depth);
}

// With `flipped`, c is the transpose of the product.
static void multiply_by_kernel(gpu_job *job, gpu_matrix c, bool flipped, gpu_factor a, gpu_factor b,
                               float scale, gpu_matrix addend) {
    method how = choose_method(job, a);
    multiply_parameters p = {.rows = flipped ? c.columns : c.rows,
                             .columns = flipped ? c.rows : c.columns,
                             .depth = a.transposed ? a.values.rows : a.values.columns,
                             .a_stride = gpu_stride(a.values),
                             .b_stride = gpu_stride(b.values),
                             .c_stride = flipped ? 1 : gpu_stride(c),
                             .c_step = flipped ? gpu_stride(c) : 1,
                             .addend_stride = gpu_stride(addend),
                             .scale = scale};
    bool narrow = p.columns <= how.side / 2;
    p.form = (narrow ? MULTIPLY_NARROW : 0) | (a.transposed ? MULTIPLY_A_TRANSPOSED : 0) |
             (b.transposed ? MULTIPLY_B_TRANSPOSED : 0);
    int64_t width = narrow ? how.side / NARROWING : how.side;
    int64_t tiles = divide_up(p.rows, how.side) * divide_up(p.columns, width);
    split_sum(job, &p, tiles);

    multiply_parameters first = p;
    bool in_parts = flipped || p.splits > 1;
    gpu_matrix to = in_parts ? gpu_scratch(job, HONE_F32, (int64_t)p.splits * p.rows, p.columns) : c;
    gpu_matrix added = in_parts ? (gpu_matrix){0} : c.adds ? c : addend;
    first.c_stride = gpu_stride(to);
    first.addend_stride = gpu_stride(added);
    gpu_run(job, &(gpu_dispatch){
                     how.kernel, p.form & how.compiled_form, tiles * p.splits, GPU_PARAMETERS(first),
                     .operand = {gpu_padded(a.values), gpu_padded(b.values), a.largest, b.largest, added, to},
                     .multiplications = (double)(tiles * how.side * width) * p.depth});
    if (in_parts)
        gpu_run(job,
                &(gpu_dispatch){"multiply_finish", .groups = divide_up(c.rows * c.columns, GROUP_THREADS),
                                GPU_PARAMETERS(p), .operand = {to, addend, c}});
}

void gpu_multiply(gpu_job *job, gpu_matrix c, gpu_factor a, gpu_factor b, float scale, gpu_matrix addend) {
    if (!c.rows || multiply_by_vendor(
                       job, (gpu_product){a.values, b.values, c, addend, a.transposed, b.transposed, scale}))
        return;
    if (c.adds && addend.rows)
        add_first(job, &c, &addend);
    size_t scratch = job->scratch_used;
    // Tiles are narrow, but never low.
    if (a.transposed && !addend.rows && c.rows < c.columns && c.rows <= choose_method(job, a).side / 2)
        multiply_by_kernel(job, c, true, b, a, scale, addend);
    else
        multiply_by_kernel(job, c, false, a, b, scale, addend);
    job->scratch_used = scratch;
}
