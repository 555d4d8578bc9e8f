#include "kernels/optimizer.h"
#include "ops.h"

_Static_assert(+STEP_RATE == +HONE_STEP_RATE && +STEP_GRADIENT_SCALE == +HONE_STEP_GRADIENT_SCALE &&
                   +STEP_CORRECTION1 == +HONE_STEP_CORRECTION1 && +STEP_CORRECTION2 == +HONE_STEP_CORRECTION2,
               "the kernel reads the step's columns");

void gpu_adamw(gpu_job *job) {
    const double *attribute = job->launch->attribute;
    optimizer_parameters p = {0, attribute[HONE_OPTIMIZER_WEIGHT_DECAY], 1 - attribute[HONE_ADAMW_BETA1],
                              1 - attribute[HONE_ADAMW_BETA2], attribute[HONE_ADAMW_EPSILON]};
    gpu_dispatch whole = {"optimizer_step", GPU_PARAMETERS(p),
                          .operand = {gpu_input(job, HONE_OPTIMIZER_WEIGHTS),
                                      gpu_input(job, HONE_OPTIMIZER_GRADIENT), gpu_input(job, HONE_ADAMW_M),
                                      gpu_input(job, HONE_ADAMW_V), gpu_input(job, HONE_OPTIMIZER_STEP)}};
    gpu_run_flat(job, &whole, &p.count, 4);
}

// Its launch has no moments.
void gpu_sgd(gpu_job *job) {
    gpu_adamw(job);
}
