#include "analysis/trend.h"

#include "base/clock.h"
#include "base/vec.h"

enum {
    PARTS = 5,
    LEAST_GAIN_PERCENT = 2,
};

#define SHORTEST_SPAN_NS (9 * NS_PER_S)
#define SHORTEST_REST_NS (2500 * NS_PER_MS)

size_t trend_points_before(const TrendPoint *points, size_t count, int64_t time_ns)
{
    return BISECT(at, count, points[at].time_ns < time_ns);
}

/* The least of each part of the span, which temporaries do not raise. */
static bool find_floors(const TrendPoint *points, size_t count, TrendPoint floors[static PARTS])
{
    int64_t part_ns = (points[count - 1].time_ns - points[0].time_ns) / PARTS + 1;
    for (size_t part = 0, at = 0; part < PARTS; part++) {
        int64_t end_ns = points[0].time_ns + (int64_t)(part + 1) * part_ns;
        if (at == count || points[at].time_ns >= end_ns)
            return false;
        for (floors[part] = points[at]; at < count && points[at].time_ns < end_ns; at++)
            if (points[at].value < floors[part].value)
                floors[part] = points[at];
    }
    return true;
}

static double rate_per_s(TrendPoint from, TrendPoint to)
{
    return (double)(to.value - from.value) * NS_PER_S / (double)MAX(to.time_ns - from.time_ns, 1);
}

/* A step, as at start-up, has one fast part; what levels off ends with a slow one. */
static bool rises_evenly(const TrendPoint floors[static PARTS])
{
    double overall = rate_per_s(floors[0], floors[PARTS - 1]);
    for (size_t part = 1; part < PARTS; part++)
        if (rate_per_s(floors[part - 1], floors[part]) < overall / 3)
            return false;
    return rate_per_s(floors[PARTS / 2], floors[PARTS - 1]) >=
           0.7 * rate_per_s(floors[0], floors[PARTS / 2]);
}

/* Whether it has gone without rising for much longer than it ever did, or has fallen. */
static bool has_stopped(const TrendPoint *points, size_t count, int64_t gain)
{
    TrendPoint lowest = points[count - 1]; /* of those that follow */
    int64_t rest_ns = -1;
    int64_t longest_ns = 0;
    for (size_t at = count - 1; at--;) {
        if (points[at].value > lowest.value - gain / 200 - 1)
            continue;
        if (rest_ns < 0)
            rest_ns = lowest.time_ns - points[at + 1].time_ns;
        else
            longest_ns = MAX(longest_ns, lowest.time_ns - points[at].time_ns);
        lowest = points[at];
    }
    return rest_ns < 0 || rest_ns > MAX(2 * longest_ns, SHORTEST_REST_NS);
}

/* Whether it stood about as high before the span, for longer than a temporary lasts. */
static bool has_been_there(const TrendPoint *points, size_t first, int64_t span_ns, int64_t level)
{
    for (size_t at = 0, since = 0; at < first; at++) {
        if (points[at].value < level)
            since = at + 1;
        else if (points[at + 1].time_ns - points[since].time_ns >= span_ns / PARTS)
            return true;
    }
    return false;
}

Trend trend_of(const TrendPoint *points, size_t count, int64_t least_gain)
{
    Trend trend = {0};
    int64_t end_ns = count ? points[count - 1].time_ns : 0;
    int64_t span_ns = count ? end_ns - points[0].time_ns : 0;
    while (span_ns >= SHORTEST_SPAN_NS) {
        size_t first = trend_points_before(points, count, end_ns - span_ns);
        TrendPoint floors[PARTS];
        if (find_floors(points + first, count - first, floors)) {
            trend.is_judged = true;
            TrendPoint last = floors[PARTS - 1];
            int64_t gain = last.value - floors[0].value;
            if (gain >= MAX(least_gain, last.value / 100 * LEAST_GAIN_PERCENT) &&
                rises_evenly(floors) && !has_stopped(points + first, count - first, gain) &&
                !has_been_there(points, first, span_ns, last.value - gain / 2))
                return (Trend){true, true, points[first].time_ns, rate_per_s(floors[0], last)};
        }
        span_ns = span_ns > SHORTEST_SPAN_NS ? MAX(span_ns / 3 * 2, SHORTEST_SPAN_NS) : 0;
    }
    return trend;
}
