// Matrix products by cuBLASLt or hipBLASLt.
//
// These take matrices column after column, which is our rows transposed. So they are asked for c^T = b a^T,
// and their A is our b. The algorithm for a product is chosen once, by the library's estimate and never by
// timing, so it is the same in every run, and a capture finds it ready.
#include "device.h"

enum { WORKSPACE_BYTES = 32 << 20, BEST_ALIGNMENT = 16, OPERANDS = 3 };

#define BLAS_CURE "set the device's \"vendor_gemm\" to false"

BLAS_TYPES(VENDOR_TYPE)
typedef void blas_algorithm;

// Begins with the algorithm.
typedef struct blas_choice {
    uint64_t words[BLAS_CHOICE_WORDS];
} blas_choice;

#define BLAS_MEMBER(name, symbol, parameters)                                                                \
    blas_result(*name) parameters; // NOLINT(bugprone-macro-parentheses)
typedef struct blas_functions {
    BLAS_FUNCTIONS(BLAS_MEMBER)
} blas_functions;

// All that the choice of an algorithm depends on, in the library's terms.
typedef struct blas_problem {
    struct blas_shape {
        int64_t type, rows, columns, leading;
    } shape[OPERANDS];
    int32_t form[2]; // of A and B
    int64_t alignment;
} blas_problem;

typedef struct blas_method {
    blas_problem problem;
    blas_operation operation;
    blas_layout layout[OPERANDS];
    blas_choice choice;
    bool found;
} blas_method;

struct stream_blas {
    blas_functions call;
    blas_handle handle;
    void *workspace;
    LIST(blas_method) methods;
};

static struct blas_shape describe_matrix(gpu_matrix matrix) {
    bool wide = matrix.type == HONE_F32;
    return (struct blas_shape){wide ? BLAS_F32 : BLAS_BF16, matrix.columns, matrix.rows,
                               (int64_t)matrix.stride / (wide ? 4 : 2)};
}

static blas_problem describe_product(const gpu_product *product, size_t alignment) {
    return (blas_problem){
        {describe_matrix(product->b), describe_matrix(product->a), describe_matrix(product->c)},
        {product->b_transposed ? BLAS_AS_IT_IS : BLAS_TRANSPOSED,
         product->a_transposed ? BLAS_TRANSPOSED : BLAS_AS_IT_IS},
        (int64_t)alignment};
}

static bool set_preferences(const blas_functions *call, blas_preference preference, uint32_t alignment) {
    uint64_t workspace = WORKSPACE_BYTES;
    bool ok = !call->set_preference(preference, BLAS_MOST_WORKSPACE, &workspace, sizeof workspace);
    const struct {
        blas_preference_key key;
        uint32_t value;
    } settings[] = {BLAS_PREFERENCES(alignment){-1, alignment}};
    for (size_t i = 0; ok && settings[i].key >= 0; i++)
        ok = !call->set_preference(preference, settings[i].key, &settings[i].value, sizeof settings[i].value);
    return ok;
}

static bool choose_algorithm(const stream_blas *blas, blas_method *method) {
    const blas_functions *call = &blas->call;
    const blas_problem *problem = &method->problem;
    blas_layout *layout = method->layout;
    blas_preference preference = NULL;
    int found = 0;
    bool ok = !call->create_operation(&method->operation, BLAS_COMPUTE_F32, BLAS_F32) &&
              !call->set_operation(method->operation, BLAS_FORM_OF_A, &problem->form[0], sizeof(int32_t)) &&
              !call->set_operation(method->operation, BLAS_FORM_OF_B, &problem->form[1], sizeof(int32_t));
    for (int i = 0; ok && i < OPERANDS; i++) {
        struct blas_shape shape = problem->shape[i];
        ok =
            !call->create_layout(&layout[i], (blas_type)shape.type, shape.rows, shape.columns, shape.leading);
    }
    ok = ok && !call->create_preference(&preference) &&
         set_preferences(call, preference, problem->alignment) &&
         !call->choose(blas->handle, method->operation, layout[0], layout[1], layout[2], layout[2],
                       preference, 1, &method->choice, &found);
    if (preference)
        call->destroy_preference(preference);
    return ok && found > 0;
}

static const blas_method *find_method(stream_device *self, blas_problem problem, hone_error *error) {
    stream_blas *blas = self->blas;
    blas_method *method = NULL;
    for (size_t i = 0; !method && i < blas->methods.count; i++)
        if (memcmp(&blas->methods.items[i].problem, &problem, sizeof problem) == 0)
            method = &blas->methods.items[i];
    if (!method) {
        if (!stream_enter(self, error) || !LIST_PUSH(&blas->methods, (blas_method){problem}, error))
            return NULL;
        method = &blas->methods.items[blas->methods.count - 1];
        method->found = choose_algorithm(blas, method);
        vendor_forget_error(&self->card);
    }
    if (!method->found)
        hone_error_set(error, HONE_UNSUPPORTED, BLAS_NAME " has no algorithm for a product; " BLAS_CURE);
    return method->found ? method : NULL;
}

// The answer must be the same when the plan is made and when it runs, so it does not depend on addresses.
static bool takes_product(gpu_device *device, const gpu_product *product) {
    hone_error unread;
    return (product->c.type == HONE_F32 || product->c.type == HONE_BF16) &&
           find_method((stream_device *)device, describe_product(product, BEST_ALIGNMENT), &unread);
}

static bool multiply(gpu_device *device, const gpu_product *product, hone_error *error) {
    stream_device *self = (stream_device *)device;
    const stream_blas *blas = self->blas;
    hone_address addend = product->addend.rows ? product->addend.address : product->c.address;
    size_t offsets = product->a.address.offset | product->b.address.offset | product->c.address.offset |
                     addend.offset | BEST_ALIGNMENT;
    const blas_method *method = find_method(self, describe_product(product, offsets & -offsets), error);
    if (!method || !stream_enter(self, error))
        return false;
    float kept = product->c.adds || product->addend.rows ? 1 : 0;
    blas_result result = blas->call.multiply(
        blas->handle, method->operation, &product->scale, stream_pointer(product->b.address),
        method->layout[0], stream_pointer(product->a.address), method->layout[1], &kept,
        stream_pointer(addend), method->layout[2], stream_pointer(product->c.address), method->layout[2],
        &method->choice, blas->workspace, WORKSPACE_BYTES, self->stream);
    if (!result)
        return true;
    vendor_forget_error(&self->card);
    return HONE_FAIL(error, HONE_DEVICE, BLAS_NAME " could not multiply (status %d); " BLAS_CURE, result);
}

#define BLAS_SYMBOL(name, symbol, parameters) BLAS_PREFIX #symbol,

static bool start_library(stream_device *self, void *library, hone_error *error) {
    static const char *const symbols[] = {BLAS_FUNCTIONS(BLAS_SYMBOL)};
    stream_blas *blas = self->blas;
    const char *missing = library_resolve(library, symbols, COUNT_OF(symbols), &blas->call);
    if (missing)
        return HONE_FAIL(error, HONE_DEVICE, BLAS_NAME " is too old to have %s", missing);
    blas_handle handle = NULL;
    blas_result result = blas->call.create(&handle);
    vendor_forget_error(&self->card);
    if (result)
        return HONE_FAIL(error, HONE_DEVICE, BLAS_NAME " could not start (status %d)", result);
    blas->handle = handle;
    blas->workspace = stream_allocate(self, WORKSPACE_BYTES, error);
    return blas->workspace;
}

bool blas_open(stream_device *self, hone_error *error) {
    const char *const *names = vendor_blas_libraries(&self->card);
    void *library = NULL;
    for (; !library && *names; names++)
        library = library_open(*names);
    if (!library)
        return true;
    self->blas = allocate(1, sizeof *self->blas, error);
    if (!self->blas || !start_library(self, library, error))
        return false;
    self->gpu.takes_product = takes_product;
    self->gpu.multiply = multiply;
    return true;
}

void blas_close(stream_device *self) {
    stream_blas *blas = self->blas;
    if (!blas)
        return;
    for (size_t i = 0; i < blas->methods.count; i++) {
        const blas_method *method = &blas->methods.items[i];
        for (int operand = 0; operand < OPERANDS; operand++)
            if (method->layout[operand])
                blas->call.destroy_layout(method->layout[operand]);
        if (method->operation)
            blas->call.destroy_operation(method->operation);
    }
    if (blas->handle)
        blas->call.destroy(blas->handle);
    stream_release(self, blas->workspace);
    free(blas->methods.items);
    free(blas);
}
