/* Choosing how to capture. The choice is made for a period, never for a sample: reading only the
 * hard samples another way would favour slow code. It asks the system nothing: it is told. */
#pragma once

#include "capture/scheduling.h"
#include "target/thread_probe.h"

/* What holds at the end of a period. */
typedef struct {
    int64_t now_ns, interval_ns;
    Capture asked;
    Priority best; /* that we can have */
    bool has_kernel, has_rseq;
    SchedStat own;
    unsigned out_of_reach; /* as in BackendReport, over the period */
    int trace_errno;

    /* Of the thread that is likeliest to be running. */
    pid_t tid;
    uint64_t waited_ns; /* for a CPU that others had, since it began */
    bool is_real_time, outranks_us, is_out_of_reach;
} PolicyFacts;

/* Zero one before its first use. */
typedef struct {
    Capture method;
    char reason[sizeof((CaptureInfo *)0)->reason];

    PolicyFacts start; /* of the period */
    int64_t end_ns;
    int64_t ticks, cost_ns;
    int64_t stray_ns;  /* the parts of its waits and ticks that were far too long */
    int64_t credit_ns; /* of the target's CPU, that we may still take */
    int64_t credited_ns;
    const char *setback; /* what went wrong when we last preempted */
    int64_t retry_ns;
} Policy;

/* Ends the period, sets `method` and `reason`, and begins the next. */
void policy_review(Policy *policy, const PolicyFacts *facts);

/* Returns whether it is time for a review. */
bool policy_count_tick(Policy *policy, int64_t due_ns, int64_t start_ns, int64_t end_ns);

/* For a process that shares a sampling thread with other idle ones, until the next review. */
void policy_doze(Policy *policy);
