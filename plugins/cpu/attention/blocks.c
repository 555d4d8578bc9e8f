#include "blocks.h"

attention_shape attention_shape_of(const hone_launch *launch) {
    hone_shape q = launch->input[HONE_ATTENTION_Q]->shape;
    hone_shape k = launch->input[HONE_ATTENTION_K]->shape;
    int64_t head_size = (int64_t)launch->attribute[HONE_ATTENTION_HEAD_SIZE];
    int64_t pitch = divide_up(head_size, 4 * LANES) * 4 * LANES;
    double window = launch->attribute[HONE_ATTENTION_WINDOW];
    hone_precision arithmetic = tile_float_arithmetic(launch->precision);
    return (attention_shape){.tokens = q.rows,
                             .kv_heads = k.columns / head_size,
                             .group = q.columns / k.columns,
                             .head_size = head_size,
                             .pitch = pitch,
                             .words = pitch / word_values(arithmetic),
                             .window = window >= 1 && window < INT32_MAX ? (int64_t)window : INT32_MAX,
                             .scale = (float)launch->attribute[HONE_ATTENTION_SCALE],
                             .soft_cap = (float)launch->attribute[HONE_ATTENTION_SOFT_CAP],
                             .arithmetic = arithmetic};
}

query_block block_of(const attention_shape *shape, int64_t kv_head, int64_t index, const key_range *ranges) {
    query_block block = {kv_head, index * BLOCK, MIN(BLOCK, shape->tokens * shape->group - index * BLOCK)};
    FOR_EACH_QUERY (query, shape, &block) {
        block.begin[query.index] = ranges[query.token].begin;
        block.end[query.index] = ranges[query.token].end;
    }
    // Spare lanes follow the last query, so that they never call for a mask.
    for (int64_t i = block.count; i < BLOCK; i++) {
        block.begin[i] = block.begin[i - 1];
        block.end[i] = block.end[i - 1];
    }
    return block;
}

key_span span_before(const query_block *block, int32_t limit) {
    limit = limit / BLOCK * BLOCK;
    int32_t end = 0;
    for (int i = 0; i < BLOCK; i++) {
        int32_t last = MIN(block->end[i], limit);
        int32_t seen = block->begin[i] < last ? last : 0;
        end = MAX(end, seen);
    }
    if (!end)
        return (key_span){0};
    int32_t lowest = (end - 1) / BLOCK * BLOCK;
    int32_t begin = end;
    for (int i = 0; i < BLOCK; i++) {
        int32_t first = MAX(block->begin[i], lowest);
        int32_t seen = first < block->end[i] ? first : end;
        begin = MIN(begin, seen);
    }
    begin = begin / KEY_STEP * KEY_STEP;
    end = (int32_t)round_up((size_t)end, KEY_STEP);
    int masked = 0;
    for (int i = 0; i < BLOCK; i++)
        masked |= (block->begin[i] > begin) | (block->end[i] < end);
    return (key_span){begin, end - begin, masked};
}

// ---- Packing ----

INLINE void stage_head(int64_t head_size, int64_t pitch, cpu_rows head, float *to) {
    for (int64_t i = 0; i < pitch; i += LANES)
        vec_store(to + i, i < head_size ? rows_load(&head, 0, i, head_size - i) : (vf32){0});
}

static void stage_clear_from(const attention_shape *shape, int64_t first, float *stage) {
    memset(stage + first * shape->pitch, 0, (size_t)((BLOCK - first) * shape->pitch) * sizeof *stage);
}

void stage_queries(const attention_shape *shape, const query_block *block, cpu_rows rows, float *stage) {
    FOR_EACH_QUERY (query, shape, block) {
        cpu_rows head = rows_from(rows, query.token, query_head(shape, block, query) * shape->head_size);
        stage_head(shape->head_size, shape->pitch, head, stage + query.index * shape->pitch);
    }
    stage_clear_from(shape, block->count, stage);
}

void stage_keys(const attention_shape *shape, int64_t kv_head, int64_t first, cpu_rows rows, float *stage) {
    int64_t count = MIN(BLOCK, shape->tokens - first);
    for (int64_t key = 0; key < count; key++)
        stage_head(shape->head_size, shape->pitch, rows_from(rows, first + key, kv_head * shape->head_size),
                   stage + key * shape->pitch);
    stage_clear_from(shape, count, stage);
}

// `words` may be the stage itself.
void pack_along(const attention_shape *shape, const float *stage, uint32_t *words) {
    int64_t count = BLOCK * shape->pitch;
    if (shape->arithmetic == HONE_PRECISION_F32)
        memmove(words, stage, (size_t)count * sizeof *stage);
    else
        for (int64_t i = 0; i < count; i += LANES)
            elements_store(words, HONE_BF16, i, LANES, vec_load(stage + i));
}

void pack_across(const attention_shape *shape, const float *stage, uint32_t *words) {
    attention_shape s = *shape;
    for (int64_t row = 0; row < BLOCK; row += 2)
        for (int64_t i = 0; i < s.pitch; i += LANES)
            store_across(s.arithmetic, words + row * s.words + i, s.pitch,
                         vec_load(stage + row * s.pitch + i), vec_load(stage + (row + 1) * s.pitch + i));
}

void transpose_words(const void *from, int64_t rows, int64_t columns, void *to) {
    for (int64_t row = 0; row < rows; row += LANES)
        for (int64_t column = 0; column < columns; column += LANES) {
            vu32 square[LANES];
            UNROLLED_FOR (int i = 0; i < LANES; i++)
                square[i] = (vu32)vec_load((const uint32_t *)from + (row + i) * columns + column);
            words_transpose(square);
            UNROLLED_FOR (int i = 0; i < LANES; i++)
                vec_store((uint32_t *)to + (column + i) * rows + row, (vf32)square[i]);
        }
}

void pack_transposed(const attention_shape *shape, float *stage, uint32_t *words) {
    pack_along(shape, stage, (uint32_t *)stage);
    transpose_words(stage, BLOCK, shape->words, words);
}

void write_queries(const attention_shape *shape, const query_block *block, const float *sums, float *stage,
                   cpu_rows rows) {
    transpose_words(sums, shape->pitch, BLOCK, stage);
    FOR_EACH_QUERY (query, shape, block) {
        rows_write(rows, query.token, query_head(shape, block, query) * shape->head_size, shape->head_size,
                   stage + query.index * shape->pitch);
    }
}
