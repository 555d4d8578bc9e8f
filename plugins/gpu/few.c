// "linear" for a few tokens: one dispatch for all weights of a type, after two for all the LoRA pairs.
#include "kernels/few.h"
#include "projection.h"

enum { PARTS = HONE_LINEAR_PROJECTIONS, NARROWEST_TEAM = 16 };

// y = scale * x weight^T + addend, where x is dense, and begins `x_first` values into its operand.
typedef struct product {
    gpu_matrix weight, addend, y;
    float scale;
    int64_t x_first;
} product;

static int64_t groups_for(const few_parameters *p) {
    int64_t groups = 0;
    for (int i = 0; i < PARTS; i++)
        groups += divide_up(p->part[i].rows, (int64_t)p->team_rows * (GROUP_THREADS / p->team));
    return groups * p->tokens;
}

// The widest team that leaves few threads idle, and the most rows for a run of x that still fill the device.
static void arrange(const gpu_job *job, few_parameters *p, int64_t runs) {
    p->team = GROUP_THREADS;
    while (p->team > NARROWEST_TEAM ? divide_up(runs, p->team) * p->team * 7 > runs * 8
                                    : p->team > FEWEST_TEAM_ROWS && p->team >= 2 * runs)
        p->team /= 2;
    p->team_rows = MIN(p->team, (uint32_t)MOST_TEAM_ROWS);
    while (p->team_rows > FEWEST_TEAM_ROWS && groups_for(p) < job->device->full_groups / 3)
        p->team_rows /= 2;
}

// Takes `count` rows from `first` on, of each weight that has the variant.
static void run_piece(gpu_job *job, gpu_matrix x, const product products[PARTS], uint32_t variant,
                      int64_t first, int64_t count) {
    bool integers = variant != HONE_F32 && job->launch->precision != HONE_PRECISION_F32 &&
                    job->device->features & GPU_INTEGER_DOT;
    few_parameters p = {0};
    gpu_dispatch dispatch = {integers ? "few_integers" : "few", variant, GPU_PARAMETERS(p), .operand = {x}};
    int64_t runs = 1;
    for (int i = 0; i < PARTS; i++) {
        product own = products[i];
        gpu_matrix weight = gpu_rows(own.weight, first, count);
        if (!weight.rows || gpu_weight_variant(weight) != variant)
            continue;
        p.tokens = own.y.rows;
        p.part[i] = (few_part){weight.rows,       weight.columns,         own.x_first,
                               gpu_stride(own.y), gpu_stride(own.addend), own.scale};
        dispatch.operand[1 + 3 * i] = weight;
        dispatch.operand[2 + 3 * i] = gpu_columns(own.addend, first, count);
        dispatch.operand[3 + 3 * i] = gpu_columns(own.y, first, count);
        dispatch.multiplications += (double)(weight.rows * weight.columns * own.y.rows);
        runs = MAX(runs, divide_up(weight.columns, variant == HONE_F32 ? OCTET : BLOCK_RUN_VALUES));
    }
    arrange(job, &p, runs);
    dispatch.groups = groups_for(&p);
    gpu_run(job, &dispatch);
}

static void run_products(gpu_job *job, gpu_matrix x, const product products[PARTS]) {
    int64_t rows = 0, stride = 1;
    for (int i = 0; i < PARTS; i++) {
        rows = MAX(rows, products[i].weight.rows);
        stride = MAX(stride, (int64_t)products[i].weight.stride);
    }
    int64_t count = gpu_piece_rows(job, divide_up(stride, sizeof(float)));
    for (int i = 0; i < PARTS; i++) {
        uint32_t variant = gpu_weight_variant(products[i].weight);
        int earliest = 0;
        while (gpu_weight_variant(products[earliest].weight) != variant)
            earliest++;
        for (int64_t first = 0; earliest == i && first < rows; first += count)
            run_piece(job, x, products, variant, first, count);
    }
}

void gpu_project_few(gpu_job *job, gpu_matrix x, const gpu_linear_part parts[PARTS]) {
    int64_t ranks = 0;
    for (int i = 0; i < PARTS; i++)
        ranks += parts[i].weight.lora_a.rows;
    gpu_matrix lows = gpu_scratch(job, HONE_F32, x.rows * ranks, 1);
    product down[PARTS] = {0}, up[PARTS] = {0}, base[PARTS];
    int64_t first = 0;
    for (int i = 0; i < PARTS; i++) {
        gpu_weight weight = parts[i].weight;
        int64_t rank = weight.lora_a.rows;
        base[i] = (product){weight.base, parts[i].addend, parts[i].y, 1};
        if (!rank)
            continue;
        down[i] = (product){weight.lora_a, .y = gpu_reshape(gpu_rows(lows, first, x.rows * rank), rank), 1};
        up[i] = (product){weight.lora_b, parts[i].addend, parts[i].y, weight.lora_scale, first};
        base[i].addend = (gpu_matrix){0};
        base[i].y.adds = true;
        first += x.rows * rank;
    }
    run_products(job, x, down);
    run_products(job, lows, up);
    run_products(job, x, base);
}
