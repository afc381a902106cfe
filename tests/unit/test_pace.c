#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/resource.h>

#include <cmocka.h>

#include "base/clock.h"
#include "base/map.h"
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

/* Right and wrong guesses, and timers that have fired unheard. */
static void sleep_at_random(void)
{
    Alarm alarm = alarm_make();
    uint64_t random = 0;
    int64_t guess_ns = clock_now_ns();
    for (int sleep = 0; sleep < 100; sleep++) {
        random = hash_word(random, 1);
        int64_t deadline_ns = random % 3 ? guess_ns : clock_now_ns() + 500 * NS_PER_US;
        guess_ns = deadline_ns + (int64_t)(random % (uint64_t)NS_PER_MS);
        alarm_sleep_until(&alarm, deadline_ns, guess_ns);
        assert_true(clock_now_ns() >= deadline_ns);
    }
    alarm_close(&alarm);
}

static void an_alarm_sleeps_to_its_deadline_with_or_without_descriptors(void **state)
{
    (void)state;
    sleep_at_random();
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max}), 0);
    sleep_at_random();
    setrlimit(RLIMIT_NOFILE, &limit);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ticks_keep_the_rate_and_fall_evenly_over_the_interval),
        cmocka_unit_test(missed_ticks_are_counted_and_not_made_up),
        cmocka_unit_test(a_long_gap_is_given_to_no_function),
        cmocka_unit_test(an_alarm_sleeps_to_its_deadline_with_or_without_descriptors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
