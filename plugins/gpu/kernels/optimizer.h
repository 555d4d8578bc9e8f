// One step of "adamw", or of "sgd" where there are no moments. Each thread has an octet of the weights.
#include "plugins/gpu/kernels/interface.h"

// The columns of the step's row.
CONSTANT(STEP_RATE, 0);
CONSTANT(STEP_GRADIENT_SCALE, 1);
CONSTANT(STEP_CORRECTION1, 2);
CONSTANT(STEP_CORRECTION2, 3);

STRUCT(optimizer_parameters) {
    uint32_t count;
    float weight_decay, mean_share, square_share, epsilon; // the shares are 1 - beta
};

#ifdef DEVICE
#include "plugins/gpu/kernels/values.h"

KERNEL void optimizer_step(optimizer_parameters p, uint32_t variant, view weights, view gradient, view means,
                           view squares, view settings) {
    uint32_t first = thread_in_dispatch() * OCTET;
    if (first >= p.count)
        return;
    uint32_t left = p.count - first;
    float scale = load_value(settings, STEP_GRADIENT_SCALE);
    octet direction = load_octet(gradient, first, left);
    EACH_OF_OCTET (i)
        direction.at[i] *= scale;
    if (means.present) {
        float mean_scale = 1.0f / load_value(settings, STEP_CORRECTION1);
        float square_scale = 1.0f / load_value(settings, STEP_CORRECTION2);
        octet m = load_octet(means, first, left);
        octet v = load_octet(squares, first, left);
        EACH_OF_OCTET (i) {
            m.at[i] += (direction.at[i] - m.at[i]) * p.mean_share;
            v.at[i] += (direction.at[i] * direction.at[i] - v.at[i]) * p.square_share;
            direction.at[i] = m.at[i] * mean_scale / (sqrtf(v.at[i] * square_scale) + p.epsilon);
        }
        store_octet(means, first, left, m);
        store_octet(squares, first, left, v);
    }
    float rate = load_value(settings, STEP_RATE);
    octet w = load_octet(weights, first, left);
    EACH_OF_OCTET (i)
        w.at[i] -= rate * (w.at[i] * p.weight_decay + direction.at[i]);
    store_octet(weights, first, left, w);
    store_octet(gradient, first, left, zero_octet());
}
#endif
