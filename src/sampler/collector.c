/* Which thread is collecting garbage.
 *
 * From 3.15 the interpreter names the frame that set off the collection. Before, it only says that
 * one is under way. The collector is then the holder of the GIL, unless a finalizer or a callback
 * has let go of it. */
#include "sampler/watch.h"

typedef struct {
    WatchedThread *thread;
    size_t frames; /* beneath the collector */
} Suspect;

static Suspect with_frame(WatchedThread *thread, Address frame)
{
    for (size_t at = thread ? thread->stack.chain.count : 0; at--;)
        if (thread->stack.chain.items[at].address == frame)
            return (Suspect){thread, thread->stack.levels.items[at].visible_count};
    return (Suspect){0};
}

static Suspect find_by_frame(const Watch *watch, const WatchedInterpreter *interpreter)
{
    Address frame = interpreter->now.gc_frame;
    Suspect found = with_frame(watch->focus, frame);
    if (!found.thread)
        found = with_frame(interpreter->collector, frame);
    for (size_t at = 0; !found.thread && at < watch->threads.count; at++)
        found = with_frame(watch->threads.items[at], frame);
    return found;
}

static Suspect with_finalizer(const Watch *watch, WatchedThread *thread)
{
    static const char finalizer[] = "__del__";
    const Symbols *symbols = watch->stacker.symbols;
    for (size_t at = 1; at < thread->stack.visible.count; at++) {
        FunctionId function = thread->stack.visible.items[at].function;
        const char *name = symbols_string(symbols, symbols_function(symbols, function)->name);
        const char *dot = strrchr(name, '.');
        if (strcmp(dot ? dot + 1 : name, finalizer) == 0)
            return (Suspect){thread, at};
    }
    return (Suspect){0};
}

static bool collector_stayed(const WatchedInterpreter *interpreter)
{
    const ThreadStack *stack = &interpreter->collector->stack;
    size_t frames = interpreter->collector_frames;
    return frames && frames <= stack->visible.count &&
           stack->visible.items[frames - 1].address == interpreter->collector_caller.address &&
           stack->visible.items[frames - 1].frame == interpreter->collector_caller.frame;
}

static Suspect infer(const Watch *watch, WatchedInterpreter *interpreter)
{
    WatchedThread *known = interpreter->collector;
    bool stayed = known && collector_stayed(interpreter);
    if (stayed && (known->stack.visible.count > interpreter->collector_frames || !known->wants_gil))
        return (Suspect){known, interpreter->collector_frames};

    /* Only a thread that has run since the collection began can be in it. */
    WatchedThread *holder = NULL;
    unsigned holders = 0;
    bool another_sleeps = false;
    for (size_t at = 0; at < watch->threads.count; at++) {
        WatchedThread *thread = watch->threads.items[at];
        if (thread->interpreter != interpreter ||
            thread->active_ns < interpreter->not_collecting_ns)
            continue;
        Suspect finalizing = with_finalizer(watch, thread);
        if (finalizing.thread)
            return finalizing;
        holder = thread->holds_gil ? thread : holder;
        holders += thread->holds_gil;
        another_sleeps |= !thread->holds_gil && !thread->wants_gil;
    }
    /* A collector's own frames stand still. */
    interpreter->holder_is_innocent |= known && !stayed && another_sleeps;
    if (holders != 1 || interpreter->holder_is_innocent)
        return (Suspect){0};
    return (Suspect){holder, holder->stack.visible.count};
}

void collector_update(Watch *watch, WatchedInterpreter *interpreter)
{
    Suspect found = {0};
    if (!interpreter->now.is_collecting || interpreter->is_unread) {
        interpreter->not_collecting_ns = watch->now_ns;
        interpreter->holder_is_innocent = false;
    } else if (watch->runtime.layout.interpreter.gc_frame != ABSENT) {
        found = find_by_frame(watch, interpreter);
    } else {
        found = infer(watch, interpreter);
    }
    if (interpreter->collector)
        watch_touch(watch, interpreter->collector);
    interpreter->collector = found.thread;
    interpreter->collector_frames = found.frames;
    if (!found.thread)
        return;
    watch_touch(watch, found.thread);
    if (found.frames)
        interpreter->collector_caller = found.thread->stack.visible.items[found.frames - 1];
}
