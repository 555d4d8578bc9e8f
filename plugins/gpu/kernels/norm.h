// With r = 1 / sqrt(mean(x^2) + epsilon) and g = dy * weight, over each run as long as the weight:
//     y = x r weight + residual        dx = r (g - x r^2 mean(g x))
// A team of threads has a run, and goes over it twice, an octet each at a time.
#include "plugins/gpu/kernels/interface.h"

STRUCT(norm_parameters) {
    uint32_t runs, run_length, team;
    float epsilon;
};

#ifdef DEVICE
#include "plugins/gpu/kernels/reduce.h"

// A team past the last run has no columns, but takes part in the sums.
#define EACH_OCTET_OF_RUN(column)                                                                            \
    for (uint32_t column = THREAD % p.team * OCTET; run < p.runs && column < p.run_length;                   \
         column += p.team * OCTET)

DEVICE float inverse_root_mean(norm_parameters p, float squares) {
    return 1.0f / sqrtf(team_sum(squares, p.team) / to_float(p.run_length) + p.epsilon);
}

KERNEL void norm_forward(norm_parameters p, uint32_t variant, view x, view weight, view residual, view y) {
    uint32_t run = thread_in_dispatch() / p.team;
    float squares = 0.0f;
    EACH_OCTET_OF_RUN (column) {
        octet values = load_octet(x, run * p.run_length + column, p.run_length - column);
        EACH_OF_OCTET (i)
            squares += values.at[i] * values.at[i];
    }
    float r = inverse_root_mean(p, squares);
    EACH_OCTET_OF_RUN (column) {
        uint32_t first = run * p.run_length + column;
        uint32_t left = p.run_length - column;
        octet values = load_octet(x, first, left);
        octet w = load_octet(weight, column, left);
        octet sums = zero_octet();
        if (residual.present)
            sums = load_octet(residual, first, left);
        EACH_OF_OCTET (i)
            sums.at[i] += values.at[i] * w.at[i] * r;
        store_octet(y, first, left, sums);
    }
}

// `factors` gets each run's r.
KERNEL void norm_backward(norm_parameters p, uint32_t variant, view x, view weight, view dy, view dx,
                          view dresidual, view factors) {
    uint32_t run = thread_in_dispatch() / p.team;
    float squares = 0.0f;
    float products = 0.0f;
    EACH_OCTET_OF_RUN (column) {
        octet values = load_octet(x, run * p.run_length + column, p.run_length - column);
        octet d = load_octet(dy, run * p.run_length + column, p.run_length - column);
        octet w = load_octet(weight, column, p.run_length - column);
        EACH_OF_OCTET (i) {
            squares += values.at[i] * values.at[i];
            products += d.at[i] * w.at[i] * values.at[i];
        }
    }
    float r = inverse_root_mean(p, squares);
    float along_x = r * r * team_sum(products, p.team) / to_float(p.run_length);
    if (factors.present && run < p.runs && THREAD % p.team == 0u)
        store_value(factors, run, r);
    EACH_OCTET_OF_RUN (column) {
        uint32_t first = run * p.run_length + column;
        uint32_t left = p.run_length - column;
        octet values = load_octet(x, first, left);
        octet d = load_octet(dy, first, left);
        octet w = load_octet(weight, column, left);
        EACH_OF_OCTET (i)
            values.at[i] = (d.at[i] * w.at[i] - values.at[i] * along_x) * r;
        if (dx.present)
            store_octet(dx, first, left, values);
        if (dresidual.present)
            store_octet(dresidual, first, left, d);
    }
}
#endif
