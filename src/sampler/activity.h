/* Finds who holds the GIL, who waits for it, who is on a CPU and who waits for one.
 *
 * Asking the kernel about a thread costs more than reading its stack, so it is asked only about
 * the threads whose answer may have changed, and the less often the longer one has slept. */
#pragma once

#include "sampler/roster.h"

typedef struct {
    Roster *roster; /* borrowed */
    bool futex_names_gil;

    uint64_t tick;
    int64_t now_ns, probed_ns;
    SampledThreads recent; /* those that run or wait, and the sleepers that did so last */
    size_t recent_cursor, other_cursor, cpu_wait_cursor;
    int64_t sleepers_paid_ns, other_due_ns;
    bool saw_thread_end;
} ActivityTracker;

ActivityTracker activity_make(Roster *roster);
void activity_done(ActivityTracker *tracker);

bool activity_knows_gil_waits(const ActivityTracker *tracker);

/* Call it after the readings of a tick. `woken` may be in another sleep though it has not moved, or
 * is NULL. Returns whether some thread has ended. */
bool activity_update(ActivityTracker *tracker, SampledThread *woken, uint64_t tick, int64_t now_ns,
                     int64_t weight_ns);

void activity_forget(ActivityTracker *tracker, SampledThread *thread);
