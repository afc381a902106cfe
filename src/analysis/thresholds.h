/* When a finding fires. The manual has this table: change both together. */
#pragma once

#include "base/clock.h"

static const struct {
    int64_t fewest_ticks; /* for any finding that rests on a share */

    int64_t critical_stall_ns;   /* one stall this long is critical; so are */
    double critical_stall_share; /* stalls on one line that take this much of the time */

    double gil_waiters, critical_gil_waiters; /* threads waiting, on average */
    double gc_share, critical_gc_share;       /* of the time */
    int64_t least_gc_ns; /* in all: importing a library sets off a burst of collections */

    int64_t growth_span_ns, shortest_growth_ns; /* how far back to look, at most and at least */
    uint32_t fewest_growth_censuses;
    uint32_t task_growth, thread_growth; /* the least gain */

    double hot_line_share, hot_library_line_share; /* of the process's CPU time */
    double hot_line_cores;

    double degraded_share; /* of the samples, or of those of busy threads */
    double unseen_share;   /* of the time, in gaps between ticks */
    int64_t shortest_sparse_ns;
} THRESHOLDS = {
    .fewest_ticks = 40,
    .critical_stall_ns = NS_PER_S,
    .critical_stall_share = 0.1,
    .gil_waiters = 0.3,
    .critical_gil_waiters = 2,
    .gc_share = 0.15,
    .critical_gc_share = 0.5,
    .least_gc_ns = 100 * NS_PER_MS,
    .growth_span_ns = 30 * NS_PER_S,
    .shortest_growth_ns = 2 * NS_PER_S,
    .fewest_growth_censuses = 5,
    .task_growth = 20,
    .thread_growth = 10,
    .hot_line_share = 0.5,
    .hot_library_line_share = 0.8,
    .hot_line_cores = 0.25,
    .degraded_share = 0.2,
    .unseen_share = 0.5,
    .shortest_sparse_ns = NS_PER_S,
};
