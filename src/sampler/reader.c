/* Reading one thread's stack, by whichever method is in use. */
#include "base/clock.h"
#include "sampler/watch.h"

enum {
    CALM_TICKS = 8,
    /* A copy cannot be verified unless the plan foresaw its frames. That depends on their being
     * new, not on their being torn, so trying again does not favour calm code. */
    PLAN_ATTEMPTS = 3,
    LATE_LOAD_US = 200,
    LATE_LOAD_ATTEMPTS = 4,
};

typedef struct {
    Watch *watch;
    WatchedThread *thread;
    ThreadState states[2];
    bool reached_root;
    bool with_interpreters;
} Reading;

static void read_interpreters(Watch *watch)
{
    uint64_t generation = 0;
    for (size_t at = 0; at < watch->interpreters.count; at++) {
        WatchedInterpreter *interpreter = watch->interpreters.items[at];
        InterpreterState state;
        interpreter->is_unread =
            !interpreter_state_read(&watch->runtime.layout, &watch->prefetch.memory,
                                    interpreter->entry.address, interpreter->gil, &state);
        if (!interpreter->is_unread)
            interpreter->now = state;
        generation =
            hash_word(generation, interpreter->is_unread ? ~watch->tick : state.code_generation);
    }
    bool counts_frees = watch->runtime.layout.interpreter.code_generation != ABSENT;
    code_cache_begin_round(watch->codes, counts_frees ? generation | 1 : 0);
}

/* The thread that holds a GIL, or else the one that held it last. */
static WatchedThread *likeliest_running(const Watch *watch)
{
    WatchedThread *focus = watch->focus;
    if (watch->runtime.layout.free_threaded || (focus && activity_holds_gil(watch, focus)))
        return focus;
    for (size_t at = 0; at < watch->interpreters.count; at++) {
        const InterpreterState *state = &watch->interpreters.items[at]->now;
        if (!state->is_locked && watch->interpreters.count > 1)
            continue;
        WatchedThread *holder = watch_find_thread(watch, state->last_holder);
        if (holder)
            return holder;
    }
    return focus;
}

static void read_task(Watch *watch, WatchedThread *thread)
{
    const Asyncio *asyncio = watch->surveyor ? surveyor_asyncio(watch->surveyor) : NULL;
    if (!asyncio && thread->calm_ticks && !thread->running.states && !thread->running.needs_survey)
        return; /* the same functions showed no event loop last time */
    running_read(watch->running_reader, &watch->prefetch.memory, asyncio,
                 thread->state.entry.address, thread->stack.visible.items,
                 thread->stack.visible.count, &thread->running);
    if (thread->running.needs_survey && watch->surveyor)
        surveyor_notice_asyncio(watch->surveyor);
}

static void accept(const Reading *reading, FrameChain *chain, ChainEnds ends)
{
    Watch *watch = reading->watch;
    WatchedThread *thread = reading->thread;
    Memory *memory = &watch->prefetch.memory;
    watch->prefetch.guard = 0;
    /* A thread that has lost its last frame is about to leave the list. */
    watch->list_is_stale |= reading->states[0].entry.next != thread->state.entry.next ||
                            (!chain->count && thread->stack.chain.count);
    thread->state = reading->states[0];
    thread->read_tick = watch->tick;
    thread->moved = thread_stack_update(&thread->stack, &watch->stacker, memory, chain, ends);
    thread->still_ticks = thread->moved ? 0 : thread->still_ticks + 1;
    thread->calm_ticks =
        ends == CHAIN_WHOLE && thread->stack.kept_callers ? thread->calm_ticks + 1 : 0;
    thread->has_exception = thread_has_exception(&watch->runtime, memory, &thread->state);
    read_task(watch, thread);
    watch->degraded_tick =
        thread_stack_needs_rereading(&thread->stack) ? watch->tick : watch->degraded_tick;
    watch_touch(watch, thread);
}

/* Copies the thread and walks its frames, without yet believing them. False when that settles the
 * matter: it is gone, unreadable, or not the one that is running. */
static bool copy_thread(Reading *reading, bool twice, Address guard)
{
    Watch *watch = reading->watch;
    WatchedThread *thread = reading->thread;
    prefetch_begin(&watch->prefetch, &thread->plan, twice, guard);
    if (reading->with_interpreters) {
        read_interpreters(watch);
        WatchedThread *running = likeliest_running(watch);
        if (running && running != thread) {
            watch->focus = running;
            return false;
        }
    }
    const ThreadEntry *known = &thread->state.entry;
    if (!thread_state_read(&watch->runtime.layout, &watch->prefetch, known->address,
                           reading->states)) {
        /* If it has ended, the listing will say so before the tick is published. */
        watch->list_is_stale = true;
        reading->states[0] = thread->state;
        watch->walked.count = watch->walked.unchanged = 0;
        accept(reading, &watch->walked, CHAIN_LACKS_LEAF);
        return false;
    }
    if (reading->states[0].entry.unique_id != known->unique_id ||
        reading->states[0].entry.interpreter != known->interpreter) {
        thread->is_gone = watch->list_is_stale = true;
        return false;
    }
    reading->reached_root =
        frames_walk(&watch->runtime.layout, &watch->prefetch, &reading->states[0].top,
                    &thread->stack.chain, &watch->walked);
    return true;
}

static ChainEnds verify(const Reading *reading)
{
    Watch *watch = reading->watch;
    Verifier verifier = {&watch->runtime.layout, &watch->prefetch, watch->codes, &watch->links};
    Clues clues = {
        .tops = {reading->states[0].top, reading->states[1].top},
        .walked = &watch->walked,
        .reached_root = reading->reached_root,
        .previous = &reading->thread->stack.chain,
        .haunts = &reading->thread->haunts,
    };
    code_cache_check(watch->codes, &watch->prefetch.memory, watch->walked.items,
                     watch->walked.count);
    return verify_chain(&verifier, &clues, &watch->verified) ? CHAIN_WHOLE : CHAIN_LACKS_LEAF;
}

/* The thread was still while it was copied. Even so it may have been in the middle of a call. */
static void accept_held(const Reading *reading)
{
    Watch *watch = reading->watch;
    watch->proved_reads++;
    if (reading->reached_root) {
        accept(reading, &watch->walked, CHAIN_WHOLE);
        return;
    }
    ChainEnds ends = verify(reading);
    if (watch->verified.count)
        accept(reading, &watch->verified, ends);
    else
        accept(reading, &watch->walked, CHAIN_LACKS_ROOT);
}

static void read_passively(Reading *reading)
{
    Watch *watch = reading->watch;
    /* For a chain that has not changed lately, the last reading serves as the second copy. */
    if (reading->thread->calm_ticks >= CALM_TICKS) {
        if (!copy_thread(reading, false, 0))
            return;
        if (reading->reached_root &&
            chain_keeps_callers(&watch->walked, &reading->thread->stack.chain)) {
            watch->verified_reads++;
            accept(reading, &watch->walked, CHAIN_WHOLE);
            return;
        }
    }
    for (int attempt = 0; attempt < PLAN_ATTEMPTS; attempt++) {
        if (!copy_thread(reading, true, 0))
            return;
        if (!watch->prefetch.missed_frames)
            break;
    }
    watch->verified_reads++;
    ChainEnds ends = verify(reading);
    accept(reading, &watch->verified, ends);
}

static bool is_in_python(const Reading *reading)
{
    return reading->watch->runtime.layout.free_threaded
               ? reading->states[0].is_attached
               : activity_holds_gil(reading->watch, reading->thread);
}

/* Returns whether the reading is settled. */
static bool read_preempted(Reading *reading)
{
    Watch *watch = reading->watch;
    Preempter *preempter = &watch->preempter;
    for (int attempt = 0; attempt < 2; attempt++) {
        Address guard = preempter_begin(preempter, reading->thread->tid,
                                        reading->thread->state.entry.pthread_id);
        if (!copy_thread(reading, false, guard))
            return true;
        int cpu = preempter_thread_cpu(preempter, watch->prefetch.guard_value);
        if (preempter_proves(preempter, watch->prefetch.guard_value)) {
            accept_held(reading);
            preempter_follow(preempter, cpu);
            return true;
        }
        if (attempt || cpu < 0 || !is_in_python(reading) || !preempter_follow(preempter, cpu))
            break;
    }
    return false;
}

static bool read_stopped(Reading *reading)
{
    Watch *watch = reading->watch;
    if (!copy_thread(reading, false, 0))
        return true;
    /* A stop would wake a sleeping thread, and one without the GIL stays where it is. */
    bool sleeps = reading->thread->holds_gil && reading->thread->activity == THREAD_ASLEEP;
    if (!is_in_python(reading) || sleeps)
        return false;
    bool stopped = stopper_stop(&watch->stopper, reading->thread->tid);
    if (stopped && copy_thread(reading, false, 0))
        accept_held(reading);
    stopper_release(&watch->stopper);
    return stopped;
}

static void read_once(Watch *watch, WatchedThread *thread, bool with_interpreters)
{
    Reading reading = {.watch = watch, .thread = thread, .with_interpreters = with_interpreters};
    bool is_settled = false;
    if (thread->tid && watch->method == CAPTURE_PREEMPT && thread == watch->focus)
        is_settled = read_preempted(&reading);
    else if (thread->tid && watch->method == CAPTURE_STOP)
        is_settled = read_stopped(&reading);
    if (!is_settled)
        read_passively(&reading);
    prefetch_end(&watch->prefetch);
}

/* New code is loaded after the frames were copied. If we lost the CPU in between, other code may
 * have taken its address by then, so the thread is read again. */
static void read_by_method(Watch *watch, WatchedThread *thread, bool with_interpreters)
{
    for (int attempt = 0; attempt < LATE_LOAD_ATTEMPTS; attempt++) {
        if (attempt)
            code_cache_begin_round(watch->codes, 0);
        uint64_t loads = code_cache_loads(watch->codes);
        int64_t start_ns = clock_now_ns();
        read_once(watch, thread, with_interpreters && !attempt);
        if (attempt) {
            thread->moved = true;
            thread->still_ticks = 0;
        }
        if (code_cache_loads(watch->codes) == loads ||
            clock_now_ns() - start_ns < LATE_LOAD_US * NS_PER_US)
            return;
    }
}

void reader_read_thread(Watch *watch, WatchedThread *thread)
{
    if (thread && thread != watch->parked && !thread->is_gone && thread->read_tick != watch->tick)
        read_by_method(watch, thread, false);
}

void reader_read_focus(Watch *watch)
{
    bool is_parked = parking_holds(watch);
    if (is_parked && watch->threads.count == 1)
        return; /* a thread that C code brings in will be found by the next listing */
    if (!watch->focus || is_parked) {
        prefetch_begin(&watch->prefetch, &watch->plan, false, 0);
        read_interpreters(watch);
        prefetch_end(&watch->prefetch);
        watch->focus = likeliest_running(watch);
    }
    if (is_parked && watch->focus == watch->parked && !activity_holds_gil(watch, watch->focus))
        return;
    if (is_parked)
        parking_end(watch);
    /* The GIL may have changed hands since the last tick, and may again while we look. */
    const WatchedThread *tried = NULL;
    for (int attempt = 0; attempt < 2 && watch->focus != tried; attempt++) {
        tried = watch->focus;
        read_by_method(watch, watch->focus, true);
    }
    if (watch->parked && watch->parked->read_tick != watch->tick)
        parking_end(watch);
    reader_read_thread(watch, watch->focus);
}
