/* The one interface of statistics: figures over a window of the history, at the cost of what
 * changed.
 *
 * A statistic is a struct whose first member is a Window, and a StatisticType. It starts zeroed.
 * statistic_update() adds the slices that entered the window and subtracts those that left; any
 * other change of the options that it heeds starts it afresh. Its results hold until the next
 * update and for as long as the snapshot does. It keeps its segments alive, so release one that is
 * no longer being updated.
 *
 * Nothing registers a type: a view asks picture_get() for it, and a finding finder_get(). */
#pragma once

#include "analysis/window.h"

typedef struct {
    size_t size_bytes;
    /* The options that it heeds, which its window and lens then have. NULL heeds all. */
    LensOptions (*narrow)(const LensOptions *asked);
    bool whole_history; /* it ignores from_ns and to_ns */
    bool skips_ends;    /* it has no use for its window's `ends`, which then stay empty */

    /* The rest are optional, but for `clear`. */
    void (*begin)(void *self); /* before an update counts */
    SliceCounter *count;       /* the window's lens has entered the slice */
    /* With from_ns 0 the window is the whole run, and this gets the totals of evicted segments. */
    void (*count_evicted)(void *self, const Samples *samples, int sign);
    void (*finish)(void *self); /* makes the results, once the window has moved */
    /* Whether so much of its memory is for what has left the window that it should start afresh. */
    bool (*is_wasteful)(const void *self);
    void (*clear)(void *self); /* frees what it owns, but not its window */
} StatisticType;

void statistic_update(const StatisticType *type, void *self, const Snapshot *snapshot,
                      const LensOptions *options);
void statistic_done(const StatisticType *type, void *self); /* leaves it empty, and usable */

/* Whether it counts the same samples under both, given the same window. */
bool statistic_counts_alike(const StatisticType *type, const LensOptions *left,
                            const LensOptions *right);

/* For `narrow`: the same choice of processes, threads and time, with every sample as taken. */
LensOptions options_for_threads(const LensOptions *options);
