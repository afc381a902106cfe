/* When to tick.
 *
 * Time is cut into slots of one interval, and each tick falls at a random moment of its slot. So
 * the rate is exact, and ticks cannot lock onto periodic work. */
#pragma once

#include "base/worker.h"
#include "sampler/alarm.h"

typedef struct {
    int64_t interval_ns;
    int64_t slot_ns; /* where the next tick's slot begins */
    int64_t due_ns;
    uint64_t random;
} Pace;

/* The first tick is due at once. */
Pace pace_start(int64_t now_ns, int64_t interval_ns);

/* Waits until the next tick is due, and no less than until `earliest_ns`. Returns the time, or 0
 * when the worker is to stop. */
int64_t pace_wait(const Pace *pace, Worker *worker, Alarm *alarm, int64_t earliest_ns);

/* Moves on from the tick that began at `tick_ns`. Slots that have passed are never made up; returns
 * how many there were. */
uint64_t pace_advance(Pace *pace, int64_t tick_ns, int64_t interval_ns);

/* The time that a tick stands for: that since the last one, unless the gap was so long that we
 * cannot say what filled it. */
int64_t pace_weight_ns(int64_t gap_ns, int64_t interval_ns);
