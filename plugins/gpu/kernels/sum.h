// sums[part][c] = the sum of a[r][c] * b[r][c] * factors[r] over rows r = part, part + parts, ...
// Each thread has an octet of the sums. The last row may be short.
#include "plugins/gpu/kernels/interface.h"

STRUCT(sum_parameters) {
    uint32_t count, columns, parts; // `count` is of all a's values
};

#ifdef DEVICE
#include "plugins/gpu/kernels/values.h"

KERNEL void sum_rows(sum_parameters p, uint32_t variant, view a, view b, view factors, view sums) {
    uint32_t part = thread_in_dispatch() / octets_in(p.columns);
    uint32_t column = thread_in_dispatch() % octets_in(p.columns) * OCTET;
    if (part >= p.parts)
        return;
    octet total = zero_octet();
    for (uint32_t row = part; row * p.columns + column < p.count; row += p.parts) {
        uint32_t first = row * p.columns + column;
        uint32_t left = smaller(p.columns - column, p.count - first);
        octet terms = load_octet(a, first, left);
        if (b.present) {
            octet others = load_octet(b, first, left);
            EACH_OF_OCTET (i)
                terms.at[i] *= others.at[i];
        }
        float factor = factors.present ? load_value(factors, row) : 1.0f;
        EACH_OF_OCTET (i)
            total.at[i] += terms.at[i] * factor;
    }
    store_octet(sums, part * p.columns + column, p.columns - column, total);
}
#endif
