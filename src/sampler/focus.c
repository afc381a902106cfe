#include "sampler/focus.h"

enum { TURN_TICKS = 256 };

void focus_set(Focus *focus, SampledThread *thread)
{
    if (thread != focus->thread)
        *focus = (Focus){.thread = thread};
}

/* The thread that holds a GIL, or else the one that held it last. */
static SampledThread *likeliest_running(const Roster *roster, SampledThread *known)
{
    if (roster->runtime->layout.free_threaded)
        return known;
    if (known && roster_holds_gil(roster, known))
        return thread_innermost(known);
    for (size_t at = 0; at < roster->readings.count; at++) {
        const InterpreterState *gil = &roster->readings.items[at]->state;
        SampledThread *holder = gil->is_locked || roster->readings.count == 1
                                    ? roster_find(roster, gil->last_holder)
                                    : NULL;
        if (holder)
            return thread_innermost(holder);
    }
    return known;
}

static bool is_parked(Focus *focus, const Roster *roster)
{
    SampledThread *thread = focus->thread;
    if (!thread)
        return false;
    const ThreadReading *reading = &thread->reading;
    bool seems_asleep =
        thread->identity.handle.tid && (!reading->moved || reading->accounts.turns) &&
        !thread->activity.holds_gil && thread->activity.kernel_state == THREAD_ASLEEP &&
        !thread_stack_needs_rereading(&reading->stack) &&
        (roster_has_one_gil(roster) || roster->threads.count == 1);
    bool was_parked = focus->parking.is_parked;
    bool holds =
        parking_holds(&focus->parking, &thread->identity.handle, seems_asleep, &reading->accounts);
    focus->parking_changed = focus->parking.is_parked != was_parked;
    return holds;
}

static uint64_t count_switches(const SampledThread *thread)
{
    return thread->interpreter->reading.state.switch_number;
}

void focus_read(Focus *focus, Reader *reader)
{
    Roster *roster = reader->roster;
    SampledThread *parked = is_parked(focus, roster) ? focus->thread : NULL;
    reader->parked = parked;
    if (parked && roster->threads.count == 1)
        return; /* a thread that C code brings in will be found by the next listing */
    if (!focus->thread || parked) {
        capturer_read_interpreters(reader->capturer, roster->readings.items,
                                   roster->readings.count);
        focus_set(focus, likeliest_running(roster, focus->thread));
    }
    if (!focus->thread || (focus->thread == parked && !roster_holds_gil(roster, parked)))
        return;
    reader->parked = NULL;

    /* The GIL may have changed hands since the last tick, and may again while we look. */
    SampledThread *first = focus->thread;
    reader_read_focus(reader, first);
    uint64_t switches = count_switches(first);
    focus_set(focus, likeliest_running(roster, first));
    if (focus->thread == first)
        return;
    SampledThread *second = focus->thread;
    reader_read_focus(reader, second);
    if (count_switches(first) != switches)
        reader_read_again(reader, first);
    focus_set(focus, likeliest_running(roster, second));
    reader_read(reader, focus->thread);
}

SampledThread *focus_if_woken(const Focus *focus)
{
    SampledThread *thread = focus->thread;
    bool took_gil = thread && count_switches(thread) != thread->interpreter->before.switch_number;
    return took_gil || focus->parking_changed ? thread : NULL;
}

void focus_pass_on(Focus *focus, const Reader *reader)
{
    const SampledThreads *threads = &reader->roster->threads;
    if (focus->thread && focus->thread->activity.holds_gil && reader->tick % TURN_TICKS)
        return;
    size_t from = 0;
    while (from < threads->count && threads->items[from] != focus->thread)
        from++;
    for (size_t step = 1; step <= threads->count; step++) {
        SampledThread *thread = threads->items[(from + step) % threads->count];
        if (thread->activity.holds_gil || !focus->thread)
            focus_set(focus, thread);
        if (thread->activity.holds_gil)
            return;
    }
}
