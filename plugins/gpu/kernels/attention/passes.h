// Tiled attention, with no matrix of scores in memory. It is included once for each way of multiplying.
//
// A group has a block of its own rows, of one head, and goes through the others that they meet, a tile at a
// time. Its own rows are queries in the forward pass and in the pass for dq, and keys in the pass for dk and
// dv. So each result has one writer, at the price of finding scores twice in the backward:
//     w = exp(score - log_sum)    ds = w (dy . v - delta)    dq = ds k    dk = ds^T q    dv = w^T dy
//
// The includer defines PATH(name), which gives these their names and the kernels theirs:
//     tiling(variant, pass)
//     scores                      a struct of `float at[MOST_SCORES]`, a thread's share of own rows x
//     step_rows slot(t, i), column(t, i)    where at[i] is. row(t, slot) is the own row in one of MOST_SLOTS
//     row_maximum, row_sum        over the threads that share an own row
//     hold(t, own, rows)          readies own rows, in MOST_HELD of `held`
//     bring(t, a, b, begin, row)  readies a step of both; steps come in order from `begin`
//     score(t, own, others, at)   own rows times the others at that tile_place
//     clear, rescale, weigh, store    MOST_SUMS of `sum`, for own rows x slice; `weigh` adds weights times
//     others

#define EACH_SCORE(i) EACH_INDEX (i, t.scores)
#define EACH_ROW_SLOT(slot) EACH_INDEX (slot, t.row_slots)

DEVICE PATH(scores) PATH(scale_scores)(attention_parameters p, tiling t, PATH(scores) s, float scale) {
    EACH_SCORE (i)
        s.at[i] *= scale;
    if (p.cap != 0.0f) {
        EACH_SCORE (i)
            s.at[i] = capped_score(p, s.at[i]);
    }
    return s;
}

// A thread's scores are of a few queries, which are numbered so that what is known of each is loaded once.
#define EACH_QUERY(n) EACH_INDEX (n, m.of_keys ? t.column_slots : t.row_slots)

DEVICE uint32_t PATH(query_of)(tiling t, meeting m, uint32_t i) {
    return m.of_keys ? i % t.column_slots : PATH(slot)(t, i);
}

DEVICE uint32_t PATH(token_of)(tiling t, meeting m, uint32_t query) {
    return m.of_keys ? m.other + PATH(column)(t, query) : m.own + PATH(row)(t, query);
}

DEVICE PATH(scores) PATH(mask)(attention_parameters p, tiling t, PATH(scores) s, view ranges, meeting m) {
    if (m.clear.begin <= m.other && m.other + t.step_rows <= m.clear.end)
        return s;
    row_range seen[PATH(MOST_SCORES)];
    EACH_QUERY (n)
        seen[n] = load_range(p, ranges, PATH(token_of)(t, m, n), m.kind);
    EACH_SCORE (i) {
        uint32_t key = m.of_keys ? m.own + PATH(row)(t, PATH(slot)(t, i)) : m.other + PATH(column)(t, i);
        s.at[i] = range_holds(seen[PATH(query_of)(t, m, i)], key) ? s.at[i] : HIDDEN_SCORE;
    }
    return s;
}

// Turns scores into weights, relative to each row's `top`. That may lag behind the row's maximum, so that
// sums are seldom rescaled. `total` is the thread's own part of the row's.
DEVICE PATH(scores) PATH(soften)(tiling t, PATH(scores) s, INOUT float top[PATH(MOST_SLOTS)],
                                 INOUT float total[PATH(MOST_SLOTS)], INOUT PATH(sum) sums[PATH(MOST_SUMS)]) {
    float factors[PATH(MOST_SLOTS)];
    EACH_ROW_SLOT (slot) {
        float largest = HIDDEN_SCORE;
        EACH_SCORE (i)
            largest = PATH(slot)(t, i) == slot ? fmaxf(largest, s.at[i]) : largest;
        largest = PATH(row_maximum)(largest);
        bool rises = largest > top[slot] + MOST_LAG;
        factors[slot] = rises ? exp2f(top[slot] - largest) : 1.0f;
        top[slot] = rises ? largest : top[slot];
        total[slot] *= factors[slot];
    }
    PATH(rescale)(t, sums, factors);
    EACH_SCORE (i) {
        s.at[i] = exp2f(s.at[i] - top[PATH(slot)(t, i)]);
        total[PATH(slot)(t, i)] += s.at[i];
    }
    return s;
}

// Under Self-Extend, the second halves of q and k are turned for the second kind of range.
KERNEL void PATH(attention)(attention_parameters p, uint32_t variant, view q, view k, view v, view ranges,
                            view spans, view scales, view y, view log_sums) {
    tiling t = PATH(tiling)(variant, PASS_FORWARD);
    uint32_t head = GROUP % p.heads;
    uint32_t kv_head = head / (p.heads / p.kv_heads);
    uint32_t block = (p.tokens - 1u) / p.block_rows - GROUP / p.heads; // later queries have more to do
    float scale = p.scale * scale_of(scales, SCALE_OF_Q) * scale_of(scales, SCALE_OF_K);
    EACH_SHARE_OF_BLOCK (own, column, p.tokens) {
        PATH(sum) sums[PATH(MOST_SUMS)];
        float top[PATH(MOST_SLOTS)], total[PATH(MOST_SLOTS)];
        PATH(clear)(t, sums);
        EACH_ROW_SLOT (slot) {
            top[slot] = LOWEST_SCORE;
            total[slot] = 0.0f;
        }
        for (uint32_t kind = 0u; kind < RANGE_KINDS; kind++) {
            block_span span = load_span(spans, block, kind);
            if (span.hull.begin >= span.hull.end)
                continue;
            head_rows queries = rows_from(rows_of_head(p, q, p.heads, head, p.tokens), own);
            head_rows keys = rows_of_head(p, k, p.kv_heads, kv_head, span.hull.end);
            head_rows values = rows_of_head(p, v, p.kv_heads, kv_head, span.hull.end);
            queries.first += p.cached * kind * p.tokens * queries.stride;
            keys.first += p.cached * kind * p.key_rows * keys.stride;
            PATH(held) held[PATH(MOST_HELD)];
            PATH(hold)(t, held, queries);
            for (uint32_t row = span.hull.begin; row < span.hull.end; row += t.step_rows) {
                meeting m = {false, kind, own, row, span.clear};
                PATH(bring)(t, keys, values, span.hull.begin, row);
                PATH(scores) s = PATH(score)(t, held, keys, place_of(span, row, 0u));
                s = PATH(mask)(p, t, PATH(scale_scores)(p, t, s, scale), ranges, m);
                s = PATH(soften)(t, s, top, total, sums);
                PATH(weigh)(t, sums, s, values, place_of(span, row, 1u), column);
            }
        }
        EACH_ROW_SLOT (slot) {
            float divisor = PATH(row_sum)(total[slot]);
            uint32_t token = own + PATH(row)(t, slot);
            if (log_sums.present && column == 0u && token < p.tokens && PATH(column)(t, 0u) == 0u)
                store_u32(log_sums, (token * p.heads + head) * 4u,
                          float_bits((top[slot] + log2f(divisor)) / LOG2_E));
            total[slot] = divisor == 0.0f ? 0.0f : 1.0f / divisor;
        }
        PATH(rescale)(t, sums, total);
        PATH(store)
        (t, sums, scale_of(scales, SCALE_OF_V), rows_from(rows_of_head(p, y, p.heads, head, p.tokens), own),
         column);
    }
}

// `scored` is whichever of q and k the group owns, and `paired` the dy or v that goes with it. `dpaired` is
// dv.
DEVICE void PATH(backward)(attention_parameters p, tiling t, bool of_keys, view scored, view paired,
                           view other_scored, view other_paired, view ranges, view spans, view totals,
                           view scales, view dscored, view dpaired) {
    uint32_t sharers = p.heads / p.kv_heads;
    uint32_t own_heads = of_keys ? p.kv_heads : p.heads;
    uint32_t own_count = of_keys ? p.key_rows : p.tokens;
    uint32_t own_head = GROUP % own_heads;
    uint32_t block = of_keys ? GROUP / own_heads : (p.tokens - 1u) / p.block_rows - GROUP / own_heads;
    float scale = p.scale * scale_of(scales, SCALE_OF_Q) * scale_of(scales, SCALE_OF_K);
    EACH_SHARE_OF_BLOCK (own, column, own_count) {
        PATH(held) held_scored[PATH(MOST_HELD)], held_paired[PATH(MOST_HELD)];
        PATH(sum) scored_sums[PATH(MOST_SUMS)], paired_sums[PATH(MOST_SUMS)];
        PATH(hold)(t, held_scored, rows_from(rows_of_head(p, scored, own_heads, own_head, own_count), own));
        PATH(hold)(t, held_paired, rows_from(rows_of_head(p, paired, own_heads, own_head, own_count), own));
        PATH(clear)(t, scored_sums);
        PATH(clear)(t, paired_sums);
        for (uint32_t visit = 0u; visit < (of_keys ? sharers : 1u) * RANGE_KINDS; visit++) {
            uint32_t kind = visit % RANGE_KINDS;
            uint32_t head = of_keys ? own_head * sharers + visit / RANGE_KINDS : own_head;
            uint32_t other_heads = of_keys ? p.heads : p.kv_heads;
            uint32_t other_head = of_keys ? head : head / sharers;
            block_span span = load_span(spans, block, kind);
            head_rows a = rows_of_head(p, other_scored, other_heads, other_head, span.hull.end);
            head_rows b = rows_of_head(p, other_paired, other_heads, other_head, span.hull.end);
            for (uint32_t row = span.hull.begin; row < span.hull.end; row += t.step_rows) {
                meeting m = {of_keys, kind, own, row, span.clear};
                PATH(scores) log_sums, deltas;
                EACH_QUERY (n) {
                    uint32_t byte = (head * p.tokens + smaller(PATH(token_of)(t, m, n), p.tokens - 1u)) * 8u;
                    log_sums.at[n] = bits_float(load_u32(totals, byte)) - t.weight_shift;
                    deltas.at[n] = bits_float(load_u32(totals, byte + 4u));
                }
                PATH(bring)(t, a, b, span.hull.begin, row);
                PATH(scores) s = PATH(score)(t, held_scored, a, place_of(span, row, 0u));
                PATH(scores) d = PATH(score)(t, held_paired, b, place_of(span, row, 1u));
                s = PATH(scale_scores)(p, t, s, scale);
                EACH_SCORE (i)
                    d.at[i] = (d.at[i] - deltas.at[PATH(query_of)(t, m, i)]) * t.damping;
                if (p.cap != 0.0f) {
                    EACH_SCORE (i)
                        d.at[i] *= 1.0f - s.at[i] * s.at[i] * (1.0f / (p.cap * p.cap));
                }
                s = PATH(mask)(p, t, s, ranges, m);
                EACH_SCORE (i) {
                    s.at[i] = exp2f(s.at[i] - log_sums.at[PATH(query_of)(t, m, i)]);
                    d.at[i] *= s.at[i];
                }
                if (of_keys)
                    PATH(weigh)(t, paired_sums, s, b, place_of(span, row, 1u), column);
                PATH(weigh)(t, scored_sums, d, a, place_of(span, row, 0u), column);
            }
        }
        float dv_factor = scale_of(scales, SCALE_OF_DY) * exp2f(-t.weight_shift);
        float factor = dv_factor / t.damping * scale_of(scales, SCALE_OF_V) * (p.scale / LOG2_E) *
                       scale_of(scales, of_keys ? SCALE_OF_Q : SCALE_OF_K);
        if (dscored.present)
            PATH(store)
            (t, scored_sums, factor, rows_from(rows_of_head(p, dscored, own_heads, own_head, own_count), own),
             column);
        if (of_keys && dpaired.present)
            PATH(store)
            (t, paired_sums, dv_factor,
             rows_from(rows_of_head(p, dpaired, own_heads, own_head, own_count), own), column);
    }
}

KERNEL void PATH(attention_dq)(attention_parameters p, uint32_t variant, view q, view k, view v, view dy,
                               view ranges, view spans, view totals, view scales, view dq) {
    PATH(backward)
    (p, PATH(tiling)(variant, PASS_QUERIES), false, q, dy, k, v, ranges, spans, totals, scales, dq, dq);
}

KERNEL void PATH(attention_dkv)(attention_parameters p, uint32_t variant, view q, view k, view v, view dy,
                                view ranges, view spans, view totals, view scales, view dk, view dv) {
    PATH(backward)
    (p, PATH(tiling)(variant, PASS_KEYS), true, k, v, q, dy, ranges, spans, totals, scales, dk, dv);
}

#undef PATH
