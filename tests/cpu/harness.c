#include "harness.h"

#include "plugins/common/dequantize.h"
#include "plugins/cpu/isa.h"
#include <dlfcn.h>

// bf16 keeps 8 bits, and attention rounds several times in a row.
static const double BF16_TOLERANCE = 1.5e-2;
// A slope in a random direction strays a few times as far as the gradient's own error, which is 2 or 3%.
static const double INT8_TOLERANCE = 8e-2;

enum { DIRECTIONS = 3 };

// ---- The plugin ----

static hone_driver driver;
static hone_kernel kernels[32];
static size_t kernel_count;

static bool add_driver(const hone_host *host, const hone_driver *added, hone_error *error) {
    (void)host, (void)error;
    driver = *added;
    return true;
}

static bool add_kernel(const hone_host *host, const hone_kernel *added, hone_error *error) {
    (void)host, (void)error;
    kernels[kernel_count++] = *added;
    return true;
}

const hone_driver *plugin_driver(void) {
    if (driver.name)
        return &driver;
    hone_error error;
    void *library = dlopen(TEST_BUILD_DIR "/../plugins/cpu/hone-cpu.so", RTLD_NOW);
    assert_non_null(library);
    bool (*entry)(const hone_host *, hone_error *) = NULL;
    *(void **)&entry = dlsym(library, "hone_plugin_entry_1");
    assert_ok(entry(&(hone_host){sizeof(hone_host), add_driver, NULL, add_kernel}, &error));
    return &driver;
}

static void *open_device(const char *isa, int threads) {
    char count[16];
    snprintf(count, sizeof count, "%d", threads);
    hone_device_option options[] = {{"isa", isa}, {"threads", count}, {0}};
    return plugin_driver()->open(&(hone_host){.team = &(hone_team){.local_ranks = 1}}, 0, options,
                                 &(hone_device_info){0}, &(hone_error){0});
}

const char *plugin_isa(int index) {
#define NAME(name, precision) #name,
    static const char *const names[] = {CPU_ISAS(NAME)};
    const char *forced = getenv("HONE_CPU_ISA");
    if (forced && *forced)
        return index == 0 ? forced : NULL;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        void *device = open_device(names[i], 1);
        bool runs = device;
        driver.close(device);
        if (runs && index-- == 0)
            return names[i];
    }
    return NULL;
}

void call_run(test_call *call, const char *isa, int threads) {
    hone_error error;
    void *device = open_device(isa, threads);
    assert_non_null(device);
    const hone_kernel *kernel = kernels;
    while (strcmp(kernel->op, call->op) != 0)
        kernel++;
    hone_launch launch = call->launch;
    size_t bytes = round_up(kernel->scratch_bytes(device, &launch) + 1, CACHE_LINE);
    launch.scratch.buffer = memset(aligned_alloc(CACHE_LINE, bytes), 0xff, bytes);
    assert_ok((launch.backward ? kernel->backward : kernel->forward)(device, &launch, &error));
    free(launch.scratch.buffer);
    driver.close(device);
}

// ---- Tensors ----

static uint16_t random_half(random_stream *random, double spread) {
    int exponent = 15 + (int)floor(log2(spread)) - (int)(random_next(random) % 3);
    return (uint16_t)((random_next(random) & 0x83ff) | (unsigned)exponent << 10);
}

hone_tensor *call_tensor(test_call *call, hone_type type, int64_t rows, int64_t columns, double spread) {
    hone_shape shape = {type, rows, columns};
    hone_tensor *tensor = &call->tensors[call->count++];
    void *data = calloc(MAX(hone_shape_bytes(shape), 1), 1);
    *tensor = (hone_tensor){sizeof *tensor, shape, {data}};
    uint16_t *halves = data;
    for (size_t i = 0; type != HONE_I32 && i < hone_shape_bytes(shape) / (type == HONE_F32 ? 4 : 2); i++) {
        float value = (float)((random_uniform(&call->random) - 0.5) * sqrt(12) * spread);
        if (type == HONE_F32)
            ((float *)data)[i] = value;
        else if (type == HONE_BF16)
            memcpy(halves + i, (char *)&value + 2, 2);
        else if (type == HONE_F16)
            halves[i] = random_half(&call->random, spread);
        else // a Q8_0 block is a scale and sixteen pairs of codes
            halves[i] =
                i % 17 ? (uint16_t)random_next(&call->random) : random_half(&call->random, spread / 64);
    }
    return tensor;
}

void call_free(test_call *call) {
    while (call->count)
        free(tensor_data(&call->tensors[--call->count]));
}

double *tensor_values(const hone_tensor *tensor) {
    size_t count = (size_t)tensor_count(tensor);
    double *values = calloc(count, sizeof *values);
    float *floats = calloc(count, sizeof *floats);
    dequantize_row(tensor->shape.type, tensor_data(tensor), floats, (int64_t)count);
    for (size_t i = 0; i < count; i++)
        values[i] = tensor->shape.type == HONE_I32 ? ((int32_t *)tensor_data(tensor))[i] : (double)floats[i];
    free(floats);
    return values;
}

// The bytes of all of a call's tensors.
typedef struct snapshot {
    char *items;
    size_t count;
} snapshot;

static snapshot snapshot_take(const test_call *call) {
    size_t total = 0;
    for (int i = 0; i < call->count; i++)
        total += hone_shape_bytes(call->tensors[i].shape);
    snapshot bytes = {calloc(MAX(total, 1), 1)};
    for (const hone_tensor *tensor = call->tensors; tensor < call->tensors + call->count; tensor++) {
        memcpy(bytes.items + bytes.count, tensor_data(tensor), hone_shape_bytes(tensor->shape));
        bytes.count += hone_shape_bytes(tensor->shape);
    }
    return bytes;
}

static void snapshot_restore(const test_call *call, const char *bytes) {
    for (const hone_tensor *tensor = call->tensors; tensor < call->tensors + call->count; tensor++) {
        memcpy(tensor_data(tensor), bytes, hone_shape_bytes(tensor->shape));
        bytes += hone_shape_bytes(tensor->shape);
    }
}

// ---- What the formula expects ----

typedef struct expectation {
    double *input[HONE_MAX_INPUTS], *output;
    // For each differentiable input: its gradient's first values, and the loss's slope in some directions.
    double *earlier[HONE_MAX_INPUTS];
    double slope[HONE_MAX_INPUTS][DIRECTIONS];
} expectation;

static double direction_sign(int direction, int64_t index) {
    random_stream stream = random_fork((uint64_t)direction, (uint64_t)index);
    return random_next(&stream) & 1 ? 1 : -1;
}

// The sum of output * output gradient, after a step in one input.
static double loss_after(const hone_launch *launch, test_formula *formula, expectation *expected, int slot,
                         int direction, double step) {
    double *unmoved = expected->input[slot];
    expected->input[slot] = tensor_values(launch->input[slot]);
    for (int64_t i = 0; i < tensor_count(launch->input[slot]); i++)
        expected->input[slot][i] += step * direction_sign(direction, i);
    formula(launch, expected->input, expected->output);
    double *gradient = tensor_values(launch->output_gradient[0]);
    double loss = 0;
    for (int64_t i = 0; i < tensor_count(launch->output[0]); i++)
        loss += expected->output[i] * gradient[i];
    free(gradient);
    free(expected->input[slot]);
    expected->input[slot] = unmoved;
    return loss;
}

static expectation expect(const hone_launch *launch, test_formula *formula) {
    const double step = 1e-5;
    expectation expected = {.output = launch->output[0] ? tensor_values(launch->output[0]) : NULL};
    for (int slot = 0; slot < HONE_MAX_INPUTS; slot++)
        expected.input[slot] = launch->input[slot] ? tensor_values(launch->input[slot]) : NULL;
    for (int slot = 0; slot < HONE_MAX_INPUTS; slot++) {
        if (!launch->input_gradient[slot] || !launch->input[slot] || !launch->output[0])
            continue;
        expected.earlier[slot] = tensor_values(launch->input_gradient[slot]);
        for (int i = 0; i < DIRECTIONS; i++)
            expected.slope[slot][i] = (loss_after(launch, formula, &expected, slot, i, step) -
                                       loss_after(launch, formula, &expected, slot, i, -step)) /
                                      (2 * step);
    }
    formula(launch, expected.input, expected.output);
    return expected;
}

// ---- Comparing ----

void assert_values(const hone_tensor *tensor, const double *expected, double tolerance, const char *isa) {
    double *values = tensor_values(tensor);
    double size = 0;
    double miss = 0;
    for (int64_t i = 0; i < tensor_count(tensor); i++) {
        size += expected[i] * expected[i];
        miss += (values[i] - expected[i]) * (values[i] - expected[i]);
    }
    free(values);
    if (!(sqrt(miss) <= tolerance * sqrt(size)))
        fail_msg("%s: %d x %d values are off by %g", isa, (int)tensor->shape.rows, (int)tensor->shape.columns,
                 sqrt(miss / size));
}

static void assert_slopes(const hone_launch *launch, const expectation *expected, int slot, double tolerance,
                          const char *isa) {
    double *values = tensor_values(launch->input_gradient[slot]);
    for (int direction = 0; direction < DIRECTIONS; direction++) {
        double size = 0;
        double miss = -expected->slope[slot][direction];
        for (int64_t i = 0; i < tensor_count(launch->input[slot]); i++) {
            size += values[i] * values[i];
            miss += (values[i] - (launch->accumulate ? expected->earlier[slot][i] : 0)) *
                    direction_sign(direction, i);
        }
        // A softmax over one key has no slope. What remains is rounding, of terms about as large as 1.
        if (fabs(expected->slope[slot][direction]) < 1e-7)
            size = (double)tensor_count(launch->input[slot]);
        if (!(fabs(miss) <= tolerance * sqrt(size)))
            fail_msg("%s: input %d's gradient is off by %g", isa, slot, miss / sqrt(size));
    }
    free(values);
}

static void run_at_each_thread_count(test_call *call, const char *isa, const snapshot *start) {
    static const int thread_counts[] = {1, 2, 5};
    snapshot first = {0};
    for (size_t i = 0; i < COUNT_OF(thread_counts); i++) {
        snapshot_restore(call, start->items);
        call->launch.backward = false;
        call_run(call, isa, thread_counts[i]);
        call->launch.backward = call->launch.output_gradient[0];
        if (call->launch.backward)
            call_run(call, isa, thread_counts[i]);
        snapshot result = snapshot_take(call);
        if (first.items && memcmp(first.items, result.items, first.count) != 0)
            fail_msg("%s: the bits differ at %d threads", isa, thread_counts[i]);
        free(first.items);
        first = result;
    }
    free(first.items);
}

static void assert_results(const hone_launch *launch, const expectation *expected, double tolerance,
                           const char *isa) {
    if (launch->output[0])
        assert_values(launch->output[0], expected->output, tolerance, isa);
    for (int slot = 0; slot < HONE_MAX_INPUTS; slot++) {
        if (launch->input[slot])
            assert_values(launch->input[slot], expected->input[slot], tolerance, isa);
        if (launch->input[slot] && launch->input_gradient[slot])
            assert_slopes(launch, expected, slot, tolerance, isa);
    }
}

static const hone_tensor *tensor_like(test_call *call, const hone_tensor *tensor) {
    return call_tensor(call, tensor->shape.type, tensor->shape.rows, tensor->shape.columns, 0.5);
}

void assert_follows(test_call *call, test_formula *formula, uint32_t differentiable, double tolerance) {
    hone_launch *launch = &call->launch;
    if (differentiable)
        launch->output_gradient[0] = tensor_like(call, launch->output[0]);
    for (int slot = 0; slot < HONE_MAX_INPUTS; slot++)
        if (launch->input[slot] && differentiable & HONE_SLOT(slot))
            launch->input_gradient[slot] = tensor_like(call, launch->input[slot]);
    expectation expected = expect(launch, formula);
    snapshot start = snapshot_take(call);
    hone_precision coarse = MAX(launch->precision, HONE_PRECISION_BF16);
    double coarse_tolerance = MAX(tolerance, coarse == HONE_PRECISION_INT8 ? INT8_TOLERANCE : BF16_TOLERANCE);
    for (int i = 0; plugin_isa(i); i++)
        for (int variant = 0; variant < (differentiable ? 3 : 2); variant++) {
            launch->precision = variant == 1 ? coarse : HONE_PRECISION_F32;
            launch->accumulate = variant == 2 ? differentiable : 0;
            run_at_each_thread_count(call, plugin_isa(i), &start);
            assert_results(launch, &expected, variant == 1 ? coarse_tolerance : tolerance, plugin_isa(i));
        }
    for (int slot = 0; slot < HONE_MAX_INPUTS; slot++) {
        free(expected.input[slot]);
        free(expected.earlier[slot]);
    }
    free(expected.output);
    free(start.items);
    call_free(call);
}

void formula_turn(const double *angles, int64_t pairs, bool interleaved, double *head) {
    for (int64_t j = 0; j < pairs; j++) {
        double *a = head + (interleaved ? 2 * j : j);
        double *b = interleaved ? a + 1 : a + pairs;
        double turned = *a * angles[j] - *b * angles[pairs + j];
        *b = *a * angles[pairs + j] + *b * angles[j];
        *a = turned;
    }
}
