// y = gate * sigmoid(z) * up, where z is the gate for SiLU, and a cubic of it for GELU, because
// (1 + tanh(t)) / 2 is sigmoid(2t).
#include "rows.h"

enum { TASK_ELEMENTS = 16384 };

// Each operand is taken as one long row.
typedef struct glu_job {
    cpu_rows gate, up, y; // in the backward, y is its gradient
    cpu_rows gate_gradient, up_gradient;
    float linear, cubic; // z = linear * gate + cubic * gate^3
} glu_job;

INLINE vf32 sigmoid_of(const glu_job *job, vf32 gate) {
    return 1 / (1 + vec_exp2(gate * (gate * gate * (-LOG2_E * job->cubic) - LOG2_E * job->linear)));
}

static int64_t task_end(const glu_job *job, int64_t task) {
    return MIN((task + 1) * TASK_ELEMENTS, job->y.rows * job->y.columns);
}

static void forward_task(const void *shared, int64_t task, int thread) {
    (void)thread;
    glu_job job = *(const glu_job *)shared;
    for (int64_t i = task * TASK_ELEMENTS, end = task_end(&job, task); i < end; i += LANES) {
        vf32 gate = rows_load(&job.gate, 0, i, end - i);
        vf32 up = rows_load(&job.up, 0, i, end - i);
        rows_store(&job.y, 0, i, end - i, gate * up * sigmoid_of(&job, gate));
    }
}

static void backward_task(const void *shared, int64_t task, int thread) {
    (void)thread;
    glu_job job = *(const glu_job *)shared;
    for (int64_t i = task * TASK_ELEMENTS, end = task_end(&job, task); i < end; i += LANES) {
        vf32 gate = rows_load(&job.gate, 0, i, end - i);
        vf32 sigmoid = sigmoid_of(&job, gate);
        vf32 gated = rows_load(&job.y, 0, i, end - i) * sigmoid;
        if (job.gate_gradient.data) {
            vf32 slope = 1 + gate * (1 - sigmoid) * (gate * gate * (3 * job.cubic) + job.linear);
            rows_store(&job.gate_gradient, 0, i, end - i, gated * slope * rows_load(&job.up, 0, i, end - i));
        }
        if (job.up_gradient.data)
            rows_store(&job.up_gradient, 0, i, end - i, gated * gate);
    }
}

static void run(cpu_pool *pool, const hone_launch *launch) {
    const float twice_root_two_over_pi = 1.59576912161F;
    bool gelu = launch->attribute[HONE_GLU_ACTIVATION] == HONE_GELU;
    glu_job job = {.gate = rows_of(launch->input[HONE_GLU_GATE]),
                   .up = rows_of(launch->input[HONE_GLU_UP]),
                   .y = rows_of(launch->backward ? launch->output_gradient[0] : launch->output[0]),
                   .gate_gradient = rows_of_gradient(launch, HONE_GLU_GATE),
                   .up_gradient = rows_of_gradient(launch, HONE_GLU_UP),
                   .linear = gelu ? twice_root_two_over_pi : 1,
                   .cubic = gelu ? twice_root_two_over_pi * 0.044715F : 0};
    pool_run(pool, divide_up(job.y.rows * job.y.columns, TASK_ELEMENTS),
             launch->backward ? backward_task : forward_task, &job);
}

const cpu_op ISA(cpu_glu) = {run, run};
