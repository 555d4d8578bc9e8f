// y[i] = scale * table[ids[i]], and its backward. A thread has an octet of one row of y.
// The table may be a piece of the whole, which has `entries` rows.
#include "plugins/gpu/kernels/interface.h"

STRUCT(gather_parameters) {
    uint32_t rows, columns, y_stride, table_stride; // strides are in bytes
    uint32_t first_entry, piece_entries, entries;
    float scale;
};

#ifdef DEVICE
#include "plugins/gpu/kernels/reduce.h"
#include "plugins/gpu/kernels/weights.h"

// The variant is the table's, as load_weights takes it. Without ids, row i is picked for row i. An id outside
// the whole table gives that row of `others`, which is laid out as y, or else zeros. The first piece writes
// those.
KERNEL void gather(gather_parameters p, uint32_t variant, view table, view ids, view y, view others) {
    uint32_t row = thread_in_dispatch() / octets_in(p.columns);
    uint32_t column = thread_in_dispatch() % octets_in(p.columns) * OCTET;
    if (row >= p.rows)
        return;
    uint32_t id = ids.present ? to_uint(load_integer(ids, row)) : row;
    uint32_t entry = id - p.first_entry;
    octet values = zero_octet();
    if (entry < p.piece_entries)
        values = load_weights(variant, view_at(table, entry * p.table_stride), column, p.columns - column);
    else if (id < p.entries || p.first_entry > 0u)
        return;
    else if (others.present)
        values = load_octet(view_at(others, row * p.y_stride), column, p.columns - column);
    store_octet(view_at(y, row * p.y_stride), column, p.columns - column, scale_octet(values, p.scale));
}

// A group has one row, and notes the next row with its id, or `rows`, and whether it is the first.
KERNEL void scatter_link(gather_parameters p, uint32_t variant, view ids, view links) {
    int32_t id = load_integer(ids, GROUP);
    uint32_t next = p.rows;
    float earlier = 0.0f;
    for (uint32_t row = THREAD; row < p.rows; row += GROUP_THREADS) {
        bool same = load_integer(ids, row) == id;
        next = same && row > GROUP ? smaller(next, row) : next;
        earlier = same && row < GROUP ? 1.0f : earlier;
    }
    next = to_uint(-team_maximum(-to_float(next), GROUP_THREADS));
    earlier = team_maximum(earlier, GROUP_THREADS);
    if (THREAD == 0u)
        store_u32(links, GROUP * 4u, next * 2u + (earlier > 0.0f ? 0u : 1u));
}

// The first row with an id sums all that have it, in their order, and adds that to the table's gradient.
KERNEL void scatter(gather_parameters p, uint32_t variant, view dy, view ids, view links, view dtable) {
    uint32_t first = thread_in_dispatch() / octets_in(p.columns);
    uint32_t column = thread_in_dispatch() % octets_in(p.columns) * OCTET;
    if (first >= p.rows)
        return;
    uint32_t entry = to_uint(load_integer(ids, first)) - p.first_entry;
    if (entry >= p.piece_entries || load_u32(links, first * 4u) % 2u == 0u)
        return;
    octet sums = zero_octet();
    for (uint32_t row = first; row < p.rows; row = load_u32(links, row * 4u) / 2u) {
        octet values = load_octet(view_at(dy, row * p.y_stride), column, p.columns - column);
        EACH_OF_OCTET (i)
            sums.at[i] += values.at[i] * p.scale;
    }
    store_octet(view_at(dtable, entry * p.table_stride), column, p.columns - column, sums);
}
#endif
