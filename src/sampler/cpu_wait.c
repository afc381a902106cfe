#include "sampler/cpu_wait.h"

#include <sched.h>

#include "base/clock.h"

#define ACCOUNT_GAP_NS (12 * NS_PER_MS) /* longer than any scheduler's tick */
#define WINDOW_NS (200 * NS_PER_MS)
#define MOST_UNSHOWN_NS (30 * NS_PER_MS)
#define LONGEST_WAIT_NS NS_PER_S /* a wait is shown before the kernel counts it */

enum { CONTENDED_DIVISOR = 40 }; /* waiting for this fraction of a window is contention */

static int64_t settle(int64_t unshown_ns, uint64_t more_ns, int64_t most_owed_ns)
{
    return MAX(-most_owed_ns, MIN(MOST_UNSHOWN_NS, unshown_ns + (int64_t)more_ns));
}

/* Returns whether it has run since the last reading. */
static bool take_accounts(CpuWait *wait, const SchedStat *stat, int64_t now_ns)
{
    bool has_run = stat->turns != wait->stat.turns || stat->ran_ns != wait->stat.ran_ns;
    if (wait->read_ns) {
        wait->unshown_ran_ns =
            settle(wait->unshown_ran_ns, stat->ran_ns - wait->stat.ran_ns, MOST_UNSHOWN_NS);
        wait->unshown_waited_ns = settle(wait->unshown_waited_ns,
                                         stat->waited_ns - wait->stat.waited_ns, LONGEST_WAIT_NS);
    }
    int64_t waited_ns = (int64_t)(stat->waited_ns - wait->window_waited_ns);
    bool is_stalled = !has_run && (wait->is_waiting || now_ns - wait->read_ns >= ACCOUNT_GAP_NS);
    if (!wait->read_ns || is_stalled || waited_ns > WINDOW_NS / CONTENDED_DIVISOR)
        wait->contended_until_ns = now_ns + 2 * WINDOW_NS;
    if (now_ns - wait->window_start_ns >= WINDOW_NS) {
        wait->window_start_ns = now_ns;
        wait->window_waited_ns = stat->waited_ns;
    }
    wait->stat = *stat;
    wait->read_ns = now_ns;
    return has_run;
}

/* A thread on a CPU has got one once more than it has left one. The kernel can miss a turn. */
static Presence ask_kernel(CpuWait *wait, ThreadHandle *thread)
{
    uint64_t switches;
    SchedStat stat;
    if (!thread_count_switches(thread, &switches) || !thread_schedstat(thread, &stat))
        return PRESENCE_ON_CPU; /* it has just gone to sleep, for which it needed one */
    wait->uncounted_turns = MAX(wait->uncounted_turns, (int64_t)(switches - stat.turns));
    if ((int64_t)(stat.turns - switches) + wait->uncounted_turns > 0)
        return PRESENCE_ON_CPU;
    return thread_last_cpu(thread) == sched_getcpu() ? PRESENCE_DISPLACED : PRESENCE_OFF_CPU;
}

bool cpu_wait_update(CpuWait *wait, ThreadHandle *thread, Presence presence, int64_t now_ns)
{
    if (presence == PRESENCE_ON_CPU || presence == PRESENCE_OFF_CPU) {
        wait->is_waiting = presence == PRESENCE_OFF_CPU;
        return false;
    }
    /* From before this reading, which would favour the ticks that end a long gap. Counts of
     * samples would then show less time on the CPU than their weights do. */
    bool is_owed_waiting = wait->unshown_waited_ns > MAX(0, wait->unshown_ran_ns);
    SchedStat stat;
    bool is_due = now_ns < wait->contended_until_ns || now_ns - wait->read_ns >= ACCOUNT_GAP_NS;
    bool has_accounts = is_due && thread_schedstat(thread, &stat);
    bool has_run = has_accounts && take_accounts(wait, &stat, now_ns);
    if (!has_accounts || now_ns >= wait->contended_until_ns) {
        wait->is_waiting = false;
        return false;
    }
    bool asks = presence == PRESENCE_UNKNOWN && (has_run || !wait->is_waiting);
    if (asks)
        presence = ask_kernel(wait, thread);
    /* Whether we took its CPU from it or from another cannot be seen, so the accounts decide. */
    if (presence == PRESENCE_DISPLACED && has_run)
        wait->is_waiting = is_owed_waiting;
    else
        wait->is_waiting = presence != PRESENCE_ON_CPU;
    return asks;
}

void cpu_wait_count_sample(CpuWait *wait, int64_t weight_ns)
{
    if (wait->read_ns)
        *(wait->is_waiting ? &wait->unshown_waited_ns : &wait->unshown_ran_ns) -= weight_ns;
}
