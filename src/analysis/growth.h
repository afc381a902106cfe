/* Groups of tasks or threads whose number has only risen of late.
 *
 * It compares counts at evenly spaced moments before a window's end, however short the window. */
#pragma once

#include "analysis/likeness.h"
#include "analysis/window.h"

enum { GROWTH_POINTS = 10 };

typedef struct {
    uint32_t first, last; /* counts */
    int64_t length_ns;
} Growth;

typedef struct {
    int32_t pid;
    int64_t time_ns;
    Map counts; /* by likeness key, and by coroutine */
} CensusCounts;

/* A zeroed one is empty. */
typedef struct {
    VEC(CensusCounts) known;      /* so that each census is counted once */
    size_t points[GROWTH_POINTS]; /* indexes into those, oldest first */
    size_t point_count;           /* all, or 0 when too little is known */
} TaskGrowth;

/* Chooses the process that task_growth_of() speaks of. It must have a census. */
void task_growth_look(TaskGrowth *growth, Likeness *likeness, const Snapshot *snapshot,
                      const ProcessEnd *process);

/* Whether a group only grows. `key` is a likeness key, or a coroutine's FunctionId. */
bool task_growth_of(const TaskGrowth *growth, uint64_t key, Growth *found);
void task_growth_done(TaskGrowth *growth);

typedef struct {
    Growth growth;
    FrameId place; /* where they are; 0 for threads with no Python frame */
    ThreadId tid;  /* one of them */
    const char *name;
} ThreadGrowth;

/* Whether the process's threads only grow; if so, finds the place where most of the gain is. */
bool thread_growth_of(const Snapshot *snapshot, const ProcessEnd *process, ThreadGrowth *found);
