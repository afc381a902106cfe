#include "sampler/publisher.h"

#include "base/clock.h"
#include "model/segment.h"

/* A new thread has no frames, and may have its maker's id, until it starts. */
#define START_UP_NS (100 * NS_PER_MS)

typedef SET(pid_t) TidSet;

void publisher_done(Publisher *publisher)
{
    vec_done(&publisher->free_slots);
    vec_done(&publisher->ended_slots);
    vec_done(&publisher->staged);
    vec_done(&publisher->record);
    vec_done(&publisher->frames);
}

void publisher_forget(Publisher *publisher, const SampledThread *thread)
{
    if (thread->published.is_published)
        vec_push(&publisher->ended_slots, thread->published.change.slot);
}

static bool is_main(const Publisher *publisher, const SampledThread *thread)
{
    return thread->reading.state.entry.pthread_id == publisher->roster->main_pthread_id;
}

static bool is_in_use(SampledThread *thread)
{
    return thread->published.is_published || thread_innermost(thread)->reading.stack.stack;
}

static bool has_started(const Publisher *publisher, SampledThread *thread, int64_t now_ns)
{
    const ThreadIdentity *identity = &thread->identity;
    return is_in_use(thread) ||
           (identity->handle.tid && (identity->listed_ns == publisher->first_tick_ns ||
                                     now_ns - identity->listed_ns > START_UP_NS));
}

/* A thread state with no frame and another's id is not a thread, but one made ready for later.
 * `taken` is filled at the first call of a tick. */
static bool is_spare(const Roster *roster, SampledThread *thread, TidSet *taken)
{
    if (is_in_use(thread))
        return false;
    for (size_t at = taken->count ? SIZE_MAX : 0; at < roster->threads.count; at++)
        if (is_in_use(roster->threads.items[at]))
            map_add(taken, roster->threads.items[at]->identity.handle.tid);
    return !map_add(taken, thread->identity.handle.tid);
}

static States states_of(const SampledThread *thread)
{
    const ThreadActivity *activity = &thread->activity;
    States cpu = activity->cpu_wait.is_waiting ? STATE_WAITS_CPU : STATE_ON_CPU;
    return (States)((activity->holds_gil ? STATE_HOLDS_GIL : 0) |
                    (activity->wants_gil ? STATE_WANTS_GIL : 0) |
                    (activity->kernel_state == THREAD_RUNNING && !activity->wants_gil ? cpu : 0) |
                    (thread->reading.has_exception ? STATE_EXCEPTION : 0));
}

static StackId with_callee(Symbols *symbols, StackId stack, StringId callee)
{
    const Stack *leaf = symbols_stack(symbols, stack);
    Frame frame = *symbols_frame(symbols, leaf->frame);
    frame.callee = callee;
    return symbols_leaf_kind(symbols, stack) == FRAME_PYTHON
               ? symbols_intern_stack(symbols, leaf->parent, symbols_intern_frame(symbols, frame))
               : stack;
}

static void add_native(Publisher *publisher, const NativeStack *native, Merge *merge,
                       ThreadChange *change)
{
    if (native->has_registers)
        native_merge(publisher->native->decoder, publisher->stacker->symbols, native, merge);
    change->has_unnamed_frames |= native->has_registers;
    change->flaws |= native->flaws;
    change->states |= native->flaws & FLAW(BROKEN_UNWIND) ? STATE_DEGRADED : 0;
}

/* Puts one thread state's frames, and its task if it runs one, on top of those in `change`. */
static void add_frames(Publisher *publisher, SampledThread *thread, ThreadChange *change,
                       const Running **task)
{
    Symbols *symbols = publisher->stacker->symbols;
    const Collection *collection = &thread->interpreter->collection;
    const ThreadStack *own = &thread->reading.stack;
    const Running *running = &thread->reading.running;
    bool marks_gc = collection->thread == thread && publisher->marks_gc;
    bool has_task = running->task && running->depth <= own->positions.count;
    Merge merge = {.python = own,
                   .stack = own->stack,
                   .gc_position = UINT32_MAX,
                   .without_leaf = thread != thread_innermost(thread)};
    /* After a call, and still at its instruction, a thread may collect or give up the GIL. */
    if (thread->reading.callee && collection->thread != thread && !thread->activity.wants_gil &&
        !merge.without_leaf && !thread->reading.native.has_registers)
        merge.stack = with_callee(symbols, own->stack, thread->reading.callee);
    if (marks_gc) {
        size_t frames = MIN(collection->frames, own->positions.count);
        merge.stack = thread_stack_with_gc(own, publisher->stacker, collection->frames);
        merge.gc_position = frames ? own->positions.items[frames - 1] + 1 : 0;
    }
    if (has_task)
        merge.depth =
            (running->depth < own->positions.count ? own->positions.items[running->depth]
                                                   : symbols_stack(symbols, own->stack)->depth) +
            (marks_gc && collection->frames <= running->depth);
    if (own->stack || !thread->nesting.outer)
        add_native(publisher, &thread->reading.native, &merge, change);
    StackId stack = merge.stack;
    uint32_t beneath = symbols_stack(symbols, change->stack)->depth;
    if (beneath)
        symbols_unwind(symbols, stack, &publisher->frames);
    else
        change->stack = stack;
    for (size_t at = 0; beneath && at < publisher->frames.count; at++)
        change->stack = symbols_intern_stack(symbols, change->stack, publisher->frames.items[at]);
    change->flaws |= own->flaws;
    change->states |=
        (collection->thread == thread ? STATE_GC : 0) | (own->flaws ? STATE_DEGRADED : 0);
    if (running->states) {
        change->states = (change->states & (States)~STATE_LOOP_BUSY) | running->states;
        change->step = running->step;
    }
    if (has_task) {
        uint32_t depth = beneath + merge.depth;
        change->task = running->task;
        change->task_runtime = (uint8_t)running->runtime;
        change->task_depth = (uint16_t)MIN(depth, symbols_stack(symbols, change->stack)->depth);
        change->task_name_bytes = (uint16_t)round_up(strlen(running->name) + 1, 8);
        change->caller_count = (uint8_t)running->callers.count;
        *task = running;
    }
}

static ThreadChange describe(Publisher *publisher, SampledThread *thread, const Running **task)
{
    pid_t tid = thread->identity.handle.tid;
    ThreadChange change = {
        .slot = thread->published.change.slot,
        .is_main = is_main(publisher, thread),
        .states = states_of(thread_innermost(thread)),
        .tid = tid ? (ThreadId)tid : thread->published.change.tid,
        .interpreter = thread->interpreter->entry.id,
        .sleep = thread_innermost(thread)->sleep.serial,
        .outline = thread_innermost(thread)->sleep.outline,
    };
    for (; thread; thread = thread->nesting.inner)
        add_frames(publisher, thread, &change, task);
    change.states &= publisher->known_states;
    return change;
}

static void stage(Publisher *publisher, PublishedThread *thread, const ThreadChange *change,
                  const Running *task)
{
    buffer_add(&publisher->record, change, sizeof *change);
    if (task)
        buffer_add(&publisher->record, task->name, change->task_name_bytes);
    if (task && change->caller_count)
        buffer_add(&publisher->record, task->callers.items,
                   change->caller_count * sizeof(TaskCaller));
    vec_push(&publisher->staged, (StagedThread){thread, {!change->ended, *change}});
}

static uint32_t take_slot(Publisher *publisher)
{
    return publisher->free_slots.count ? publisher->free_slots.items[--publisher->free_slots.count]
                                       : publisher->slot_count++;
}

static void add_native_thread(Publisher *publisher, NativeThread *thread)
{
    PublishedThread *published = &thread->published;
    ThreadChange change = {.slot = published->change.slot,
                           .ended = thread->has_ended || thread->is_python};
    if (change.ended ? !published->is_published : !thread->native.is_read)
        return;
    if (!change.ended) {
        Merge merge = {.gc_position = UINT32_MAX};
        Symbols *symbols = publisher->stacker->symbols;
        if (published->is_published && published->change.step == thread->version)
            return;
        change.slot = published->is_published ? change.slot : take_slot(publisher);
        change.tid = (ThreadId)thread->handle.tid;
        change.interpreter = NO_INTERPRETER;
        change.states = thread->states;
        change.step = thread->version;
        add_native(publisher, &thread->native, &merge, &change);
        change.stack = merge.stack
                           ? merge.stack
                           : symbols_intern_stack(symbols, 0, publisher->stacker->native_marker);
    }
    stage(publisher, published, &change, NULL);
}

/* Returns whether the thread is dealt with, once the record is written. */
static bool add_change(Publisher *publisher, SampledThread *thread, int64_t now_ns, TidSet *taken)
{
    const PublishedThread *published = &thread->published;
    if (publisher->record.count > publisher->feed->ring.size_bytes / 2)
        return false;
    if (thread->nesting.outer || thread->identity.own_tid == NO_SUCH_THREAD) {
        if (published->is_published)
            stage(publisher, &thread->published,
                  &(ThreadChange){.slot = published->change.slot, .ended = true}, NULL);
        return true;
    }
    if ((publisher->main_thread_only && !is_main(publisher, thread)) || thread->reading.is_gone)
        return true;
    if (!has_started(publisher, thread, now_ns))
        return false;
    if (is_spare(publisher->roster, thread, taken))
        return true;
    const Running *task = NULL;
    ThreadChange change = describe(publisher, thread, &task);
    if (!published->is_published)
        change.slot = take_slot(publisher);
    if (!published->is_published || !change_is_same_sample(&change, &published->change) ||
        change.step != published->change.step)
        stage(publisher, &thread->published, &change, task);
    return true;
}

/* Those that must wait for another tick gather at the front of `changed`. Returns how many. */
static size_t add_changes(Publisher *publisher, int64_t now_ns)
{
    Roster *roster = publisher->roster;
    for (size_t at = 0; roster->interpreters.count > 1 && at < roster->changed.count; at++)
        roster_mark_changed(roster, thread_outermost(roster->changed.items[at]));
    SampledThread **changed = roster->changed.items;
    size_t waiting = 0;
    TidSet taken = {0};
    for (size_t at = 0; at < roster->changed.count; at++) {
        SampledThread *thread = changed[at];
        if (!add_change(publisher, thread, now_ns, &taken)) {
            changed[at] = changed[waiting];
            changed[waiting++] = thread;
        }
    }
    map_done(&taken);
    return waiting;
}

void publisher_write_tick(Publisher *publisher, int64_t now_ns, int64_t time_ns, int64_t weight_ns)
{
    Ring *ring = &publisher->feed->ring;
    Buffer *record = &publisher->record;
    size_t ended = MIN(publisher->ended_slots.count, ring->size_bytes / 4 / sizeof(ThreadChange));
    vec_reserve(record, sizeof(TickRecord));
    record->count = sizeof(TickRecord);
    for (size_t at = publisher->ended_slots.count - ended; at < publisher->ended_slots.count; at++)
        buffer_add(record, &(ThreadChange){.slot = publisher->ended_slots.items[at], .ended = true},
                   sizeof(ThreadChange));
    publisher->staged.count = 0;
    size_t waiting = add_changes(publisher, now_ns);
    for (size_t at = 0;
         at < publisher->native->threads.count && record->count < ring->size_bytes / 2; at++)
        add_native_thread(publisher, publisher->native->threads.items[at].value);
    TickRecord head = {FEED_TICK, (uint32_t)(ended + publisher->staged.count), time_ns, weight_ns};
    memcpy(record->items, &head, sizeof head);

    bool is_written = ring_write(ring, record->items, record->count);
    for (size_t at = 0; at < publisher->staged.count; at++) {
        const StagedThread *staged = &publisher->staged.items[at];
        if (is_written)
            *staged->thread = staged->published;
        if (!staged->thread->is_published)
            vec_push(&publisher->free_slots, staged->published.change.slot);
    }
    if (!is_written) {
        feed_count(publisher->feed, COUNTER_RING_OVERFLOW, 1);
        return;
    }
    roster_keep_changed(publisher->roster, waiting);
    while (ended--)
        vec_push(&publisher->free_slots,
                 publisher->ended_slots.items[--publisher->ended_slots.count]);
}
