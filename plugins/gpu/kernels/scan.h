// cached_attention for a few tokens, which is bound by reading the caches.
//
// A group has one split of one token's keys, and up to SCAN_HEADS query heads that share them. Each team
// takes a key at a time, a part for each thread, into its own softmax. Teams are then merged, and splits.
#include "plugins/gpu/kernels/attention/cached.h"

#define scan_parameters cached_parameters
CONSTANT(SCAN_HEADS, 4);
CONSTANT(SCAN_LARGEST_TEAM, 16);
CONSTANT(SCAN_MOST_SPLITS, 64);

#ifdef DEVICE
#define EACH_SCANNED_HEAD(h) EACH_BELOW (h, heads, SCAN_HEADS)

// A part's four quads are this far apart. It holds the turned queries, and at the end each thread's sums.
CONSTANT(SCAN_STRIDE, GROUP_THREADS);
SHARED quad scan_parts[4 * SCAN_STRIDE];

DEVICE void put_part(uint32_t index, part_values values, float factor) {
    UNROLL
    for (uint32_t n = 0u; n < 4u; n++) {
        quad words;
        UNROLL
        for (uint32_t i = 0u; i < 4u; i++) {
            words.at[i] = float_bits(part_value(values, n * 4u + i) * factor);
        }
        scan_parts[n * SCAN_STRIDE + index] = words;
    }
}

DEVICE float dot_with_part(uint32_t index, part_values values) {
    float sum = 0.0f;
    UNROLL
    for (uint32_t n = 0u; n < 4u; n++) {
        quad words = scan_parts[n * SCAN_STRIDE + index];
        UNROLL
        for (uint32_t i = 0u; i < 4u; i++) {
            sum += part_value(values, n * 4u + i) * bits_float(words.at[i]);
        }
    }
    return sum;
}

// Splits are whole rounds of the teams, so that the later ones of a short sequence have nothing to do.
DEVICE uint32_t rows_in_split(cached_parameters c, row_range seen) {
    uint32_t teams = GROUP_THREADS / c.team;
    return (larger(seen.end - seen.begin, 1u) + c.splits * teams - 1u) / (c.splits * teams) * teams;
}

// A softmax and the values that it has weighed, relative to `top`.
STRUCT(partial_softmax) {
    float top, total;
    part_values sums;
};

DEVICE partial_softmax take_in(partial_softmax so_far, float score, part_values value) {
    if (score > so_far.top) {
        float factor = exp2f(so_far.top - score);
        so_far.top = score;
        so_far.total *= factor;
        so_far.sums = scale_part(so_far.sums, factor);
    }
    float weight = exp2f(score - so_far.top);
    so_far.total += weight;
    EACH_OF_OCTET (i) {
        so_far.sums.low.at[i] += weight * value.low.at[i];
        so_far.sums.high.at[i] += weight * value.high.at[i];
    }
    return so_far;
}

SHARED float scan_tops[GROUP_THREADS], scan_totals[GROUP_THREADS];

// Writes row `index` of the results, and of their log sums. A thread has one value at a time.
DEVICE void merge_teams(cached_parameters c, partial_softmax own, uint32_t index, view results,
                        view log_sums) {
    barrier();
    put_part(THREAD, own.sums, 1.0f);
    scan_tops[THREAD] = own.top;
    scan_totals[THREAD] = own.total;
    barrier();
    for (uint32_t n = THREAD; n < 2u * OCTET * c.head.parts; n += GROUP_THREADS) {
        uint32_t member = n / 4u % c.head.parts;
        uint32_t i = n / 4u / c.head.parts * 4u + n % 4u;
        float top = LOWEST_SCORE, total = 0.0f, sum = 0.0f;
        for (uint32_t thread = member; thread < GROUP_THREADS; thread += c.team)
            top = fmaxf(top, scan_tops[thread]);
        for (uint32_t thread = member; thread < GROUP_THREADS; thread += c.team) {
            float weight = exp2f(scan_tops[thread] - top);
            total += weight * scan_totals[thread];
            sum += weight * bits_float(scan_parts[i / 4u * SCAN_STRIDE + thread].at[i % 4u]);
        }
        total = least_divisor(total);
        if (log_sums.present && n == 0u)
            store_u32(log_sums, index * 4u, float_bits(top + log2f(total)));
        head_part part = part_of_head(c.head, member);
        if (i % OCTET < (i < OCTET ? part.low_count : part.high_count))
            overwrite_value(results, index * c.head.size + (i < OCTET ? part.low : part.high) + i % OCTET,
                            sum / total);
    }
}

DEVICE part_values scanned_angles(cached_parameters c, uint32_t variant, head_part part, view table,
                                  uint32_t turn) {
    if (variant == ANY_CACHE)
        return load_angles(c.head, part, table, turn);
    uint32_t index = angles_index(c.head, part, turn);
    table.type = HONE_F32;
    part_values angles = {load_whole_octet(table, index), load_whole_octet(table, index + c.head.pairs)};
    return angles;
}

// The variant is the caches' type, where that lets a key's loads all be in flight together.
// `results` has a row for each token, head and split; with one split it is y.
KERNEL void scan(cached_parameters c, uint32_t variant, view q, view keys, view values, view places,
                 view table, view results, view log_sums) {
    uint32_t sharers = c.p.heads / c.p.kv_heads;
    uint32_t bunches = (sharers + SCAN_HEADS - 1u) / SCAN_HEADS;
    uint32_t kv_head = GROUP / bunches % c.p.kv_heads;
    uint32_t split = GROUP / bunches / c.p.kv_heads % c.splits;
    uint32_t token = GROUP / bunches / c.p.kv_heads / c.splits;
    uint32_t first_head = token * c.p.heads + kv_head * sharers + GROUP % bunches * SCAN_HEADS;
    uint32_t heads = smaller(sharers - GROUP % bunches * SCAN_HEADS, SCAN_HEADS);
    row_range sequence = sequence_rows(c.p, places, token);
    row_range seen = last_rows(sequence, c.p.window);
    uint32_t begin = seen.begin + split * rows_in_split(c, seen);
    uint32_t end = smaller(begin + rows_in_split(c, seen), seen.end);
    if (split > 0u && begin >= end)
        return;

    // Threads past a head's last part repeat it, with a query of zeros.
    uint32_t member = THREAD % c.team;
    uint32_t team = THREAD / c.team;
    head_part part = part_of_head(c.head, smaller(member, c.head.parts - 1u));
    if (team % SCAN_HEADS < heads && team / SCAN_HEADS < kinds_of_turn(c))
        put_part(THREAD,
                 turned_query(c, q, first_head + team % SCAN_HEADS, part, table, sequence, team / SCAN_HEADS),
                 member < c.head.parts ? c.p.scale : 0.0f);
    barrier();

    partial_softmax empty = {LOWEST_SCORE, 0.0f, {zero_octet(), zero_octet()}};
    partial_softmax softmaxes[SCAN_HEADS] = {empty, empty, empty, empty};
    uint32_t first_neighbour = cached_range(c.p, sequence, 0u).begin;
    for (uint32_t first = begin; first < end; first += GROUP_THREADS / c.team) {
        uint32_t row = smaller(first + team, end - 1u);
        uint32_t kind = row < first_neighbour ? 1u : 0u;
        uint32_t turn = key_turn(c, row - sequence.begin, kind);
        uint32_t index = (row * c.p.kv_heads + kv_head) * c.head.size;
        part_values key = load_cached_part(variant, keys, index, part);
        part_values value = load_cached_part(variant, values, index, part);
        key = turn_part(c.head, part, key, scanned_angles(c, variant, part, table, turn));
        float scores[SCAN_HEADS] = {0.0f, 0.0f, 0.0f, 0.0f};
        EACH_SCANNED_HEAD (h)
            scores[h] = dot_with_part((kind * SCAN_HEADS + h) * c.team + member, key);
        for (uint32_t mask = 1u; mask < c.team; mask *= 2u) {
            EACH_SCANNED_HEAD (h)
                scores[h] += partner_value(scores[h], mask);
        }
        EACH_SCANNED_HEAD (h) {
            float score = c.p.cap != 0.0f ? capped_score(c.p, scores[h]) : scores[h];
            softmaxes[h] = take_in(softmaxes[h], first + team < end ? score : HIDDEN_SCORE, value);
        }
    }
    for (uint32_t h = 0u; h < heads; h++) {
        merge_teams(c, softmaxes[0], (first_head + h) * c.splits + split, results, log_sums);
        softmaxes[0] = softmaxes[1];
        softmaxes[1] = softmaxes[2];
        softmaxes[2] = softmaxes[3];
    }
}

SHARED float split_weights[SCAN_MOST_SPLITS];

// A group has one head of one token.
KERNEL void scan_merge(cached_parameters c, uint32_t variant, view results, view log_sums, view places,
                       view y) {
    row_range seen = last_rows(sequence_rows(c.p, places, GROUP / c.p.heads), c.p.window);
    uint32_t splits = (larger(seen.end - seen.begin, 1u) - 1u) / rows_in_split(c, seen) + 1u;
    float log_sum =
        THREAD < splits ? bits_float(load_u32(log_sums, (GROUP * c.splits + THREAD) * 4u)) : HIDDEN_SCORE;
    float weight = exp2f(log_sum - team_maximum(log_sum, SCAN_MOST_SPLITS));
    weight /= team_sum(weight, SCAN_MOST_SPLITS);
    if (THREAD < splits)
        split_weights[THREAD] = weight;
    barrier();
    for (uint32_t column = THREAD; column < c.head.size; column += GROUP_THREADS) {
        float sum = 0.0f;
        for (uint32_t split = 0u; split < splits; split++)
            sum += split_weights[split] *
                   bits_float(load_u32(results, ((GROUP * c.splits + split) * c.head.size + column) * 4u));
        overwrite_value(y, GROUP * c.head.size + column, sum);
    }
}
#endif
