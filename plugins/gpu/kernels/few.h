// y = scale * x weight^T + addend for a few tokens and up to three weights of one variant. Reading the
// weights is all that it should cost.
//
// A group has one token and some rows of one weight; other tokens' groups find those in the cache. A thread
// holds a run of x in registers, and takes it past the same run of `team_rows` rows. A team covers whole
// rows.
#include "plugins/gpu/kernels/interface.h"

CONSTANT(BLOCK_RUN_VALUES, 32); // a run of a quantised weight; that of another is an octet
CONSTANT(FEWEST_TEAM_ROWS, 4);
CONSTANT(MOST_TEAM_ROWS, 16);

STRUCT(few_part) {
    uint32_t rows, columns;
    uint32_t x_first, y_stride, addend_stride; // in values; x is dense
    float scale;
};

STRUCT(few_parameters) {
    uint32_t tokens, team, team_rows; // the last two are powers of two, and team_rows is the smaller
    few_part part[3];
};

#ifdef DEVICE
#include "plugins/gpu/kernels/few/run.h"
#include "plugins/gpu/kernels/reduce.h"

SHARED float few_sums[MOST_TEAM_ROWS * GROUP_THREADS];

DEVICE uint32_t rows_of_group(few_parameters p) {
    return p.team_rows * (GROUP_THREADS / p.team);
}

// Leaves each row's terms side by side in few_sums, one from each thread of its team.
DEVICE void sum_runs(few_parameters p, few_part part, uint32_t variant, bool integers, view x, view weight,
                     uint32_t first_row) {
    uint32_t run = variant == HONE_F32 ? OCTET : BLOCK_RUN_VALUES;
    uint32_t teams = GROUP_THREADS / p.team;
    // The rows of a batch have no branch between them, so all their loads are under way together.
    uint32_t batch = integers ? FEWEST_TEAM_ROWS : FEWEST_TEAM_ROWS / 2u;
    for (uint32_t i = 0u; i < p.team_rows; i++)
        few_sums[i * GROUP_THREADS + THREAD] = 0.0f;
    for (uint32_t column = THREAD % p.team * run; column < part.columns; column += p.team * run) {
        held_run held =
            hold_run(variant, integers, x, part.x_first + GROUP % p.tokens * part.columns + column,
                     part.columns - column);
        for (uint32_t i = 0u; i < p.team_rows; i += batch) {
            float products[FEWEST_TEAM_ROWS];
            EACH_BELOW (j, batch, FEWEST_TEAM_ROWS) {
                uint32_t row = smaller(first_row + (i + j) * teams + THREAD / p.team, part.rows - 1u);
                products[j] = run_product(variant, integers, held, weight, row, part.columns, column);
            }
            EACH_BELOW (j, batch, FEWEST_TEAM_ROWS)
                few_sums[(i + j) * GROUP_THREADS + THREAD] += products[j];
        }
    }
}

DEVICE void project_rows(few_parameters p, few_part part, uint32_t variant, bool integers, view x,
                         view weight, view addend, view y, uint32_t first_row) {
    sum_runs(p, part, variant, integers, x, weight, first_row);
    barrier();
    // Each thread begins at another of its terms, so that no two meet in a bank.
    float sum = 0.0f;
    for (uint32_t i = 0u; i < p.team_rows; i++)
        sum += few_sums[THREAD * p.team_rows + ((i + THREAD * p.team_rows / 32u) & (p.team_rows - 1u))];
    uint32_t width = p.team / p.team_rows;
    sum = part.scale * team_sum(sum, width);
    uint32_t token = GROUP % p.tokens;
    uint32_t row = first_row + THREAD / width;
    if (THREAD % width > 0u || row >= part.rows)
        return;
    if (addend.present)
        sum += load_value(addend, token * part.addend_stride + row);
    store_value(y, token * part.y_stride + row, sum);
}

#define FEW_VIEWS                                                                                            \
    view x, view weight0, view addend0, view y0, view weight1, view addend1, view y1, view weight2,          \
        view addend2, view y2
#define FEW_ARGUMENTS x, weight0, addend0, y0, weight1, addend1, y1, weight2, addend2, y2
#define OF_PART(n, first, second, third) ((n) == 0u ? (first) : (n) == 1u ? (second) : (third))

DEVICE void project_parts(few_parameters p, uint32_t variant, bool integers, FEW_VIEWS) {
    uint32_t rows = rows_of_group(p);
    uint32_t group = GROUP / p.tokens;
    uint32_t second = (p.part[0].rows + rows - 1u) / rows;
    uint32_t third = second + (p.part[1].rows + rows - 1u) / rows;
    uint32_t own = group < second ? 0u : group < third ? 1u : 2u;
    EACH_POSSIBLE (n, own, 3u)
        project_rows(p, OF_PART(n, p.part[0], p.part[1], p.part[2]), variant, integers, x,
                     OF_PART(n, weight0, weight1, weight2), OF_PART(n, addend0, addend1, addend2),
                     OF_PART(n, y0, y1, y2), (group - OF_PART(n, 0u, second, third)) * rows);
}

// The variant is the weights' type, where that is quantised, and else F32.
KERNEL void few(few_parameters p, uint32_t variant, FEW_VIEWS) {
    project_parts(p, variant, false, FEW_ARGUMENTS);
}

KERNEL void few_integers(few_parameters p, uint32_t variant, FEW_VIEWS) {
    project_parts(p, variant, true, FEW_ARGUMENTS);
}
#endif
