/* Each process's activity over a window, and all of them together for the header. The mode is
 * ignored. */
#pragma once

#include "analysis/threads.h"

typedef struct {
    uint64_t key;               /* stable */
    const ProcessInfo *process; /* these two are as at the window's end */
    const CaptureInfo *capture;
    const Segment *newest; /* in the window: it has the gauges */
    uint32_t depth;        /* in the tree of the rows */
    bool alive;
    uint32_t thread_count, task_count;
    int64_t elapsed_ns; /* the weights of its ticks */
    double rate_hz;     /* really reached */
    StateTimes times;   /* summed over its threads */
    /* Of the elapsed time; negative when unknown. `cpu` is in cores, so it may pass 1: the
     * kernel's figure, with threads that are not Python's, unless a thread is chosen. */
    double cpu, gil, gil_wanted, gc;
} ProcessRow;

typedef struct SummarySums SummarySums;

typedef struct {
    Window window;
    VEC(ProcessRow) processes; /* each before its children; all, whatever options.process */

    /* The process chosen, or else the run's own, or else any. NULL before the first segment. */
    const ProcessInfo *process;
    const CaptureInfo *capture;   /* of the process chosen, or else of the busiest */
    int64_t start_ns, end_ns;     /* the window, cut to the history */
    double rate_hz, requested_hz; /* for each process */
    double own_cpu;               /* the profiler's, in cores */
    /* As in a row. `cpu` is summed over the processes, and each other is that of the worst. */
    double cpu, gil, gil_wanted, gc;
    int32_t gil_pid, gc_pid; /* whose; 0 when there is only one process, or none has any */
    double idle;             /* of the threads' time: waiting for work */
    double degraded;         /* of the samples */
    uint32_t process_count, thread_count, task_count; /* alive at the window's end */
    Counters counters;                                /* of the segments that the window touches */

    SummarySums *sums;
} Summary;

extern const StatisticType SUMMARY_STATISTIC;
extern const StatisticType WHOLE_SUMMARY_STATISTIC; /* its rows are of all threads */
