#include "kernels/glu.h"
#include "ops.h"

void gpu_glu(gpu_job *job) {
    const float twice_root_two_over_pi = 1.59576912161F;
    bool backward = job->launch->backward;
    bool gelu = job->launch->attribute[HONE_GLU_ACTIVATION] == HONE_GELU;
    glu_parameters p = {0, gelu ? twice_root_two_over_pi : 1, gelu ? twice_root_two_over_pi * 0.044715F : 0};
    gpu_dispatch whole = {backward ? "glu_backward" : "glu_forward", GPU_PARAMETERS(p),
                          .operand = {gpu_input(job, HONE_GLU_GATE), gpu_input(job, HONE_GLU_UP),
                                      backward ? gpu_output_gradient(job, 0) : gpu_output(job, 0),
                                      gpu_input_gradient(job, HONE_GLU_GATE),
                                      gpu_input_gradient(job, HONE_GLU_UP)}};
    gpu_run_flat(job, &whole, &p.count, 5);
}
