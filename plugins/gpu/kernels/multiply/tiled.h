// The product on matrix units. Waves stand two by two over a square tile, and one below the other over a
// narrow one. The next step's operands are on their way to registers while this one's are multiplied.
#include "plugins/gpu/kernels/multiply/task.h"
#include "plugins/gpu/kernels/units.h"

#ifdef TILE_UNITS
// A second stage saves a barrier, where shared memory has room for it and for a second group.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
CONSTANT(TILED_STAGES, 2);
#else
CONSTANT(TILED_STAGES, 1);
#endif
CONSTANT(TILED_WAVES, GROUP_THREADS / TILE_LANES);
CONSTANT(TILED_MOST_DOWN, 4); // tiles of a wave
CONSTANT(TILED_MOST_ACROSS, 16 / TILED_WAVES);
CONSTANT(TILED_MOST_QUADS, UNITS_SIDE *UNITS_STEP / OCTET / GROUP_THREADS); // that a thread fetches
CONSTANT(TILED_OPERAND_QUADS, UNITS_SIDE *(UNITS_STEP / OCTET + 1));

SHARED tile_quad tiled_quads[TILED_STAGES * 2 * TILED_OPERAND_QUADS];

// What a step takes of an operand: `extent` x UNITS_STEP values, which shared memory holds as they are
// stored.
STRUCT(tiled_operand) {
    bool transposed;
    uint32_t extent, across; // the quads in a row
    uint32_t stride, first, count;
};

STRUCT(tiled_fetched) {
    quad at[TILED_MOST_QUADS];
};

DEVICE tiled_operand describe_operand(bool transposed, uint32_t extent, uint32_t stride, uint32_t first,
                                      uint32_t count) {
    tiled_operand operand = {transposed, extent, (transposed ? extent : UNITS_STEP) / OCTET,
                             stride,     first,  count};
    return operand;
}

#define EACH_FETCH(i, operand)                                                                               \
    EACH_BELOW (i, (operand).extent * UNITS_STEP / OCTET / GROUP_THREADS, TILED_MOST_QUADS)

// Eight threads store together. Where they have two rows, those are four apart, and so in different banks.
DEVICE uint32_t fetched_row(tiled_operand operand, uint32_t i) {
    uint32_t row = THREAD / operand.across;
    if (operand.across == 4u)
        row = row / 8u * 8u + row % 2u * 4u + row % 8u / 2u;
    return row + i * (GROUP_THREADS / operand.across);
}

DEVICE tiled_fetched tiled_fetch(view v, tiled_operand operand, uint32_t step, uint32_t end) {
    tiled_fetched fetched;
    EACH_FETCH (i, operand) {
        operand_place place = find_octet(operand.transposed, operand.stride, operand.first, operand.count,
                                         step, end, fetched_row(operand, i), THREAD % operand.across * OCTET);
        quad zeros = {{0u, 0u, 0u, 0u}};
        fetched.at[i] = zeros;
        if (place.inside)
            fetched.at[i] = load_u128(v, place.index * 2u);
    }
    return fetched;
}

DEVICE void tiled_put(uint32_t first, tiled_operand operand, tiled_fetched fetched) {
    EACH_FETCH (i, operand)
        tile_put(tiled_quads,
                 first + fetched_row(operand, i) * (operand.across + 1u) + THREAD % operand.across,
                 fetched.at[i]);
}

// The first quad of a tile, from its number along the operand and along the sum.
DEVICE uint32_t tiled_corner(tiled_operand operand, uint32_t tile, uint32_t part) {
    return (operand.transposed ? part : tile) * TILE * (operand.across + 1u) +
           (operand.transposed ? tile : part) * TILE / OCTET;
}

DEVICE octet staged_octet(uint32_t first) {
    quad low = tile_get(tiled_quads, first);
    quad high = tile_get(tiled_quads, first + 1u);
    octet values;
    EACH_OF_OCTET (i)
        values.at[i] = bits_float(i < 4u ? low.at[i % 4u] : high.at[i % 4u]);
    return values;
}

KERNEL void multiply_tiled(multiply_parameters p, uint32_t variant, view a, view b, view a_largest,
                           view b_largest, view addend, view c) {
    uint32_t width = tile_width(UNITS_SIDE, variant);
    uint32_t waves_down = width < UNITS_SIDE ? TILED_WAVES : 2u;
    uint32_t down = UNITS_SIDE / TILE / waves_down;
    uint32_t across = width / TILE / (TILED_WAVES / waves_down);
    uint32_t wave_row = THREAD / TILE_LANES % waves_down;
    uint32_t first_across = THREAD / TILE_LANES / waves_down * across;
    multiply_task task = find_task(p, UNITS_SIDE, width);
    tiled_operand left =
        describe_operand((variant & MULTIPLY_A_TRANSPOSED) != 0u, UNITS_SIDE, p.a_stride, task.row, p.rows);
    tiled_operand right =
        describe_operand((variant & MULTIPLY_B_TRANSPOSED) != 0u, width, p.b_stride, task.column, p.columns);

    // Strip i of the tile is a row of tiles from each wave down.
    tile_sums sums[TILED_MOST_DOWN][TILED_MOST_ACROSS];
    EACH_BELOW (i, down, TILED_MOST_DOWN) {
        EACH_BELOW (j, across, TILED_MOST_ACROSS)
            sums[i][j] = tile_zero();
    }
    uint32_t stage = 0u;
    for (uint32_t step = task.begin; step < task.end + UNITS_STEP; step += UNITS_STEP) {
        tiled_fetched next_left = tiled_fetch(a, left, step, task.end);
        tiled_fetched next_right = tiled_fetch(b, right, step, task.end);
#ifdef __CUDA_ARCH__ // elsewhere it costs registers, or many seconds of the driver's compiler
        UNROLL
#endif
        for (uint32_t part = 0u; step > task.begin && part < UNITS_STEP / TILE; part++) {
            tile_left lefts[TILED_MOST_DOWN];
            EACH_BELOW (i, down, TILED_MOST_DOWN)
                TILE_LOAD_LEFT(lefts[i], tiled_quads,
                               stage + tiled_corner(left, i * waves_down + wave_row, part), left.across + 1u,
                               left.transposed);
            EACH_BELOW (j, across, TILED_MOST_ACROSS) {
                tile_right one;
                TILE_LOAD_RIGHT(one, tiled_quads,
                                stage + TILED_OPERAND_QUADS + tiled_corner(right, first_across + j, part),
                                right.across + 1u, right.transposed);
                EACH_BELOW (i, down, TILED_MOST_DOWN)
                    sums[i][j] = tile_multiply(sums[i][j], lefts[i], one);
            }
        }
        if (TILED_STAGES == 1u)
            barrier();
        stage = (TILED_STAGES - 1u) * 2u * TILED_OPERAND_QUADS - stage;
        tiled_put(stage, left, next_left);
        tiled_put(stage + TILED_OPERAND_QUADS, right, next_right);
        barrier();
    }

    // Through shared memory, so that each thread stores whole octets.
    float factor = p.scale * range_unit(a_largest) * range_unit(b_largest);
    uint32_t pitch = width / 4u + 1u;
    for (uint32_t strip = 0u; strip < down; strip++) {
        EACH_BELOW (i, down, TILED_MOST_DOWN) {
            EACH_BELOW (j, i == strip ? across : 0u, TILED_MOST_ACROSS)
                TILE_STORE(sums[i][j], tiled_quads, wave_row * TILE * pitch + (first_across + j) * 4u, pitch);
        }
        barrier();
        for (uint32_t place = THREAD * OCTET; place < waves_down * TILE * width;
             place += GROUP_THREADS * OCTET)
            store_product(p, task, addend, c, strip * waves_down * TILE + place / width, place % width,
                          staged_octet(place / width * pitch + place % width / 4u), factor);
        barrier();
    }
}
#endif
