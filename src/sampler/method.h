/* Choosing how to capture. The choice is made for a period, never for a sample: reading only the
 * hard samples another way would favour calm code. Call these on the thread that ticks. */
#pragma once

#include "sampler/priority.h"
#include "sampler/watch.h"

typedef struct {
    Capture asked;
    CaptureInfo info;
    bool is_unannounced; /* `info` is new */
    Priority best;       /* that we can have */

    int64_t review_ns; /* when the period ends */
    int64_t period_start_ns, period_cost_ns;
    uint64_t period_ticks;
    SchedStat period_start; /* our own */
    int64_t credit_ns;      /* of the target's CPU, that we may still take */
    int64_t credited_ns;
    const char *setback; /* what went wrong when we last preempted */
    int64_t retry_ns;
} Method;

void method_start(Method *method, Watch *watch, int64_t now_ns, int64_t interval_ns);

/* Call it after each tick, which ran from `watch->now_ns` to `end_ns`. */
void method_review(Method *method, Watch *watch, int64_t end_ns, int64_t interval_ns);

/* For a process that shares a sampling thread with other idle ones. */
void method_doze(Method *method, Watch *watch);
