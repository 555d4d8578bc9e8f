// Tiled attention, with no matrix of scores in memory. It is included once for each way of multiplying.
//
// A group has a block of its own rows, of one head, and steps through the others that they meet. Its own rows
// are queries in the forward pass and in the pass for dq, and keys in the pass for dk and dv. So each result
// has one writer, at the price of finding scores twice in the backward:
//     w = exp(score - log_sum)    ds = w (dy . v - delta)    dq = ds k    dk = ds^T q    dv = w^T dy
//
// The includer defines PATH(name), which names the kernels and these, for a tiling t and a meeting m:
//     tiling(variant, pass)
//     scores                    a struct of `float at[MOST_SCORES]`: a thread's share of a step's scores
//     slot(t, i), column(t, i)  where at[i] is; row(t, slot) is the own row in one of MOST_SLOTS
//     row_maximum, row_sum      over the threads that share an own row
//     hold(t, rows)             own rows, as a `held`
//     bring(t, a, b, m)         readies two operands of a step, 0 and 1; a span's steps come in order
//     score(t, held, others, m, operand)           own rows times the others
//     weigh(t, sums, weights, others, m, operand)  adds weights times the others to MOST_SUMS of `sum`
//     clear(t, sums), rescale(t, sums, factors), store(t, sums, factor, rows, column)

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
    if (m.span.clear.begin <= m.other && m.other + t.step_rows <= m.span.clear.end)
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

// Takes in one span's keys. Under Self-Extend, the second halves of q and k are turned for the second kind.
DEVICE void PATH(attend)(attention_parameters p, tiling t, meeting m, view q, view k, view v, view ranges,
                         float scale, INOUT float top[PATH(MOST_SLOTS)], INOUT float total[PATH(MOST_SLOTS)],
                         INOUT PATH(sum) sums[PATH(MOST_SUMS)]) {
    head_rows queries = own_rows(p, q, m);
    head_rows keys = other_rows(p, k, m);
    head_rows values = other_rows(p, v, m);
    queries.first += p.cached * m.kind * p.tokens * queries.stride;
    keys.first += p.cached * m.kind * p.key_rows * keys.stride;
    PATH(held) held = PATH(hold)(t, queries);
    for (m.other = m.span.hull.begin; m.other < m.span.hull.end; m.other += t.step_rows) {
        PATH(bring)(t, keys, values, m);
        PATH(scores) s = PATH(scale_scores)(p, t, PATH(score)(t, held, keys, m, 0u), scale);
        s = PATH(soften)(t, PATH(mask)(p, t, s, ranges, m), top, total, sums);
        PATH(weigh)(t, sums, s, values, m, 1u);
    }
}

KERNEL void PATH(attention)(attention_parameters p, uint32_t variant, view q, view k, view v, view ranges,
                            view spans, view scales, view y, view log_sums) {
    tiling t = PATH(tiling)(variant, PASS_FORWARD);
    meeting m = first_meeting(p, t, false, p.heads);
    EACH_SHARE_OF_BLOCK (m, p.tokens) {
        PATH(sum) sums[PATH(MOST_SUMS)];
        float top[PATH(MOST_SLOTS)], total[PATH(MOST_SLOTS)];
        PATH(clear)(t, sums);
        EACH_ROW_SLOT (slot) {
            top[slot] = LOWEST_SCORE;
            total[slot] = 0.0f;
        }
        for (m.kind = 0u; m.kind < RANGE_KINDS; m.kind++) {
            m.span = load_span(spans, m.block, m.kind);
            if (m.span.hull.begin < m.span.hull.end)
                PATH(attend)(p, t, m, q, k, v, ranges, score_scale(p, scales), top, total, sums);
        }
        EACH_ROW_SLOT (slot) {
            float divisor = least_divisor(PATH(row_sum)(total[slot]));
            uint32_t token = PATH(token_of)(t, m, slot);
            if (log_sums.present && m.column == 0u && token < p.tokens && PATH(column)(t, 0u) == 0u)
                store_u32(log_sums, (token * p.heads + m.head) * 4u,
                          float_bits((top[slot] + log2f(divisor)) / LOG2_E));
            total[slot] = 1.0f / divisor;
        }
        PATH(rescale)(t, sums, total);
        PATH(store)(t, sums, scale_of(scales, SCALE_OF_V), own_rows(p, y, m), m.column);
    }
}

// In the backward, rows come in twos: the q or k that is `scored`, and the dy or v that is `paired` with it.
// The paired sums are dv.
DEVICE void PATH(step_back)(attention_parameters p, tiling t, meeting m, PATH(held) own_scored,
                            PATH(held) own_paired, head_rows scored, head_rows paired, view ranges,
                            view totals, float scale, INOUT PATH(sum) scored_sums[PATH(MOST_SUMS)],
                            INOUT PATH(sum) paired_sums[PATH(MOST_SUMS)]) {
    PATH(scores) log_sums, deltas;
    EACH_QUERY (n) {
        uint32_t byte = (m.head * p.tokens + smaller(PATH(token_of)(t, m, n), p.tokens - 1u)) * 8u;
        log_sums.at[n] = bits_float(load_u32(totals, byte));
        deltas.at[n] = bits_float(load_u32(totals, byte + 4u));
    }
    PATH(bring)(t, scored, paired, m);
    PATH(scores) s = PATH(score)(t, own_scored, scored, m, 0u);
    PATH(scores) d = PATH(score)(t, own_paired, paired, m, 1u);
    s = PATH(scale_scores)(p, t, s, scale);
    EACH_SCORE (i)
        d.at[i] = (d.at[i] - deltas.at[PATH(query_of)(t, m, i)]) * t.damping;
    if (p.cap != 0.0f) {
        EACH_SCORE (i)
            d.at[i] *= 1.0f - s.at[i] * s.at[i] * (1.0f / (p.cap * p.cap));
    }
    s = PATH(mask)(p, t, s, ranges, m);
    EACH_SCORE (i) {
        s.at[i] = exp2f(s.at[i] - (log_sums.at[PATH(query_of)(t, m, i)] - t.weight_shift));
        d.at[i] *= s.at[i];
    }
    if (m.of_keys)
        PATH(weigh)(t, paired_sums, s, paired, m, 1u);
    PATH(weigh)(t, scored_sums, d, scored, m, 0u);
}

DEVICE void PATH(backward)(attention_parameters p, uint32_t variant, bool of_keys, view q, view k, view v,
                           view dy, view ranges, view spans, view totals, view scales, view dscored,
                           view dpaired) {
    tiling t = PATH(tiling)(variant, of_keys ? PASS_KEYS : PASS_QUERIES);
    meeting m = first_meeting(p, t, of_keys, of_keys ? p.kv_heads : p.heads);
    uint32_t heads = of_keys ? p.heads / p.kv_heads : 1u;
    uint32_t first_head = m.head * heads;
    float scale = score_scale(p, scales);
    EACH_SHARE_OF_BLOCK (m, of_keys ? p.key_rows : p.tokens) {
        PATH(held) a = PATH(hold)(t, own_rows(p, of_keys ? k : q, m));
        PATH(held) b = PATH(hold)(t, own_rows(p, of_keys ? v : dy, m));
        PATH(sum) a_sums[PATH(MOST_SUMS)], b_sums[PATH(MOST_SUMS)];
        PATH(clear)(t, a_sums);
        PATH(clear)(t, b_sums);
        for (uint32_t visit = 0u; visit < heads * RANGE_KINDS; visit++) {
            m.kind = visit % RANGE_KINDS;
            m.head = first_head + visit / RANGE_KINDS;
            m.span = load_span(spans, m.block, m.kind);
            head_rows scored = other_rows(p, of_keys ? q : k, m);
            head_rows paired = other_rows(p, of_keys ? dy : v, m);
            for (m.other = m.span.hull.begin; m.other < m.span.hull.end; m.other += t.step_rows)
                PATH(step_back)(p, t, m, a, b, scored, paired, ranges, totals, scale, a_sums, b_sums);
        }
        float dv_factor = scale_of(scales, SCALE_OF_DY) * exp2f(-t.weight_shift);
        float factor = dv_factor / t.damping * scale_of(scales, SCALE_OF_V) * (p.scale / LOG2_E) *
                       scale_of(scales, of_keys ? SCALE_OF_Q : SCALE_OF_K);
        if (dscored.present)
            PATH(store)(t, a_sums, factor, own_rows(p, dscored, m), m.column);
        if (of_keys && dpaired.present)
            PATH(store)(t, b_sums, dv_factor, own_rows(p, dpaired, m), m.column);
    }
}

KERNEL void PATH(attention_dq)(attention_parameters p, uint32_t variant, view q, view k, view v, view dy,
                               view ranges, view spans, view totals, view scales, view dq) {
    PATH(backward)(p, variant, false, q, k, v, dy, ranges, spans, totals, scales, dq, dq);
}

KERNEL void PATH(attention_dkv)(attention_parameters p, uint32_t variant, view q, view k, view v, view dy,
                                view ranges, view spans, view totals, view scales, view dk, view dv) {
    PATH(backward)(p, variant, true, q, k, v, dy, ranges, spans, totals, scales, dk, dv);
}

#undef PATH
