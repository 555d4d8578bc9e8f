// The kernels of cached_attention that move rows: into the caches, and out of them for the tiled pass.
#include "plugins/gpu/kernels/attention/cached.h"

#define cache_parameters cached_parameters
CONSTANT(STAGED_ROWS, 16);

#ifdef DEVICE
#include "plugins/gpu/kernels/range.h"

// The four threads that have a block of Q8_0 call this together.
DEVICE void store_cached(view cache, uint32_t index, uint32_t count, octet values) {
    if (cache.type != HONE_Q8_0) {
        store_octet(cache, index, count, values);
        return;
    }
    float largest = 0.0f;
    EACH_OF_OCTET (i)
        largest = fmaxf(largest, fabsf(values.at[i]));
    float scale = team_maximum(largest, CACHE_BLOCK / OCTET) / 127.0f;
    float inverse = scale == 0.0f ? 0.0f : 1.0f / scale;
    if (count == 0u)
        return;
    if (index % CACHE_BLOCK == 0u)
        store_u16(cache, scale_byte(index), float_half(scale));
    uint32_t codes = 0u;
    EACH_OF_OCTET (i) {
        // Adding 1.5 x 2^23 rounds to the nearest integer, which the low bits then hold.
        codes = codes >> 8 | (float_bits(values.at[i] * inverse + 12582912.0f) & 255u) << 8;
        if (i % 2u == 1u)
            store_u16(cache, codes_byte(index + i), codes);
    }
}

// A thread has an octet of k and of v.
KERNEL void cache_store(cached_parameters c, uint32_t variant, view k, view v, view places, view keys,
                        view values) {
    uint32_t width = c.p.kv_heads * c.p.head_size;
    uint32_t token = smaller(thread_in_dispatch() / octets_in(width), c.p.tokens - 1u);
    uint32_t column = thread_in_dispatch() % octets_in(width) * OCTET;
    row_range sequence = sequence_rows(c.p, places, token);
    octet key = load_octet(k, token * width + column, width - column);
    octet value = load_octet(v, token * width + column, width - column);
    bool stores = thread_in_dispatch() < c.p.tokens * octets_in(width) && sequence.end > 0u;
    uint32_t index = stores ? (sequence.end - 1u) * width + column : 0u;
    store_cached(keys, index, stores ? width - column : 0u, key);
    store_cached(values, index, stores ? width - column : 0u, value);
}

// `turned` is kinds x tokens rows. A thread has a part of one head.
KERNEL void cache_turn_queries(cached_parameters c, uint32_t variant, view q, view places, view table,
                               view turned) {
    uint32_t head = thread_in_dispatch() / c.head.parts;
    uint32_t kind = head / (c.p.tokens * c.p.heads);
    if (kind >= kinds_of_turn(c))
        return;
    uint32_t own = head % (c.p.tokens * c.p.heads);
    head_part part = part_of_head(c.head, thread_in_dispatch() % c.head.parts);
    store_part(turned, head * c.head.size, part,
               turned_query(c, q, own, part, table, sequence_rows(c.p, places, own / c.p.heads), kind));
}

// For each of a group's rows, one more than its position, or zero where no token sees it.
SHARED uint32_t staged_positions[STAGED_ROWS];

// Returns the hull of all rows that are seen. Only the last of a sequence's consecutive tokens marks rows.
DEVICE row_range find_positions(attention_parameters p, view places, uint32_t first) {
    if (THREAD < STAGED_ROWS)
        staged_positions[THREAD] = 0u;
    barrier();
    row_range hull = no_rows(p);
    for (uint32_t token = THREAD; token < p.tokens; token += GROUP_THREADS) {
        row_range sequence = sequence_rows(p, places, token);
        row_range next = sequence_rows(p, places, smaller(token + 1u, p.tokens - 1u));
        hull = hull_of(hull, last_rows(sequence, p.window));
        if (next.begin == sequence.begin && next.end > sequence.end)
            continue;
        for (uint32_t row = larger(first, sequence.begin); row < smaller(first + STAGED_ROWS, sequence.end);
             row++)
            staged_positions[row - first] = row - sequence.begin + 1u;
    }
    barrier();
    return group_hull(hull);
}

// Copies the rows that tiles may read, with the keys turned for each kind, and c.staging times as large. Rows
// between sequences may hold anything, and become zeros. A group has STAGED_ROWS.
KERNEL void cache_stage(cached_parameters c, uint32_t variant, view keys, view values, view places,
                        view table, view staged_keys, view staged_values, view largest) {
    if (largest.present && thread_in_dispatch() == 0u) // whose range_unit undoes the staging
        store_u32(largest, 0u, float_bits(to_float(1u << RANGE_EXPONENT) / c.staging));
    row_range hull = find_positions(c.p, places, GROUP * STAGED_ROWS);
    uint32_t begin = larger(hull.begin, GROUP * STAGED_ROWS);
    uint32_t end = smaller(hull.end, (GROUP + 1u) * STAGED_ROWS);
    uint32_t row_parts = c.p.kv_heads * c.head.parts;
    for (uint32_t n = THREAD; begin + n / row_parts < end; n += GROUP_THREADS) {
        uint32_t row = begin + n / row_parts;
        uint32_t index = (row * c.p.kv_heads + n % row_parts / c.head.parts) * c.head.size;
        uint32_t mark = staged_positions[row % STAGED_ROWS];
        head_part part = part_of_head(c.head, n % c.head.parts);
        part_values key = {zero_octet(), zero_octet()};
        part_values value = key;
        if (mark > 0u) {
            key = scale_part(load_cached_part(ANY_CACHE, keys, index, part), c.staging);
            value = scale_part(load_cached_part(ANY_CACHE, values, index, part), c.staging);
        }
        store_part(staged_values, index, part, value);
        for (uint32_t kind = 0u; kind < kinds_of_turn(c); kind++) {
            part_values angles = load_angles(c.head, part, table, key_turn(c, larger(mark, 1u) - 1u, kind));
            store_part(staged_keys, kind * c.p.key_rows * c.p.kv_heads * c.head.size + index, part,
                       turn_part(c.head, part, key, angles));
        }
    }
}
#endif
