/* Keeping the lists of interpreters and threads. A known thread's link is taken from its last
 * reading, so only new threads cost a read. */
#include "sampler/watch.h"

static void untouch(Watch *watch, const WatchedThread *thread)
{
    for (size_t at = 0; at < watch->touched.count; at++)
        if (watch->touched.items[at] == thread)
            watch->touched.items[at] = watch->touched.items[--watch->touched.count];
}

static void remove_thread(Watch *watch, size_t position)
{
    WatchedThread *thread = watch->threads.items[position];
    WatchedThread *last = watch->threads.items[--watch->threads.count];
    watch->threads.items[position] = last;
    *map_slot(&watch->threads_by_address, last->state.entry.address) = position;
    map_remove(&watch->threads_by_address, thread->state.entry.address);

    if (thread->is_touched)
        untouch(watch, thread);
    if (watch->parked == thread)
        parking_end(watch);
    if (watch->focus == thread)
        watch->focus = NULL;
    if (thread->interpreter->collector == thread)
        thread->interpreter->collector = NULL;
    if (thread->is_published)
        vec_push(&watch->ended_slots, thread->published.slot);
    activity_forget(watch, thread);
    thread_stack_done(&thread->stack);
    vec_done(&thread->plan.spans);
    free(thread);
}

static void remove_gone_threads(Watch *watch)
{
    for (size_t at = watch->threads.count; at--;)
        if (watch->threads.items[at]->is_gone)
            remove_thread(watch, at);
}

static void remove_interpreter(Watch *watch, size_t position)
{
    WatchedInterpreter *interpreter = watch->interpreters.items[position];
    for (size_t at = watch->threads.count; at--;)
        if (watch->threads.items[at]->interpreter == interpreter)
            remove_thread(watch, at);
    watch->interpreters.items[position] = watch->interpreters.items[--watch->interpreters.count];
    free(interpreter);
}

void roster_clear(Watch *watch)
{
    while (watch->interpreters.count)
        remove_interpreter(watch, 0);
}

static bool is_same_interpreter(const InterpreterEntry *left, const InterpreterEntry *right)
{
    return left->address == right->address && left->id == right->id;
}

static WatchedInterpreter *find_or_add_interpreter(Watch *watch, const InterpreterEntry *entry)
{
    for (size_t at = 0; at < watch->interpreters.count; at++)
        if (is_same_interpreter(&watch->interpreters.items[at]->entry, entry))
            return watch->interpreters.items[at];
    WatchedInterpreter *interpreter = alloc_zeroed(1, sizeof *interpreter);
    interpreter->entry = (InterpreterEntry){.address = entry->address, .id = entry->id};
    interpreter->is_unread = true;
    vec_push(&watch->interpreters, interpreter);
    return interpreter;
}

static bool update_interpreters(Watch *watch)
{
    const InterpreterList *listed = &watch->listed_interpreters;
    if (!interpreters_read(&watch->runtime, watch->memory, &watch->listed_interpreters))
        return false;
    for (size_t at = watch->interpreters.count; at--;) {
        bool is_listed = false;
        for (size_t other = 0; other < listed->count; other++)
            is_listed |=
                is_same_interpreter(&watch->interpreters.items[at]->entry, &listed->items[other]);
        if (!is_listed)
            remove_interpreter(watch, at);
    }
    for (size_t at = 0; at < listed->count; at++) {
        WatchedInterpreter *interpreter = find_or_add_interpreter(watch, &listed->items[at]);
        watch->list_is_stale |= interpreter->entry.first_thread != listed->items[at].first_thread;
        interpreter->entry = listed->items[at];
        if (interpreter->is_unread)
            interpreter->gil =
                interpreter_find_gil(&watch->runtime, watch->memory, interpreter->entry.address);
    }
    return true;
}

static WatchedThread *add_thread(Watch *watch, WatchedInterpreter *interpreter, Address address)
{
    const Layout *layout = &watch->runtime.layout;
    char copy[LAYOUT_COPY_BYTES];
    if (!memory_read(watch->memory, address, copy, thread_state_bytes(layout)))
        return NULL;
    ThreadState state = thread_state_decode(layout, address, copy);
    if (state.entry.interpreter != interpreter->entry.address)
        return NULL;
    WatchedThread *thread = alloc_zeroed(1, sizeof *thread);
    thread->interpreter = interpreter;
    thread->state = state;
    thread->listed_ns = watch->now_ns;
    thread->probe_fd = -1;
    *map_slot(&watch->threads_by_address, address) = watch->threads.count;
    vec_push(&watch->threads, thread);
    return thread;
}

static bool follow_list(Watch *watch, WatchedInterpreter *interpreter)
{
    for (Address address = interpreter->entry.first_thread; address;) {
        WatchedThread *thread = watch_find_thread(watch, address);
        if (!thread && watch->threads.count >= THREAD_LIMIT) {
            watch->has_too_many_threads = true;
            return true;
        }
        if (!thread)
            thread = add_thread(watch, interpreter, address);
        if (!thread || thread->listing == watch->listing || thread->interpreter != interpreter)
            return false;
        thread->listing = watch->listing;
        address = thread->state.entry.next;
    }
    return true;
}

static bool follow_lists(Watch *watch)
{
    watch->listing++;
    watch->has_too_many_threads = false;
    bool whole = true;
    for (size_t at = 0; at < watch->interpreters.count; at++)
        whole &= follow_list(watch, watch->interpreters.items[at]);
    for (size_t at = 0; whole && at < watch->threads.count; at++)
        watch->threads.items[at]->is_gone = watch->threads.items[at]->listing != watch->listing;
    return whole;
}

static void read_new_threads(Watch *watch)
{
    for (size_t at = 0; at < watch->threads.count; at++)
        if (!watch->threads.items[at]->read_tick)
            reader_read_thread(watch, watch->threads.items[at]);
}

void roster_update(Watch *watch)
{
    watch->listed_ns = watch->now_ns;
    if (watch->list_is_stale)
        sweep_threads(watch);
    bool whole = update_interpreters(watch);
    if (watch->list_is_stale) {
        sweep_threads(watch);
        watch->list_is_stale = false;
        remove_gone_threads(watch);
        whole = whole && follow_lists(watch);
        memory_read_word(watch->memory,
                         watch->runtime.address +
                             (Address)watch->runtime.layout.runtime.main_thread,
                         &watch->main_pthread_id);
        read_new_threads(watch);
        remove_gone_threads(watch);
    }
    if (!whole && !watch->memory->fatal_errno) {
        watch->list_is_stale = true;
        feed_count(watch->feed, COUNTER_UNREADABLE_THREAD_LIST, 1);
    }
}
