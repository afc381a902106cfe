#include "sampler/pace.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/vec.h"

#define SPIN_INTERVAL_NS (25 * NS_PER_US)    /* at such rates a sleep costs more than the wait */
#define STEADY_INTERVAL_NS (250 * NS_PER_US) /* from here, most ticks come when they are due */
#define SHORT_SLEEP_NS (10 * NS_PER_MS)      /* not worth the cost of being able to end it */
#define LONG_GAP_NS (20 * NS_PER_MS)

enum { LONG_GAP_INTERVALS = 4 };

Pace pace_start(int64_t now_ns, int64_t interval_ns)
{
    return (Pace){interval_ns, now_ns, now_ns, (uint64_t)now_ns};
}

/* When the tick after this one will be due, unless this one is late. */
static int64_t next_due_ns(Pace pace)
{
    pace_advance(&pace, pace.due_ns, pace.interval_ns);
    return pace.due_ns;
}

int64_t pace_wait(const Pace *pace, Worker *worker, Alarm *alarm, int64_t earliest_ns)
{
    int64_t due_ns = MAX(pace->due_ns, earliest_ns);
    while (!worker->stopping) {
        int64_t now_ns = clock_now_ns();
        if (now_ns >= due_ns)
            return now_ns;
        if (due_ns - now_ns > SHORT_SLEEP_NS)
            worker_sleep_until(worker, due_ns);
        else if (pace->interval_ns >= STEADY_INTERVAL_NS)
            alarm_sleep_until(alarm, due_ns, next_due_ns(*pace));
        else if (pace->interval_ns > SPIN_INTERVAL_NS || earliest_ns)
            clock_sleep_until(due_ns);
    }
    return 0;
}

uint64_t pace_advance(Pace *pace, int64_t tick_ns, int64_t interval_ns)
{
    /* A tick due at the very end of its slot wakes in the next, and that misses nothing. */
    int64_t missed = MAX(0, tick_ns - pace->due_ns) / pace->interval_ns;
    pace->slot_ns += (missed + 1) * pace->interval_ns;
    if (interval_ns != pace->interval_ns)
        pace->slot_ns = tick_ns;
    pace->interval_ns = interval_ns;
    pace->random = hash_word(pace->random, 0);
    pace->due_ns = pace->slot_ns + (int64_t)(pace->random % (uint64_t)interval_ns);
    return (uint64_t)missed;
}

int64_t pace_weight_ns(int64_t gap_ns, int64_t interval_ns)
{
    if (gap_ns <= MAX(LONG_GAP_NS, LONG_GAP_INTERVALS * interval_ns))
        return gap_ns;
    return MAX(NS_PER_US, interval_ns - interval_ns % NS_PER_US);
}
