/* Groups of tasks or threads whose number has only risen of late.
 *
 * It compares counts at evenly spaced moments before a window's end, however short the window. */
#pragma once

#include "analysis/window.h"
#include "base/map.h"

enum { GROWTH_POINTS = 10 };

#define SHORTEST_GROWTH_NS (2 * NS_PER_S)

typedef struct {
    uint32_t first, last; /* counts */
    int64_t length_ns;
} Growth;

typedef MAP(uint32_t, uint32_t) GroupCounts;

/* The number of a task's group. */
typedef uint32_t GroupOfTask(void *context, ProcessKey process, const Census *census,
                             const Task *task);

typedef struct {
    ProcessKey process;
    int64_t time_ns;
    GroupCounts counts;
} CensusCounts;

/* A zeroed one is empty. */
typedef struct {
    VEC(CensusCounts) known;      /* so that each census is counted once */
    size_t points[GROWTH_POINTS]; /* indexes into those, oldest first */
    size_t point_count;           /* all, or 0 when too little is known */
} TaskGrowth;

/* Chooses the process that task_growth_of() speaks of, which must have a census. Returns its latest
 * counts, or NULL when they are too few or too little is known. Every call must group tasks in the
 * same way. */
const GroupCounts *task_growth_look(TaskGrowth *growth, const Window *window,
                                    const ProcessEnd *process, GroupOfTask *group_of,
                                    void *context);

/* Whether a group only grows. */
bool task_growth_of(const TaskGrowth *growth, uint32_t group, Growth *found);
void task_growth_done(TaskGrowth *growth);

typedef struct {
    Growth growth;
    FrameId place; /* where they are; 0 for threads with no Python frame */
    ThreadId tid;  /* one of them */
    const char *name;
} ThreadGrowth;

/* Whether the process's threads only grow; if so, finds the place where most of the gain is. */
bool thread_growth_of(const Window *window, const ProcessEnd *process, ThreadGrowth *found);
