/* Whether a series grows steadily, and still does. tachyon-top(7) gives the rules. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    int64_t time_ns, value;
} TrendPoint;

typedef struct {
    bool is_judged; /* the series is long enough */
    bool grows;
    int64_t from_ns; /* the rest hold when it grows: over the longest such span */
    double per_s;
} Trend;

/* `points` are in time order. A rise of less than `least_gain` is no growth. */
Trend trend_of(const TrendPoint *points, size_t count, int64_t least_gain);

/* How many of the points are earlier than a time. */
size_t trend_points_before(const TrendPoint *points, size_t count, int64_t time_ns);
