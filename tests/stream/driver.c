// The CUDA and HIP plugins' driver, called as the core would call it, on the stand-ins.
#include "tests/support/test.h"

#include "plugins/gpu/device.h"
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

typedef struct fixture {
    hone_host host;
    hone_driver driver;
    void *devices[2];
} fixture;

static bool add_driver(const hone_host *host, const hone_driver *driver, hone_error *error) {
    (void)error;
    ((fixture *)host)->driver = *driver;
    return true;
}

static bool add_kernel(const hone_host *host, const hone_kernel *kernel, hone_error *error) {
    (void)host, (void)kernel, (void)error;
    return true;
}

static void log_line(const hone_host *host, const char *line) {
    (void)host;
    fail_msg("%s", line);
}

static void *load(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
        fail_msg("%s", dlerror());
    return library;
}

// The plugin's own dlopen then finds the stand-ins by their names, since they are loaded.
static int open_devices(void **state) {
    static fixture self = {{sizeof(hone_host), add_driver, .add_kernel = add_kernel, .log = log_line}};
    hone_error error;
    setenv("STANDIN_CARD", CARD, true);
    setenv("STANDIN_COUNT", "2", true);
    setenv("STANDIN_BLAS", "1", true);
    load(DRIVER);
    load(BLAS);
    bool (*entry)(const hone_host *, hone_error *) = dlsym(load(PLUGIN), "hone_plugin_entry_1");
    assert_ok(entry(&self.host, &error));
    for (int i = 0; i < 2; i++) {
        hone_device_info info = {.size = sizeof info};
        assert_ok(self.driver.describe(i, &info, &error));
        assert_ok(self.devices[i] = self.driver.open(&self.host, i, NULL, &info, &error));
    }
    *state = &self;
    return 0;
}

static int close_devices(void **state) {
    const fixture *self = *state;
    for (int i = 0; i < 2; i++)
        self->driver.close(self->devices[i]);
    return 0;
}

static bool finish(const fixture *self, void *device, hone_error *error) {
    return self->driver.wait(device, self->driver.signal(device), error);
}

static hone_address put(const fixture *self, void *device, const void *data, size_t bytes) {
    hone_error error;
    hone_address address = {self->driver.allocate(device, bytes, &error)};
    assert_ok(address.buffer && self->driver.upload(device, address, data, bytes, &error));
    return address;
}

static void transfers_of_any_size_go_round_the_pinned_memory_intact(void **state) {
    enum { WORDS = 10 << 20 | 3 };
    const fixture *self = *state;
    void *device = self->devices[0];
    hone_error error;
    uint32_t *sent = test_malloc(WORDS * sizeof *sent);
    char *received = test_calloc(WORDS, sizeof *sent);
    size_t bytes = WORDS * sizeof *sent;
    for (uint32_t i = 0; i < WORDS; i++)
        sent[i] = i * 2654435761u;
    hone_address at = put(self, device, sent, bytes);
    for (size_t piece = 1; at.offset < bytes; at.offset += piece) {
        piece = 3 * piece < bytes - at.offset ? 3 * piece : bytes - at.offset;
        assert_ok(self->driver.download(device, received + at.offset, at, piece, &error));
    }
    assert_ok(finish(self, device, &error));
    assert_true(memcmp(sent, received, bytes) == 0);
    self->driver.release(device, at.buffer);
    test_free(sent);
    test_free(received);
}

static void an_upload_sends_what_an_earlier_download_brings(void **state) {
    const fixture *self = *state;
    void *device = self->devices[0];
    hone_error error;
    char between[8] = "-------";
    char last[8] = "";
    hone_address first = put(self, device, "abcd", 4);
    assert_ok(self->driver.download(device, between + 2, first, 4, &error));
    hone_address second = put(self, device, between, sizeof between);
    assert_ok(self->driver.download(device, last, second, sizeof last, &error) &&
              finish(self, device, &error));
    assert_string_equal(last, "--abcd-");
    self->driver.release(device, first.buffer);
    self->driver.release(device, second.buffer);
}

typedef struct reading {
    const fixture *fixture;
    hone_address from[2];
    char text[2][8];
    bool ok;
    hone_error error;
} reading;

static void *read_both(void *user) {
    reading *job = user;
    const fixture *self = job->fixture;
    for (int i = 0; job->ok && i < 2; i++)
        job->ok =
            self->driver.clear(self->devices[i], (hone_address){job->from[i].buffer, 3}, 1, &job->error) &&
            self->driver.download(self->devices[i], job->text[i], job->from[i], 4, &job->error);
    for (int i = 0; job->ok && i < 2; i++)
        job->ok = finish(self, self->devices[i], &job->error);
    return NULL;
}

static void two_gpus_take_turns_on_a_thread_that_did_not_open_them(void **state) {
    const fixture *self = *state;
    reading job = {
        self, {put(self, self->devices[0], "one!", 4), put(self, self->devices[1], "two!", 4)}, .ok = true};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, read_both, &job), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    assert_string_equal(job.error.message, "");
    assert_string_equal(job.text[0], "one");
    assert_string_equal(job.text[1], "two");
    for (int i = 0; i < 2; i++)
        self->driver.release(self->devices[i], job.from[i].buffer);
}

enum { ROWS = 3, COLUMNS = 5, DEPTH = 7, STRIDE = 8, VALUES = STRIDE * STRIDE + 1 };
enum { NOTHING, OWN_VALUES, ADDEND, TERMS }; // what is added to the product

static gpu_matrix rectangle(hone_address address, int rows, int columns, bool transposed) {
    return (gpu_matrix){address,
                        HONE_F32,
                        false,
                        transposed ? columns : rows,
                        transposed ? rows : columns,
                        STRIDE * sizeof(float)};
}

// a, b and c start with the same small whole numbers, so sums are exact. `shift` misaligns a.
static void check_product(const fixture *self, bool a_transposed, bool b_transposed, int term, int shift) {
    gpu_device *gpu = self->devices[1];
    hone_error error;
    float values[VALUES];
    float c[VALUES];
    for (int i = 0; i < VALUES; i++)
        values[i] = (float)(i * i % 13 - 6);
    hone_address input = put(self, gpu, values, sizeof values);
    hone_address output = put(self, gpu, values, sizeof values);
    gpu_product product = {
        .a = rectangle((hone_address){input.buffer, shift * sizeof(float)}, ROWS, DEPTH, a_transposed),
        .b = rectangle(input, COLUMNS, DEPTH, b_transposed),
        .c = rectangle(output, ROWS, COLUMNS, false),
        .a_transposed = a_transposed,
        .b_transposed = b_transposed,
        .scale = 2};
    product.c.adds = term == OWN_VALUES;
    if (term == ADDEND)
        product.addend = rectangle((hone_address){input.buffer, sizeof(float)}, ROWS, COLUMNS, false);
    assert_true(gpu->takes_product(gpu, &product));
    assert_ok(gpu->multiply(gpu, &product, &error) &&
              self->driver.download(gpu, c, output, sizeof c, &error) && finish(self, gpu, &error));
    for (int i = 0; i < VALUES; i++) {
        int row = i / STRIDE;
        int column = i % STRIDE;
        bool inside = row < ROWS && column < COLUMNS;
        float expected = !inside || term == OWN_VALUES ? values[i] : term == ADDEND ? values[i + 1] : 0;
        for (int k = 0; inside && k < DEPTH; k++)
            expected += 2 * values[shift + (a_transposed ? k * STRIDE + row : row * STRIDE + k)] *
                        values[b_transposed ? k * STRIDE + column : column * STRIDE + k];
        assert_true(c[i] == expected);
    }
    self->driver.release(gpu, input.buffer);
    self->driver.release(gpu, output.buffer);
}

static void the_vendors_product_is_right_in_every_form(void **state) {
    const fixture *self = *state;
    bool has_library = ((gpu_device *)self->devices[1])->multiply != NULL;
    assert_int_equal(has_library, strncmp(CARD, "gfx10", 5) != 0);
    for (int form = 0; has_library && form < 8 * TERMS; form++)
        check_product(self, form & 1, form & 2, form / 8, form / 4 % 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(transfers_of_any_size_go_round_the_pinned_memory_intact),
        cmocka_unit_test(an_upload_sends_what_an_earlier_download_brings),
        cmocka_unit_test(two_gpus_take_turns_on_a_thread_that_did_not_open_them),
        cmocka_unit_test(the_vendors_product_is_right_in_every_form),
    };
    return cmocka_run_group_tests(tests, open_devices, close_devices);
}
