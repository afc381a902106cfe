#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/clock.h"
#include "sampler/pace.h"

enum { TICKS = 10000, PHASES = 10 };

static void ticks_keep_the_rate_and_fall_evenly_over_the_interval(void **state)
{
    (void)state;
    Pace pace = pace_start(0, NS_PER_MS);
    int phases[PHASES] = {0};
    for (int tick = 1; tick <= TICKS; tick++) {
        assert_int_equal(pace_advance(&pace, pace.due_ns + 50 * NS_PER_US, NS_PER_MS), 0);
        assert_int_equal(pace.due_ns / NS_PER_MS, tick);
        phases[pace.due_ns % NS_PER_MS * PHASES / NS_PER_MS]++;
    }
    for (int phase = 0; phase < PHASES; phase++)
        assert_in_range(phases[phase], TICKS / PHASES * 85 / 100, TICKS / PHASES * 115 / 100);
}

static void missed_ticks_are_counted_and_not_made_up(void **state)
{
    (void)state;
    Pace pace = pace_start(0, NS_PER_MS);
    assert_int_equal(pace_advance(&pace, 500 * NS_PER_MS, NS_PER_MS), 500);
    assert_true(pace.due_ns > 500 * NS_PER_MS);
}

static void a_long_gap_is_given_to_no_function(void **state)
{
    (void)state;
    assert_int_equal(pace_weight_ns(3 * NS_PER_MS, NS_PER_MS), 3 * NS_PER_MS);
    assert_int_equal(pace_weight_ns(NS_PER_S, NS_PER_MS), NS_PER_MS);
    assert_int_equal(pace_weight_ns(2 * NS_PER_S, NS_PER_S), 2 * NS_PER_S);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ticks_keep_the_rate_and_fall_evenly_over_the_interval),
        cmocka_unit_test(missed_ticks_are_counted_and_not_made_up),
        cmocka_unit_test(a_long_gap_is_given_to_no_function),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
