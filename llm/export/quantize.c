#include "quantize.h"

#include "fit.h"

#include <math.h>

// Each packer is the inverse of its case in blocks.h, and starts from a block of zeros.

static void pack_split_nibbles(const uint8_t *codes, uint8_t *to) {
    for (int i = 0; i < 16; i++)
        to[i] = (uint8_t)((codes[i] & 15) | codes[i + 16] << 4);
}

static void pack_five_bits(const uint8_t *codes, uint8_t *to) {
    for (int i = 0; i < BLOCK_RUN; i++)
        to[i / 8] |= (uint8_t)(codes[i] >> 4 << i % 8);
    pack_split_nibbles(codes, to + 4);
}

// Some bits of each of a run's codes, into the field at bit `shift` of 32 bytes.
static void pack_field(const uint8_t *codes, int from_bit, int mask, uint8_t *to, int shift) {
    for (int i = 0; i < BLOCK_RUN; i++)
        to[i] |= (uint8_t)((codes[i] >> from_bit & mask) << shift);
}

static void pack_six_bits(const uint8_t *multipliers, int which, uint8_t *block) {
    for (int i = 0; i < 4; i++) {
        block[4 + 4 * which + i] = (uint8_t)(multipliers[i] | multipliers[i + 4] >> 4 << 6);
        block[12 + i] |= (uint8_t)((multipliers[i + 4] & 15) << 4 * which);
    }
}

static void pack_run(hone_type type, const uint8_t *codes, int run, uint8_t *block) {
    switch (type) {
    case HONE_Q4_0:
        pack_split_nibbles(codes, block + 2);
        break;
    case HONE_Q5_0:
        pack_five_bits(codes, block + 2);
        break;
    case HONE_Q5_1:
        pack_five_bits(codes, block + 4);
        break;
    case HONE_Q4_K:
        pack_field(codes, 0, 15, block + 16 + 32 * (run / 2), 4 * (run % 2));
        break;
    case HONE_Q5_K:
        pack_field(codes, 0, 15, block + 48 + 32 * (run / 2), 4 * (run % 2));
        pack_field(codes, 4, 1, block + 16, run);
        break;
    case HONE_Q6_K:
        pack_field(codes, 0, 15, block + 64 * (run / 4) + 32 * (run % 2), 4 * (run % 4 / 2));
        pack_field(codes, 4, 3, block + 128 + 32 * (run / 4), 2 * (run % 4));
        break;
    default: // Q8_0
        for (int i = 0; i < BLOCK_RUN; i++)
            block[2 + i] = codes[i] ^ 0x80;
    }
}

static bool is_finite_half(uint16_t half) {
    return (half & 0x7c00) != 0x7c00;
}

static bool quantize_block(hone_type type, const float *values, uint8_t *block) {
    hone_type_info info = hone_type_describe(type);
    block_format format = block_describe(type);
    fitted_block fitted;
    fit_block(type, values, &fitted);
    memset(block, 0, (size_t)info.block_bytes);
    memcpy(block + format.scale_offset, &fitted.scale, sizeof fitted.scale);
    if (format.minimum_offset >= 0)
        memcpy(block + format.minimum_offset, &fitted.minimum, sizeof fitted.minimum);
    if (type == HONE_Q6_K)
        memcpy(block + 192, fitted.multipliers, sizeof fitted.multipliers);
    if (type == HONE_Q4_K || type == HONE_Q5_K) {
        pack_six_bits((const uint8_t *)fitted.multipliers, 0, block);
        pack_six_bits(fitted.minimum_multipliers, 1, block);
    }
    for (int run = 0; run < info.block_elements / BLOCK_RUN; run++)
        pack_run(type, fitted.codes + run * BLOCK_RUN, run, block);
    return is_finite_half(fitted.scale) && is_finite_half(fitted.minimum);
}

static uint16_t bfloat_from_float(float value) {
    uint32_t bits = block_u32((block_address)&value, 0);
    return (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

bool quantize_row(hone_type type, const float *values, void *data, int64_t count) {
    hone_type_info info = hone_type_describe(type);
    // Past the second, the fit's sums could overflow.
    float limit = type == HONE_F16 ? 65520 : info.block_elements > 1 ? 1e9f : 3e38f;
    int ok = true;
    for (int64_t i = 0; i < count; i++)
        ok &= fabsf(values[i]) < limit;
    uint16_t *halves = data;
    switch (type) {
    case HONE_F32:
        memcpy(data, values, (size_t)count * sizeof *values);
        break;
    case HONE_F16:
        for (int64_t i = 0; i < count; i++)
            halves[i] = half_from_float(values[i]);
        break;
    case HONE_BF16:
        for (int64_t i = 0; i < count; i++)
            halves[i] = bfloat_from_float(values[i]);
        break;
    default:
        for (int64_t i = 0; ok && i < count / info.block_elements; i++)
            ok = quantize_block(type, values + i * info.block_elements,
                                (uint8_t *)data + i * info.block_bytes);
    }
    return ok;
}
