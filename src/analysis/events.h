/* The log of loop stalls and GC pauses. */
#pragma once

#include "analysis/statistic.h"

/* Pointers hold as long as the snapshot. Ids are in its symbols. */
typedef struct {
    uint64_t key; /* stable, also while an unfinished event grows */
    const Event *event;
    const ProcessInfo *process;
    const char *thread_name, *task_name; /* "" when there is none */
    FrameId blamed;                      /* the line to name, or 0 */
} EventRow;

/* An event is kept where it ended, which may be after the window. So the whole history is read. */
typedef struct {
    Window window;
    VEC(EventRow) rows; /* those that overlap the window that was asked for, newest first */
} EventLog;

extern const StatisticType EVENTS_STATISTIC;
