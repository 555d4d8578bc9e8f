// The stand-in notices the mistakes that it is relied on to notice.
#include "tests/support/test.h"

#include "card.h"
#include "fibers.h"
#include "instructions.h"

enum { THREADS = 128 };

machine standin;
static _Alignas(16) uint32_t shared[THREADS], results[THREADS];

static const char *run(void (*kernel)(const void *), const void *argument) {
    memset(shared, 0, sizeof shared);
    return fibers_run(kernel, argument, 0, THREADS);
}

// The last warp writes what the first reads, or the other way round.
typedef struct handover {
    uint32_t writer;
    bool waits;
} handover;

static void hand_over(const void *argument) {
    const handover *how = argument;
    exchange_in_warp(32, 0, 1);
    if (fibers_thread == how->writer)
        shared[0] = 7;
    if (how->waits)
        fibers_meet_group();
    exchange_in_warp(32, 0, 1);
    results[fibers_thread] = shared[0];
}

static int right_groups_of_two(handover how) {
    int right = 0;
    for (int group = 0; group < 2; group++) {
        assert_null(run(hand_over, &how));
        right += results[THREADS - 1 - how.writer] == 7;
    }
    return right;
}

static void a_missing_barrier_shows_within_two_groups(void **state) {
    (void)state;
    for (uint32_t writer = 0; writer < THREADS; writer += THREADS - 1) {
        assert_int_equal(right_groups_of_two((handover){writer, true}), 2);
        assert_int_equal(right_groups_of_two((handover){writer, false}), 1);
    }
}

static void one_skips_a_barrier(const void *argument) {
    (void)argument;
    if (fibers_thread != 70)
        fibers_meet_group();
}

static void some_exchange(const void *threads) {
    if (fibers_thread < *(const uint32_t *)threads)
        exchange_in_warp(32, 0, 1);
}

static void lanes_part_ways(const void *argument) {
    (void)argument;
    if (fibers_thread % 2)
        exchange_in_warp(32, 0, 1);
    else
        ldmatrix_x4(results, shared);
}

static void threads_that_do_not_all_meet_are_a_fault(void **state) {
    (void)state;
    assert_non_null(strstr(run(one_skips_a_barrier, NULL), "never reach a barrier"));
    assert_non_null(strstr(run(some_exchange, &(uint32_t){63}), "some lanes never reach"));
    assert_non_null(strstr(run(lanes_part_ways, NULL), "different instructions"));
    assert_null(run(some_exchange, &(uint32_t){64}));
}

static void copy_and_look(const void *source) {
    if (fibers_thread != 0)
        return;
    cp_async_16(shared, source);
    results[0] = shared[0];
    cp_async_wait_all();
    results[1] = shared[0];
}

static void an_asynchronous_copy_is_poison_until_its_wait_and_must_be_aligned(void **state) {
    (void)state;
    _Alignas(16) const uint32_t source[8] = {5};
    assert_null(run(copy_and_look, source));
    assert_int_equal(results[0], UINT32_MAX);
    assert_int_equal(results[1], 5);
    assert_non_null(strstr(run(copy_and_look, source + 2), "multiple of 16"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_missing_barrier_shows_within_two_groups),
        cmocka_unit_test(threads_that_do_not_all_meet_are_a_fault),
        cmocka_unit_test(an_asynchronous_copy_is_poison_until_its_wait_and_must_be_aligned),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
