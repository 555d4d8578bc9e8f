// Products with few rows, as in generation. They are bound by reading the weight, so each of its rows
// is unpacked straight into dot products: in int8 the blocks' own codes meet bytes of the left operand.
#include "matrix.h"

enum { VECTOR_VALUES = 4 * LANES, ROWS_AT_ONCE = 4, TASK_BYTES = 1 << 20, FETCH_AHEAD_BYTES = 8192 };

// VECTOR_VALUES of a left row. Each lane has four neighbours as bytes, and a scale of its own, which
// costs nothing here and leaves no outlier more than three others to spoil.
typedef struct dot_vector {
    vu32 words;
    vf32 scales;
    vf32 sums; // of the four values, as rounded
} dot_vector;

// Rows are padded with zeros to this length, as floats in left->words and as dot_vectors in left->few.
static int64_t padded_depth(const matrix_left *left) {
    return (int64_t)round_up(left->depth, MAX(4 * LANES, BLOCK_RUN));
}

static dot_vector dot_vector_of(const float *values) {
    vf32 v[4];
    UNROLLED_FOR (int i = 0; i < 4; i++)
        v[i] = vec_load(values + i * LANES);
    UNROLLED_FOR (int round = 0; round < 2; round++) {
        vf32 odd = VEC_MIX(v[0], v[1], ODD_LANES);
        v[0] = VEC_MIX(v[0], v[1], EVEN_LANES);
        v[1] = VEC_MIX(v[2], v[3], EVEN_LANES);
        v[3] = VEC_MIX(v[2], v[3], ODD_LANES);
        v[2] = odd;
    }
    vf32 peak = vec_peak(vec_peak(vec_peak(vec_abs(v[0]), v[1]), v[2]), v[3]);
    vu32 words = words_from_floats(v, peak_inverse(peak)) ^ 0x80808080;
    vf32 scales = peak * (1.0F / BYTE_LIMIT);
    vi32 sums = (vi32)bytes_multiply_add((vf32){0}, words, (vu32){0} + 0x01010101);
    return (dot_vector){words, scales, scales * vec_from_integers(sums)};
}

void dot_pack(matrix_work *work, cpu_rows source, float factor, matrix_left *left) {
    int64_t depth = padded_depth(left);
    float *values = matrix_take(work, (size_t)(left->rows * depth) * sizeof *values);
    left->words = (uint32_t *)values;
    left->few = matrix_take(work, (size_t)(left->rows * depth / VECTOR_VALUES) * sizeof *left->few);
    if (work->planning)
        return;
    for (int64_t row = 0; row < left->rows; row++)
        for (int64_t i = 0; i < depth; i += LANES)
            vec_store(values + row * depth + i,
                      i < left->depth ? rows_load(&source, row, i, left->depth - i) * factor : (vf32){0});
    if (TILE_HAS_INT8 && left->arithmetic == HONE_PRECISION_INT8)
        for (int64_t i = 0; i < left->rows * depth / VECTOR_VALUES; i++)
            left->few[i] = dot_vector_of(values + i * VECTOR_VALUES);
}

// Some rows of the left and some of the right. Their dot products are added, still spread over lanes,
// to sums[left row][right row].
typedef struct dot_block {
    const cpu_rows *right;
    int64_t first, count; // the right's rows
    const float *values;
    const dot_vector *vectors;
    int64_t depth; // padded
    vf32 (*sums)[LANES];
    bool adds; // to the sums, in place of setting them
    // Decoded rows ask for those that follow a little at each step, as large bursts are partly lost.
    const char *ahead;
    int64_t pace;
} dot_block;

INLINE void fetch_ahead(const void *place, int bytes) {
    UNROLLED_FOR (int i = 0; i < bytes; i += CACHE_LINE)
        __builtin_prefetch((const char *)place + FETCH_AHEAD_BYTES + i, 0, 2);
}

// The codes of one vector. It is two runs, one, or the half that `part` says.
INLINE vu32 vector_codes(hone_type type, block_address block, int run, block_address next, int next_run,
                         int part) {
#if LANES == 16
    (void)part;
    return (vu32)_mm512_inserti64x4(
        _mm512_castsi256_si512((__m256i)block_codes(type, block, run, BLOCK_LANES(0))),
        (__m256i)block_codes(type, next, next_run, BLOCK_LANES(0)), 1);
#else
    (void)next;
    (void)next_run;
    uint8_t codes[BLOCK_RUN];
    block_run_codes(type, block, run, codes);
    return (vu32)vec_load(codes + part * VECTOR_VALUES);
#endif
}

// Adds (scales * codes + offsets) . left, for each row.
INLINE void add_codes(hone_type type, int rows, vu32 codes, vf32 scales, vf32 offsets, const dot_vector *left,
                      int64_t stride, vf32 sums[][2]) {
    // Codes that are too large for the multiplier are signed bytes plus 128.
    bool is_signed = (TILE_PAIRS_SATURATE || !TILE_BYTE_ZERO) && block_describe(type).largest_code > 127;
    UNROLLED_FOR (int row = 0; row < rows; row++, left += stride) {
        vf32 products = is_signed ? signed_bytes_multiply(left->words, codes ^ 0x80808080)
                                  : bytes_multiply_add((vf32){0}, left->words, codes);
        sums[row][0] = vec_fma(vec_from_integers((vi32)products) * left->scales, scales, sums[row][0]);
        if (!is_signed)
            sums[row][1] = vec_fma(offsets, left->sums, sums[row][1]);
    }
}

INLINE void add_long_blocks(hone_type type, int rows, block_address block, const dot_block *job,
                            vf32 sums[][2]) {
    int group = block_describe(type).group;
    hone_type_info info = hone_type_describe(type);
    int64_t stride = job->depth / VECTOR_VALUES;
    for (const dot_vector *left = job->vectors; left < job->vectors + stride; block += info.block_bytes) {
        fetch_ahead(block, info.block_bytes);
        group_factors factors;
        UNROLLED_FOR (int first = 0; first < DECODE_SPAN; first += VECTOR_VALUES, left++) {
            int run = first / BLOCK_RUN;
            if (first % (group * LANES) == 0)
                factors = group_factors_of(type, block, first / group, MIN(LANES, DECODE_SPAN / group));
            vi32 groups = (first + 4 * vec_lane_numbers()) / group % LANES;
            add_codes(
                type, rows, vector_codes(type, block, run, block, run + 1, first % BLOCK_RUN / VECTOR_VALUES),
                vec_pick(factors.scales, groups), vec_pick(factors.offsets, groups), left, stride, sums);
        }
    }
}

// Each lane's half-precision number, from `block` in the first eight and from `next` in any others.
INLINE vf32 lane_halves(block_address block, block_address next, int offset) {
#if LANES == 16
    return vec_from_f16((vu16)_mm256_blend_epi32(_mm256_set1_epi16((short)block_u16(block, offset)),
                                                 _mm256_set1_epi16((short)block_u16(next, offset)), 0xf0));
#else
    (void)next;
    return vec_splat_half(block, offset);
#endif
}

INLINE void add_short_blocks(hone_type type, int rows, block_address block, const dot_block *job,
                             vf32 sums[][2]) {
    enum { RUNS = (VECTOR_VALUES + BLOCK_RUN - 1) / BLOCK_RUN, PARTS = RUNS * BLOCK_RUN / VECTOR_VALUES };
    block_format format = block_describe(type);
    int bytes = hone_type_describe(type).block_bytes;
    int64_t stride = job->depth / VECTOR_VALUES;
    const dot_vector *left = job->vectors;
    for (int64_t runs = job->right->columns / BLOCK_RUN; runs > 0; runs -= RUNS, block += RUNS * bytes) {
        fetch_ahead(block, RUNS * bytes);
        // An odd last block stands in for the one after it, whose left values are zeros.
        block_address next = RUNS > 1 && runs > 1 ? block + bytes : block;
        vf32 scales = lane_halves(block, next, format.scale_offset);
        vf32 offsets = format.minimum_offset < 0 ? scales * (float)-format.zero
                                                 : lane_halves(block, next, format.minimum_offset);
        UNROLLED_FOR (int part = 0; part < PARTS; part++)
            add_codes(type, rows, vector_codes(type, block, 0, next, 0, part), scales, offsets, left++,
                      stride, sums);
    }
}

INLINE void add_floats(hone_type type, int rows, const void *elements, const dot_block *job, vf32 sums[][2]) {
    const float *values = job->values;
    int64_t count = job->right->columns;
    int64_t i = 0;
    for (; i + 2 * LANES <= count; i += 2 * LANES) {
        fetch_ahead((const char *)elements + column_bytes(type, i), (int)column_bytes(type, 2 * LANES));
        UNROLLED_FOR (int side = 0; side < 2; side++) {
            vf32 right = elements_load(elements, type, i + side * LANES, LANES);
            UNROLLED_FOR (int row = 0; row < rows; row++)
                sums[row][side] =
                    vec_fma(right, vec_load(values + row * job->depth + i + side * LANES), sums[row][side]);
        }
    }
    for (; i < count; i += LANES)
        UNROLLED_FOR (int row = 0; row < rows; row++)
            sums[row][0] = vec_fma(elements_load(elements, type, i, count - i),
                                   vec_load(values + row * job->depth + i), sums[row][0]);
}

INLINE void add_rows(hone_type type, int rows, const dot_block *job) {
    for (int64_t i = 0; i < job->count; i++) {
        vf32 sums[ROWS_AT_ONCE][2];
        UNROLLED_FOR (int row = 0; row < rows; row++)
            sums[row][0] = sums[row][1] = (vf32){0};
        const void *data = rows_at(job->right, job->first + i);
        int block_elements = hone_type_describe(type).block_elements;
        if (block_elements == 1) {
            add_floats(type, rows, data, job, sums);
        } else if (block_elements == BLOCK_RUN) {
            add_short_blocks(type, rows, data, job, sums);
        } else {
            add_long_blocks(type, rows, data, job, sums);
        }
        UNROLLED_FOR (int row = 0; row < rows; row++)
            job->sums[row][i] = sums[row][0] + sums[row][1] + (job->adds ? job->sums[row][i] : (vf32){0});
    }
}

#define ADD_CASE(name, ...)                                                                                  \
    case HONE_##name:                                                                                        \
        add_rows(HONE_##name, rows, &job);                                                                   \
        break;

INLINE void add_typed_rows(hone_type type, int rows, dot_block job) {
    switch (type) {
#if TILE_HAS_INT8
        BLOCK_FORMATS(ADD_CASE)
#endif
        ADD_CASE(F32, )
        ADD_CASE(F16, )
        ADD_CASE(BF16, )
    default:
        break;
    }
}

// Adds `rows` of the left, from `row` on, times TILE_VECTORS decoded rows, which are DECODE_SPAN apart.
INLINE void add_decoded_tile(int rows, dot_block *job, int row, const float *stage, int first, int count) {
    const float *values = job->values + row * job->depth;
    vf32 sums[ROWS_AT_ONCE][TILE_VECTORS];
    UNROLLED_FOR (int i = 0; i < rows; i++)
        UNROLLED_FOR (int j = 0; j < TILE_VECTORS; j++)
            sums[i][j] = job->adds ? job->sums[row + i][first + j] : (vf32){0};
    for (int step = 0; step < count; step += LANES, job->ahead += job->pace) {
        fetch_line(job->ahead, false);
        UNROLLED_FOR (int i = 0; i < rows; i++)
            UNROLLED_FOR (int j = 0; j < TILE_VECTORS; j++)
                sums[i][j] = vec_fma(vec_load(values + i * job->depth + step),
                                     vec_load(stage + (first + j) * DECODE_SPAN + step), sums[i][j]);
    }
    UNROLLED_FOR (int i = 0; i < rows; i++)
        UNROLLED_FOR (int j = 0; j < TILE_VECTORS; j++)
            job->sums[row + i][first + j] = sums[i][j];
}

// In f32, with each piece of the right decoded once for all the left's rows.
static void add_decoded(int rows, dot_block job) {
    float stage[LANES * DECODE_SPAN] __attribute__((aligned(CACHE_LINE)));
    int64_t steps = divide_up(job.right->columns, LANES) * (rows / ROWS_AT_ONCE + rows % ROWS_AT_ONCE);
    job.ahead = rows_at(job.right, job.first + job.count);
    job.pace = divide_up(TILE_VECTORS * (int64_t)job.right->stride, steps);
    for (int64_t column = 0; column < job.right->columns; column += DECODE_SPAN) {
        int count = (int)round_up(MIN(DECODE_SPAN, job.right->columns - column), LANES);
        decode_area(job.right, (matrix_area){job.first, column, LANES, count}, stage, DECODE_SPAN);
        for (int first = 0; first < LANES; first += TILE_VECTORS) {
            int row = 0;
            for (; row + ROWS_AT_ONCE <= rows; row += ROWS_AT_ONCE)
                add_decoded_tile(ROWS_AT_ONCE, &job, row, stage, first, count);
            for (; row < rows; row++)
                add_decoded_tile(1, &job, row, stage, first, count);
        }
        job.values += DECODE_SPAN;
        job.adds = true;
    }
}

static void add_term(const matrix_term *term, dot_block job) {
    hone_type type = term->right.type;
    int rows = (int)term->left.rows;
    job.right = &term->right;
    job.depth = padded_depth(&term->left);
    job.values = (const float *)term->left.words;
    job.vectors = term->left.few;
    if (block_describe(type).group ? term->left.arithmetic != HONE_PRECISION_INT8 : rows > ROWS_AT_ONCE) {
        add_decoded(rows, job);
        return;
    }
    for (int group = ROWS_AT_ONCE; rows > 0; rows -= group) {
        while (group > rows)
            group /= 2;
        if (group == 1)
            add_typed_rows(type, 1, job);
        else if (group == 2)
            add_typed_rows(type, 2, job);
        else
            add_typed_rows(type, ROWS_AT_ONCE, job);
        job.values += group * job.depth;
        job.vectors += group * job.depth / VECTOR_VALUES;
        job.sums += group;
    }
}

// Computes up to LANES columns of the result.
static void multiply_columns(const matrix_product *product, int64_t column) {
    int64_t count = MIN(LANES, product->out.columns - column);
    vf32 sums[FEW_ROWS][LANES];
    if (count < LANES)
        memset(sums, 0, sizeof sums);
    for (int term = 0; term < product->term_count; term++)
        add_term(&product->terms[term], (dot_block){.first = column, count, .sums = sums, term > 0});
    for (int row = 0; row < product->out.rows; row++)
        product_store(&product->out, &product->addend, row, column, count,
                      lane_sums(sums[row]) + product_bias(product, column, count));
}

typedef struct dot_job {
    const matrix_product *product;
    int64_t task_columns;
} dot_job;

static void dot_task(const void *shared, int64_t task, int thread) {
    (void)thread;
    const dot_job *job = shared;
    int64_t end = MIN((task + 1) * job->task_columns, job->product->out.columns);
    for (int64_t column = task * job->task_columns; column < end; column += LANES)
        multiply_columns(job->product, column);
}

// Tasks are long, because each starts with nothing fetched ahead, and as many for each thread.
void dot_multiply(const matrix_work *work, const matrix_product *product) {
    int64_t columns = product->out.columns;
    int64_t bytes = columns * (int64_t)product->terms[product->term_count - 1].right.stride;
    int64_t tasks = (int64_t)round_up(divide_up(bytes, TASK_BYTES), pool_threads(work->pool));
    dot_job job = {product, (int64_t)round_up(divide_up(columns, tasks), LANES)};
    pool_run(work->pool, divide_up(columns, job.task_columns), dot_task, &job);
}
