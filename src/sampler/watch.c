/* One tick: which threads to read, and in what order. */
#include "sampler/watch.h"

#include "base/clock.h"

/* A new thread takes the GIL before it runs, which we notice. These find the others. */
#define LISTING_GAP_NS (100 * NS_PER_MS)
#define LISTING_GAP_WITHOUT_GIL_NS (2 * NS_PER_MS)

enum { FOCUS_TURN_TICKS = 256 };

static States states_known(const Watch *watch)
{
    States known = STATE_ALL;
    if (watch->runtime.layout.thread.gil_requested == ABSENT && !watch->futex_names_gil)
        known &= (States)~STATE_WANTS_GIL;
    if (!watch->runtime.none)
        known &= (States)~STATE_EXCEPTION;
    return known;
}

void watch_init(Watch *watch, const Process *process, const Runtime *runtime, Memory *memory,
                Symbols *symbols, const SamplerOptions *options)
{
    *watch = (Watch){
        .process = process,
        .runtime = *runtime,
        .options = *options,
        .sees_futexes = thread_probe_sees_futexes(process),
        .memory = memory,
        .stopper = {.pid = process->pid},
        .method = CAPTURE_PASSIVE,
        .list_is_stale = true,
    };
    /* Other C libraries sleep on a futex of the waiter's own. */
    watch->futex_names_gil =
        watch->sees_futexes && process_find_symbol(process, "libc", "gnu_get_libc_version");
    watch->known_states = states_known(watch);
    prefetch_init(&watch->prefetch, memory);
    watch->codes = code_cache_new(&watch->runtime.layout, memory, symbols, options->opcodes);
    watch->stacker = stacker_make(symbols, watch->codes, options->native);
    watch->running_reader = running_reader_new(&watch->runtime, symbols);
    preempter_init(&watch->preempter, process, memory);
}

void watch_done(Watch *watch)
{
    roster_clear(watch);
    running_reader_free(watch->running_reader);
    code_cache_free(watch->codes);
    prefetch_done(&watch->prefetch);
    map_done(&watch->threads_by_address);
    vec_done(&watch->interpreters);
    vec_done(&watch->threads);
    vec_done(&watch->plan.spans);
    vec_done(&watch->touched);
    vec_done(&watch->lively);
    vec_done(&watch->free_slots);
    vec_done(&watch->ended_slots);
    vec_done(&watch->walked);
    vec_done(&watch->verified);
    vec_done(&watch->listed_interpreters);
    vec_done(&watch->ranges);
    vec_done(&watch->bytes);
}

/* A thread cannot change its stack without the GIL, and each change of holder is counted. Returns
 * whether there was one. */
static bool read_those_that_ran(Watch *watch)
{
    const WatchedInterpreter *interpreter = watch->interpreters.items[0];
    uint64_t switches = interpreter->now.switch_number - interpreter->before.switch_number;
    reader_read_thread(watch, watch_find_thread(watch, interpreter->before.last_holder));
    reader_read_thread(watch, watch_find_thread(watch, interpreter->now.last_holder));
    if (interpreter->is_unread)
        sweep_threads(watch);
    else if (switches > 1)
        sweep_for_holders(watch, switches - 1);
    return switches || interpreter->now.last_holder != interpreter->before.last_holder;
}

/* Where many threads can run at once, we can preempt one. They take turns. */
static void pass_focus_on(Watch *watch)
{
    size_t count = watch->threads.count;
    if (!count || (watch->focus && watch->focus->holds_gil && watch->tick % FOCUS_TURN_TICKS))
        return;
    size_t from =
        watch->focus ? *map_find(&watch->threads_by_address, watch->focus->state.entry.address) : 0;
    for (size_t step = 1; step <= count; step++) {
        WatchedThread *thread = watch->threads.items[(from + step) % count];
        if (thread->holds_gil || !watch->focus)
            watch->focus = thread;
        if (thread->holds_gil)
            return;
    }
}

/* A failed reading is never repeated as a sample. */
static void read_degraded_again(Watch *watch)
{
    if (watch->degraded_tick + 1 < watch->tick)
        return;
    for (size_t at = 0; at < watch->threads.count; at++)
        if (thread_stack_needs_rereading(&watch->threads.items[at]->stack))
            reader_read_thread(watch, watch->threads.items[at]);
}

/* What the surveyor has just learnt of asyncio may explain threads that have not moved. */
static void read_all_if_asyncio_is_news(Watch *watch)
{
    unsigned generation =
        watch->surveyor ? asyncio_generation(surveyor_asyncio(watch->surveyor)) : 0;
    if (generation == watch->asyncio_generation)
        return;
    watch->asyncio_generation = generation;
    parking_end(watch);
    for (size_t at = 0; at < watch->threads.count; at++)
        reader_read_thread(watch, watch->threads.items[at]);
}

static void read_threads(Watch *watch)
{
    bool may_have_new_thread = false;
    int64_t listing_gap_ns = LISTING_GAP_NS;
    for (size_t at = 0; at < watch->interpreters.count; at++)
        watch->interpreters.items[at]->before = watch->interpreters.items[at]->now;
    reader_read_focus(watch);
    if (watch_trusts_gil(watch)) {
        may_have_new_thread = read_those_that_ran(watch);
    } else {
        sweep_threads(watch);
        listing_gap_ns = LISTING_GAP_WITHOUT_GIL_NS;
    }
    read_degraded_again(watch);
    read_all_if_asyncio_is_news(watch);
    if (watch->now_ns - watch->listed_ns >= listing_gap_ns) {
        may_have_new_thread = true;
        /* The memory of a thread that has ended can look as it did. */
        watch->list_is_stale |= watch->focus && !watch->focus->stack.chain.count;
    }
    if (may_have_new_thread || watch->list_is_stale || !watch->threads.count)
        roster_update(watch);
}

void watch_tick(Watch *watch, int64_t now_ns)
{
    bool is_first_tick = watch->tick++ == 0;
    watch->now_ns = now_ns;
    if (is_first_tick) {
        watch->first_tick_ns = now_ns;
        roster_update(watch);
        watch->tick++;
    }
    read_threads(watch);
    if (!watch_trusts_gil(watch))
        for (size_t at = 0; at < watch->threads.count; at++)
            if (activity_holds_gil(watch, watch->threads.items[at]) !=
                watch->threads.items[at]->holds_gil)
                watch_touch(watch, watch->threads.items[at]);
    activity_update(watch, is_first_tick);
    for (size_t at = 0; at < watch->interpreters.count; at++)
        collector_update(watch, watch->interpreters.items[at]);
    if (watch->runtime.layout.free_threaded)
        pass_focus_on(watch);
    if (watch->has_too_many_threads)
        feed_count(watch->feed, COUNTER_THREAD_LIMIT, 1);
}
