// Factors: operands in the type and layout that the products read.
#include "kernels/prepare.h"
#include "multiply.h"

// One group can then find the largest of their maxima.
enum { MOST_MEASURING_GROUPS = GROUP_THREADS * OCTET };

hone_type gpu_factor_type(const gpu_job *job) {
    if (job->launch->precision == HONE_PRECISION_F32)
        return HONE_F32;
    if (job->device->features & GPU_MATRIX_UNITS)
        return job->device->tile_type;
    return job->device->features & GPU_HALF_ARITHMETIC ? HONE_F16 : HONE_BF16;
}

gpu_matrix gpu_padded_scratch(gpu_job *job, hone_type type, int64_t rows, int64_t columns) {
    gpu_matrix padded = gpu_scratch(job, type, rows, divide_up(columns, OCTET) * OCTET);
    padded.columns = columns;
    return padded;
}

gpu_matrix gpu_intermediate(gpu_job *job, int64_t rows, int64_t columns) {
    return gpu_padded_scratch(job, gpu_factor_type(job) == HONE_BF16 ? HONE_BF16 : HONE_F32, rows, columns);
}

static int64_t groups_for(gpu_matrix values) {
    return gpu_octet_groups(divide_up(values.rows, PREPARE_ROWS), values.columns);
}

static void convert(gpu_job *job, gpu_weight from, gpu_factor to, gpu_matrix maxima) {
    gpu_matrix base = from.base;
    prepare_parameters p = {.rows = base.rows,
                            .columns = base.columns,
                            .from_stride = base.stride,
                            .rank = from.lora_a.rows,
                            .groups = maxima.rows ? maxima.columns : groups_for(base),
                            .lora_scale = from.lora_scale};
    gpu_run(job, &(gpu_dispatch){
                     "prepare", gpu_weight_variant(base), p.groups, GPU_PARAMETERS(p),
                     .operand = {base, from.lora_a, from.lora_b, to.largest, gpu_padded(to.values), maxima},
                     .multiplications = (double)p.rows * p.columns * p.rank});
}

static gpu_matrix measure(gpu_job *job, gpu_weight weight) {
    for (;;) {
        gpu_matrix maxima =
            gpu_scratch(job, HONE_F32, 1, MIN(groups_for(weight.base), MOST_MEASURING_GROUPS));
        convert(job, weight, (gpu_factor){0}, maxima);
        if (maxima.columns == 1)
            return maxima;
        weight = (gpu_weight){maxima};
    }
}

gpu_factor gpu_prepare_weight(gpu_job *job, gpu_weight weight) {
    gpu_matrix base = weight.base;
    hone_type type = gpu_factor_type(job);
    bool scaled = type == HONE_F16;
    if (!scaled && !weight.lora_a.rows && base.type == type && base.columns % OCTET == 0 &&
        base.stride % GPU_ALIGNMENT == 0)
        return (gpu_factor){base};
    gpu_factor factor = {gpu_padded_scratch(job, type, base.rows, base.columns)};
    if (scaled)
        factor.largest = measure(job, weight);
    convert(job, weight, factor, (gpu_matrix){0});
    return factor;
}

gpu_factor gpu_prepare(gpu_job *job, gpu_matrix values) {
    return gpu_prepare_weight(job, (gpu_weight){values});
}
