/* Who holds the GIL, who waits for it, and who is on a CPU.
 *
 * Asking the kernel about a thread costs more than reading its stack, so it is asked only about
 * the threads whose answer may have changed, and the less often the longer one has slept. */
#include <unistd.h>

#include "base/clock.h"
#include "sampler/watch.h"

#define SHORTEST_GAP_NS (200 * NS_PER_US)
#define WAITER_GAP_NS (20 * NS_PER_MS)
#define SLEEPER_PROBE_NS (500 * NS_PER_US) /* one probe of a lively sleeper is earned so often */
#define DORMANT_PROBE_NS (10 * NS_PER_MS)  /* and one of any other */
#define DORMANT_GAP_NS NS_PER_S

enum {
    /* Lively threads are those that run or wait, and the sleepers that did so last. */
    LIVELY_THREADS = 32,
    SLEEP_TO_GAP = 8, /* a sleeper is asked again after this fraction of its sleep so far */
    PROBES_A_TICK = 8,
    /* A holder that moves is running. One that stands still may be in C, or blocked. */
    HOLDER_STILL_TICKS = 3,
};

bool activity_holds_gil(const Watch *watch, const WatchedThread *thread)
{
    const InterpreterState *state = &thread->interpreter->now;
    if (watch->runtime.layout.free_threaded)
        return thread->state.is_attached;
    if (!state->is_locked || state->last_holder == thread->state.entry.address)
        return state->is_locked;
    /* Where interpreters share one GIL, a thread enters another without saying so. */
    const WatchedThread *holder =
        watch->interpreters.count > 1 ? watch_find_thread(watch, state->last_holder) : NULL;
    return holder && holder->state.entry.pthread_id == thread->state.entry.pthread_id;
}

static void close_probe(Watch *watch, WatchedThread *thread)
{
    if (thread->probe_fd < 0)
        return;
    close(thread->probe_fd);
    thread->probe_fd = -1;
    watch->open_probes--;
}

/* A thread state can be made by one thread for another, which puts its own id there later. */
static void find_tid(Watch *watch, WatchedThread *thread)
{
    const ThreadEntry *entry = &thread->state.entry;
    uint64_t owner = entry->pthread_id + (uint64_t)entry->own_tid;
    if (thread->tid && thread->tid_of == owner)
        return;
    pid_t own_tid = thread_own_tid(&watch->tid_finder, watch->process, watch->memory, entry);
    close_probe(watch, thread);
    thread->tid = own_tid ? process_map_tid(watch->process, own_tid) : 0;
    thread->tid_of = owner;
    if (thread->tid && watch->surveyor)
        surveyor_notice_thread(watch->surveyor);
}

static bool says_it_wants_gil(Watch *watch, const WatchedThread *thread)
{
    int32_t requested;
    if (thread->read_tick == watch->tick)
        return thread->state.wants_gil;
    return memory_read(watch->memory,
                       thread->state.entry.address +
                           (Address)watch->runtime.layout.thread.gil_requested,
                       &requested, sizeof requested) &&
           requested;
}

/* A waiter that has been woken, or has only just been made to give way, is "running" to the kernel.
 * So is a thread that works in C without the GIL, but that one is inside a call. */
static bool is_runnable_waiter(const WatchedThread *thread)
{
    const WatchedInterpreter *interpreter = thread->interpreter;
    if (thread->wants_gil && interpreter->now.switch_number == interpreter->before.switch_number)
        return true;
    return interpreter->now.has_gil && thread->stack.ends == CHAIN_WHOLE &&
           thread->stack.visible.count &&
           vec_last(&thread->stack.visible)->instruction == INSTRUCTION_PLAIN;
}

static bool is_asleep(const WatchedThread *thread)
{
    return thread->activity != THREAD_RUNNING && !thread->wants_gil;
}

static void enliven(Watch *watch, WatchedThread *thread)
{
    if (!thread->is_lively)
        vec_push(&watch->lively, thread);
    thread->is_lively = true;
}

static void note_activity(Watch *watch, WatchedThread *thread)
{
    thread->active_ns = watch->now_ns;
    enliven(watch, thread);
}

static void probe(Watch *watch, WatchedThread *thread)
{
    const Layout *layout = &watch->runtime.layout;
    bool was_open = thread->probe_fd >= 0;
    bool keep = thread->is_lively && (was_open || watch->open_probes < LIVELY_THREADS);
    Probe result =
        thread_probe(watch->process, thread->tid, watch->sees_futexes, &thread->probe_fd, keep);
    watch->open_probes = watch->open_probes - was_open + (thread->probe_fd >= 0);

    bool wants_gil = gil_owns_futex(layout, thread->interpreter->gil, result.futex);
    if (!wants_gil && !thread->holds_gil && layout->thread.gil_requested != ABSENT &&
        (result.activity == THREAD_RUNNING || !watch->sees_futexes ||
         (result.futex && !watch->futex_names_gil)))
        wants_gil = says_it_wants_gil(watch, thread);
    wants_gil = wants_gil || (result.activity == THREAD_RUNNING && is_runnable_waiter(thread));
    wants_gil = wants_gil && !thread->holds_gil;
    if (result.activity != thread->activity || wants_gil != thread->wants_gil)
        watch_touch(watch, thread);
    watch->list_is_stale |= result.activity == THREAD_GONE && thread->activity != THREAD_GONE;
    thread->activity = result.activity;
    thread->wants_gil = wants_gil;
    thread->probed_ns = watch->now_ns;
    if (!is_asleep(thread))
        note_activity(watch, thread);
}

/* For a thread that was read at this tick, or at an earlier one that has not published it. */
static void update_read_thread(Watch *watch, WatchedThread *thread, bool is_first_tick)
{
    bool held_gil = thread->holds_gil;
    thread->holds_gil = activity_holds_gil(watch, thread);
    find_tid(watch, thread);
    bool has_moved = thread->moved && thread->read_tick == watch->tick && thread->probed_ns;
    bool has_run = thread->holds_gil || held_gil || has_moved;
    if (has_run)
        note_activity(watch, thread);
    else if (!thread->probed_ns && watch->lively.count < LIVELY_THREADS)
        enliven(watch, thread);
    if (thread->holds_gil && (!held_gil || thread->still_ticks < HOLDER_STILL_TICKS) &&
        !is_first_tick) {
        thread->activity = THREAD_RUNNING;
        thread->wants_gil = false;
        thread->probed_ns = watch->now_ns;
    } else if (thread->tid && !(thread->holds_gil && held_gil && !is_first_tick) &&
               (has_run || !thread->probed_ns)) {
        probe(watch, thread);
    }
}

static bool is_due(const Watch *watch, const WatchedThread *thread)
{
    const WatchedInterpreter *interpreter = thread->interpreter;
    int64_t age_ns = watch->now_ns - thread->probed_ns;
    if (!thread->tid || age_ns < SHORTEST_GAP_NS)
        return false;
    if (thread->wants_gil) /* and goes on wanting it until it has had a turn */
        return age_ns >= WAITER_GAP_NS ||
               interpreter->now.switch_number - interpreter->before.switch_number > 1;
    return !is_asleep(thread) || interpreter->waiting_changed_ns > thread->probed_ns ||
           age_ns >= MIN((watch->now_ns - thread->active_ns) / SLEEP_TO_GAP, DORMANT_GAP_NS);
}

/* Goes round them from where the last tick's budget ran out. */
static void probe_lively(Watch *watch)
{
    size_t count = watch->lively.count;
    size_t from = watch->lively_cursor;
    watch->sleepers_paid_ns =
        MAX(watch->sleepers_paid_ns, watch->now_ns - PROBES_A_TICK * SLEEPER_PROBE_NS);
    for (size_t seen = 0, left = PROBES_A_TICK; seen < count && left; seen++) {
        WatchedThread *thread = watch->lively.items[(from + seen) % count];
        if (!is_due(watch, thread) ||
            (is_asleep(thread) && watch->sleepers_paid_ns > watch->now_ns))
            continue;
        watch->sleepers_paid_ns += is_asleep(thread) ? SLEEPER_PROBE_NS : 0;
        probe(watch, thread);
        watch->lively_cursor = (from + seen + 1) % count;
        left--;
    }
}

static void probe_one_dormant(Watch *watch)
{
    if (watch->threads.count == watch->lively.count || watch->now_ns < watch->dormant_due_ns)
        return;
    watch->dormant_due_ns = watch->now_ns + DORMANT_PROBE_NS;
    WatchedThread *thread = watch->threads.items[watch->dormant_cursor++ % watch->threads.count];
    if (thread->tid && !thread->is_lively && watch->now_ns - thread->probed_ns >= DORMANT_GAP_NS)
        probe(watch, thread);
}

void activity_forget(Watch *watch, WatchedThread *thread)
{
    for (size_t at = 0; thread->is_lively && at < watch->lively.count; at++)
        if (watch->lively.items[at] == thread)
            watch->lively.items[at] = watch->lively.items[--watch->lively.count];
    thread->is_lively = false;
    close_probe(watch, thread);
}

static void retire_longest_sleeper(Watch *watch)
{
    WatchedThread *longest = NULL;
    for (size_t at = 0; at < watch->lively.count; at++) {
        WatchedThread *thread = watch->lively.items[at];
        if (is_asleep(thread) && (!longest || thread->active_ns < longest->active_ns))
            longest = thread;
    }
    if (longest)
        activity_forget(watch, longest);
}

void activity_update(Watch *watch, bool is_first_tick)
{
    for (size_t at = 0; at < watch->interpreters.count; at++) {
        WatchedInterpreter *interpreter = watch->interpreters.items[at];
        if (interpreter->now.waiting_hash != interpreter->before.waiting_hash)
            interpreter->waiting_changed_ns = watch->now_ns;
    }
    for (size_t at = 0, count = watch->touched.count; at < count; at++)
        update_read_thread(watch, watch->touched.items[at], is_first_tick);
    if (watch->now_ns - watch->probed_ns >= SHORTEST_GAP_NS) {
        watch->probed_ns = watch->now_ns;
        probe_lively(watch);
        probe_one_dormant(watch);
        if (watch->lively.count > LIVELY_THREADS)
            retire_longest_sleeper(watch);
    }
}
