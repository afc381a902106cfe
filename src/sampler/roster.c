#include "sampler/roster.h"

SampledThread *roster_find(const Roster *roster, Address address)
{
    SampledThread **thread = map_find(&roster->by_address, address);
    return thread ? *thread : NULL;
}

bool roster_has_one_gil(const Roster *roster)
{
    return !roster->runtime->layout.free_threaded && roster->interpreters.count == 1;
}

bool roster_holds_gil(const Roster *roster, SampledThread *thread)
{
    const InterpreterState *gil = &thread->interpreter->reading.state;
    if (roster->runtime->layout.free_threaded)
        return thread->reading.state.is_attached;
    if (!gil->is_locked || gil->last_holder == thread->reading.state.entry.address)
        return gil->is_locked;
    /* Where interpreters share one GIL, a thread enters another without saying so. */
    SampledThread *holder =
        roster->interpreters.count > 1 ? roster_find(roster, gil->last_holder) : NULL;
    return holder && thread_outermost(holder) == thread_outermost(thread);
}

void roster_mark_changed(Roster *roster, SampledThread *thread)
{
    if (!thread->identity.is_changed)
        vec_push(&roster->changed, thread);
    thread->identity.is_changed = true;
}

void roster_keep_changed(Roster *roster, size_t count)
{
    while (roster->changed.count > count)
        roster->changed.items[--roster->changed.count]->identity.is_changed = false;
}

/* A thread state can be made by one thread for another, which puts its own id there later. */
bool roster_identify(Roster *roster, SampledThread *thread)
{
    const ThreadEntry *entry = &thread->reading.state.entry;
    ThreadIdentity *identity = &thread->identity;
    if (identity->handle.tid && identity->identified.pthread_id == entry->pthread_id &&
        identity->identified.own_tid == entry->own_tid)
        return false;
    identity->identified = *entry;
    identity->own_tid = thread_own_tid(&roster->tid_finder, roster->process, roster->memory, entry);
    thread_handle_close(&identity->handle);
    identity->handle.tid = identity->own_tid > 0 && roster->process->in_pid_namespace
                               ? process_map_tid(roster->process, identity->own_tid)
                               : MAX(identity->own_tid, 0);
    return identity->handle.tid != 0;
}

static void remove_thread(Roster *roster, size_t position)
{
    SampledThread *thread = roster->threads.items[position];
    roster->threads.items[position] = roster->threads.items[--roster->threads.count];
    map_remove(&roster->by_address, thread->reading.state.entry.address);
    if (thread->identity.is_changed)
        threads_remove(&roster->changed, thread);
    vec_push(&roster->removed, thread);
}

void roster_remove_gone(Roster *roster)
{
    for (size_t at = roster->threads.count; at--;)
        if (roster->threads.items[at]->reading.is_gone)
            remove_thread(roster, at);
}

static void remove_interpreter(Roster *roster, size_t position)
{
    SampledInterpreter *interpreter = roster->interpreters.items[position];
    for (size_t at = roster->threads.count; at--;)
        if (roster->threads.items[at]->interpreter == interpreter)
            remove_thread(roster, at);
    roster->interpreters.items[position] = roster->interpreters.items[--roster->interpreters.count];
    roster->readings.items[position] = roster->readings.items[--roster->readings.count];
    vec_push(&roster->removed_interpreters, interpreter);
}

void roster_free_removed(Roster *roster)
{
    while (roster->removed.count) {
        SampledThread *thread = roster->removed.items[--roster->removed.count];
        thread_handle_close(&thread->identity.handle);
        thread_stack_done(&thread->reading.stack);
        vec_done(&thread->reading.running.callers);
        vec_done(&thread->reading.native.frames);
        vec_done(&thread->reading.history.plan.spans);
        free(thread);
    }
    while (roster->removed_interpreters.count)
        free(roster->removed_interpreters.items[--roster->removed_interpreters.count]);
}

void roster_done(Roster *roster)
{
    roster_keep_changed(roster, 0);
    while (roster->interpreters.count)
        remove_interpreter(roster, 0);
    roster_free_removed(roster);
    vec_done(&roster->interpreters);
    vec_done(&roster->readings);
    vec_done(&roster->threads);
    map_done(&roster->by_address);
    vec_done(&roster->changed);
    vec_done(&roster->removed);
    vec_done(&roster->removed_interpreters);
    vec_done(&roster->listed);
}

static bool is_same_interpreter(const InterpreterEntry *left, const InterpreterEntry *right)
{
    return left->address == right->address && left->id == right->id;
}

static SampledInterpreter *find_or_add_interpreter(Roster *roster, const InterpreterEntry *entry)
{
    for (size_t at = 0; at < roster->interpreters.count; at++)
        if (is_same_interpreter(&roster->interpreters.items[at]->entry, entry))
            return roster->interpreters.items[at];
    SampledInterpreter *interpreter = alloc_zeroed(1, sizeof *interpreter);
    interpreter->entry = (InterpreterEntry){.address = entry->address, .id = entry->id};
    interpreter->reading = (InterpreterReading){.address = entry->address, .is_unread = true};
    vec_push(&roster->interpreters, interpreter);
    vec_push(&roster->readings, &interpreter->reading);
    return interpreter;
}

ListStatus roster_list_interpreters(Roster *roster)
{
    const InterpreterList *listed = &roster->listed;
    if (!interpreters_read(roster->runtime, roster->memory, &roster->listed))
        return LIST_UNREADABLE;
    for (size_t at = roster->interpreters.count; at--;) {
        bool is_listed = false;
        for (size_t other = 0; other < listed->count; other++)
            is_listed |=
                is_same_interpreter(&roster->interpreters.items[at]->entry, &listed->items[other]);
        if (!is_listed)
            remove_interpreter(roster, at);
    }
    ListStatus status = LIST_SAME;
    for (size_t at = 0; at < listed->count; at++) {
        SampledInterpreter *interpreter = find_or_add_interpreter(roster, &listed->items[at]);
        if (interpreter->entry.first_thread != listed->items[at].first_thread)
            status = LIST_CHANGED;
        interpreter->entry = listed->items[at];
        if (interpreter->reading.is_unread)
            interpreter->reading.gil =
                interpreter_find_gil(roster->runtime, roster->memory, interpreter->entry.address);
    }
    return status;
}

static SampledThread *add_thread(Roster *roster, SampledInterpreter *interpreter, Address address,
                                 int64_t now_ns)
{
    const Layout *layout = &roster->runtime->layout;
    char copy[LAYOUT_COPY_BYTES];
    if (!memory_read(roster->memory, address, copy, thread_state_bytes(layout)))
        return NULL;
    ThreadState state = thread_state_decode(layout, address, copy);
    if (state.entry.interpreter != interpreter->entry.address)
        return NULL;
    SampledThread *thread = alloc_zeroed(1, sizeof *thread);
    thread->interpreter = interpreter;
    thread->reading.state = state;
    thread->identity.listed_ns = now_ns;
    thread->identity.handle = thread_handle(roster->files, 0);
    *map_slot(&roster->by_address, address) = thread;
    vec_push(&roster->threads, thread);
    return thread;
}

static bool follow_list(Roster *roster, SampledInterpreter *interpreter, int64_t now_ns)
{
    for (Address address = interpreter->entry.first_thread; address;) {
        SampledThread *thread = roster_find(roster, address);
        if (!thread && roster->threads.count >= THREAD_LIMIT) {
            roster->has_too_many_threads = true;
            return true;
        }
        if (!thread)
            thread = add_thread(roster, interpreter, address, now_ns);
        if (!thread || thread->identity.listing == roster->listing ||
            thread->interpreter != interpreter)
            return false;
        thread->identity.listing = roster->listing;
        address = thread->reading.state.entry.next;
    }
    return true;
}

bool roster_list_threads(Roster *roster, int64_t now_ns)
{
    roster->listing++;
    roster->has_too_many_threads = false;
    bool whole = true;
    for (size_t at = 0; at < roster->interpreters.count; at++)
        whole &= follow_list(roster, roster->interpreters.items[at], now_ns);
    for (size_t at = roster->threads.count; whole && at--;)
        if (roster->threads.items[at]->identity.listing != roster->listing)
            remove_thread(roster, at);
    roster->main_pthread_id = runtime_main_thread(roster->runtime, roster->memory);
    return whole;
}
