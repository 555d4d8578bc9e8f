// A group's values are to lie near scale * level + minimum, for whole levels in a range. Each trial rounds
// the values to some grid, and solves for the scale and minimum that suit those levels best. Errors count
// for more on larger values, which matter more to a model.
#include "fit.h"

#include "core/support/memory.h"

#include <math.h>

enum { LANES = 4, REFINEMENTS = 3 };

typedef struct grid {
    float scale, minimum;
} grid;

typedef struct group {
    const float *values;
    int count;
    float lowest, highest; // levels
    float least, most;     // values
    float weights[BLOCK_RUN];
    float weight_sum, value_sum; // the second is weighted, as are all sums here
} group;

typedef struct level_sums {
    float level, square, product; // of level, level^2, and level * value
} level_sums;

static void start_group(group *own, const float *values, block_format format) {
    *own = (group){values,  format.group, (float)-format.zero, (float)(format.largest_code - format.zero),
                   *values, *values};
    float squares = 0;
    for (int i = 0; i < own->count; i++) {
        own->least = MIN(own->least, values[i]);
        own->most = MAX(own->most, values[i]);
        squares += values[i] * values[i];
    }
    float floor_weight = 2 * sqrtf(squares / (float)own->count);
    for (int i = 0; i < own->count; i++) {
        own->weights[i] = floor_weight + fabsf(values[i]);
        own->weight_sum += own->weights[i];
        own->value_sum += own->weights[i] * values[i];
    }
}

static void round_levels(const group *own, grid to, float *restrict levels) {
    // Adding this leaves a float no bits for a fraction. Unlike rintf, it vectorises everywhere.
    const float rounder = 0x1.8p23f, lowest = own->lowest + rounder, highest = own->highest + rounder;
    float inverse = fabsf(to.scale) > 1e-30f ? 1 / to.scale : 0;
    for (int i = 0; i < own->count; i++) {
        float level = (own->values[i] - to.minimum) * inverse + rounder;
        level = MAX(level, lowest);
        levels[i] = MIN(level, highest);
    }
    for (int i = 0; i < own->count; i++)
        levels[i] -= rounder;
}

static level_sums sum_levels(const group *own, grid to) {
    typedef float lanes __attribute__((vector_size(LANES * sizeof(float)), aligned(sizeof(float))));
    float levels[BLOCK_RUN];
    round_levels(own, to, levels);
    lanes level = {0}, square = {0}, product = {0};
    for (int i = 0; i < own->count; i += LANES) {
        lanes weighted = *(const lanes *)&own->weights[i] * *(const lanes *)&levels[i];
        level += weighted;
        square += weighted * *(const lanes *)&levels[i];
        product += weighted * *(const lanes *)&own->values[i];
    }
    level_sums sums = {0};
    for (int lane = 0; lane < LANES; lane++)
        sums =
            (level_sums){sums.level + level[lane], sums.square + square[lane], sums.product + product[lane]};
    return sums;
}

// The squared error, less the part that no choice changes.
static float error_of(const group *own, level_sums sums, grid at) {
    return at.scale * (at.scale * sums.square + 2 * (at.minimum * sums.level - sums.product)) +
           at.minimum * (at.minimum * own->weight_sum - 2 * own->value_sum);
}

// Least squares, with the minimum held to `ceiling` at most. A format with no minimum has `free_minimum`
// false.
static grid solve(const group *own, level_sums sums, bool free_minimum, float ceiling) {
    float determinant = own->weight_sum * sums.square - sums.level * sums.level;
    if (free_minimum && determinant > 1e-3f * own->weight_sum * sums.square) {
        grid best = {(own->weight_sum * sums.product - sums.level * own->value_sum) / determinant,
                     (sums.square * own->value_sum - sums.level * sums.product) / determinant};
        if (best.minimum <= ceiling)
            return best;
    }
    return (grid){sums.square > 0 ? sums.product / sums.square : 0, 0};
}

// The grid that ends `overshoot` levels short of the extreme value, or past it if that is negative.
static grid spanning(const group *own, float overshoot, float ceiling) {
    if (own->lowest < 0) // the longer side of the range goes to the value of largest size
        return (grid){(-own->least > own->most ? own->least : own->most) / (own->lowest - overshoot), 0};
    float least = MIN(own->least, ceiling);
    return (grid){(own->most - least) / (own->highest + overshoot), least};
}

static grid search(const group *own, float ceiling) {
    static const float overshoots[] = {0, 0.2f, -0.2f, 0.4f, -0.4f, 0.6f, -0.6f, 0.8f, -0.8f, 1, -1, -1.3f};
    grid best = spanning(own, 0, ceiling);
    float least_error = error_of(own, sum_levels(own, best), best);
    // The last trials start from the best so far.
    for (size_t trial = 0; trial < COUNT_OF(overshoots) + REFINEMENTS; trial++) {
        level_sums sums =
            sum_levels(own, trial < COUNT_OF(overshoots) ? spanning(own, overshoots[trial], ceiling) : best);
        grid solved = solve(own, sums, own->lowest == 0, ceiling);
        float error = error_of(own, sums, solved);
        if (error < least_error) {
            least_error = error;
            best = solved;
        }
    }
    return best;
}

static void store_codes(const group *own, grid at, uint8_t *codes) {
    float levels[BLOCK_RUN];
    round_levels(own, at, levels);
    for (int i = 0; i < own->count; i++)
        codes[i] = (uint8_t)(levels[i] - own->lowest);
}

static grid store_grid(fitted_block *block, grid wanted) {
    block->scale = half_from_float(wanted.scale);
    block->minimum = half_from_float(wanted.minimum);
    return (grid){float_from_half(block->scale), float_from_half(block->minimum)};
}

// The whole number next below value / unit, or above it, within a range.
static float neighbour(float value, float unit, int above, float lowest, float highest) {
    float multiplier = unit != 0 ? floorf(value / unit) + (float)above : 0;
    return multiplier > lowest ? MIN(multiplier, highest) : lowest;
}

// Of the grids around the wanted one that the block's units can express, takes the best.
static void fit_multipliers(const group *own, grid wanted, grid unit, fitted_block *block, int index) {
    bool symmetric = own->lowest < 0;
    grid best = {0};
    float least_error = 0;
    for (int corner = 0; corner < (symmetric ? 2 : 4); corner++) {
        float multiplier =
            neighbour(wanted.scale, unit.scale, corner & 1, symmetric ? -128 : 0, symmetric ? 127 : 63);
        float subtracted = neighbour(-wanted.minimum, unit.minimum, corner >> 1, 0, 63);
        grid at = {unit.scale * multiplier, -unit.minimum * subtracted};
        float error = error_of(own, sum_levels(own, at), at);
        if (corner == 0 || error < least_error) {
            least_error = error;
            best = at;
            block->multipliers[index] = (int8_t)multiplier;
            block->minimum_multipliers[index] = (uint8_t)subtracted;
        }
    }
    store_codes(own, best, block->codes + index * own->count);
}

static void fit_groups(block_format format, const float *values, fitted_block *block) {
    group groups[BLOCK_MOST_GROUPS];
    grid wanted[BLOCK_MOST_GROUPS], largest = {0};
    int count = (int)sizeof block->codes / format.group;
    for (int i = 0; i < count; i++) {
        start_group(&groups[i], values + i * format.group, format);
        wanted[i] = search(&groups[i], 0);
        largest.scale = fabsf(wanted[i].scale) > fabsf(largest.scale) ? wanted[i].scale : largest.scale;
        largest.minimum = MAX(largest.minimum, -wanted[i].minimum);
    }
    grid unit =
        store_grid(block, (grid){largest.scale / (format.zero ? -128.0f : 63.0f), largest.minimum / 63});
    for (int i = 0; i < count; i++)
        fit_multipliers(&groups[i], wanted[i], unit, block, i);
}

void fit_block(hone_type type, const float *values, fitted_block *block) {
    block_format format = block_describe(type);
    if (!format.group)
        return;
    if (hone_type_describe(type).block_elements > format.group) {
        fit_groups(format, values, block);
        return;
    }
    group own;
    start_group(&own, values, format);
    if (type == HONE_Q8_0) { // too fine to gain from a search; and some kernels cannot negate -128
        own.lowest = -own.highest;
        grid at = store_grid(block, (grid){MAX(own.most, -own.least) / own.highest, 0});
        store_codes(&own, at, block->codes);
        for (int i = 0; i < own.count; i++)
            block->codes[i]++;
    } else {
        store_codes(&own, store_grid(block, search(&own, INFINITY)), block->codes);
    }
}
