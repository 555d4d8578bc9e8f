#include "job.h"

enum { SCRATCH_ALIGNMENT = 256 };

const gpu_kernel gpu_kernels[] = {
#define GPU_KERNEL(name, variant, file, operands, threads, needs) {#name, variant, operands, threads, needs},
#include "plugins/gpu/kernel_table.h"
#undef GPU_KERNEL
};
const size_t gpu_kernel_count = COUNT_OF(gpu_kernels);

static const gpu_kernel *find_kernel(const gpu_device *device, const gpu_dispatch *dispatch) {
    for (const gpu_kernel *kernel = gpu_kernels; kernel < gpu_kernels + gpu_kernel_count; kernel++)
        if (kernel->variant == dispatch->variant && !(kernel->needs & ~device->features) &&
            strcmp(kernel->name, dispatch->kernel) == 0)
            return kernel;
    return NULL;
}

static bool run(const gpu_job *job, const gpu_dispatch *dispatch) {
    const gpu_kernel *kernel = find_kernel(job->device, dispatch);
    if (!kernel)
        return HONE_FAIL(job->error, HONE_UNSUPPORTED, "the kernel %s has no variant %u", dispatch->kernel,
                         dispatch->variant);
    for (int i = 0; i < kernel->operands; i++)
        if (gpu_span(dispatch->operand[i]) > job->device->largest_span)
            return HONE_FAIL(job->error, HONE_UNSUPPORTED, "an operand of %s is too large", kernel->name);
    return job->planning || job->device->dispatch(job->device, kernel, dispatch, job->error);
}

void gpu_run(gpu_job *job, const gpu_dispatch *dispatch) {
    if (!job->failed && dispatch->groups > 0)
        job->failed = !run(job, dispatch);
}

static gpu_matrix dense(hone_address address, hone_shape shape) {
    return (gpu_matrix){address, shape.type, false, shape.rows, shape.columns, hone_row_bytes(shape)};
}

static gpu_matrix whole(const hone_tensor *tensor) {
    return tensor ? dense(tensor->address, tensor->shape) : (gpu_matrix){0};
}

gpu_matrix gpu_input(const gpu_job *job, int slot) {
    return whole(job->launch->input[slot]);
}

gpu_matrix gpu_output(const gpu_job *job, int slot) {
    return whole(job->launch->output[slot]);
}

gpu_matrix gpu_input_gradient(const gpu_job *job, int slot) {
    gpu_matrix gradient = whole(job->launch->input_gradient[slot]);
    gradient.adds = job->launch->accumulate & HONE_SLOT(slot);
    return gradient;
}

gpu_matrix gpu_output_gradient(const gpu_job *job, int slot) {
    return whole(job->launch->output_gradient[slot]);
}

gpu_matrix gpu_scratch(gpu_job *job, hone_type type, int64_t rows, int64_t columns) {
    hone_shape shape = {type, rows, columns};
    hone_address address = {job->launch->scratch.buffer, job->launch->scratch.offset + job->scratch_used};
    job->scratch_used += round_up(hone_shape_bytes(shape), SCRATCH_ALIGNMENT);
    job->scratch_peak = MAX(job->scratch_peak, job->scratch_used);
    return dense(address, shape);
}

gpu_matrix gpu_rows(gpu_matrix matrix, int64_t first, int64_t count) {
    if (first >= matrix.rows)
        return (gpu_matrix){0};
    matrix.address.offset += (size_t)first * matrix.stride;
    matrix.rows = MIN(count, matrix.rows - first);
    return matrix;
}

gpu_matrix gpu_columns(gpu_matrix matrix, int64_t first, int64_t count) {
    if (first >= matrix.columns)
        return (gpu_matrix){0};
    matrix.address.offset += hone_row_bytes((hone_shape){matrix.type, 1, first});
    matrix.columns = MIN(count, matrix.columns - first);
    return matrix;
}

gpu_matrix gpu_reshape(gpu_matrix matrix, int64_t columns) {
    matrix.rows = matrix.rows * matrix.columns / columns;
    matrix.columns = columns;
    matrix.stride = hone_row_bytes((hone_shape){matrix.type, 1, columns});
    return matrix;
}

int64_t gpu_piece_rows(const gpu_job *job, int64_t columns) {
    enum { WHOLE_TILES = 256 }; // pieces then stay aligned
    int64_t rows = (int64_t)(job->device->largest_span / sizeof(float)) / columns;
    return rows > WHOLE_TILES ? rows - rows % WHOLE_TILES : MAX(rows, 1);
}

void gpu_run_flat(gpu_job *job, const gpu_dispatch *whole, uint32_t *count, int operands) {
    int64_t total = whole->operand[0].rows * whole->operand[0].columns;
    int64_t piece = gpu_piece_rows(job, 1);
    for (int64_t first = 0; first < total; first += piece) {
        gpu_dispatch part = *whole;
        for (int i = 0; i < operands; i++)
            part.operand[i] = gpu_rows(gpu_reshape(whole->operand[i], 1), first, piece);
        *count = part.operand[0].rows;
        part.groups = gpu_octet_groups(1, *count);
        gpu_run(job, &part);
    }
}
