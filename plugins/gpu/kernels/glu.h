// y = gate * sigmoid(z) * up, where z is the gate for SiLU, and a cubic of it for GELU, because
// (1 + tanh(t)) / 2 is sigmoid(2t). Each operand is one long row, and each thread has an octet of it.
#include "plugins/gpu/kernels/interface.h"

STRUCT(glu_parameters) {
    uint32_t count;
    float linear, cubic; // z = linear * gate + cubic * gate^3
};

#ifdef DEVICE
#include "plugins/gpu/kernels/values.h"

DEVICE float glu_sigmoid(glu_parameters p, float gate) {
    return 1.0f / (1.0f + exp2f(-LOG2_E * gate * (gate * gate * p.cubic + p.linear)));
}

KERNEL void glu_forward(glu_parameters p, uint32_t variant, view gate, view up, view y) {
    uint32_t first = thread_in_dispatch() * OCTET;
    if (first >= p.count)
        return;
    octet g = load_octet(gate, first, p.count - first);
    octet u = load_octet(up, first, p.count - first);
    EACH_OF_OCTET (i)
        u.at[i] *= g.at[i] * glu_sigmoid(p, g.at[i]);
    store_octet(y, first, p.count - first, u);
}

KERNEL void glu_backward(glu_parameters p, uint32_t variant, view gate, view up, view dy, view dgate,
                         view dup) {
    uint32_t first = thread_in_dispatch() * OCTET;
    if (first >= p.count)
        return;
    octet g = load_octet(gate, first, p.count - first);
    octet u = load_octet(up, first, p.count - first);
    octet d = load_octet(dy, first, p.count - first);
    EACH_OF_OCTET (i) {
        float x = g.at[i];
        float sigmoid = glu_sigmoid(p, x);
        float slope = 1.0f + x * (1.0f - sigmoid) * (3.0f * p.cubic * x * x + p.linear);
        u.at[i] *= d.at[i] * sigmoid * slope;
        g.at[i] *= d.at[i] * sigmoid;
    }
    if (dgate.present)
        store_octet(dgate, first, p.count - first, u);
    if (dup.present)
        store_octet(dup, first, p.count - first, g);
}
#endif
