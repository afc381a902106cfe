#include "sampler/native_tick.h"

enum { SLEEPER_TICKS = 8 }; /* between looks at one of the threads that have long been asleep */

void native_ticker_init(NativeTicker *ticker, Reader *reader, Feed *feed)
{
    *ticker = (NativeTicker){
        .threads = {reader->roster, reader->capturer, &reader->decoder->native, feed}};
}

void native_ticker_done(NativeTicker *ticker)
{
    native_threads_done(&ticker->threads);
    vec_done(&ticker->candidates);
}

bool native_follow_setting(Reader *reader, const SamplerSettings *settings)
{
    bool is_wanted = settings->native;
    reader->capturer->context.task_registers = settings->task_registers;
    if (is_wanted == reader->decoder->stacker.native)
        return false;
    reader->decoder->stacker.native = is_wanted;
    for (size_t at = 0; at < reader->roster->threads.count; at++) {
        SampledThread *thread = reader->roster->threads.items[at];
        vec_done(&thread->reading.native.frames);
        thread->reading.native = (NativeStack){0};
    }
    return true;
}

/* Whether reading it now could give other native frames than it has. */
static bool is_outdated(const Reader *reader, const ActivityTracker *activity,
                        SampledThread *thread)
{
    const NativeStack *native = &thread->reading.native;
    ThreadHandle *handle = &thread_outermost(thread)->identity.handle;
    if (!handle->tid || thread->reading.is_gone)
        return false;
    if (!native->is_read)
        return true;
    if (thread->reading.tick == reader->tick)
        return false;
    bool runs = thread->activity.kernel_state == THREAD_RUNNING && !thread->activity.wants_gil;
    if (!runs && thread->activity.probed_ns != activity->now_ns)
        return false;
    if (!native->history.still_turns)
        return !runs || native->has_registers || reader->capturer->backend->collect_native;
    SchedStat stat;
    return thread_schedstat(handle, &stat) && stat.turns != native->history.still_turns;
}

static void read_outdated(NativeTicker *ticker, Reader *reader, const ActivityTracker *activity)
{
    const Roster *roster = reader->roster;
    SampledThreads *candidates = &ticker->candidates;
    candidates->count = 0;
    for (size_t at = 0; at < roster->changed.count; at++)
        vec_push(candidates, roster->changed.items[at]);
    for (size_t at = 0; at < activity->recent.count; at++)
        if (!activity->recent.items[at]->identity.is_changed)
            vec_push(candidates, activity->recent.items[at]);
    for (size_t at = 0; at < candidates->count; at++) {
        SampledThread *thread = candidates->items[at];
        if (!thread->reading.native.is_read && thread != thread_innermost(thread) &&
            is_outdated(reader, activity, thread))
            reader_read_again(reader, thread);
        thread = thread_innermost(thread);
        if (is_outdated(reader, activity, thread))
            reader_read_again(reader, thread);
        ticker->saw_thread_run |= thread->activity.kernel_state == THREAD_RUNNING;
    }
    if (reader->tick % SLEEPER_TICKS || !roster->threads.count)
        return;
    SampledThread *sleeper = roster->threads.items[ticker->cursor++ % roster->threads.count];
    SchedStat stat;
    if (!sleeper->activity.is_recent && sleeper->identity.handle.tid &&
        thread_schedstat(&sleeper->identity.handle, &stat) &&
        stat.turns != sleeper->reading.native.history.still_turns)
        reader_read(reader, sleeper);
}

void native_tick(NativeTicker *ticker, Reader *reader, const ActivityTracker *activity,
                 bool with_native_threads, bool roster_grew)
{
    bool is_on = reader->decoder->stacker.native;
    ticker->saw_thread_run = false;
    if (is_on)
        read_outdated(ticker, reader, activity);
    native_threads_read(&ticker->threads, is_on && with_native_threads, roster_grew,
                        activity->now_ns);
    ticker->saw_thread_run |= ticker->threads.saw_one_run;
}
