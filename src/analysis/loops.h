/* Each event loop's load over a window, and how many tasks there are at its end. The mode is
 * ignored. */
#pragma once

#include "analysis/statistic.h"
#include "base/map.h"

typedef struct {
    ProcessKey process;
    ThreadId tid;
    const char *thread_name;
    int64_t loop_ns;     /* how long the thread ran a loop */
    int64_t busy_ns;     /* of that, in tasks and callbacks */
    int64_t callback_ns; /* of that, in no task */
    uint32_t task_count;
} LoopRow;

typedef struct MAP_KEY {
    ProcessKey process;
    ThreadId tid;
} LoopKey;

typedef struct {
    Window window;
    VEC(LoopRow) rows; /* by process and thread */
    uint32_t task_count;
    int64_t census_age_ns; /* of the oldest census shown, at the window's end; negative: none */
    bool partial;          /* a census left tasks out */

    MAP(LoopKey, LoopRow) sums;
} Loops;

extern const StatisticType LOOPS_STATISTIC;

/* NULL when that thread ran no loop. Thread 0 is the main one. */
const LoopRow *loops_find(const Loops *loops, ProcessKey process, ThreadId tid);
