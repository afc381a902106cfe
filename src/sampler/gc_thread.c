#include "sampler/gc_thread.h"

typedef struct {
    SampledThread *thread;
    size_t frames; /* beneath the collector */
} Candidate;

static Candidate with_frame(SampledThread *thread, Address frame)
{
    for (size_t at = thread ? thread->reading.stack.chain.count : 0; at--;)
        if (thread->reading.stack.chain.items[at].address == frame)
            return (Candidate){thread, thread->reading.stack.levels.items[at].visible_count};
    return (Candidate){0};
}

static Candidate find_by_frame(const Roster *roster, const SampledInterpreter *interpreter,
                               SampledThread *focus)
{
    Address frame = interpreter->reading.state.gc_frame;
    Candidate found = with_frame(focus, frame);
    if (!found.thread)
        found = with_frame(interpreter->collection.thread, frame);
    for (size_t at = 0; !found.thread && at < roster->threads.count; at++)
        found = with_frame(roster->threads.items[at], frame);
    return found;
}

static Candidate with_finalizer(SampledThread *thread)
{
    for (size_t at = 1; at < thread->reading.stack.visible.count; at++)
        if (thread->reading.stack.visible.items[at].role == ROLE_FINALIZER)
            return (Candidate){thread, at};
    return (Candidate){0};
}

static bool kept_caller(const Collection *collection)
{
    const ThreadStack *stack = &collection->thread->reading.stack;
    size_t frames = collection->frames;
    return frames && frames <= stack->visible.count &&
           stack->visible.items[frames - 1].address == collection->caller.address &&
           stack->visible.items[frames - 1].frame == collection->caller.frame;
}

static Candidate infer(const Roster *roster, SampledInterpreter *interpreter)
{
    Collection *collection = &interpreter->collection;
    SampledThread *known = collection->thread;
    bool stayed = known && kept_caller(collection);
    if (stayed &&
        (known->reading.stack.visible.count > collection->frames || !known->activity.wants_gil))
        return (Candidate){known, collection->frames};

    /* Only a thread that has run since the collection began can be in it. */
    SampledThread *holder = NULL;
    unsigned holders = 0;
    bool another_sleeps = false;
    for (size_t at = 0; at < roster->threads.count; at++) {
        SampledThread *thread = roster->threads.items[at];
        const ThreadActivity *activity = &thread->activity;
        if (thread->interpreter != interpreter ||
            activity->active_ns < collection->not_collecting_ns)
            continue;
        Candidate finalizing = with_finalizer(thread);
        if (finalizing.thread)
            return finalizing;
        holder = activity->holds_gil ? thread : holder;
        holders += activity->holds_gil;
        another_sleeps |= !activity->holds_gil && !activity->wants_gil;
    }
    /* A collector's own frames stand still. */
    collection->is_not_gil_holder |= known && !stayed && another_sleeps;
    if (holders != 1 || collection->is_not_gil_holder)
        return (Candidate){0};
    return (Candidate){holder, holder->reading.stack.visible.count};
}

void gc_thread_update(Roster *roster, SampledInterpreter *interpreter, SampledThread *focus,
                      int64_t now_ns)
{
    Collection *collection = &interpreter->collection;
    Candidate found = {0};
    if (!interpreter->reading.state.is_collecting || interpreter->reading.is_unread) {
        collection->not_collecting_ns = now_ns;
        collection->is_not_gil_holder = false;
    } else if (interpreter_names_gc_frame(&roster->runtime->layout)) {
        found = find_by_frame(roster, interpreter, focus);
    } else {
        found = infer(roster, interpreter);
    }
    if (collection->thread)
        roster_mark_changed(roster, collection->thread);
    collection->thread = found.thread;
    collection->frames = found.frames;
    if (found.thread)
        roster_mark_changed(roster, found.thread);
    if (found.thread && found.frames)
        collection->caller = found.thread->reading.stack.visible.items[found.frames - 1];
}

void gc_thread_forget(const SampledThread *thread)
{
    if (thread->interpreter->collection.thread == thread)
        thread->interpreter->collection.thread = NULL;
}
