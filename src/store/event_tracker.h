/* Watches one thread for one kind of event: a step that holds its loop, or a garbage collection.
 * It is told only of the thread's changes, so a thread that stays as it is costs nothing. */
#pragma once

#include "model/projection.h"
#include "model/segment.h"
#include "store/feed.h"

/* What the trackers of one process share. */
typedef struct {
    const Symbols *symbols;
    int64_t threshold_ns; /* what lasts longer is an event */
    int64_t gap_ns;       /* an event does not go on through a longer time unseen */
    int64_t last_tick_ns; /* the newest tick whose changes have all been told */
    uint64_t tick_count;  /* up to and with that one */
} TrackerClock;

/* A zeroed one is idle; set its kind before use. */
typedef struct {
    Event event; /* so far, without its stack and name */
    bool active;
    bool in_sight; /* the thread's last change showed it, rather than an unreadable stack */
    uint64_t step;
    uint64_t first_tick, end_tick;
    int64_t seen_ns; /* the time before this is in `stack_ns` */
    StackId stack;   /* since then */
    MAP(StackId, int64_t) stack_ns;
    Buffer task_name;
} EventTracker;

/* The thread is as `change` says, from `tick` on. An event that this ends goes into `segment`. */
void event_tracker_change(EventTracker *tracker, const TrackerClock *clock, const Tick *tick,
                          const ThreadChange *change, const char *task_name, Segment *segment);

/* Adds the event so far to `segment`, if it is long enough. */
void event_tracker_report(EventTracker *tracker, const TrackerClock *clock, bool unfinished,
                          Segment *segment);

/* Reports it as finished, and goes idle. */
void event_tracker_end(EventTracker *tracker, const TrackerClock *clock, Segment *segment);
void event_tracker_migrate(EventTracker *tracker, Projection *projection);
void event_tracker_done(EventTracker *tracker);
