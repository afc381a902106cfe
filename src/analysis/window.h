/* The part of the history that a statistic has counted, so that a refresh costs what changed.
 *
 * Every statistic in this folder is used alike. It starts zeroed; X_update() brings it to a
 * snapshot and to LensOptions, whose from_ns and to_ns are the window; X_done() releases it. An
 * update adds the segments that entered the window and subtracts those that left. Any other change
 * of options starts it afresh. Its results hold until the next update and for as long as the
 * snapshot does. */
#pragma once

#include "model/lens.h"
#include "model/source.h"

/* The ticks of a segment with from_ns < time <= to_ns, where 0 leaves that side open. */
typedef struct {
    Segment *segment;
    int64_t from_ns, to_ns;
} Slice;

typedef struct {
    VEC(Slice) slices;        /* what is counted, in the snapshot's order; owned references */
    int64_t start_ns, end_ns; /* the window, cut to the history */
    LensOptions options;
    const Symbols *symbols; /* NULL before the first move */
} Window;

/* Adds (sign 1) or subtracts (-1) a slice. One that is subtracted was added before. */
typedef void SliceCounter(void *context, const Slice *slice, int sign);

/* Whether what was counted is of no use under these options. If so, clear it and the window. */
bool window_is_stale(const Window *window, const Snapshot *snapshot, const LensOptions *options);

void window_move(Window *window, const Snapshot *snapshot, const LensOptions *options,
                 SliceCounter *count, void *context);
void window_done(Window *window);

/* False when the segment is of another process or outside the window. */
bool slice_of(Segment *segment, const LensOptions *options, Slice *slice);

/* The slice's ticks: how many, and the first of them. */
uint32_t slice_ticks(const Slice *slice, const Tick **first);
bool slice_enter(const Slice *slice, Lens *lens);

/* The same choice of processes, threads and time, with every sample as it was taken. */
LensOptions options_for_threads(const LensOptions *options);
