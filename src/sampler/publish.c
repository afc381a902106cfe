/* Turning what a tick has read into a ring record. */
#include "base/clock.h"
#include "sampler/watch.h"

/* A new thread has no frames, and may have its maker's id, until it starts. */
#define START_UP_NS (100 * NS_PER_MS)

static bool is_main(const Watch *watch, const WatchedThread *thread)
{
    return thread->state.entry.pthread_id == watch->main_pthread_id;
}

static bool is_wanted(const Watch *watch, const WatchedThread *thread)
{
    return !watch->options.main_thread || is_main(watch, thread);
}

static bool has_started(const Watch *watch, const WatchedThread *thread)
{
    return thread->is_published || thread->stack.stack ||
           (thread->tid && (thread->listed_ns == watch->first_tick_ns ||
                            watch->now_ns - thread->listed_ns > START_UP_NS));
}

static uint64_t identity_of(const WatchedThread *thread)
{
    return pair_key(thread->interpreter->entry.id, (uint32_t)thread->tid);
}

/* A thread state with no frame and another's id is not a thread, but one made ready for later.
 * `taken` is filled at the first call of a tick. */
static bool is_spare(const Watch *watch, const WatchedThread *thread, Map *taken)
{
    if (thread->is_published || thread->stack.stack)
        return false;
    for (size_t at = taken->count ? SIZE_MAX : 0; at < watch->threads.count; at++)
        if (watch->threads.items[at]->is_published || watch->threads.items[at]->stack.stack)
            *map_slot(taken, identity_of(watch->threads.items[at])) = 1;
    return (*map_slot(taken, identity_of(thread)))++ > 0;
}

static States states_of(const WatchedThread *thread)
{
    bool is_on_cpu = thread->activity == THREAD_RUNNING && !thread->wants_gil;
    return (States)((thread->holds_gil ? STATE_HOLDS_GIL : 0) |
                    (thread->wants_gil ? STATE_WANTS_GIL : 0) | (is_on_cpu ? STATE_ON_CPU : 0) |
                    (thread->interpreter->collector == thread ? STATE_GC : 0) |
                    (thread->has_exception ? STATE_EXCEPTION : 0) |
                    (thread->stack.flaws ? STATE_DEGRADED : 0) | thread->running.states);
}

static ThreadChange describe(const Watch *watch, const WatchedThread *thread)
{
    const WatchedInterpreter *interpreter = thread->interpreter;
    const Running *running = &thread->running;
    ThreadChange change = {
        .slot = thread->published.slot,
        .is_main = is_main(watch, thread),
        .states = states_of(thread) & watch->known_states,
        .tid = thread->tid ? (ThreadId)thread->tid : thread->published.tid,
        .interpreter = interpreter->entry.id,
        .stack = thread->stack.stack,
        .flaws = thread->stack.flaws,
        .step = running->step,
    };
    bool marks_gc = change.states & STATE_GC && !watch->options.no_gc;
    if (marks_gc)
        change.stack =
            thread_stack_with_gc(&thread->stack, &watch->stacker, interpreter->collector_frames);
    if (running->task && running->depth < thread->stack.positions.count) {
        uint32_t depth = thread->stack.positions.items[running->depth] +
                         (marks_gc && interpreter->collector_frames <= running->depth);
        change.task = running->task;
        change.task_depth =
            (uint16_t)MIN(depth, symbols_stack(watch->stacker.symbols, change.stack)->depth);
        change.task_name_bytes = (uint16_t)round_up(strlen(running->name) + 1, 8);
    }
    return change;
}

static bool is_same(const ThreadChange *left, const ThreadChange *right)
{
    return left->stack == right->stack && left->states == right->states &&
           left->task == right->task && left->step == right->step && left->flaws == right->flaws &&
           left->task_depth == right->task_depth && left->tid == right->tid &&
           left->is_main == right->is_main;
}

static uint32_t take_slot(Watch *watch)
{
    return watch->free_slots.count ? watch->free_slots.items[--watch->free_slots.count]
                                   : watch->slot_count++;
}

/* Returns whether the thread is dealt with, once the record is written. */
static bool add_change(Watch *watch, WatchedThread *thread, TickRecord *record, Map *taken)
{
    if (!is_wanted(watch, thread) || thread->is_gone)
        return true;
    if (!has_started(watch, thread) || watch->bytes.count > watch->feed->ring.size_bytes / 2)
        return false;
    if (is_spare(watch, thread, taken))
        return true;
    ThreadChange change = describe(watch, thread);
    if (thread->is_published && !watch->lost_record && is_same(&change, &thread->published))
        return true;
    if (!thread->is_published)
        change.slot = take_slot(watch);
    thread->is_published = true;
    thread->published = change;
    buffer_add(&watch->bytes, &change, sizeof change);
    buffer_add(&watch->bytes, thread->running.name, change.task_name_bytes);
    record->change_count++;
    return true;
}

void publish_tick(Watch *watch, int64_t time_ns, int64_t weight_ns)
{
    /* Changes that would not fit the ring together wait for the next tick. */
    size_t ended =
        MIN(watch->ended_slots.count, watch->feed->ring.size_bytes / 4 / sizeof(ThreadChange));
    TickRecord record = {FEED_TICK, (uint32_t)ended, time_ns, weight_ns};
    vec_reserve(&watch->bytes, sizeof record);
    watch->bytes.count = sizeof record;
    for (size_t at = watch->ended_slots.count - ended; at < watch->ended_slots.count; at++) {
        ThreadChange end = {.slot = watch->ended_slots.items[at], .ended = true};
        buffer_add(&watch->bytes, &end, sizeof end);
    }
    /* Those that must wait for another tick gather at the front. */
    WatchedThread **touched = watch->touched.items;
    size_t waiting = 0;
    Map taken = {0};
    for (size_t at = 0; at < watch->touched.count; at++) {
        WatchedThread *thread = touched[at];
        if (!add_change(watch, thread, &record, &taken)) {
            touched[at] = touched[waiting];
            touched[waiting++] = thread;
        }
    }
    map_done(&taken);
    memcpy(watch->bytes.items, &record, sizeof record);

    watch->lost_record = !ring_write(&watch->feed->ring, watch->bytes.items, watch->bytes.count);
    if (watch->lost_record) {
        feed_count(watch->feed, COUNTER_RING_OVERFLOW, 1);
        return;
    }
    while (watch->touched.count > waiting)
        touched[--watch->touched.count]->is_touched = false;
    while (ended--)
        vec_push(&watch->free_slots, watch->ended_slots.items[--watch->ended_slots.count]);
}
