// units.h on GL_KHR_cooperative_matrix, with f16 operands. The dialect gives the driver's sizes as
// COOPERATIVE_M, _N and _K, each 8 or 16, and runs full subgroups of M N / 8 threads. A wave is as many
// subgroups as make 32 threads, and each of them has one M x N part of the sums.
#ifndef HONE_KERNELS_UNITS_COOPERATIVE_H
#define HONE_KERNELS_UNITS_COOPERATIVE_H

#define TILE_UNITS
#define TILE_TYPE HONE_F16
CONSTANT(TILE_LANES, 32);
CONSTANT(TILE_VALUES, 8);
CONSTANT(TILE_ROWS, 1);
CONSTANT(TILE_FIRST_MATE, 1);
CONSTANT(TILE_LAST_MATE, 1);

#define tile_quad uvec4
#define tile_sums coopmat<float, gl_ScopeSubgroup, COOPERATIVE_M, COOPERATIVE_N, gl_MatrixUseAccumulator>

// `later` is the second half of the sum, where K is 8.
STRUCT(tile_left) {
    coopmat<float16_t, gl_ScopeSubgroup, COOPERATIVE_M, COOPERATIVE_K, gl_MatrixUseA> sooner, later;
};

STRUCT(tile_right) {
    coopmat<float16_t, gl_ScopeSubgroup, COOPERATIVE_K, COOPERATIVE_N, gl_MatrixUseB> sooner, later;
};

STRUCT(tile_values) {
    float at[TILE_VALUES];
};

SHARED uvec4 tile_stage[GROUP_THREADS * 2];

#define TILE_PART (THREAD % 32u / (COOPERATIVE_M * COOPERATIVE_N / 8u))
#define TILE_PART_ROW (TILE_PART / (16u / COOPERATIVE_N) * COOPERATIVE_M)
#define TILE_PART_COLUMN (TILE_PART % (16u / COOPERATIVE_N) * COOPERATIVE_N)
#define TILE_STAGED_WAVE (THREAD / 32u * 64u)
#define TILE_STAGED_PART (TILE_STAGED_WAVE + TILE_PART_ROW * 4u + TILE_PART_COLUMN / 4u)
#define TILE_BY_ROWS gl_CooperativeMatrixLayoutRowMajor
#define TILE_BY_COLUMNS gl_CooperativeMatrixLayoutColumnMajor

#define TILE_LOAD_HALVES(to, array, first, step, stride, order)                                              \
    {                                                                                                        \
        coopMatLoad(to.sooner, array, first, stride, order);                                                 \
        if (COOPERATIVE_K < 16u)                                                                             \
            coopMatLoad(to.later, array, (first) + (step), stride, order);                                   \
    }
#define TILE_LOAD(to, array, first, stride, transposed, part, along, down)                                   \
    do {                                                                                                     \
        if (transposed)                                                                                      \
            TILE_LOAD_HALVES(to, array, (first) + (part) / 8u, 8u * (stride), stride, down)                  \
        else                                                                                                 \
            TILE_LOAD_HALVES(to, array, (first) + (part) * (stride), 1u, stride, along)                      \
    } while (false)
#define TILE_LOAD_LEFT(to, array, first, stride, transposed)                                                 \
    TILE_LOAD(to, array, first, stride, transposed, TILE_PART_ROW, TILE_BY_ROWS, TILE_BY_COLUMNS)
#define TILE_LOAD_RIGHT(to, array, first, stride, transposed)                                                \
    TILE_LOAD(to, array, first, stride, transposed, TILE_PART_COLUMN, TILE_BY_COLUMNS, TILE_BY_ROWS)

#define TILE_STORE(sums, array, first, stride)                                                               \
    coopMatStore(sums, array, (first) + TILE_PART_ROW * (stride) + TILE_PART_COLUMN / 4u, stride,            \
                 TILE_BY_ROWS)

#define tile_get(array, index) tile_words(array[index])
#define tile_put(array, index, words) array[index] = tile_vector(words)
#define TILE_FETCH(array, index, v, byte) tile_put(array, index, load_u128(v, byte))
#define tile_fetches_wait()
#define tile_pair(low, high) packFloat2x16(f16vec2(low, high))
#define tile_zero() tile_sums(0.0f)
#define tile_times(sums, factors) ((sums) * (factors))
#define tile_row_slot(i) 0u
#define tile_row(i) (THREAD % 32u / 2u)
#define tile_column(i) (THREAD % 2u * 8u + (i))

DEVICE uvec4 tile_vector(quad words) {
    return uvec4(words.at[0], words.at[1], words.at[2], words.at[3]);
}

DEVICE quad tile_words(uvec4 vector) {
    return quad(uint[4](vector.x, vector.y, vector.z, vector.w));
}

DEVICE void tile_wave_barrier() {
    if (COOPERATIVE_M * COOPERATIVE_N == 256u)
        subgroupBarrier();
    else
        barrier();
}

DEVICE tile_sums tile_multiply(tile_sums sums, tile_left left, tile_right right) {
    sums = coopMatMulAdd(left.sooner, right.sooner, sums);
    if (COOPERATIVE_K < 16u)
        sums = coopMatMulAdd(left.later, right.later, sums);
    return sums;
}

DEVICE tile_values tile_open(tile_sums sums) {
    tile_wave_barrier();
    TILE_STORE(sums, tile_stage, TILE_STAGED_WAVE, 4u);
    tile_wave_barrier();
    tile_values values;
    EACH_TILE_VALUE (i)
        values.at[i] = bits_float(tile_stage[THREAD * 2u + i / 4u][i % 4u]);
    return values;
}

DEVICE tile_sums tile_close(tile_values values) {
    tile_wave_barrier();
    EACH_TILE_VALUE (i)
        tile_stage[THREAD * 2u + i / 4u][i % 4u] = float_bits(values.at[i]);
    tile_wave_barrier();
    tile_sums sums;
    coopMatLoad(sums, tile_stage, TILE_STAGED_PART, 4u, TILE_BY_ROWS);
    return sums;
}

DEVICE tile_left tile_as_left(tile_values values) {
    tile_wave_barrier();
    UNROLL
    for (uint32_t i = 0u; i < 4u; i++) {
        tile_stage[TILE_STAGED_WAVE + THREAD % 32u][i] = tile_pair(values.at[2u * i], values.at[2u * i + 1u]);
    }
    tile_wave_barrier();
    tile_left left;
    TILE_LOAD_LEFT(left, tile_stage, TILE_STAGED_WAVE, 2u, false);
    return left;
}

#endif
