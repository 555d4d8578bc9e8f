// Lane layouts are from NVIDIA's PTX ISA and AMD's matrix instruction calculator. They must never be taken
// from the kernels' headers, which they are here to check.
#include "instructions.h"

#include "card.h"
#include "fibers.h"
#include "numbers.h"

#define INLINED static inline __attribute__((always_inline))

enum { SIDE = 16, MOST_COPIES = 64, COPY_BYTES = 16 };

// ---- Between lanes ----

typedef struct exchange {
    float given, taken;
    uint32_t mask, lanes;
} exchange;

static void run_exchange(void *const lane[]) {
    for (uint32_t i = 0, lanes = ((exchange *)lane[0])->lanes; i < lanes; i++) {
        exchange *own = lane[i];
        own->taken = ((exchange *)lane[i ^ own->mask])->given;
    }
}

float exchange_in_warp(uint32_t lanes, float value, uint32_t mask) {
    if (mask >= lanes)
        fibers_fault("an exchange reaches beyond the warp");
    exchange own = {value, 0, mask, lanes};
    fibers_meet_warp(lanes, run_exchange, &own);
    return own.taken;
}

// ---- Matrix products ----

typedef struct registers {
    float *c;
    const uint32_t *a, *b;
} registers;

// Where a lane's element is. For A and B, the row is that of the result's row or column, and the column
// is the index that is summed over.
typedef struct place {
    int row, column;
} place;

typedef struct fragment {
    int elements;
    place (*place_of)(int lane, int element);
} fragment;

typedef struct instruction {
    int lanes, columns, depth;
    float (*widen)(uint32_t bits);
    fragment a, b, c;
} instruction;

INLINED void gather(float by_depth[SIDE][SIDE], const instruction *op, fragment layout, int lane,
                    const uint32_t *words) {
#pragma GCC unroll 16
    for (int e = 0; e < layout.elements; e++) {
        place at = layout.place_of(lane, e);
        by_depth[at.column][at.row] = op->widen(words[e / 2] >> (e % 2 * 16) & 0xffff);
    }
}

INLINED void multiply(const instruction *op, void *const lane[]) {
    typedef float column __attribute__((vector_size(SIDE * sizeof(float)), may_alias));
    _Alignas(column) float a[SIDE][SIDE], b[SIDE][SIDE], by_column[SIDE][SIDE];
    for (int i = 0; i < op->lanes; i++) {
        gather(a, op, op->a, i, ((registers *)lane[i])->a);
        gather(b, op, op->b, i, ((registers *)lane[i])->b);
    }
    for (int n = 0; n < op->columns; n++) {
        column sums = {0};
#pragma GCC unroll 16
        for (int k = 0; k < op->depth; k++)
            sums += *(column *)a[k] * b[k][n];
        *(column *)by_column[n] = sums;
    }
    if (standin.has_wrong_matrix_units)
        by_column[1][2] = by_column[2][1];
    for (int i = 0; i < op->lanes; i++)
#pragma GCC unroll 8
        for (int e = 0; e < op->c.elements; e++) {
            place at = op->c.place_of(i, e);
            ((registers *)lane[i])->c[e] += by_column[at.column][at.row];
        }
}

INLINED place mma_a_or_c(int lane, int e) {
    return (place){lane / 4 + e / 2 % 2 * 8, lane % 4 * 2 + e % 2 + e / 4 * 8};
}

INLINED place mma_b(int lane, int e) {
    return (place){lane / 4, lane % 4 * 2 + e % 2 + e / 2 * 8};
}

// CDNA's and RDNA 4's operands go to one run of 16 lanes after another, four elements at a time.
INLINED place amd_operand(int lane, int e) {
    return (place){lane % 16, lane / 16 * 4 + e % 4 + e / 4 * 8};
}

INLINED place mfma_c(int lane, int e) {
    return (place){lane / 16 * 4 + e, lane % 16};
}

INLINED place wmma11_operand(int lane, int e) {
    return (place){lane % 16, e};
}

INLINED place wmma11_c(int lane, int e) {
    return (place){2 * e + lane / 16, lane % 16};
}

INLINED place wmma12_c(int lane, int e) {
    return (place){lane / 16 * 8 + e, lane % 16};
}

// RDNA 3 wants its operands in both halves of the wave.
static void require_equal_halves(void *const lane[]) {
    for (int i = 0; i < 16; i++) {
        const registers *low = lane[i], *high = lane[i + 16];
        if (memcmp(low->a, high->a, 32) != 0 || memcmp(low->b, high->b, 32) != 0)
            fibers_fault("the halves of a wave give WMMA different operands");
    }
}

#define INSTRUCTION(name, lanes, columns, depth, widen, a_count, a_place, b_count, b_place, c_place)         \
    static void run_##name(void *const lane[]) {                                                             \
        static const instruction op = {lanes,                                                                \
                                       columns,                                                              \
                                       depth,                                                                \
                                       widen,                                                                \
                                       {a_count, a_place},                                                   \
                                       {b_count, b_place},                                                   \
                                       {SIDE * (columns) / (lanes), c_place}};                               \
        if ((a_count) * (lanes) > SIDE * (depth))                                                            \
            require_equal_halves(lane);                                                                      \
        multiply(&op, lane);                                                                                 \
    }                                                                                                        \
    void name(float c[SIDE * (columns) / (lanes)], const uint32_t a[(a_count) / 2],                          \
              const uint32_t b[(b_count) / 2]) {                                                             \
        fibers_meet_warp(lanes, run_##name, &(registers){c, a, b});                                          \
    }

INSTRUCTION(mma_m16n8k16_bf16, 32, 8, 16, bfloat_value, 8, mma_a_or_c, 4, mma_b, mma_a_or_c)
INSTRUCTION(mma_m16n8k8_f16, 32, 8, 8, half_float, 4, mma_a_or_c, 2, mma_b, mma_a_or_c)
INSTRUCTION(mfma_16x16x16_bf16, 64, 16, 16, bfloat_value, 4, amd_operand, 4, amd_operand, mfma_c)
INSTRUCTION(wmma11_bf16, 32, 16, 16, bfloat_value, 16, wmma11_operand, 16, wmma11_operand, wmma11_c)
INSTRUCTION(wmma12_bf16, 32, 16, 16, bfloat_value, 8, amd_operand, 8, amd_operand, wmma12_c)

uint32_t cvt_bf16x2(float low, float high) {
    return nearest_bfloat(low) | nearest_bfloat(high) << 16;
}

// ---- Loads from and to shared memory ----

static void require_aligned(const void *address) {
    if ((uintptr_t)address % COPY_BYTES != 0)
        fibers_fault("an address is not a multiple of 16");
}

typedef struct matrix_load {
    uint32_t *r;
    const uint16_t *row;
} matrix_load;

// Each eight lanes point to the rows of one 8 x 8 matrix. Four lanes get a row of it, or else a column.
INLINED void load_matrices(void *const lane[], bool transposed) {
    uint16_t rows[4][8][8];
    for (int i = 0; i < 32; i++)
        memcpy(rows[i / 8][i % 8], ((matrix_load *)lane[i])->row, COPY_BYTES);
    for (int i = 0; i < 32; i++)
        for (int m = 0, line = i / 4, first = i % 4 * 2; m < 4; m++) {
            uint32_t low = transposed ? rows[m][first][line] : rows[m][line][first];
            uint32_t high = transposed ? rows[m][first + 1][line] : rows[m][line][first + 1];
            ((matrix_load *)lane[i])->r[m] = low | high << 16;
        }
}

static void run_ldmatrix(void *const lane[]) {
    load_matrices(lane, false);
}

static void run_ldmatrix_trans(void *const lane[]) {
    load_matrices(lane, true);
}

void ldmatrix_x4(uint32_t r[4], const void *row) {
    require_aligned(row);
    fibers_meet_warp(32, run_ldmatrix, &(matrix_load){r, row});
}

void ldmatrix_x4_trans(uint32_t r[4], const void *row) {
    require_aligned(row);
    fibers_meet_warp(32, run_ldmatrix_trans, &(matrix_load){r, row});
}

static struct {
    void *to;
    const void *from;
} copies[MOST_THREADS][MOST_COPIES + 1];
static uint32_t copy_counts[MOST_THREADS];

void cp_async_16(void *shared, const void *global) {
    require_aligned(shared);
    require_aligned(global);
    uint32_t index = copy_counts[fibers_thread]++;
    if (index == MOST_COPIES)
        fibers_fault("MOST_COPIES is too small");
    copies[fibers_thread][index].to = memset(shared, 0xff, COPY_BYTES);
    copies[fibers_thread][index].from = global;
}

void cp_async_wait_all(void) {
    for (uint32_t i = 0; i < copy_counts[fibers_thread]; i++)
        memcpy(copies[fibers_thread][i].to, copies[fibers_thread][i].from, COPY_BYTES);
    copy_counts[fibers_thread] = 0;
}

void require_no_pending_copies(void) {
    if (copy_counts[fibers_thread])
        fibers_fault("a thread ends without waiting for its copies");
}
