/* The one iterator over samples, for every view and every exporter.
 *
 * A lens applies the mode, the choice of process and thread, the time window, --async-aware,
 * --own-code and --no-idle, and yields one shape whatever they are:
 *
 *     lens_enter(lens, segment);
 *     for (Samples samples; lens_next(lens, &samples);)
 *         ... samples.stack is an id in lens_symbols(lens) ...
 */
#pragma once

#include "model/lifetime.h"
#include "model/projection.h"
#include "model/segment.h"

typedef struct {
    Mode mode;
    AsyncMode async;
    bool hide_gc;         /* leave <GC> frames out of the stacks */
    bool main_thread;     /* each process's main thread alone */
    ProcessKey process;   /* zeroed for all */
    ThreadId tid;         /* 0 for all */
    ProcessKey tid_owner; /* since the ids of threads are reused too; zeroed for any */
    int64_t from_ns;      /* samples with from_ns < time <= to_ns; 0 leaves that side open */
    int64_t to_ns;
    bool fold_tasks; /* name task markers without their numbers, so like tasks merge */
    /* Keep only the user's frames (model/own_code.h). One FRAME_LIBRARY marker on top says what the
     * innermost spent the time in; with `own_leaves`, only a stack with no other frame has it. */
    bool own_code, own_leaves;
    bool no_idle;     /* leave out the samples that are `idle` */
    bool name_unread; /* <unread calls from parse:41> in place of <unreadable frame> */
    bool every_task;  /* without `async`: also yield each waiting task, with its own stack alone */
    /* Use a private symbol table that holds just what the lens has yielded, in the order met.
     * Implied by `async`, `hide_gc` and `own_code`. */
    bool own_symbols;
} LensOptions;

/* `count` samples that differ only in time and weight. Pointers hold as long as the segment. */
typedef struct {
    const Thread *thread;
    const char *thread_name; /* "" when it has none */
    TaskId task;             /* the running or waiting task, with or without `async`; or 0 */
    const char *task_name;
    TaskRuntime task_runtime;
    StackId stack;       /* with `async` and a task: from the root task's marker to the leaf */
    uint32_t task_depth; /* the frames of `stack` beneath this task's own coroutine */
    States states;
    WaitId wait;           /* in lens_symbols(): the thread's or, if `waiting`, the task's */
    int64_t wait_since_ns; /* when `wait` began, at the latest */
    /* From a census (ASYNC_ALL, for each waiting task that awaits no other; or `every_task`).
     * This is task time, which is never added to the time of `thread`. */
    bool waiting;
    /* It waits for work: as its wait says or, where it has none, as its frames suggest. */
    bool idle;
    const Run *run; /* that they are a part of, for copying it; NULL if `waiting` */
    const Tick *ticks;
    uint32_t count;
    int64_t weight_ns; /* summed */
} Samples;

/* Whether they are the same but for the time window. */
bool lens_options_match(const LensOptions *left, const LensOptions *right);

/* The same choice of process, thread and time, for what is not a sample. An event is kept where it
 * ended, so it may overlap a window that its segment does not. A task has no time. */
bool event_is_shown(const Segment *segment, const Event *event, const LensOptions *options);
bool task_is_shown(ProcessKey process, const Task *task, const LensOptions *options);
bool thread_is_shown(ProcessKey process, ThreadId tid, const LensOptions *options); /* 0: main */
const Thread *event_thread(const Segment *segment, const Event *event);             /* or NULL */

typedef struct Lens Lens;

/* Retains `symbols`, the snapshot's or the source's. A source's later segments may have other
 * tables, so ids hold from one to the next only with `own_symbols`. Keep a lens for as long as its
 * options hold: it remembers its work. */
Lens *lens_new(Symbols *symbols, const LensOptions *options);
void lens_free(Lens *lens);
const Symbols *lens_symbols(const Lens *lens);
void lens_set_window(Lens *lens, int64_t from_ns, int64_t to_ns);

/* With `own_symbols`, between segments: replaces the table with an empty one. Returns a projection
 * from the old to the new, for the ids that are still needed; release it. */
Projection lens_renew_symbols(Lens *lens);

/* False when the segment is of another process or outside the window. The segment must outlive
 * the calls to lens_next(), which yields each thread's samples in time order. */
bool lens_enter(Lens *lens, const Segment *segment);
bool lens_next(Lens *lens, Samples *samples);

/* What is left of evicted samples: just a stack, states, `idle` and a weight. False when the lens
 * leaves it out. The window does not apply. */
bool lens_read_total(Lens *lens, const LifetimeTotal *total, Samples *samples);

StackId lens_stack(Lens *lens, StackId stack); /* the same stack in lens_symbols() */
WaitId lens_wait(Lens *lens, WaitId wait);     /* likewise */
