#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/clock.h"
#include "base/worker.h"

typedef struct {
    Worker worker;
    atomic_int asked, answered;
} Echo;

static void *echo_when_woken(void *argument)
{
    Echo *echo = argument;
    while (worker_sleep_until(&echo->worker, clock_now_ns() + 3600 * NS_PER_S))
        echo->answered = echo->asked;
    return NULL;
}

static void no_wake_is_lost(void **state)
{
    (void)state;
    Echo echo = {0};
    assert_true(worker_start(&echo.worker, "echo", echo_when_woken, &echo, NULL));
    int64_t deadline_ns = clock_now_ns() + 60 * NS_PER_S;
    while (echo.asked < 500) {
        echo.asked++;
        worker_wake(&echo.worker);
        while (echo.answered != echo.asked && clock_now_ns() < deadline_ns)
            clock_sleep_for(NS_PER_US);
        assert_int_equal(echo.answered, echo.asked);
    }
    worker_stop(&echo.worker);
}

static void a_worker_stops_however_early_and_starts_again(void **state)
{
    (void)state;
    Echo echo = {0};
    worker_stop(&echo.worker);
    for (int round = 0; round < 100; round++) {
        assert_true(worker_start(&echo.worker, "echo", echo_when_woken, &echo, NULL));
        worker_stop(&echo.worker);
        assert_false(echo.worker.started);
    }
}

static void a_sleep_lasts_to_its_deadline(void **state)
{
    (void)state;
    Worker worker = {0};
    int64_t deadline_ns = clock_now_ns() + 5 * NS_PER_MS;
    assert_true(worker_sleep_until(&worker, deadline_ns));
    assert_true(clock_now_ns() >= deadline_ns);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_wake_is_lost),
        cmocka_unit_test(a_worker_stops_however_early_and_starts_again),
        cmocka_unit_test(a_sleep_lasts_to_its_deadline),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
