/* Each process's activity over a window, and all of them together for the header. The mode is
 * ignored. See window.h for its use. */
#pragma once

#include "analysis/threads.h"

typedef struct {
    uint64_t key;               /* stable */
    const ProcessInfo *process; /* these two are as at the window's end */
    const CaptureInfo *capture;
    uint32_t depth; /* in the tree of the rows */
    bool alive;
    uint32_t thread_count, task_count;
    int64_t elapsed_ns; /* the weights of its ticks */
    double rate_hz;     /* really reached */
    StateTimes times;   /* summed over its threads */
    /* Of the elapsed time; negative when unknown. `cpu` is in cores, so it may pass 1. */
    double cpu, gil, gil_wanted, gc;
} ProcessRow;

typedef struct SummarySums SummarySums;

typedef struct {
    VEC(ProcessRow) processes; /* each before its children; all, whatever options.pid */

    /* The process chosen, or else the run's own, or else any. NULL before the first segment. */
    const ProcessInfo *process;
    const CaptureInfo *capture;
    int64_t start_ns, end_ns;     /* the window, cut to the history */
    double rate_hz, requested_hz; /* for each process */
    double own_cpu;               /* the profiler's, in cores */
    /* As in a row. `cpu` is summed over the processes, and the others are their mean. */
    double cpu, gil, gil_wanted, gc;
    double degraded;                                  /* of the samples */
    uint32_t process_count, thread_count, task_count; /* alive at the window's end */
    Counters counters;                                /* of the segments that the window touches */

    SummarySums *sums;
} Summary;

void summary_update(Summary *summary, const Snapshot *snapshot, const LensOptions *options);
void summary_done(Summary *summary);
