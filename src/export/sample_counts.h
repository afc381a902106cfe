/* Counts of samples that stay in proportion to time when the rate was changed during the run. Each
 * sample is summed as its interval, and the sums are divided by the shortest interval of all. At
 * one rate that gives the samples really taken. */
#pragma once

#include "base/clock.h"
#include "model/source.h"

/* The interval that was asked for, in microseconds. */
static inline uint64_t sample_interval_us(const Source *source, const Segment *segment)
{
    int64_t interval_ns =
        segment->capture.interval_ns > 0 ? segment->capture.interval_ns : source->run.interval_ns;
    return (uint64_t)MIN(MAX(interval_ns / NS_PER_US, 1), INT32_MAX / 2);
}

static inline uint64_t sample_count_of(uint64_t summed_us, uint64_t shortest_us)
{
    return (summed_us + shortest_us / 2) / shortest_us;
}
