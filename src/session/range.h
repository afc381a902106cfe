/* A series of recordings, cut to a range of time. */
#pragma once

#include "record/series.h"
#include "session/time_spec.h"

/* Samples with from_ns < time <= to_ns; 0 leaves that side open. */
typedef struct {
    int64_t from_ns, to_ns;
} TimeRange;

RunExtent range_extent(Series *series, TimeRange range);

/* Fails for a range that is backwards or outside the series, and then says what that holds. */
bool range_resolve(Series *series, const TimeSpec *from, const TimeSpec *to, TimeRange *range,
                   Error *error);

bool range_is_large(const Series *series); /* enough for each pass over it to be felt */
Source *range_source(Series *series, TimeRange range);

/* How long a part of the range takes about `budget_bytes` of memory, from a few seconds of it.
 * INT64_MAX when all of it fits. */
int64_t range_length_within(Series *series, TimeRange range, size_t budget_bytes);
