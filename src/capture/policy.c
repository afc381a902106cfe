#include "capture/policy.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"

#define FIRST_PERIOD_NS (100 * NS_PER_MS)
#define PERIOD_NS (500 * NS_PER_MS)
#define RETRY_NS (5 * NS_PER_S)
#define SHORTEST_PREEMPT_INTERVAL_NS (150 * NS_PER_US)
#define SHORTEST_KERNEL_INTERVAL_NS (100 * NS_PER_US)
#define WAKE_COST_NS (6 * NS_PER_US)     /* the target's loss that we cannot time */
#define MOST_CREDIT_NS (30 * NS_PER_MS)  /* for bursts, such as meeting much new code */
#define LONGEST_WAIT_NS (30 * NS_PER_US) /* for the CPU, on average, if we really preempt */
/* Some other task's turn, which our own start-up often causes, counts for no more than this. */
#define STRAY_NS (300 * NS_PER_US)

enum {
    FEWEST_TICKS = 50,       /* in a period */
    FORGIVEN_STRAYS = 10,    /* likewise */
    COST_SHARE_DIVISOR = 10, /* of the target's CPU */
    CROWDED_SHARE_DIVISOR = 10,
};

static const char TOO_COSTLY[] =
    "at this rate, preempting would cost the target over 10% of its CPU";
static const char OUT_OF_REACH[] = "the target runs on a CPU that we may not use";
static const char TOO_LATE[] = "the scheduler does not let us preempt in time";
/* Each time that we leave a crowded CPU, the scheduler picks anew. A target that was waiting then
 * begins its work just after a tick, and has often ended it by the next. */
static const char CROWDED[] = "the target's CPU is crowded, so preempting would skew the shares";

/* Why waking on the target's CPU would not take it from the target; NULL if it would. We would then
 * run only while the target sleeps, and get true stacks at the wrong moments. */
static const char *why_unsound(const Policy *policy, const PolicyFacts *facts)
{
    if (facts->is_real_time)
        return "the target has real-time priority";
    if (facts->best == PRIORITY_PLAIN)
        return "preempting needs CAP_SYS_NICE, or Linux 6.12";
    if (facts->best == PRIORITY_SHORT_SLICE && facts->outranks_us)
        return "the target has a higher priority than ours";
    if (facts->is_out_of_reach)
        return OUT_OF_REACH;
    return facts->now_ns < policy->retry_ns ? policy->setback : NULL;
}

/* What the period that is ending has shown. */
static const char *find_setback(Policy *policy, const PolicyFacts *facts)
{
    int64_t length_ns = facts->now_ns - policy->start.now_ns;
    int64_t ran_ns = (int64_t)(facts->own.ran_ns - policy->start.own.ran_ns);
    int64_t waited_ns = (int64_t)(facts->own.waited_ns - policy->start.own.waited_ns);
    int64_t stray_ns = MIN(policy->stray_ns, waited_ns);
    int64_t target_waited_ns =
        facts->tid == policy->start.tid ? (int64_t)(facts->waited_ns - policy->start.waited_ns) : 0;
    bool preempts = policy->method == CAPTURE_PREEMPT;
    if ((target_waited_ns - (preempts ? ran_ns : 0)) * CROWDED_SHARE_DIVISOR >
        MAX(length_ns, PERIOD_NS))
        return CROWDED;
    if (!preempts) {
        bool would_cost =
            (policy->cost_ns - stray_ns + policy->ticks * WAKE_COST_NS) * COST_SHARE_DIVISOR >
            length_ns;
        return policy->setback == TOO_COSTLY && would_cost ? TOO_COSTLY : NULL;
    }
    /* While we waited in the middle of a tick, the target could run. */
    policy->credit_ns += stray_ns;
    if (policy->credit_ns < 0)
        return TOO_COSTLY;
    if (facts->out_of_reach > policy->ticks / 10)
        return OUT_OF_REACH;
    bool is_late =
        waited_ns - stray_ns > policy->ticks * LONGEST_WAIT_NS + FORGIVEN_STRAYS * STRAY_NS;
    return facts->best != PRIORITY_REAL_TIME && is_late ? TOO_LATE : NULL;
}

__attribute__((format(printf, 3, 4))) static void choose(Policy *policy, Capture method,
                                                         const char *reason, ...)
{
    if (method != policy->method)
        policy->credit_ns = MOST_CREDIT_NS;
    policy->method = method;
    va_list arguments;
    va_start(arguments, reason);
    vsnprintf(policy->reason, sizeof policy->reason, reason, arguments);
    va_end(arguments);
}

static void choose_freely(Policy *policy, const PolicyFacts *facts, const char *proof)
{
    const char *unsound =
        facts->interval_ns < SHORTEST_PREEMPT_INTERVAL_NS ? TOO_COSTLY : why_unsound(policy, facts);
    if (facts->has_kernel && facts->interval_ns >= SHORTEST_KERNEL_INTERVAL_NS)
        choose(policy, CAPTURE_KERNEL, "read in an interrupt");
    else if (facts->has_kernel)
        choose(policy, CAPTURE_PASSIVE,
               "at this rate, interrupts would cost the target over 10%% of its CPU");
    else if (unsound)
        choose(policy, CAPTURE_PASSIVE, "%s", unsound);
    else
        choose(policy, CAPTURE_PREEMPT, "we have %s%s",
               facts->best == PRIORITY_REAL_TIME ? "real-time priority" : "a short time slice",
               proof);
}

void policy_review(Policy *policy, const PolicyFacts *facts)
{
    const char *setback = policy->ticks ? find_setback(policy, facts) : NULL;
    if (setback) {
        policy->setback = setback;
        policy->retry_ns = facts->now_ns + (setback == TOO_COSTLY ? 2 * PERIOD_NS : RETRY_NS);
    }
    const char *unsound = why_unsound(policy, facts);
    const char *proof = facts->has_rseq ? "" : "; no rseq, so proved through /proc";
    if (facts->asked == CAPTURE_STOP && facts->trace_errno)
        choose(policy, CAPTURE_STOP, "as asked, but read passively: cannot trace it: %s",
               strerror(facts->trace_errno));
    else if (facts->asked == CAPTURE_STOP)
        choose(policy, CAPTURE_STOP, "as asked; a system call may get EINTR");
    else if (facts->asked == CAPTURE_PREEMPT)
        choose(policy, CAPTURE_PREEMPT, "as asked%s%s%s", proof, unsound ? ", though " : "",
               unsound ? unsound : "");
    else if (facts->asked == CAPTURE_PASSIVE ||
             (facts->asked == CAPTURE_KERNEL && facts->has_kernel))
        choose(policy, facts->asked, "as asked");
    else
        choose_freely(policy, facts, proof);

    int64_t length_ns = policy->start.now_ns ? PERIOD_NS : FIRST_PERIOD_NS;
    policy->start = *facts;
    policy->end_ns = facts->now_ns + MAX(length_ns, FEWEST_TICKS * facts->interval_ns);
    policy->credited_ns = facts->now_ns;
    policy->ticks = policy->cost_ns = policy->stray_ns = 0;
}

bool policy_count_tick(Policy *policy, int64_t due_ns, int64_t start_ns, int64_t end_ns)
{
    int64_t cost_ns = end_ns - start_ns;
    policy->ticks++;
    policy->cost_ns += cost_ns;
    policy->stray_ns += MAX(0, start_ns - due_ns - STRAY_NS) + MAX(0, cost_ns - STRAY_NS);
    /* One slow tick may be the machine's doing, so it takes several to use up the credit. */
    policy->credit_ns = MIN(MOST_CREDIT_NS, policy->credit_ns + (end_ns - policy->credited_ns) /
                                                                    COST_SHARE_DIVISOR) -
                        MIN(cost_ns, MOST_CREDIT_NS / 4) - WAKE_COST_NS;
    policy->credited_ns = end_ns;
    bool is_overdrawn = policy->credit_ns < 0 && policy->method == CAPTURE_PREEMPT &&
                        policy->start.asked == CAPTURE_AUTO;
    return end_ns >= policy->end_ns || is_overdrawn;
}

void policy_doze(Policy *policy)
{
    if (policy->method == CAPTURE_PREEMPT)
        choose(policy, CAPTURE_PASSIVE, "it is idle, so it is read with the other idle ones");
    policy->ticks = 0;
}
