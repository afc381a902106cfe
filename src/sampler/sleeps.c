#include "sampler/sleeps.h"

enum { SITE_LIMIT = 4096, PENDING_LIMIT = 2 * THREAD_LIMIT };

void sleeps_forget(SleepTracker *tracker, SampledThread *thread)
{
    if (thread->sleep.serial)
        vec_push(&tracker->pending, (SleepNotice){.tid = thread->sleep.tid});
    thread->sleep.serial = 0;
}

void sleeps_forget_stacks(SleepTracker *tracker)
{
    map_clear(&tracker->sites);
    tracker->table++;
}

static WaitSite site_of(SleepTracker *tracker, const Symbols *symbols, StackId stack)
{
    if (tracker->sites.count >= SITE_LIMIT)
        map_clear(&tracker->sites);
    WaitSite *site = map_slot(&tracker->sites, stack);
    if (!site->call)
        *site = wait_site_of(symbols, stack);
    return *site;
}

/* The system call is read after the stack, and the thread may have moved on in between. */
static bool leaf_stands(const Roster *roster, const FrameChain *chain)
{
    const Layout *layout = &roster->runtime->layout;
    char copy[LAYOUT_COPY_BYTES];
    return !chain->count || (memory_read(roster->memory, vec_last(chain)->address, copy,
                                         frame_header_bytes(layout)) &&
                             frame_is_as_known(layout, copy, vec_last(chain)));
}

static void update_thread(SleepTracker *tracker, const Roster *roster, SampledThread *thread,
                          const Symbols *symbols, int64_t now_ns)
{
    const ThreadActivity *activity = &thread->activity;
    const ThreadStack *stack = &thread->reading.stack;
    ThreadSleep *sleep = &thread->sleep;
    pid_t tid = thread_outermost(thread)->identity.handle.tid;
    uint64_t stack_key = pair_key(tracker->table, stack->stack);
    bool is_asleep = activity->sleep_count && activity->kernel_state == THREAD_ASLEEP &&
                     !activity->wants_gil && tid && thread == thread_innermost(thread);
    if (is_asleep && sleep->serial && sleep->count == activity->sleep_count &&
        sleep->stack == stack_key)
        return;
    /* A notice of a sleep also ends the one before it. */
    if (!is_asleep || tid != sleep->tid || tracker->pending.count >= PENDING_LIMIT)
        sleeps_forget(tracker, thread);
    if (!is_asleep || tracker->pending.count >= PENDING_LIMIT)
        return;
    WaitSite site = site_of(tracker, symbols, stack->stack);
    bool stands = leaf_stands(roster, &stack->chain);
    BlockingCall call = stands ? activity->call : (BlockingCall){.number = -1, .id = -1};
    *sleep = (ThreadSleep){++tracker->serial, stack_key, stands ? activity->sleep_count : 0, tid,
                           sleep_outline(&site, &call)};
    LiveFrame leaf = stack->visible.count ? *vec_last(&stack->visible) : (LiveFrame){0};
    vec_push(&tracker->pending, (SleepNotice){.tid = tid,
                                              .is_first = !activity->active_ns,
                                              .serial = sleep->serial,
                                              .time_ns = now_ns,
                                              .thread_state = thread->reading.state.entry.address,
                                              .leaf = leaf.address,
                                              .leaf_code = leaf.code,
                                              .leaf_unit = leaf.unit,
                                              .stack = stack_key,
                                              .site = site,
                                              .call = call});
}

void sleeps_update(SleepTracker *tracker, Roster *roster, const Symbols *symbols,
                   Surveyor *surveyor, int64_t now_ns)
{
    for (size_t at = 0; surveyor && at < roster->changed.count; at++)
        update_thread(tracker, roster, roster->changed.items[at], symbols, now_ns);
    if (tracker->pending.count)
        surveyor_notice_sleeps(surveyor, &tracker->pending);
    else if (surveyor && !tracker->serial)
        surveyor_notice_no_sleep(surveyor);
}

void sleeps_done(SleepTracker *tracker)
{
    map_done(&tracker->sites);
    vec_done(&tracker->pending);
}
