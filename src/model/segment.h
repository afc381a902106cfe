/* About a second of one process: the unit of history, of recordings and of every export.
 *
 * A segment is immutable once finished, and shared by
 * count. Its samples are run-length coded, so a parked thread costs one Run. Read them through a
 * lens (model/lens.h). */
#pragma once

#include <stdatomic.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "model/census.h"
#include "model/counters.h"
#include "model/gauges.h"
#include "model/inventory.h"
#include "model/process_exit.h"
#include "model/sample.h"
#include "model/symbols.h"

typedef uint32_t TextOffset; /* into the segment's `text`; 0 is "" */

#define NO_INTERPRETER UINT32_MAX /* for a thread that has no Python state */

typedef struct {
    ThreadId tid;
    uint32_t interpreter; /* 0 is the main one */
    TextOffset name;      /* Python's name; "" while unknown, so a later segment may know better */
    bool is_main;
} Thread;

/* A task that was seen running. It has one entry for each caller that it was seen with. */
typedef struct {
    TaskId id;
    TextOffset name;
    TaskRuntime runtime;
    uint32_t caller; /* how far before it in `tasks` its caller is; 0 when it has none */
    CallerSpan caller_span;
} RunningTask;

/* One thread, unchanged over consecutive ticks. */
typedef struct {
    uint32_t thread; /* an index into `threads` */
    uint32_t first_tick, tick_count;
    StackId stack;
    uint32_t task;       /* an index into `tasks`, or NO_INDEX */
    uint16_t task_depth; /* the frames of `stack` beneath that task's own coroutine */
    States states;
    WaitId wait;
    uint32_t waited_ms; /* how long it had been in `wait` at `first_tick`, at least */
} Run;

typedef enum { EVENT_STALL, EVENT_GC_PAUSE, EVENT_KIND_COUNT } EventKind;

/* Kept in the segment in which it ended, so it may begin before that segment does. */
typedef struct {
    EventKind kind;
    int64_t start_ns, length_ns;
    ThreadId tid;
    TaskId task; /* 0 for a callback */
    TextOffset task_name;
    StackId stack; /* the thread's stack where most of the time went */
    uint16_t task_depth;
    bool unfinished; /* it was still going on when the segment was made */
} Event;

typedef struct {
    atomic_int references;
    int64_t start_ns, end_ns; /* one process's segments never overlap */
    Symbols *symbols;         /* owned: what its ids mean, those of its censuses too */
    ProcessInfo process;
    CaptureInfo capture;
    Counters counters;  /* over this segment alone */
    int64_t own_cpu_ns; /* the profiler's CPU time; summed over all segments it is the total */
    bool is_last;       /* the process ended, or sampling did */
    ProcessExit exit;   /* in the last one */
    bool is_open;       /* a copy of a segment still being filled: a later snapshot replaces it */

    VEC(Tick) ticks;
    VEC(Thread) threads; /* a thread is alive at exactly the ticks that its runs cover */
    VEC(Run) runs;       /* each thread's are in time order */
    VEC(RunningTask) tasks;
    VEC(Event) events;
    VEC(GaugeReading) gauges;     /* each gauge's are in time order */
    VEC(Census *) censuses;       /* owned references, in time order */
    Census *earlier_census;       /* owned, or NULL: the newest one before this segment */
    VEC(Inventory *) inventories; /* owned references; each kind's are in time order */
    Buffer text;
} Segment;

/* To build one, fill its members, then finish it. */
Segment *segment_new(void);
TextOffset segment_add_text(Segment *segment, const char *clean_text);
void segment_add_tick(Segment *segment, int64_t time_ns, int64_t weight_ns);
void segment_finish(Segment *segment); /* returns spare capacity */

/* Moves all its times, but none to before 0. Its censuses and inventories must not be shared. */
void segment_shift(Segment *segment, int64_t shift_ns);

Segment *segment_copy(const Segment *segment);
Segment *segment_retain(Segment *segment);
void segment_release(Segment *segment);            /* accepts NULL */
size_t segment_size_bytes(const Segment *segment); /* with its censuses, but not `earlier_census` */

static inline const char *segment_text(const Segment *segment, TextOffset offset)
{
    return segment->text.items + offset;
}

static inline ProcessKey segment_process(const Segment *segment)
{
    return process_key(&segment->process);
}

/* The summed weight of `count` consecutive ticks; `count` is at least 1. */
static inline int64_t ticks_weight_ns(const Tick *ticks, uint32_t count)
{
    return ticks[count - 1].earlier_ns + ticks[count - 1].weight_ns - ticks[0].earlier_ns;
}

/* How many of the ticks are no later than a time. */
uint32_t ticks_until(const Tick *ticks, size_t count, int64_t time_ns);

/* The segment's newest reading of a gauge, or NULL when it was never read. */
const GaugeReading *segment_gauge(const Segment *segment, GaugeKind gauge);

/* When the run's wait began, at the latest. It may be negative: before the run began. */
static inline int64_t run_wait_since_ns(const Segment *segment, const Run *run)
{
    return segment->ticks.items[run->first_tick].time_ns - run->waited_ms * NS_PER_MS;
}

/* The newest census that the segment knows, or NULL. */
Census *segment_latest_census(const Segment *segment);
