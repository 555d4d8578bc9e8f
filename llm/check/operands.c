#include "operands.h"

#include "core/support/memory.h"
#include "llm/export/quantize.h"
#include "plugins/common/dequantize.h"

hone_shape operand_shape(const check_variant *variant, const check_operand *operand) {
    hone_type type = operand->role >= ROLE_INDICES ? HONE_I32 : HONE_F32;
    if (operand->role == ROLE_ACTIVATIONS)
        type = variant->activations;
    if (operand->role == ROLE_WEIGHT || operand->role == ROLE_CACHE)
        type = variant->stored;
    return (hone_shape){type, operand->rows, operand->columns};
}

static void fill_integers(const check_operand *operand, random_stream *random, int32_t *values) {
    for (int row = 0; !operand->runs && row < operand->rows; row++) {
        bool missing = operand->role == ROLE_IDS && row % 5 == 3;
        values[row] = missing ? -1 : (int32_t)(random_uniform(random) * operand->spread);
    }
    for (const operand_run *run = operand->runs; run && run->count; run++)
        for (int row = 0; row < run->count; row++, values += operand->columns) {
            memcpy(values, run->first, (size_t)operand->columns * sizeof *values);
            values[operand->columns - 1] += row * run->rise;
        }
}

static void set_scales(block_format format, float scale, uint8_t *block) {
    quantize_row(HONE_F16, &scale, block + format.scale_offset, 1);
    if (format.minimum_offset >= 0)
        quantize_row(HONE_F16, &(float){scale * -4}, block + format.minimum_offset, 1);
}

// Random bits reach every code and multiplier. The scales then bring the values to the size wanted.
static void fill_block(hone_type type, float spread, random_stream *random, uint8_t *block) {
    hone_type_info info = hone_type_describe(type);
    float values[BLOCK_MOST_GROUPS * BLOCK_RUN] = {0};
    for (int i = 0; i < info.block_bytes; i++)
        block[i] = (uint8_t)random_next(random);
    set_scales(block_describe(type), 1, block);
    dequantize_row(type, block, values, info.block_elements);
    float squares = 1;
    for (int i = 0; i < info.block_elements; i++)
        squares += values[i] * values[i] / (float)info.block_elements;
    float sign = random_next(random) & 1 ? 1 : -1;
    set_scales(block_describe(type), sign * spread / sqrtf(squares), block);
}

void *operand_make(const check_variant *variant, const check_operand *operand, random_stream random,
                   hone_error *error) {
    hone_shape shape = operand_shape(variant, operand);
    hone_type_info info = hone_type_describe(shape.type);
    uint8_t *data = allocate(hone_shape_bytes(shape), 1, error);
    if (data && shape.type == HONE_I32)
        fill_integers(operand, &random, (int32_t *)data);
    if (!data || shape.type == HONE_I32)
        return data;
    float spread = operand->spread != 0 ? operand->spread : 1;
    for (uint8_t *block = data; block < data + hone_shape_bytes(shape); block += info.block_bytes) {
        double uniform = random_uniform(&random);
        float value =
            spread * (float)(operand->role == ROLE_POSITIVE ? uniform + 0.5 : (uniform - 0.5) * 3.5);
        if (info.block_elements > 1)
            fill_block(shape.type, spread, &random, block);
        else
            quantize_row(shape.type, &value, block, 1);
    }
    return data;
}
