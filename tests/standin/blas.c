// cuBLASLt, or hipBLASLt where IS_HIP: D = alpha op(A) op(B) + beta C, with every matrix column-major.
#include "driver.h"

#include "core/support/memory.h"
#include "numbers.h"

typedef int blas_result, blas_compute, blas_type, blas_operation_key, blas_preference_key;

enum {
    F32 = 0,
    BF16 = 14,
    MAX_WORKSPACE = 1,
    MIN_ALIGNMENT_A = 5, // B, C and D follow
    BLAS_NOT_INITIALIZED = 1,
    COMPUTE_F32 = IS_HIP ? 2 : 68,
    TRANSPOSE_A = IS_HIP ? 0 : 3, // B follows
    AS_IS = IS_HIP ? 111 : 0,     // transposed follows
    EXECUTION_FAILED = IS_HIP ? 5 : 13,
    WORKSPACE_BYTES = 4096,
};

typedef struct handle {
    int device;
    vendor_pointer kernels;
} * blas_handle;

typedef struct operation {
    bool transposed[2];
} * blas_operation;

typedef struct layout {
    blas_type type;
    int64_t rows, columns, leading;
} layout, *blas_layout;

typedef struct preference {
    uint64_t workspace_bytes;
    uint32_t alignment[4];
} * blas_preference;

// It relies on all that the preference promised.
typedef union blas_algorithm {
    struct preference needs;
    char bytes[IS_HIP ? 24 : 64];
} blas_algorithm;

typedef struct blas_choice {
    blas_algorithm algorithm;
    size_t workspace_bytes;
    blas_result state;
    float waves;
    int reserved[4];
} blas_choice;

typedef struct matrix {
    char *data;
    layout layout;
} matrix;

typedef struct product {
    matrix a, b, c, d;
    struct operation operation;
    float alpha, beta;
    void *workspace;
    size_t workspace_bytes;
} product;

#define DECLARE_BLAS(ours, theirs, parameters)                                                               \
    EXPORTED blas_result blas_##ours parameters __asm__(                                                     \
        BLAS_PREFIX #theirs); // NOLINT(bugprone-macro-parentheses)
#if IS_HIP
#define BLAS_PREFIX "hipblasLt"
#else
#define BLAS_PREFIX "cublasLt"
#endif
BLAS_FUNCTIONS(DECLARE_BLAS)

static void *copy_of(const void *value, size_t bytes) {
    return memcpy(standin_new(bytes), value, bytes);
}

static blas_result destroy(void *object) {
    free(object);
    return 0;
}

blas_result blas_create(blas_handle *handle) {
    if (!standin.has_blas)
        return BLAS_NOT_INITIALIZED;
    *handle = copy_of(&(struct handle){current_device()}, sizeof **handle);
    return 0;
}

blas_result blas_destroy(blas_handle handle) {
    driver_release(handle->kernels);
    return destroy(handle);
}

blas_result blas_create_operation(blas_operation *operation, blas_compute compute, blas_type scale) {
    standin_require(compute == COMPUTE_F32 && scale == F32, "a product is not in f32");
    *operation = standin_new(sizeof **operation);
    return 0;
}

blas_result blas_set_operation(blas_operation operation, blas_operation_key key, const void *value,
                               size_t bytes) {
    unsigned operand = key - TRANSPOSE_A, transposed = *(const int32_t *)value - AS_IS;
    standin_require(bytes == sizeof(int32_t) && operand < 2 && transposed < 2, "bad attribute %d", key);
    operation->transposed[operand] = transposed;
    return 0;
}

blas_result blas_destroy_operation(blas_operation operation) {
    return destroy(operation);
}

blas_result blas_create_layout(blas_layout *created, blas_type type, uint64_t rows, uint64_t columns,
                               int64_t leading) {
    standin_require((type == F32 || type == BF16) && rows && columns && leading >= (int64_t)rows,
                    "a matrix has a bad type or leading dimension");
    *created = copy_of(&(layout){type, rows, columns, leading}, sizeof(layout));
    return 0;
}

blas_result blas_destroy_layout(blas_layout l) {
    return destroy(l);
}

blas_result blas_create_preference(blas_preference *preference) {
    uint32_t assumed = IS_HIP ? 1 : 256;
    *preference = copy_of(&(struct preference){0, {assumed, assumed, assumed, assumed}}, sizeof **preference);
    return 0;
}

blas_result blas_set_preference(blas_preference preference, blas_preference_key key, const void *value,
                                size_t bytes) {
    enum { REDUCTION_SCHEMES = 3 };
    unsigned operand = key - MIN_ALIGNMENT_A;
    standin_require(key == MAX_WORKSPACE
                        ? bytes == sizeof(uint64_t)
                        : !IS_HIP && bytes == sizeof(uint32_t) && (operand < 4 || key == REDUCTION_SCHEMES),
                    "bad preference %d", key);
    if (key == MAX_WORKSPACE)
        preference->workspace_bytes = MIN(*(const uint64_t *)value, WORKSPACE_BYTES);
    else if (operand < 4)
        preference->alignment[operand] = *(const uint32_t *)value;
    return 0;
}

blas_result blas_destroy_preference(blas_preference preference) {
    return destroy(preference);
}

// The types that the documentation lists; bf16 needs Ampere.
static bool is_supported(blas_layout a, blas_layout b, blas_layout c, blas_layout d) {
    bool has_bf16 = IS_HIP || standin.card.capability >= 80;
    return a->type == b->type && c->type == d->type && (a->type == BF16 ? has_bf16 : d->type == F32);
}

blas_result blas_choose(blas_handle handle, blas_operation operation, blas_layout a, blas_layout b,
                        blas_layout c, blas_layout d, blas_preference preference, int wanted,
                        blas_choice *choices, int *found) {
    standin_require(handle && operation && wanted > 0, "nothing to choose");
    *found = is_supported(a, b, c, d);
    if (*found)
        *choices = (blas_choice){{*preference}, preference->workspace_bytes};
    return 0;
}

static size_t element_bytes(matrix m) {
    return m.layout.type == F32 ? 4 : 2;
}

static void *element(matrix m, int64_t row, int64_t column) {
    return m.data + (column * m.layout.leading + row) * element_bytes(m);
}

static float value_at(matrix m, int64_t row, int64_t column) {
    const void *at = element(m, row, column);
    return m.layout.type == F32 ? *(const float *)at : bfloat_value(*(const uint16_t *)at);
}

static layout applied(layout l, bool transposed) {
    return transposed ? (layout){l.type, l.columns, l.rows} : l;
}

// op(m), dense, to free().
static float *dense(matrix m, bool transposed) {
    layout shape = applied(m.layout, transposed);
    float *values = standin_new(shape.rows * shape.columns * sizeof *values);
    for (int64_t j = 0; j < shape.columns; j++)
        for (int64_t i = 0; i < shape.rows; i++)
            values[j * shape.rows + i] = transposed ? value_at(m, j, i) : value_at(m, i, j);
    return values;
}

static void require_memory(int device, const product *p) {
    const matrix all[] = {p->a, p->b, p->c, p->d};
    for (const matrix *m = all; m < all + COUNT_OF(all); m++) {
        char *end = element(*m, m->layout.rows, m->layout.columns - 1);
        require_device_memory(device, m->data, end - m->data, "a product");
    }
    if (p->workspace_bytes) {
        require_device_memory(device, p->workspace, p->workspace_bytes, "a product's workspace");
        memset(p->workspace, 0xff, MIN(p->workspace_bytes, WORKSPACE_BYTES));
    }
}

static void run_product(int device, const void *arguments) {
    const product *p = arguments;
    require_memory(device, p);
    int64_t rows = p->d.layout.rows, depth = applied(p->a.layout, p->operation.transposed[0]).columns;
    float *a = dense(p->a, p->operation.transposed[0]), *b = dense(p->b, p->operation.transposed[1]);
    float *sums = standin_new(rows * sizeof *sums);
    for (int64_t j = 0; j < p->d.layout.columns; j++) {
        memset(sums, 0, rows * sizeof *sums);
        for (int64_t k = 0; k < depth; k++)
            for (int64_t i = 0; i < rows; i++)
                sums[i] += a[k * rows + i] * b[j * depth + k];
        for (int64_t i = 0; i < rows; i++) {
            float value = p->alpha * sums[i] + (p->beta != 0 ? p->beta * value_at(p->c, i, j) : 0);
            value = standin.has_wrong_blas && i == j ? -value : value;
            if (p->d.layout.type == F32)
                *(float *)element(p->d, i, j) = value;
            else
                *(uint16_t *)element(p->d, i, j) = nearest_bfloat(value);
        }
    }
    free(sums);
    free(b);
    free(a);
}

static void require_valid(const product *p, const struct preference *needs) {
    layout a = applied(p->a.layout, p->operation.transposed[0]), c = p->c.layout;
    layout b = applied(p->b.layout, p->operation.transposed[1]), d = p->d.layout;
    standin_require(a.columns == b.rows && a.rows == d.rows && b.columns == d.columns && c.rows == d.rows &&
                        c.columns == d.columns && is_supported(&a, &b, &c, &d),
                    "a product's shapes or types do not agree");
    const matrix all[] = {p->a, p->b, p->c, p->d};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        standin_require((uintptr_t)all[i].data % MAX(needs->alignment[i], element_bytes(all[i])) == 0,
                        "a product's operand is less aligned than the preference promised");
    standin_require(p->workspace_bytes >= needs->workspace_bytes && (uintptr_t)p->workspace % 256 == 0,
                    "a product's workspace is too small, or not aligned");
}

blas_result blas_multiply(blas_handle handle, blas_operation operation, const void *alpha, const void *a,
                          blas_layout a_layout, const void *b, blas_layout b_layout, const void *beta,
                          const void *c, blas_layout c_layout, void *d, blas_layout d_layout,
                          const blas_algorithm *algorithm, void *workspace, size_t workspace_bytes,
                          vendor_stream stream) {
    product p = {{(char *)a, *a_layout},
                 {(char *)b, *b_layout},
                 {(char *)c, *c_layout},
                 {d, *d_layout},
                 *operation,
                 *(const float *)alpha,
                 *(const float *)beta,
                 workspace,
                 workspace_bytes};
    standin_require(handle->device == current_device() && algorithm,
                    "another device's handle, or no algorithm");
    require_valid(&p, &algorithm->needs);
    // It allocates on first use, and takes an error that was left unread for that of its own launch.
    bool failed = (!handle->kernels && driver_allocate(&handle->kernels, WORKSPACE_BYTES)) ||
                  enqueue(stream, "vendor_product", run_product, &p, sizeof p) || has_unread_error();
    return failed ? EXECUTION_FAILED : 0;
}
