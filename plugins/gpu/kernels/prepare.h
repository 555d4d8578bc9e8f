// to = range_scale * (from + lora_scale * lora_b lora_a), in rows that zeros pad to whole octets. Or, in its
// place, the largest magnitude of that sum which each group has met. A thread has an octet of four rows, so
// that they share its loads of lora_a.
#include "plugins/gpu/kernels/interface.h"

CONSTANT(PREPARE_ROWS, 4);

STRUCT(prepare_parameters) {
    uint32_t rows, columns, from_stride, rank, groups;
    float lora_scale;
};

#ifdef DEVICE
#include "plugins/gpu/kernels/range.h"
#include "plugins/gpu/kernels/reduce.h"
#include "plugins/gpu/kernels/weights.h"

STRUCT(prepare_updates) {
    octet row[PREPARE_ROWS];
};

#define EACH_PREPARED_ROW(r) EACH_INDEX (r, PREPARE_ROWS)

DEVICE prepare_updates lora_updates(prepare_parameters p, view a, view b, uint32_t row, uint32_t column) {
    a.type = HONE_F32;
    b.type = HONE_F32;
    prepare_updates updates;
    EACH_PREPARED_ROW (r)
        updates.row[r] = zero_octet();
    for (uint32_t k = 0u; k < p.rank; k++) {
        octet values = load_octet(a, k * p.columns + column, p.columns - column);
        EACH_PREPARED_ROW (r) {
            float factor = load_value(b, smaller(row + r, p.rows - 1u) * p.rank + k);
            EACH_OF_OCTET (i)
                updates.row[r].at[i] += factor * values.at[i];
        }
    }
    return updates;
}

// A weight that `type` holds exactly would round back to itself, and lose any update below half a step. So it
// goes up or down as its place decides, each as often as keeps the mean. A quantised weight needs no help.
DEVICE float round_by_place(uint32_t type, float value, uint32_t place) {
    uint32_t dropped = type == HONE_BF16 ? 0xffffu : type == HONE_F16 ? 0x1fffu : 0u;
    uint32_t bits = (float_bits(value) + ((place * 0x9e3779b1u) >> 16 & dropped)) & ~dropped;
    return fabsf(value) < 1e38f ? bits_float(bits) : value;
}

// The variant is from's type, where that is quantised, and else F32.
KERNEL void prepare(prepare_parameters p, uint32_t variant, view from, view lora_a, view lora_b, view largest,
                    view to, view maxima) {
    uint32_t across = octets_in(p.columns);
    float scale = range_scale(largest);
    float maximum = 0.0f;
    for (uint32_t task = thread_in_dispatch(); task / across * PREPARE_ROWS < p.rows;
         task += p.groups * GROUP_THREADS) {
        uint32_t first = task / across * PREPARE_ROWS;
        uint32_t column = task % across * OCTET;
        prepare_updates updates = lora_updates(p, lora_a, lora_b, first, column);
        for (uint32_t row = first; row < smaller(first + PREPARE_ROWS, p.rows); row++) {
            uint32_t place = row * across * OCTET + column;
            octet values =
                load_weights(variant, view_at(from, row * p.from_stride), column, p.columns - column);
            EACH_OF_OCTET (i) {
                float update = p.lora_scale * updates.row[0].at[i];
                values.at[i] = (values.at[i] + update) * scale;
                maximum = fmaxf(maximum, fabsf(values.at[i]));
                if (variant == HONE_F32 && update != 0.0f)
                    values.at[i] = round_by_place(to.type, values.at[i], place + i);
            }
            if (to.present)
                overwrite_whole_octet(to, place, values);
            // An index that is not constant would keep them out of registers.
            EACH_PREPARED_ROW (r)
                updates.row[r] = updates.row[smaller(r + 1u, PREPARE_ROWS - 1u)];
        }
    }
    if (maxima.present) {
        maximum = team_maximum(maximum, GROUP_THREADS);
        if (THREAD == 0u)
            store_u32(maxima, GROUP * 4u, float_bits(maximum));
    }
}
#endif
