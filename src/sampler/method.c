#include "sampler/method.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/resource.h>

#include "base/clock.h"

#define FIRST_PERIOD_NS (100 * NS_PER_MS)
#define PERIOD_NS (500 * NS_PER_MS)
#define RETRY_NS (5 * NS_PER_S)
#define SHORTEST_INTERVAL_NS (150 * NS_PER_US)
#define WAKE_COST_NS (6 * NS_PER_US)     /* the target's loss that we cannot time */
#define MOST_CREDIT_NS (30 * NS_PER_MS)  /* for bursts, such as meeting much new code */
#define LONGEST_WAIT_NS (30 * NS_PER_US) /* for the CPU, on average, if we really preempt */
#define STRAY_WAIT_NS (5 * NS_PER_MS)    /* one turn of some other task proves nothing */

enum { COST_SHARE_DIVISOR = 10 }; /* of the target's CPU */

static const char TOO_COSTLY[] =
    "at this rate, preempting would cost the target over 10% of its CPU";
static const char OUT_OF_REACH[] = "the target runs on a CPU that we may not use";

static SchedStat own_schedstat(void)
{
    SchedStat stat;
    schedstat_read(AT_FDCWD, "/proc/thread-self/schedstat", &stat);
    return stat;
}

__attribute__((format(printf, 4, 5))) static void announce(Method *method, Watch *watch,
                                                           Capture capture, const char *reason, ...)
{
    CaptureInfo info = {.method = capture,
                        .known_states = watch->known_states,
                        .interval_ns = method->info.interval_ns};
    va_list arguments;
    va_start(arguments, reason);
    vsnprintf(info.reason, sizeof info.reason, reason, arguments);
    va_end(arguments);
    method->is_unannounced |=
        capture != method->info.method || strcmp(info.reason, method->info.reason) != 0;
    if (capture != method->info.method) {
        bool preempts = capture == CAPTURE_PREEMPT;
        priority_set(preempts ? method->best : PRIORITY_SHORT_SLICE);
        preempter_follow(&watch->preempter, -1);
        method->credit_ns = MOST_CREDIT_NS;
    }
    method->info = info;
    watch->method = capture;
}

/* Why waking on the target's CPU would not take it from the target; NULL if it would. We would then
 * run only while the target sleeps, and get true stacks at the wrong moments. */
static const char *why_unsound(const Method *method, const Watch *watch)
{
    pid_t tid = watch->focus && watch->focus->tid ? watch->focus->tid : watch->process->pid;
    int policy = sched_getscheduler(tid) & ~SCHED_RESET_ON_FORK;
    if (policy == SCHED_FIFO || policy == SCHED_RR || policy == SCHED_DEADLINE)
        return "the target has real-time priority";
    if (method->best == PRIORITY_PLAIN)
        return "preempting needs CAP_SYS_NICE, or Linux 6.12";
    if (method->best == PRIORITY_SHORT_SLICE &&
        getpriority(PRIO_PROCESS, (id_t)tid) < getpriority(PRIO_PROCESS, 0))
        return "the target has a higher priority than ours";
    cpu_set_t cpus;
    if (sched_getaffinity(tid, sizeof cpus, &cpus) == 0) {
        CPU_AND(&cpus, &cpus, &watch->preempter.allowed);
        if (CPU_COUNT(&cpus) == 0)
            return OUT_OF_REACH;
    }
    return watch->now_ns < method->retry_ns ? method->setback : NULL;
}

/* What the period that is ending has shown. */
static const char *find_setback(Method *method, Watch *watch, int64_t end_ns)
{
    int64_t ticks = (int64_t)MAX(method->period_ticks, 1);
    if (method->info.method != CAPTURE_PREEMPT) {
        bool would_cost = (method->period_cost_ns + ticks * WAKE_COST_NS) * COST_SHARE_DIVISOR >
                          end_ns - method->period_start_ns;
        return method->setback == TOO_COSTLY && would_cost ? TOO_COSTLY : NULL;
    }
    if (method->credit_ns < 0)
        return TOO_COSTLY;
    if (watch->preempter.out_of_reach > ticks / 10)
        return OUT_OF_REACH;
    if (method->best != PRIORITY_REAL_TIME &&
        (int64_t)(own_schedstat().waited_ns - method->period_start.waited_ns) >
            ticks * LONGEST_WAIT_NS + STRAY_WAIT_NS)
        return "the scheduler does not let us preempt in time";
    return NULL;
}

static void choose(Method *method, Watch *watch)
{
    const char *proof = watch->preempter.has_rseq ? "" : "; no rseq, so proved through /proc";
    if (method->asked == CAPTURE_STOP && watch->stopper.refusal) {
        announce(method, watch, CAPTURE_STOP, "as asked, but read passively: cannot trace it: %s",
                 strerror(watch->stopper.refusal));
    } else if (method->asked == CAPTURE_STOP) {
        announce(method, watch, CAPTURE_STOP, "as asked; a system call may get EINTR");
    } else if (method->asked == CAPTURE_PASSIVE) {
        announce(method, watch, CAPTURE_PASSIVE, "as asked");
    } else if (method->asked == CAPTURE_PREEMPT) {
        const char *unsound = why_unsound(method, watch);
        announce(method, watch, CAPTURE_PREEMPT, "as asked%s%s%s", unsound ? ", though " : "",
                 unsound ? unsound : "", proof);
    } else {
        const char *unsound = method->info.interval_ns < SHORTEST_INTERVAL_NS
                                  ? TOO_COSTLY
                                  : why_unsound(method, watch);
        if (unsound)
            announce(method, watch, CAPTURE_PASSIVE, "%s", unsound);
        else
            announce(method, watch, CAPTURE_PREEMPT, "we have %s%s",
                     method->best == PRIORITY_REAL_TIME ? "real-time priority"
                                                        : "a short time slice",
                     proof);
    }
}

static void begin_period(Method *method, Watch *watch, int64_t now_ns, int64_t length_ns)
{
    choose(method, watch);
    method->period_start_ns = method->credited_ns = now_ns;
    method->review_ns = now_ns + MAX(length_ns, 50 * method->info.interval_ns);
    method->period_cost_ns = 0;
    method->period_ticks = 0;
    watch->preempter.out_of_reach = 0;
    if (method->info.method == CAPTURE_PREEMPT && method->best != PRIORITY_REAL_TIME)
        method->period_start = own_schedstat();
}

void method_start(Method *method, Watch *watch, int64_t now_ns, int64_t interval_ns)
{
    *method = (Method){.asked = watch->options.capture, .info.interval_ns = interval_ns};
    /* Real-time threads escape a quota, and whoever set ours meant it. */
    if (method->asked == CAPTURE_AUTO || method->asked == CAPTURE_PREEMPT)
        method->best =
            priority_set(priority_has_quota() ? PRIORITY_SHORT_SLICE : PRIORITY_REAL_TIME);
    begin_period(method, watch, now_ns, FIRST_PERIOD_NS);
}

void method_review(Method *method, Watch *watch, int64_t end_ns, int64_t interval_ns)
{
    int64_t cost_ns = end_ns - watch->now_ns;
    method->period_cost_ns += cost_ns;
    method->period_ticks++;
    /* One slow tick may be the machine's doing, so it takes several to use up the credit. */
    method->credit_ns = MIN(MOST_CREDIT_NS, method->credit_ns + (end_ns - method->credited_ns) /
                                                                    COST_SHARE_DIVISOR) -
                        MIN(cost_ns, MOST_CREDIT_NS / 4) - WAKE_COST_NS;
    method->credited_ns = end_ns;
    bool is_overdrawn = method->credit_ns < 0 && method->info.method == CAPTURE_PREEMPT &&
                        method->asked == CAPTURE_AUTO;
    if (end_ns < method->review_ns && !is_overdrawn && interval_ns == method->info.interval_ns)
        return;

    const char *setback = find_setback(method, watch, end_ns);
    if (setback) {
        method->setback = setback;
        method->retry_ns = end_ns + (setback == TOO_COSTLY ? 2 * PERIOD_NS : RETRY_NS);
    }
    method->is_unannounced |= interval_ns != method->info.interval_ns;
    method->info.interval_ns = interval_ns;
    begin_period(method, watch, end_ns, PERIOD_NS);
}

void method_doze(Method *method, Watch *watch)
{
    announce(method, watch, CAPTURE_PASSIVE, "it is idle, so it is read with the other idle ones");
}
