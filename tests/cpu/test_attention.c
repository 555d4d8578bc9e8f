#include "harness.h"

enum { MOST_KEYS = 400, LARGEST_HEAD = 320 };

typedef struct heads {
    int64_t size, query_columns, key_columns;
} heads;

static heads heads_of(const hone_launch *launch) {
    return (heads){(int64_t)launch->attribute[HONE_ATTENTION_HEAD_SIZE],
                   launch->input[HONE_ATTENTION_Q]->shape.columns,
                   launch->input[HONE_ATTENTION_K]->shape.columns};
}

// Where the key head of the query head at `column` begins.
static int64_t key_column(heads h, int64_t column) {
    return column / h.size / (h.query_columns / h.key_columns) * h.size;
}

static double dot(const double *a, const double *b, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

// One head's output, from q . k and the value of each key in order.
static void attend(const hone_launch *launch, int count, const double *scores, const double *const *values,
                   double *y) {
    int64_t size = heads_of(launch).size;
    double cap = launch->attribute[HONE_ATTENTION_SOFT_CAP];
    int window = (int)launch->attribute[HONE_ATTENTION_WINDOW];
    double total = 0;
    memset(y, 0, (size_t)size * sizeof *y);
    for (int key = window ? MAX(count - window, 0) : 0; key < count; key++) {
        double logit = scores[key] * launch->attribute[HONE_ATTENTION_SCALE];
        double weight = exp(cap != 0 ? cap * tanh(logit / cap) : logit);
        total += weight;
        for (int64_t i = 0; i < size; i++)
            y[i] += weight * values[key][i];
    }
    for (int64_t i = 0; count && i < size; i++)
        y[i] /= total;
}

typedef struct attention_case {
    int heads, kv_heads, head_size;
    hone_type type;
    double window, soft_cap;
    hone_precision precision;
    float key_bias; // every key's first element
} attention_case;

static void add_operands(test_call *call, attention_case c, int tokens) {
    hone_launch *launch = &call->launch;
    launch->attribute[HONE_ATTENTION_HEAD_SIZE] = c.head_size;
    launch->attribute[HONE_ATTENTION_SCALE] = 1.5 / sqrt(c.head_size);
    launch->attribute[HONE_ATTENTION_WINDOW] = c.window;
    launch->attribute[HONE_ATTENTION_SOFT_CAP] = c.soft_cap;
    launch->input[HONE_ATTENTION_Q] = call_tensor(call, c.type, tokens, c.heads * c.head_size, 1);
    launch->input[HONE_ATTENTION_K] = call_tensor(call, c.type, tokens, c.kv_heads * c.head_size, 1);
    launch->input[HONE_ATTENTION_V] = call_tensor(call, c.type, tokens, c.kv_heads * c.head_size, 1);
    launch->output[0] = call_tensor(call, c.type, tokens, c.heads * c.head_size, 1);
    launch->precision = c.precision;
    for (int i = 0; c.key_bias != 0 && i < tokens * c.kv_heads; i++)
        ((float *)tensor_data(launch->input[HONE_ATTENTION_K]))[i * c.head_size] = c.key_bias;
}

// ---- attention ----

static void attention(const hone_launch *launch, double *const input[], double *y) {
    heads h = heads_of(launch);
    for (int64_t i = 0; i < tensor_count(launch->output[0]); i += h.size) {
        int64_t token = i / h.query_columns;
        const double *segment = input[HONE_ATTENTION_SEGMENTS] + token * HONE_SEGMENT_COLUMNS;
        double scores[MOST_KEYS];
        const double *values[MOST_KEYS];
        int count = 0;
        for (int key = 0; key <= token; key++) {
            bool in_prefix =
                key >= segment[HONE_SEGMENT_PREFIX_BEGIN] && key < segment[HONE_SEGMENT_PREFIX_END];
            if (!in_prefix && key < segment[HONE_SEGMENT_BEGIN])
                continue;
            int64_t at = key * h.key_columns + key_column(h, i % h.query_columns);
            scores[count] = dot(input[HONE_ATTENTION_Q] + i, input[HONE_ATTENTION_K] + at, h.size);
            values[count++] = input[HONE_ATTENTION_V] + at;
        }
        attend(launch, count, scores, values, y + i);
    }
}

typedef int32_t segment_row[HONE_SEGMENT_COLUMNS];

static void check_attention(attention_case c, const segment_row *segments, size_t count) {
    int tokens = segments[count - 1][HONE_SEGMENT_END];
    test_call call = {"attention"};
    add_operands(&call, c, tokens);
    call.launch.output[HONE_ATTENTION_LOG_SUM] = call_tensor(&call, HONE_F32, tokens, c.heads, 1);
    call.launch.input[HONE_ATTENTION_SEGMENTS] =
        call_tensor(&call, HONE_I32, tokens, HONE_SEGMENT_COLUMNS, 0);
    segment_row *rows = tensor_data(call.launch.input[HONE_ATTENTION_SEGMENTS]);
    for (size_t i = 0; i < count; i++)
        for (int token = segments[i][HONE_SEGMENT_BEGIN]; token < segments[i][HONE_SEGMENT_END]; token++)
            memcpy(rows[token], segments[i], sizeof *rows);
    assert_follows(&call, attention, HONE_SLOT(HONE_ATTENTION_SEGMENTS) - 1,
                   c.type == HONE_F32 ? 1e-5 : 1.5e-2);
}

static void attention_takes_any_even_head_size(void **state) {
    (void)state;
    static const int sizes[] = {2, 16, 22, 64, 80, 96, 128, 256, LARGEST_HEAD};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        check_attention((attention_case){3, 1, sizes[i], i % 2 ? HONE_BF16 : HONE_F32},
                        &(const segment_row){0, 23}, 1);
}

static void attention_takes_one_token_and_one_long_head(void **state) {
    (void)state;
    check_attention((attention_case){2, 2, 16}, &(const segment_row){0, 1}, 1);
    check_attention((attention_case){1, 1, 16}, &(const segment_row){0, 333}, 1);
}

static void attention_keeps_to_segments_prefixes_and_windows(void **state) {
    (void)state;
    static const segment_row segments[] = {
        {0, 5},     {5, 101},         {101, 102},           {102, 131, 5, 90},
        {131, 150}, {150, 153, 0, 3}, {153, 170, 131, 140}, {170, 201, 5, 101}};
    static const attention_case cases[] = {
        {4, 2, 8},
        {3, 3, 8, HONE_F32, 40},
        {7, 1, 4, HONE_F32, 1},
        {2, 1, 32, HONE_BF16, 100, 2},
        {2, 2, 8, HONE_F32, 0, 30},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_attention(cases[i], segments, COUNT_OF(segments));
}

static void long_contexts_keep_their_gradients_in_int8(void **state) {
    (void)state;
    static const segment_row segments[] = {{0, 3}, {3, 170}, {170, 215, 3, 160}};
    static const attention_case cases[] = {
        {3, 1, 6, HONE_BF16, 0, 0, HONE_PRECISION_INT8},
        {1, 1, 70, HONE_F32, 150, 3, HONE_PRECISION_INT8},
        {1, 1, 16, HONE_F32, 0, 0, HONE_PRECISION_INT8, 32},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_attention(cases[i], segments, COUNT_OF(segments));
}

// ---- cached_attention ----

// Self-Extend as Jin et al. define it.
static void extended_positions(int group, int neighbours, int *query, int *key) {
    if (group <= 1 || *query - *key < neighbours)
        return;
    *query = *query / group + neighbours - neighbours / group;
    *key /= group;
}

static void self_extend_gives_the_published_distances(void **state) {
    (void)state;
    static const int distances[] = {6, 6, 5, 5, 4, 4, 3, 2, 1, 0};
    for (int j = 0; j < 10; j++) {
        int query = 9;
        int key = j;
        extended_positions(2, 4, &query, &key);
        assert_int_equal(query - key, distances[j]);
    }
}

static double turned_score(const hone_launch *launch, const double *table, const double *q, int i,
                           const double *k, int j) {
    int64_t size = heads_of(launch).size;
    int64_t columns = launch->input[HONE_CACHED_ATTENTION_TABLE]->shape.columns;
    bool interleaved = launch->attribute[HONE_CACHED_ATTENTION_INTERLEAVED] != 0;
    double query[LARGEST_HEAD];
    double key[LARGEST_HEAD];
    extended_positions((int)launch->attribute[HONE_CACHED_ATTENTION_GROUP],
                       (int)launch->attribute[HONE_CACHED_ATTENTION_NEIGHBOURS], &i, &j);
    formula_turn(table + i * columns, columns / 2, interleaved, memcpy(query, q, (size_t)size * sizeof *q));
    formula_turn(table + j * columns, columns / 2, interleaved, memcpy(key, k, (size_t)size * sizeof *k));
    return dot(query, key, size);
}

// One token at a time, so that no result can depend on the batch.
static void cached_attention(const hone_launch *launch, double *const input[], double *y) {
    heads h = heads_of(launch);
    for (int64_t token = 0; token < launch->output[0]->shape.rows; token++) {
        const double *place = input[HONE_CACHED_ATTENTION_PLACES] + token * HONE_PLACE_COLUMNS;
        int position = (int)place[HONE_PLACE_POSITION];
        double *keys = input[HONE_CACHED_ATTENTION_KEY_CACHE] + (int)place[HONE_PLACE_BASE] * h.key_columns;
        double *cached =
            input[HONE_CACHED_ATTENTION_VALUE_CACHE] + (int)place[HONE_PLACE_BASE] * h.key_columns;
        for (int64_t i = 0; position >= 0 && i < h.key_columns; i++) {
            keys[position * h.key_columns + i] = input[HONE_CACHED_ATTENTION_K][token * h.key_columns + i];
            cached[position * h.key_columns + i] = input[HONE_CACHED_ATTENTION_V][token * h.key_columns + i];
        }
        for (int64_t column = 0; column < h.query_columns; column += h.size) {
            double scores[MOST_KEYS];
            const double *values[MOST_KEYS];
            const double *q = input[HONE_CACHED_ATTENTION_Q] + token * h.query_columns + column;
            for (int j = 0; j <= position; j++) {
                int64_t at = j * h.key_columns + key_column(h, column);
                scores[j] =
                    turned_score(launch, input[HONE_CACHED_ATTENTION_TABLE], q, position, keys + at, j);
                values[j] = cached + at;
            }
            attend(launch, position + 1, scores, values, y + token * h.query_columns + column);
        }
    }
}

typedef struct cached_case {
    attention_case attention;
    hone_type cache;
    int pairs;
    double interleaved, group, neighbours;
} cached_case;

typedef struct token_run {
    int base, position, count;
} token_run;

// A run with no count ends the list.
static void check_cached(cached_case c, const token_run *runs) {
    enum { CACHE_ROWS = 301 };
    int tokens = 0;
    for (const token_run *run = runs; run->count; run++)
        tokens += run->count;
    test_call call = {
        "cached_attention",
        {.attribute = {[HONE_CACHED_ATTENTION_INTERLEAVED] = c.interleaved, c.group, c.neighbours}}};
    const hone_tensor **input = call.launch.input;
    add_operands(&call, c.attention, tokens);
    input[HONE_CACHED_ATTENTION_PLACES] = call_tensor(&call, HONE_I32, tokens, HONE_PLACE_COLUMNS, 0);
    input[HONE_CACHED_ATTENTION_TABLE] = call_tensor(&call, HONE_F32, CACHE_ROWS, 2 * c.pairs, 0.7);
    for (int slot = HONE_CACHED_ATTENTION_KEY_CACHE; slot <= HONE_CACHED_ATTENTION_VALUE_CACHE; slot++)
        input[slot] = call_tensor(&call, c.cache, CACHE_ROWS, heads_of(&call.launch).key_columns, 1);
    int32_t *place = tensor_data(input[HONE_CACHED_ATTENTION_PLACES]);
    for (const token_run *run = runs; run->count; run++)
        for (int i = 0; i < run->count; i++, place += HONE_PLACE_COLUMNS) {
            place[HONE_PLACE_BASE] = run->base;
            place[HONE_PLACE_POSITION] = run->position < 0 ? -1 : run->position + i;
        }
    assert_follows(&call, cached_attention, 0,
                   c.cache == HONE_F32   ? 1e-5
                   : c.cache == HONE_F16 ? 1e-3
                                         : 1.5e-2);
}

static const cached_case cached_cases[] = {
    {{4, 2, 16}, HONE_F32, 8},
    {{3, 1, 64}, HONE_F16, 32, true},
    {{2, 2, 128}, HONE_F16, 64},
    {{2, 2, 80, HONE_BF16}, HONE_Q8_0, 20},
    {{2, 1, 22, HONE_BF16}, HONE_BF16, 11, true},
    {{2, 1, 32, HONE_F32, 37, 3}, HONE_F32, 16},
    {{4, 2, 16}, HONE_F32, 8, false, 2, 4},
    {{2, 1, 32}, HONE_F32, 16, true, 3, 70},
    {{2, 1, 32, HONE_F32, 50}, HONE_Q8_0, 16, false, 4, 16},
};

static void check_each_cached(const token_run *runs) {
    for (size_t i = 0; i < COUNT_OF(cached_cases); i++)
        check_cached(cached_cases[i], runs);
}

static void cached_attention_generates_one_token(void **state) {
    (void)state;
    check_each_cached((token_run[]){{0, 0, 1}, {0}});
    check_each_cached((token_run[]){{3, 297, 1}, {0}});
}

static void cached_attention_generates_for_many_sequences(void **state) {
    (void)state;
    check_each_cached((token_run[]){{0, 40, 1}, {50, 0, 2}, {0, -1, 3}, {61, 99, 1}, {200, 17, 3}, {0}});
}

static void cached_attention_reads_prompts(void **state) {
    (void)state;
    check_each_cached((token_run[]){{0, 0, 100}, {0}});
    check_each_cached((token_run[]){{131, 120, 50}, {1, 0, 30}, {0, -1, 70}, {70, 33, 1}, {0}});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(attention_takes_any_even_head_size),
        cmocka_unit_test(attention_takes_one_token_and_one_long_head),
        cmocka_unit_test(attention_keeps_to_segments_prefixes_and_windows),
        cmocka_unit_test(long_contexts_keep_their_gradients_in_int8),
        cmocka_unit_test(self_extend_gives_the_published_distances),
        cmocka_unit_test(cached_attention_generates_one_token),
        cmocka_unit_test(cached_attention_generates_for_many_sequences),
        cmocka_unit_test(cached_attention_reads_prompts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
