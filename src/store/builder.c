#include "store/builder.h"

#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "store/event_tracker.h"
#include "store/wait_log.h"

enum { LARGE_SEGMENT_ITEMS = 1 << 15 }; /* ticks and changes: under a megabyte */
enum { MOST_INVENTORIES = 16 };
#define SEGMENT_NS NS_PER_S
#define NAME_KEPT_NS (2 * NS_PER_S) /* a name may come before its thread's first tick */

typedef struct {
    bool alive;
    ThreadChange now;
    Buffer task_name;
    TaskCallers callers;
    uint32_t thread, run; /* in the open segment; NO_INDEX before its first tick there */
    EventTracker trackers[EVENT_KIND_COUNT];
} Slot;

typedef struct {
    char *text;
    int64_t used_ns; /* negative until the first seal after it came */
} Name;

/* Two thread states can have one id, and one thread's runs must never overlap. */
typedef struct MAP_KEY {
    ThreadId tid;
    uint32_t interpreter, slot;
} ThreadKey;

typedef struct MAP_KEY {
    TaskId id;
    uint32_t caller; /* an index, or NO_INDEX */
    uint16_t caller_gap, caller_frames;
} TaskKey;

struct Builder {
    Segment *segment;      /* a live thread's last run in it has no length yet */
    Symbols *tick_symbols; /* owned: the table of the ids in the ring */
    Projection *incoming;
    StackNamer namer;
    int64_t due_ns;
    size_t items;
    VEC(Slot) slots;
    WaitLog waits;
    SET(ThreadKey) threads; /* numbered as in the segment */
    SET(TaskKey) tasks;     /* likewise */
    MAP(ThreadId, Name) names;
    GaugeReading earlier_gauges[GAUGE_KIND_COUNT]; /* the newest of each before this segment */
    TrackerClock clock;
};

Builder *builder_new(const ProcessInfo *process, Symbols *symbols, int64_t stall_ns,
                     Projection *incoming)
{
    Builder *builder = alloc_zeroed(1, sizeof *builder);
    builder->segment = segment_new();
    builder->segment->process = *process;
    builder->segment->symbols = symbols_retain(symbols);
    builder->tick_symbols = symbols_retain(symbols);
    builder->incoming = incoming;
    builder->clock =
        (TrackerClock){.symbols = symbols, .threshold_ns = stall_ns, .gap_ns = stall_ns / 2};
    return builder;
}

void builder_free(Builder *builder)
{
    for (size_t at = 0; at < builder->slots.count; at++) {
        vec_done(&builder->slots.items[at].task_name);
        vec_done(&builder->slots.items[at].callers);
        for (int kind = 0; kind < EVENT_KIND_COUNT; kind++)
            event_tracker_done(&builder->slots.items[at].trackers[kind]);
    }
    for (size_t at = 0; at < builder->names.count; at++)
        free(builder->names.items[at].value.text);
    segment_release(builder->segment);
    symbols_free(builder->tick_symbols);
    vec_done(&builder->slots);
    wait_log_done(&builder->waits);
    map_done(&builder->threads);
    map_done(&builder->tasks);
    map_done(&builder->names);
    free(builder);
}

void builder_set_namer(Builder *builder, StackNamer namer)
{
    builder->namer = namer;
}

void builder_set_capture(Builder *builder, const CaptureInfo *capture)
{
    builder->segment->capture = *capture;
    builder->clock.gap_ns = MAX(builder->clock.threshold_ns / 2, 5 * capture->interval_ns);
}

int64_t builder_interval_ns(const Builder *builder)
{
    return builder->segment->capture.interval_ns;
}

void builder_set_tick_symbols(Builder *builder, Symbols *symbols)
{
    symbols_free(builder->tick_symbols);
    builder->tick_symbols = symbols;
}

/* What copies ids of that table into the segment's, or NULL when they are there already. */
static Projection *projection_from(Builder *builder, Symbols *symbols)
{
    if (symbols == builder->segment->symbols)
        return NULL;
    projection_aim(builder->incoming, symbols, builder->segment->symbols);
    return builder->incoming;
}

void builder_count(Builder *builder, Counter counter, uint64_t amount)
{
    builder->segment->counters.of[counter] += amount;
}

static void set_name(Builder *builder, const ThreadName *name)
{
    Name *entry = map_slot(&builder->names, name->tid);
    free(entry->text);
    entry->text = alloc_string(name->name);
    entry->used_ns = -1;
}

void builder_add_mail(Builder *builder, const Mail *mail)
{
    for (size_t at = 0; at < mail->names.count; at++)
        set_name(builder, &mail->names.items[at]);
    for (size_t at = 0; at < mail->censuses.count; at++) {
        Census *census = mail->censuses.items[at].census;
        Projection *projection = projection_from(builder, mail->censuses.items[at].symbols);
        vec_push(&builder->segment->censuses,
                 projection ? projection_census(projection, census) : census_retain(census));
    }
    for (size_t at = 0; at < mail->waits.count; at++)
        wait_log_add_answers(&builder->waits, &mail->waits.items[at].answers,
                             projection_from(builder, mail->waits.items[at].symbols));
    for (size_t at = 0; at < mail->gauges.count; at++)
        vec_push(&builder->segment->gauges, mail->gauges.items[at]);
    for (size_t at = 0; at < mail->inventories.count; at++)
        vec_push(&builder->segment->inventories, inventory_retain(mail->inventories.items[at]));
}

static void name_threads(Builder *builder, Segment *segment)
{
    for (size_t at = 0; at < segment->threads.count; at++) {
        Thread *thread = &segment->threads.items[at];
        Name *name = map_find(&builder->names, thread->tid);
        if (name) {
            thread->name = segment_add_text(segment, name->text);
            name->used_ns = segment->end_ns;
        }
    }
}

static void forget_names(Builder *builder)
{
    int64_t now_ns = builder->clock.last_tick_ns;
    for (size_t at = builder->names.count; at--;) {
        Name *name = &builder->names.items[at].value;
        if (name->used_ns < 0)
            name->used_ns = now_ns;
        if (now_ns - name->used_ns > NAME_KEPT_NS) {
            free(name->text);
            map_remove(&builder->names, builder->names.items[at].key);
        }
    }
}

static uint32_t enrol_thread(Builder *builder, const ThreadChange *now)
{
    Segment *segment = builder->segment;
    uint32_t index =
        map_number(&builder->threads, (ThreadKey){now->tid, now->interpreter, now->slot});
    if (index == segment->threads.count)
        vec_push(&segment->threads, (Thread){.tid = now->tid, .interpreter = now->interpreter});
    return index;
}

/* `caller` is an index, or NO_INDEX. */
static uint32_t enrol_task(Builder *builder, RunningTask task, const char *name, uint32_t caller)
{
    Segment *segment = builder->segment;
    uint32_t index = map_number(
        &builder->tasks, (TaskKey){task.id, caller, task.caller_span.gap, task.caller_span.frames});
    task.caller = caller == NO_INDEX ? 0 : index - caller;
    if (index == segment->tasks.count)
        vec_push(&segment->tasks, task);
    TextOffset *known = &segment->tasks.items[index].name;
    if (*name && strcmp(name, segment_text(segment, *known)) != 0)
        *known = segment_add_text(segment, name);
    return index;
}

static uint32_t enrol_tasks(Builder *builder, Slot *slot)
{
    RunningTask task = {.runtime = slot->now.task_runtime};
    uint32_t index = NO_INDEX;
    for (size_t at = 0; at < slot->callers.count; at++) {
        const TaskCaller *caller = &slot->callers.items[at];
        task.id = caller->id;
        index = enrol_task(builder, task, caller->name, index);
        task.caller_span = caller->span;
    }
    task.id = slot->now.task;
    return enrol_task(builder, task, buffer_text(&slot->task_name), index);
}

/* From the tick that is about to be added. */
static void open_run(Builder *builder, Slot *slot)
{
    Segment *segment = builder->segment;
    const ThreadChange *now = &slot->now;
    if (slot->thread == NO_INDEX)
        slot->thread = enrol_thread(builder, now);
    segment->threads.items[slot->thread].is_main = now->is_main;
    uint32_t task = now->task ? enrol_tasks(builder, slot) : NO_INDEX;
    slot->run = (uint32_t)segment->runs.count;
    wait_log_add_run(&builder->waits, now->sleep, now->outline);
    vec_push(&segment->runs, (Run){.thread = slot->thread,
                                   .first_tick = (uint32_t)segment->ticks.count,
                                   .stack = now->stack,
                                   .task = task,
                                   .task_depth = now->task ? now->task_depth : 0,
                                   .states = now->states});
}

/* Gives the slot's run its length, in the builder's segment or a copy, and counts its samples. */
static void close_run(const Slot *slot, Segment *segment)
{
    if (!slot->alive || slot->run == NO_INDEX)
        return;
    Run *run = &segment->runs.items[slot->run];
    run->tick_count = (uint32_t)segment->ticks.count - run->first_tick;
    segment->counters.of[COUNTER_SAMPLES] += run->tick_count;
    Flaws flaws = slot->now.flaws | (run->states & STATE_DEGRADED ? FLAW(DEGRADED_SAMPLES) : 0);
    for (; flaws; flaws &= flaws - 1)
        segment->counters.of[__builtin_ctzll(flaws)] += run->tick_count;
}

/* Ends the run before the tick that is about to be added. */
static void end_run(Builder *builder, Slot *slot)
{
    close_run(slot, builder->segment);
    slot->run = NO_INDEX;
}

static void end_events(Builder *builder, Slot *slot)
{
    for (int kind = 0; kind < EVENT_KIND_COUNT; kind++)
        event_tracker_end(&slot->trackers[kind], &builder->clock, builder->segment);
}

static void tell_trackers(Builder *builder, Slot *slot, const Tick *tick)
{
    for (int kind = 0; kind < EVENT_KIND_COUNT; kind++) {
        slot->trackers[kind].event.kind = (EventKind)kind;
        event_tracker_change(&slot->trackers[kind], &builder->clock, tick, &slot->now,
                             buffer_text(&slot->task_name), builder->segment);
    }
}

static void apply_change(Builder *builder, const Tick *tick, const ThreadChange *change,
                         const char *task_name, const char *callers)
{
    if (change->slot >= builder->slots.count)
        vec_extend(&builder->slots, (size_t)change->slot + 1);
    Slot *slot = &builder->slots.items[change->slot];
    if (!slot->alive || change->ended || change->tid != slot->now.tid ||
        change->interpreter != slot->now.interpreter) {
        end_run(builder, slot);
        end_events(builder, slot);
        slot->thread = NO_INDEX;
        slot->alive = !change->ended;
        if (change->ended)
            return;
    }
    bool renamed = strcmp(task_name, buffer_text(&slot->task_name)) != 0;
    if (renamed || !change_is_same_sample(change, &slot->now))
        end_run(builder, slot);
    if (renamed) {
        slot->task_name.count = 0;
        buffer_add_text(&slot->task_name, task_name);
    }
    slot->now = *change;
    for (slot->callers.count = 0; slot->callers.count < change->caller_count;) {
        TaskCaller caller;
        memcpy(&caller, callers + slot->callers.count * sizeof caller, sizeof caller);
        vec_push(&slot->callers, caller);
    }
    if (slot->run == NO_INDEX)
        open_run(builder, slot);
    tell_trackers(builder, slot, tick);
}

static void apply_changes(Builder *builder, const Tick *tick, const char *at, uint32_t count)
{
    Projection *projection = projection_from(builder, builder->tick_symbols);
    while (count--) {
        ThreadChange change;
        memcpy(&change, at, sizeof change);
        at += sizeof change;
        if (change.has_unnamed_frames)
            change.stack = builder->namer.name(builder->namer.context, builder->tick_symbols,
                                               change.stack, &change.task_depth);
        if (projection && !change.ended)
            change.stack = projection_stack(projection, change.stack);
        bool has_name = !change.ended && change.task && change.task_name_bytes;
        apply_change(builder, tick, &change, has_name ? at : "", at + change.task_name_bytes);
        at += change.task_name_bytes + change.caller_count * sizeof(TaskCaller);
    }
}

void builder_add_tick(Builder *builder, const Buffer *record)
{
    TickRecord header;
    memcpy(&header, record->items, sizeof header);
    Tick tick = {.time_ns = header.time_ns, .weight_ns = header.weight_ns};
    Segment *segment = builder->segment;
    TrackerClock *clock = &builder->clock;
    bool is_first = segment->ticks.count == 0;
    if (clock->tick_count == 0)
        segment->start_ns = MAX(segment->start_ns, tick.time_ns - tick.weight_ns);
    if (is_first)
        builder->due_ns = (tick.time_ns / SEGMENT_NS + 1) * SEGMENT_NS;
    /* The loop may have turned any number of times while nobody looked. */
    bool after_gap = tick.time_ns - clock->last_tick_ns > clock->gap_ns;
    for (size_t at = 0; after_gap && at < builder->slots.count; at++)
        end_events(builder, &builder->slots.items[at]);

    apply_changes(builder, &tick, record->items + sizeof header, header.change_count);
    for (size_t at = 0; (is_first || after_gap) && at < builder->slots.count; at++) {
        Slot *slot = &builder->slots.items[at];
        if (slot->alive && slot->run == NO_INDEX)
            open_run(builder, slot);
        if (slot->alive && after_gap)
            tell_trackers(builder, slot, &tick);
    }
    segment_add_tick(segment, tick.time_ns, tick.weight_ns);
    segment->counters.of[COUNTER_TICKS]++;
    segment->end_ns = clock->last_tick_ns = tick.time_ns;
    clock->tick_count++;
    builder->items += 1 + (is_first ? 0 : header.change_count);
}

bool builder_is_due(const Builder *builder, int64_t time_ns)
{
    const Segment *segment = builder->segment;
    if (segment->ticks.count)
        return time_ns >= builder->due_ns || builder->items >= LARGE_SEGMENT_ITEMS;
    /* Mail goes on while no tick comes, and must come under the history's budget too. */
    return segment->gauges.count >= LARGE_SEGMENT_ITEMS ||
           segment->inventories.count >= MOST_INVENTORIES ||
           (segment->censuses.count &&
            time_ns - segment->censuses.items[0]->tick.time_ns > 2 * SEGMENT_NS);
}

void builder_migrate(Builder *builder, Migration *migration, Symbols *to)
{
    Segment *old = builder->segment;
    builder->segment = migration_copy(migration, old, to);
    segment_release(old);
    builder->clock.symbols = to;
    wait_log_migrate(&builder->waits, &migration->projection);
    for (size_t at = 0; at < builder->slots.count; at++) {
        Slot *slot = &builder->slots.items[at];
        slot->now.stack =
            slot->alive ? projection_stack(&migration->projection, slot->now.stack) : 0;
        for (int kind = 0; kind < EVENT_KIND_COUNT; kind++)
            event_tracker_migrate(&slot->trackers[kind], &migration->projection);
    }
}

bool builder_has_ticks(const Builder *builder)
{
    return builder->segment->ticks.count;
}

static void complete(Builder *builder, Segment *segment)
{
    for (size_t at = 0; at < builder->slots.count; at++) {
        Slot *slot = &builder->slots.items[at];
        close_run(slot, segment);
        for (int kind = 0; kind < EVENT_KIND_COUNT; kind++)
            if (segment->is_open || segment->is_last)
                event_tracker_report(&slot->trackers[kind], &builder->clock, true, segment);
    }
    if (builder->clock.tick_count == 0 && segment->censuses.count)
        segment->start_ns = segment->end_ns = segment->censuses.items[0]->tick.time_ns;
    wait_log_apply(&builder->waits, segment);
    name_threads(builder, segment);
    for (GaugeKind gauge = 0; gauge < GAUGE_KIND_COUNT; gauge++)
        if (builder->earlier_gauges[gauge].is_repeat && !segment_gauge(segment, gauge))
            vec_push(&segment->gauges, builder->earlier_gauges[gauge]);
}

Segment *builder_seal(Builder *builder, bool is_last)
{
    Segment *sealed = builder->segment;
    sealed->is_last = is_last;
    complete(builder, sealed);
    segment_finish(sealed);
    forget_names(builder);
    for (size_t at = 0; at < builder->slots.count; at++)
        if (builder->slots.items[at].alive)
            map_add(&builder->waits.lasting, builder->slots.items[at].now.sleep);
    wait_log_begin_segment(&builder->waits, sealed);
    for (size_t at = 0; at < sealed->gauges.count; at++) {
        GaugeReading reading = sealed->gauges.items[at];
        reading.is_repeat = true;
        builder->earlier_gauges[reading.gauge] = reading;
    }

    Segment *next = builder->segment = segment_new();
    next->start_ns = next->end_ns = sealed->end_ns;
    next->symbols = symbols_retain(sealed->symbols);
    next->process = sealed->process;
    next->capture = sealed->capture;
    next->earlier_census = census_retain(segment_latest_census(sealed));
    builder->items = 0;
    map_clear(&builder->threads);
    map_clear(&builder->tasks);
    for (size_t at = 0; at < builder->slots.count; at++)
        builder->slots.items[at].thread = builder->slots.items[at].run = NO_INDEX;
    return sealed;
}

Segment *builder_peek(Builder *builder)
{
    Segment *copy = segment_copy(builder->segment);
    copy->is_open = true;
    complete(builder, copy);
    bool has_counts = memcmp(&copy->counters, &(Counters){0}, sizeof(Counters)) != 0;
    if (copy->censuses.count || copy->inventories.count || copy->events.count ||
        (builder->clock.tick_count && has_counts))
        return copy;
    segment_release(copy);
    return NULL;
}
