/* The part of the history that a statistic has counted, so that a refresh costs what changed.
 *
 * Every statistic in this folder is used alike. It starts zeroed; X_update() brings it to a
 * snapshot and to LensOptions, whose from_ns and to_ns are the window; X_done() releases it. An
 * update adds the segments that entered the window and subtracts those that left. Any other change
 * of options starts it afresh. Its results hold until the next update and for as long as the
 * snapshot does. It keeps its segments alive, so release one that is no longer being updated. */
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
    bool at_end;            /* of the history */
    const Symbols *symbols; /* NULL before the first move */
} Window;

/* Adds (sign 1) or subtracts (-1) a slice. One that is subtracted was added before. */
typedef void SliceCounter(void *context, const Slice *slice, int sign);

/* Whether the options differ in anything but their window. */
bool window_looks_elsewhere(const Window *window, const Snapshot *snapshot,
                            const LensOptions *options);

/* Whether it is better to start afresh than to move. If so, clear the counts and the window. */
bool window_is_stale(const Window *window, const Snapshot *snapshot, const LensOptions *options);

void window_move(Window *window, const Snapshot *snapshot, const LensOptions *options,
                 SliceCounter *count, void *context);
void window_done(Window *window);

/* False when the segment is of another process or outside the window. */
bool slice_of(Segment *segment, const LensOptions *options, Slice *slice);

/* The slice's ticks: how many, and the first of them. */
uint32_t slice_ticks(const Slice *slice, const Tick **first);
bool slice_enter(const Slice *slice, Lens *lens);

/* The part of the run that the slice covers. */
int64_t slice_start_ns(const Slice *slice);
int64_t slice_end_ns(const Slice *slice);

static inline bool run_covers(const Run *run, uint32_t tick)
{
    return tick >= run->first_tick && tick - run->first_tick < run->tick_count;
}

/* The state that says that a thread is at work: on a CPU, or where unknown, holding the GIL. */
States busy_state(const CaptureInfo *capture);

/* One process as it was at the end of a window. */
typedef struct {
    const Segment *newest;
    const Segment *ticked; /* the newest with a tick in the window, or NULL */
    uint32_t last_tick;    /* an index into that one's */
    const Census *census;  /* or NULL */
    bool alive;
    bool present; /* alive, or among the last to end: the last picture stays */
} ProcessEnd;

typedef VEC(ProcessEnd) ProcessEnds;

/* In order of PID. Release the result with vec_done(). */
ProcessEnds window_ends(const Window *window);

/* The same choice of processes, threads and time, with every sample as it was taken. */
LensOptions options_for_threads(const LensOptions *options);
