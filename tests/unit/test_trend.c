/* Series of every pace, with noise: what leaks grows, and what only looks like it does not. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>

#include "analysis/trend.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/vec.h"

enum { MB = 1 << 20, LONGEST_S = 3000 };

/* Megabytes gained, at some share of the series' length. */
typedef double Curve(double part);

static Trend judge(Curve *curve, int length_s, uint64_t seed)
{
    static TrendPoint points[LONGEST_S + 1];
    for (int second = 0; second <= length_s; second++) {
        uint64_t noise = hash_word(seed, (uint64_t)second);
        double mb = 100 + curve((double)second / length_s) + (double)(noise % 100) / 1000;
        bool has_temporary = second % 7 == 3 && second < length_s - 2 && length_s > 30;
        points[second] = (TrendPoint){second * NS_PER_S, (int64_t)(mb + has_temporary * 300) * MB};
    }
    return trend_of(points, (size_t)length_s + 1, 4 * MB);
}

static double steady(double part)
{
    return 60 * part;
}

static double in_steps(double part)
{
    return 5 * floor(12 * part);
}

static double after_warm_up(double part)
{
    return fmin(part * 10, 1) * 200 + 60 * part;
}

static double flat(double part)
{
    return 0 * part;
}

static double warm_up(double part)
{
    return fmin(part * 3, 1) * 60;
}

static double just_full(double part)
{
    return fmin(part / 0.7, 1) * 60;
}

static double levelling(double part)
{
    return 60 * (1 - exp(-6 * part));
}

static double sawtooth(double part)
{
    return 60 * fmod(part * 2.95, 1);
}

static double one_step(double part)
{
    return part > 0.8 ? 60 : 0;
}

static const int LENGTHS_S[] = {12, 20, 60, 300, LONGEST_S};

static void leaks_are_found_with_their_rates(void **state)
{
    (void)state;
    Curve *const curves[] = {steady, in_steps, after_warm_up};
    for (size_t at = 0; at < COUNT_OF(curves) * COUNT_OF(LENGTHS_S); at++) {
        int length_s = LENGTHS_S[at % COUNT_OF(LENGTHS_S)];
        Trend trend = judge(curves[at / COUNT_OF(LENGTHS_S)], length_s, at);
        if (!trend.grows || fabs(trend.per_s * length_s / MB / 60 - 1) > 0.25)
            fail_msg("curve %zu over %d s: %d, %f MB", at / COUNT_OF(LENGTHS_S), length_s,
                     trend.grows, trend.per_s * length_s / MB);
    }
}

static void look_alikes_are_spared(void **state)
{
    (void)state;
    Curve *const curves[] = {flat, warm_up, just_full, levelling, sawtooth, one_step};
    for (size_t at = 0; at < COUNT_OF(curves) * COUNT_OF(LENGTHS_S); at++) {
        int length_s = LENGTHS_S[at % COUNT_OF(LENGTHS_S)];
        Trend trend = judge(curves[at / COUNT_OF(LENGTHS_S)], length_s, at);
        if (trend.grows || !trend.is_judged)
            fail_msg("curve %zu over %d s", at / COUNT_OF(LENGTHS_S), length_s);
    }
}

static void a_short_series_is_not_judged(void **state)
{
    (void)state;
    assert_false(judge(steady, 8, 0).is_judged);
    assert_false(trend_of(NULL, 0, 1).is_judged);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(leaks_are_found_with_their_rates),
        cmocka_unit_test(look_alikes_are_spared),
        cmocka_unit_test(a_short_series_is_not_judged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
