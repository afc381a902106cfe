#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/clock.h"
#include "base/ring.h"
#include "base/worker.h"
#include "tests/unit/seeded.h"

enum { RECORDS = 20000, LONGEST_BYTES = 200 };

static size_t make_record(uint64_t *seed, char record[LONGEST_BYTES])
{
    size_t size_bytes = seeded_next(seed) % LONGEST_BYTES;
    for (size_t at = 0; at < size_bytes; at++)
        record[at] = (char)seeded_next(seed);
    return size_bytes;
}

static void a_record_that_does_not_fit_leaves_nothing(void **state)
{
    (void)state;
    static const char bytes[64] = "the oldest record";
    Ring ring;
    Buffer record = {0};
    ring_init(&ring, sizeof bytes);
    assert_false(ring_write(&ring, bytes, 61));
    assert_false(ring_read(&ring, &record));
    assert_true(ring_write(&ring, bytes, 60));
    assert_false(ring_write(&ring, bytes, 0));
    assert_true(ring_read(&ring, &record));
    assert_int_equal(record.count, 60);
    assert_memory_equal(record.items, bytes, 60);
    assert_false(ring_read(&ring, &record));
    vec_done(&record);
    ring_done(&ring);
}

static void *produce(void *ring)
{
    uint64_t seed = 0;
    for (int made = 0; made < RECORDS; made++) {
        char record[LONGEST_BYTES];
        size_t size_bytes = make_record(&seed, record);
        while (!ring_write(ring, record, size_bytes))
            clock_sleep_for(NS_PER_US);
    }
    return NULL;
}

static void records_cross_threads_whole_and_in_order(void **state)
{
    (void)state;
    Ring ring;
    ring_init(&ring, 8192);
    /* The positions wrap around on the way. */
    ring.written = ring.consumed = SIZE_MAX - 100000;
    Worker producer = {0};
    assert_true(worker_start(&producer, "producer", produce, &ring, NULL));
    Buffer record = {0};
    uint64_t seed = 0;
    for (int taken = 0; taken < RECORDS; taken++) {
        char expected[LONGEST_BYTES];
        size_t size_bytes = make_record(&seed, expected);
        while (!ring_read(&ring, &record))
            clock_sleep_for(NS_PER_US);
        assert_int_equal(record.count, size_bytes);
        assert_memory_equal(record.items, expected, size_bytes);
    }
    worker_stop(&producer);
    assert_false(ring_read(&ring, &record));
    vec_done(&record);
    ring_done(&ring);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_record_that_does_not_fit_leaves_nothing),
        cmocka_unit_test(records_cross_threads_whole_and_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
