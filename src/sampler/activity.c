#include "sampler/activity.h"

#include "base/clock.h"

#define SHORTEST_GAP_NS (200 * NS_PER_US)
#define WAITER_GAP_NS (20 * NS_PER_MS)
#define SLEEPER_PROBE_NS (500 * NS_PER_US) /* one probe of a recent sleeper is earned so often */
#define OTHER_PROBE_NS (10 * NS_PER_MS)    /* and one of any other */
#define LONGEST_GAP_NS NS_PER_S

enum {
    RECENT_THREADS = 32,
    SLEEP_TO_GAP = 8, /* a sleeper is asked again after this fraction of its sleep so far */
    PROBES_A_TICK = 8,
    CPU_WAIT_PROBES_A_TICK = 4,
    /* A holder that moves is running. One that does not may be in C, or blocked. */
    HOLDER_UNMOVED_READS = 3,
};

ActivityTracker activity_make(Roster *roster)
{
    /* Other C libraries sleep on a futex of the waiter's own. */
    return (ActivityTracker){
        .roster = roster,
        .futex_names_gil = roster->files->shows_calls &&
                           process_find_symbol(roster->process, "libc", "gnu_get_libc_version"),
    };
}

void activity_done(ActivityTracker *tracker)
{
    vec_done(&tracker->recent);
}

bool activity_knows_gil_waits(const ActivityTracker *tracker)
{
    return tracker->futex_names_gil || thread_says_wants_gil(&tracker->roster->runtime->layout);
}

static ThreadHandle *handle_of(SampledThread *thread)
{
    return &thread_outermost(thread)->identity.handle;
}

static Presence presence_of(const ActivityTracker *tracker, const SampledThread *thread)
{
    return thread->reading.tick == tracker->tick ? thread->reading.presence : PRESENCE_UNKNOWN;
}

/* A waiter that has been woken, or has only just been made to give way, is "running" to the kernel.
 * So is a thread that works in C without the GIL, but that one is inside a call. */
static bool is_runnable_waiter(const SampledThread *thread)
{
    const InterpreterState *now = &thread->interpreter->reading.state;
    const ThreadStack *stack = &thread->reading.stack;
    if (thread->activity.wants_gil &&
        now->switch_number == thread->interpreter->before.switch_number)
        return true;
    return now->has_gil && stack->ends == CHAIN_WHOLE && stack->visible.count &&
           vec_last(&stack->visible)->instruction == INSTRUCTION_PLAIN;
}

static bool wants_gil(const ActivityTracker *tracker, const SampledThread *thread,
                      const Probe *probe)
{
    const Roster *roster = tracker->roster;
    const Layout *layout = &roster->runtime->layout;
    const ThreadReading *reading = &thread->reading;
    bool is_running = probe->activity == THREAD_RUNNING;
    Address futex = probe_futex(probe);
    if (gil_owns_futex(layout, thread->interpreter->reading.gil, futex) ||
        (is_running && is_runnable_waiter(thread)))
        return true;
    if (!thread_says_wants_gil(layout) ||
        !(is_running || !roster->files->shows_calls || (futex && !tracker->futex_names_gil)))
        return false;
    return reading->tick == tracker->tick
               ? reading->state.wants_gil
               : thread_read_wants_gil(layout, roster->memory, reading->state.entry.address);
}

static bool is_asleep(const SampledThread *thread)
{
    return thread->activity.kernel_state != THREAD_RUNNING && !thread->activity.wants_gil;
}

static void make_recent(ActivityTracker *tracker, SampledThread *thread)
{
    if (!thread->activity.is_recent)
        vec_push(&tracker->recent, thread);
    thread->activity.is_recent = thread->identity.handle.keeps_files = true;
}

static void note_active(ActivityTracker *tracker, SampledThread *thread)
{
    thread->activity.active_ns = tracker->now_ns;
    thread->activity.has_run = true;
    make_recent(tracker, thread);
}

static void set_state(ActivityTracker *tracker, SampledThread *thread, Activity kernel_state,
                      bool wants)
{
    ThreadActivity *activity = &thread->activity;
    if (kernel_state != activity->kernel_state || wants != activity->wants_gil)
        roster_mark_changed(tracker->roster, thread);
    tracker->saw_thread_end |= kernel_state == THREAD_GONE && activity->kernel_state != THREAD_GONE;
    activity->kernel_state = kernel_state;
    activity->wants_gil = wants;
    activity->probed_ns = tracker->now_ns;
    if (!is_asleep(thread))
        note_active(tracker, thread);
}

/* A thread can wake and sleep again between two ticks, in the same frames but for something else.
 */
static void note_sleep(ActivityTracker *tracker, SampledThread *thread, const Probe *result)
{
    ThreadActivity *activity = &thread->activity;
    BlockingCall call =
        blocking_call_decode(result->number, result->arguments, tracker->roster->memory);
    if (activity->sleep_count && !blocking_call_same(&call, &activity->call))
        note_active(tracker, thread);
    if (activity->sleep_count && !activity->has_run)
        return;
    activity->call = call;
    activity->sleep_count++;
    activity->has_run = false;
    roster_mark_changed(tracker->roster, thread);
}

static void probe(ActivityTracker *tracker, SampledThread *thread)
{
    Probe result = thread_probe(handle_of(thread));
    set_state(tracker, thread, result.activity,
              !thread->activity.holds_gil && wants_gil(tracker, thread, &result));
    if (result.activity == THREAD_ASLEEP && !thread->activity.wants_gil)
        note_sleep(tracker, thread, &result);
}

/* For a thread that was read at this tick, or at an earlier one that has not published it. */
static void update_changed(ActivityTracker *tracker, SampledThread *thread, bool is_first_tick)
{
    ThreadActivity *activity = &thread->activity;
    const ThreadReading *reading = &thread->reading;
    bool held_gil = activity->holds_gil;
    activity->holds_gil = roster_holds_gil(tracker->roster, thread);
    bool has_moved = reading->moved && reading->tick == tracker->tick && activity->probed_ns;
    bool has_run = activity->holds_gil || held_gil || has_moved;
    if (has_run)
        note_active(tracker, thread);
    else if (!activity->probed_ns && tracker->recent.count < RECENT_THREADS)
        make_recent(tracker, thread);

    Presence presence = presence_of(tracker, thread);
    bool seems_to_run = presence == PRESENCE_ON_CPU ||
                        (presence != PRESENCE_OFF_CPU && !is_first_tick &&
                         (!held_gil || reading->unmoved_reads < HOLDER_UNMOVED_READS));
    bool kept_gil = activity->holds_gil && held_gil && !is_first_tick;
    if (activity->holds_gil && seems_to_run)
        set_state(tracker, thread, THREAD_RUNNING, false);
    else if (handle_of(thread)->tid && !kept_gil && (has_run || !activity->probed_ns))
        probe(tracker, thread);
}

static bool is_due(const ActivityTracker *tracker, SampledThread *thread)
{
    const SampledInterpreter *interpreter = thread->interpreter;
    const ThreadActivity *activity = &thread->activity;
    int64_t age_ns = tracker->now_ns - activity->probed_ns;
    if (!handle_of(thread)->tid || age_ns < SHORTEST_GAP_NS)
        return false;
    if (activity->wants_gil) /* and goes on wanting it until it has had a turn */
        return age_ns >= WAITER_GAP_NS ||
               interpreter->reading.state.switch_number - interpreter->before.switch_number > 1;
    /* With no GIL to show that a thread woke, it counts as active when it is first seen. */
    int64_t active_ns = roster_has_one_gil(tracker->roster)
                            ? activity->active_ns
                            : MAX(activity->active_ns, thread->identity.listed_ns);
    return !is_asleep(thread) || interpreter->waiting_changed_ns > activity->probed_ns ||
           age_ns >= MIN((tracker->now_ns - active_ns) / SLEEP_TO_GAP, LONGEST_GAP_NS);
}

/* Goes round them from where the last tick's budget ran out. */
static void probe_recent(ActivityTracker *tracker)
{
    size_t count = tracker->recent.count;
    size_t from = tracker->recent_cursor;
    tracker->sleepers_paid_ns =
        MAX(tracker->sleepers_paid_ns, tracker->now_ns - PROBES_A_TICK * SLEEPER_PROBE_NS);
    for (size_t seen = 0, left = PROBES_A_TICK; seen < count && left; seen++) {
        SampledThread *thread = tracker->recent.items[(from + seen) % count];
        if (!is_due(tracker, thread) ||
            (is_asleep(thread) && tracker->sleepers_paid_ns > tracker->now_ns))
            continue;
        tracker->sleepers_paid_ns += is_asleep(thread) ? SLEEPER_PROBE_NS : 0;
        probe(tracker, thread);
        tracker->recent_cursor = (from + seen + 1) % count;
        left--;
    }
}

static void probe_one_other(ActivityTracker *tracker)
{
    const SampledThreads *threads = &tracker->roster->threads;
    if (threads->count == tracker->recent.count || tracker->now_ns < tracker->other_due_ns)
        return;
    tracker->other_due_ns = tracker->now_ns + OTHER_PROBE_NS;
    SampledThread *thread = threads->items[tracker->other_cursor++ % threads->count];
    if (handle_of(thread)->tid && !thread->activity.is_recent &&
        tracker->now_ns - thread->activity.probed_ns >= LONGEST_GAP_NS)
        probe(tracker, thread);
}

static void update_cpu_waits(ActivityTracker *tracker, bool may_ask, int64_t weight_ns)
{
    size_t count = tracker->recent.count;
    size_t from = tracker->cpu_wait_cursor;
    for (size_t seen = 0, left = may_ask ? CPU_WAIT_PROBES_A_TICK : 0; seen < count; seen++) {
        SampledThread *thread = tracker->recent.items[(from + seen) % count];
        CpuWait *wait = &thread->activity.cpu_wait;
        if (thread->activity.kernel_state != THREAD_RUNNING || thread->activity.wants_gil ||
            !handle_of(thread)->tid)
            continue;
        bool was_waiting = wait->is_waiting;
        Presence presence = presence_of(tracker, thread);
        if ((left || presence != PRESENCE_UNKNOWN) &&
            cpu_wait_update(wait, handle_of(thread), presence, tracker->now_ns) && --left == 0)
            tracker->cpu_wait_cursor = (from + seen + 1) % count;
        cpu_wait_count_sample(wait, weight_ns);
        if (wait->is_waiting != was_waiting)
            roster_mark_changed(tracker->roster, thread);
    }
}

void activity_forget(ActivityTracker *tracker, SampledThread *thread)
{
    if (thread->activity.is_recent)
        threads_remove(&tracker->recent, thread);
    thread->activity.is_recent = false;
    thread_handle_close(&thread->identity.handle);
}

static void forget_longest_sleeper(ActivityTracker *tracker)
{
    SampledThread *longest = NULL;
    for (size_t at = 0; at < tracker->recent.count; at++) {
        SampledThread *thread = tracker->recent.items[at];
        if (is_asleep(thread) &&
            (!longest || thread->activity.active_ns < longest->activity.active_ns))
            longest = thread;
    }
    if (longest)
        activity_forget(tracker, longest);
}

bool activity_update(ActivityTracker *tracker, SampledThread *woken, uint64_t tick, int64_t now_ns,
                     int64_t weight_ns)
{
    Roster *roster = tracker->roster;
    bool is_first_tick = tracker->tick == 0;
    tracker->tick = tick;
    tracker->now_ns = now_ns;
    tracker->saw_thread_end = false;
    for (size_t at = 0; at < roster->interpreters.count; at++) {
        SampledInterpreter *interpreter = roster->interpreters.items[at];
        if (interpreter->reading.state.waiting_hash != interpreter->before.waiting_hash)
            interpreter->waiting_changed_ns = now_ns;
    }
    for (size_t at = 0; !roster_has_one_gil(roster) && at < roster->threads.count; at++) {
        SampledThread *thread = roster->threads.items[at];
        if (roster_holds_gil(roster, thread) != thread->activity.holds_gil)
            roster_mark_changed(roster, thread);
    }
    for (size_t at = 0, count = roster->changed.count; at < count; at++)
        update_changed(tracker, roster->changed.items[at], is_first_tick);
    if (woken && handle_of(woken)->tid && is_asleep(woken) && woken->activity.probed_ns != now_ns)
        probe(tracker, woken);
    bool may_ask = now_ns - tracker->probed_ns >= SHORTEST_GAP_NS;
    if (may_ask) {
        tracker->probed_ns = now_ns;
        probe_recent(tracker);
        probe_one_other(tracker);
        if (tracker->recent.count > RECENT_THREADS)
            forget_longest_sleeper(tracker);
    }
    update_cpu_waits(tracker, may_ask, weight_ns);
    return tracker->saw_thread_end;
}
