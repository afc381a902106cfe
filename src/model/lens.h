/* The one iterator over samples, for every view and every exporter.
 *
 * A lens applies the mode, the choice of process and thread, the time window and --async-aware,
 * and yields one shape whatever they are:
 *
 *     lens_enter(lens, segment);
 *     for (Samples samples; lens_next(lens, &samples);)
 *         ... samples.stack is an id in lens_symbols(lens) ...
 */
#pragma once

#include "model/segment.h"

typedef struct {
    Mode mode;
    AsyncMode async;
    bool hide_gc;     /* leave <GC> frames out of the stacks */
    bool main_thread; /* each process's main thread alone */
    int32_t pid;      /* 0 for all */
    ThreadId tid;     /* 0 for all */
    int64_t from_ns;  /* samples with from_ns < time <= to_ns; 0 leaves that side open */
    int64_t to_ns;
    bool fold_tasks; /* name task markers without their numbers, so like tasks merge */
    /* Use a private symbol table that holds just what the lens has yielded, in the order met.
     * Implied by `async` and `hide_gc`. */
    bool own_symbols;
} LensOptions;

/* `count` samples that differ only in time and weight. Pointers hold as long as the segment. */
typedef struct {
    const Thread *thread;
    const char *thread_name; /* "" when it has none */
    TaskId task;             /* the running or waiting task, with or without `async`; or 0 */
    const char *task_name;
    StackId stack;       /* with `async` and a task: from the root task's marker to the leaf */
    uint32_t task_depth; /* the frames of `stack` beneath this task's own coroutine */
    States states;
    /* From a census (ASYNC_ALL only), for each waiting task that awaits no other task. This is
     * task time, which is never added to the time of `thread`. */
    bool waiting;
    const Tick *ticks;
    uint32_t count;
    int64_t weight_ns; /* summed */
} Samples;

typedef struct Lens Lens;

/* Borrows `symbols`, the segments' table. Keep a lens for as long as its options hold: it
 * remembers its work. */
Lens *lens_new(Symbols *symbols, const LensOptions *options);
void lens_free(Lens *lens);
const Symbols *lens_symbols(const Lens *lens);
void lens_set_window(Lens *lens, int64_t from_ns, int64_t to_ns);

/* False when the segment is of another process or outside the window. The segment must outlive
 * the calls to lens_next(), which yields each thread's samples in time order. */
bool lens_enter(Lens *lens, const Segment *segment);
bool lens_next(Lens *lens, Samples *samples);

StackId lens_stack(Lens *lens, StackId stack); /* the same stack in lens_symbols() */
