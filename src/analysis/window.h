/* The part of the history that a statistic has counted. See statistic.h. */
#pragma once

#include "model/lens.h"
#include "model/source.h"

/* The ticks of a segment with from_ns < time <= to_ns, where 0 leaves that side open. */
typedef struct {
    Segment *segment;
    int64_t from_ns, to_ns;
} Slice;

/* One process as it was at the end of a window. */
typedef struct {
    const Segment *newest;
    const Segment *ticked;       /* the newest with a tick in the window, or NULL */
    uint32_t last_tick;          /* an index into that one's */
    const Segment *first_gauged; /* the oldest in the window that has gauges, or NULL */
    int64_t start_ns;            /* of its part of the window */
    const Census *census;        /* or NULL */
    bool alive;
    bool present; /* alive, or among the last to end: the last picture stays */
} ProcessEnd;

typedef struct {
    VEC(Slice) slices;          /* what is counted, in the snapshot's order; owned references */
    VEC(ProcessEnd) ends;       /* in order of PID */
    int64_t start_ns, end_ns;   /* the window, cut to the history */
    const Snapshot *snapshot;   /* borrowed: that of the last update */
    LensOptions asked, options; /* the second are those that the statistic heeds */
    Lens *lens;                 /* owned, with `options`; NULL before the first update */
    const Symbols *symbols;     /* the snapshot's */
    Lifetime *lifetime;         /* owned: the evicted totals that are counted, or NULL */
    uint64_t serial; /* goes up by 1 when the window moves, and by more at a fresh start */
} Window;

/* Adds (sign 1) or subtracts (-1) a slice. One that is subtracted was added before. */
typedef void SliceCounter(void *self, const Slice *slice, int sign);

/* Whether less than half of what it has counted would stay. */
bool window_is_far(const Window *window, const Snapshot *snapshot, const LensOptions *options);

/* `count` may be NULL. */
void window_move(Window *window, const Snapshot *snapshot, const LensOptions *options,
                 SliceCounter *count, void *self);
void window_find_ends(Window *window);
void window_done(Window *window);

/* Adds the slices of a part of the window, for a figure that is made anew at each update. */
void window_count_part(const Window *window, int64_t from_ns, int64_t to_ns, SliceCounter *count,
                       void *self);

typedef VEC(const Segment *) Segments;
typedef VEC(const Census *) Censuses;

/* What led up to a process's end, newest first, however short the window. The segments are those of
 * the `span_ns` before its last tick. The censuses go back until they are `fewest` and cover
 * `span_ns`, as far as the history does. Release them with vec_done(). */
Segments window_recent_segments(const Window *window, const ProcessEnd *end, int64_t span_ns);
Censuses window_recent_censuses(const Window *window, const ProcessEnd *end, int64_t span_ns,
                                size_t fewest);

/* How fast a gauge that is a total of time rose, from 0 to 1 for each CPU, over a process's part of
 * the window. Negative when its readings do not tell. */
double window_gauge_rate(const Window *window, const ProcessEnd *end, GaugeKind gauge);

/* False when the segment is of another process or outside the window. */
bool slice_of(Segment *segment, const LensOptions *options, Slice *slice);

/* The slice's ticks: how many, and the first of them. */
uint32_t slice_ticks(const Slice *slice, const Tick **first);
bool slice_enter(const Slice *slice, Lens *lens);

/* Makes the lens yield one sample for each thread that was alive at a tick. */
bool tick_enter(const Segment *segment, uint32_t tick, Lens *lens);

/* The part of the run that the slice covers. */
int64_t slice_start_ns(const Slice *slice);
int64_t slice_end_ns(const Slice *slice);

/* The state that says that a thread is at work: on a CPU, or where unknown, holding the GIL. */
States busy_state(const CaptureInfo *capture);
