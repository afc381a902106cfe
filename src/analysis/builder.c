#include "analysis/builder.h"

#include <string.h>

#include "analysis/episode.h"
#include "base/alloc.h"
#include "base/clock.h"

enum { LARGE_SEGMENT_ITEMS = 1 << 15 }; /* ticks and changes: under a megabyte */
#define SEGMENT_NS NS_PER_S
#define NAME_KEPT_NS (2 * NS_PER_S) /* a name may come before its thread's first tick */

typedef struct {
    bool alive;
    ThreadChange now;
    Buffer task_name;
    uint32_t thread, run; /* in the open segment; NO_INDEX before its first tick there */
    Episode episodes[EVENT_KIND_COUNT];
} Slot;

typedef struct {
    ThreadId tid;
    char *text;
    int64_t used_ns; /* negative until the first seal after it came */
} Name;

struct Builder {
    Segment *segment; /* a live thread's last run in it has no length yet */
    int64_t due_ns;
    size_t items;
    VEC(Slot) slots;
    Map threads, tasks; /* indexes into the segment's, plus 1 */
    VEC(Name) names;
    Map name_of; /* by tid: an index, plus 1 */
    EpisodeClock clock;
};

Builder *builder_new(const ProcessInfo *process, const Symbols *symbols, int64_t stall_ns,
                     StackTree *scratch)
{
    Builder *builder = alloc_zeroed(1, sizeof *builder);
    builder->segment = segment_new();
    builder->segment->process = *process;
    builder->clock = (EpisodeClock){
        .symbols = symbols, .threshold_ns = stall_ns, .gap_ns = stall_ns / 2, .scratch = scratch};
    return builder;
}

void builder_free(Builder *builder)
{
    for (size_t at = 0; at < builder->slots.count; at++) {
        vec_done(&builder->slots.items[at].task_name);
        for (int kind = 0; kind < EVENT_KIND_COUNT; kind++)
            episode_done(&builder->slots.items[at].episodes[kind]);
    }
    for (size_t at = 0; at < builder->names.count; at++)
        free(builder->names.items[at].text);
    segment_release(builder->segment);
    vec_done(&builder->slots);
    vec_done(&builder->names);
    map_done(&builder->threads);
    map_done(&builder->tasks);
    map_done(&builder->name_of);
    free(builder);
}

void builder_set_capture(Builder *builder, const CaptureInfo *capture)
{
    builder->segment->capture = *capture;
    builder->clock.gap_ns = MAX(builder->clock.threshold_ns / 2, 5 * capture->interval_ns);
}

void builder_count(Builder *builder, Counter counter, uint64_t amount)
{
    builder->segment->counters.of[counter] += amount;
}

static void set_name(Builder *builder, const ThreadName *name)
{
    uint64_t *known = map_slot(&builder->name_of, name->tid);
    if (!*known) {
        vec_push(&builder->names, (Name){.tid = name->tid});
        *known = builder->names.count;
    }
    Name *entry = &builder->names.items[*known - 1];
    free(entry->text);
    entry->text = alloc_string(name->name);
    entry->used_ns = -1;
}

void builder_add_mail(Builder *builder, const Mail *mail)
{
    for (size_t at = 0; at < mail->names.count; at++)
        set_name(builder, &mail->names.items[at]);
    for (size_t at = 0; at < mail->censuses.count; at++)
        vec_push(&builder->segment->censuses, census_retain(mail->censuses.items[at]));
}

static void name_threads(Builder *builder, Segment *segment)
{
    for (size_t at = 0; at < segment->threads.count; at++) {
        Thread *thread = &segment->threads.items[at];
        const uint64_t *known = map_find(&builder->name_of, thread->tid);
        if (known) {
            Name *name = &builder->names.items[*known - 1];
            thread->name = segment_add_text(segment, name->text);
            name->used_ns = segment->end_ns;
        }
    }
}

static void forget_names(Builder *builder)
{
    int64_t now_ns = builder->clock.last_tick_ns;
    map_clear(&builder->name_of);
    size_t kept = 0;
    for (size_t at = 0; at < builder->names.count; at++) {
        Name name = builder->names.items[at];
        if (name.used_ns < 0)
            name.used_ns = now_ns;
        if (now_ns - name.used_ns > NAME_KEPT_NS) {
            free(name.text);
        } else {
            builder->names.items[kept++] = name;
            *map_slot(&builder->name_of, name.tid) = kept;
        }
    }
    builder->names.count = kept;
}

static uint32_t enrol_thread(Builder *builder, const ThreadChange *now)
{
    Segment *segment = builder->segment;
    /* Two thread states can have one id, and one thread's runs must never overlap. */
    uint64_t *known =
        map_slot(&builder->threads, hash_word(now->tid, pair_key(now->interpreter, now->slot)));
    if (!*known) {
        vec_push(&segment->threads, (Thread){.tid = now->tid, .interpreter = now->interpreter});
        *known = segment->threads.count;
    }
    return (uint32_t)*known - 1;
}

static uint32_t enrol_task(Builder *builder, TaskId id, const char *name)
{
    Segment *segment = builder->segment;
    uint64_t *known = map_slot(&builder->tasks, id);
    if (!*known) {
        vec_push(&segment->tasks, (RunningTask){.id = id});
        *known = segment->tasks.count;
    }
    RunningTask *task = &segment->tasks.items[*known - 1];
    if (*name && strcmp(name, segment_text(segment, task->name)) != 0)
        task->name = segment_add_text(segment, name);
    return (uint32_t)*known - 1;
}

/* From the tick that is about to be added. */
static void open_run(Builder *builder, Slot *slot)
{
    Segment *segment = builder->segment;
    const ThreadChange *now = &slot->now;
    if (slot->thread == NO_INDEX)
        slot->thread = enrol_thread(builder, now);
    segment->threads.items[slot->thread].is_main = now->is_main;
    uint32_t task =
        now->task ? enrol_task(builder, now->task, buffer_text(&slot->task_name)) : NO_INDEX;
    slot->run = (uint32_t)segment->runs.count;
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

static void end_episodes(Builder *builder, Slot *slot)
{
    for (int kind = 0; kind < EVENT_KIND_COUNT; kind++)
        episode_end(&slot->episodes[kind], &builder->clock, builder->segment);
}

static void tell_episodes(Builder *builder, Slot *slot, const Tick *tick)
{
    for (int kind = 0; kind < EVENT_KIND_COUNT; kind++) {
        slot->episodes[kind].event.kind = (EventKind)kind;
        episode_change(&slot->episodes[kind], &builder->clock, tick, &slot->now,
                       buffer_text(&slot->task_name), builder->segment);
    }
}

static bool is_same_sample(const ThreadChange *left, const ThreadChange *right)
{
    return left->stack == right->stack && left->states == right->states &&
           left->flaws == right->flaws && left->task == right->task &&
           left->task_depth == right->task_depth && left->is_main == right->is_main;
}

static void apply_change(Builder *builder, const Tick *tick, const ThreadChange *change,
                         const char *task_name)
{
    if (change->slot >= builder->slots.count)
        vec_extend(&builder->slots, (size_t)change->slot + 1);
    Slot *slot = &builder->slots.items[change->slot];
    if (!slot->alive || change->ended || change->tid != slot->now.tid ||
        change->interpreter != slot->now.interpreter) {
        end_run(builder, slot);
        end_episodes(builder, slot);
        slot->thread = NO_INDEX;
        slot->alive = !change->ended;
        if (change->ended)
            return;
    }
    bool renamed = strcmp(task_name, buffer_text(&slot->task_name)) != 0;
    if (renamed || !is_same_sample(change, &slot->now))
        end_run(builder, slot);
    if (renamed) {
        slot->task_name.count = 0;
        buffer_add_text(&slot->task_name, task_name);
    }
    slot->now = *change;
    if (slot->run == NO_INDEX)
        open_run(builder, slot);
    tell_episodes(builder, slot, tick);
}

static void apply_changes(Builder *builder, const Tick *tick, const char *at, uint32_t count)
{
    while (count--) {
        ThreadChange change;
        memcpy(&change, at, sizeof change);
        at += sizeof change;
        bool has_name = !change.ended && change.task && change.task_name_bytes;
        apply_change(builder, tick, &change, has_name ? at : "");
        at += change.task_name_bytes;
    }
}

void builder_add_tick(Builder *builder, const Buffer *record)
{
    TickRecord header;
    memcpy(&header, record->items, sizeof header);
    Tick tick = {.time_ns = header.time_ns, .weight_ns = header.weight_ns};
    Segment *segment = builder->segment;
    EpisodeClock *clock = &builder->clock;
    bool is_first = segment->ticks.count == 0;
    if (clock->tick_count == 0)
        segment->start_ns = MAX(segment->start_ns, tick.time_ns - tick.weight_ns);
    if (is_first)
        builder->due_ns = (tick.time_ns / SEGMENT_NS + 1) * SEGMENT_NS;
    /* The loop may have turned any number of times while nobody looked. */
    bool after_gap = tick.time_ns - clock->last_tick_ns > clock->gap_ns;
    for (size_t at = 0; after_gap && at < builder->slots.count; at++)
        end_episodes(builder, &builder->slots.items[at]);

    apply_changes(builder, &tick, record->items + sizeof header, header.change_count);
    for (size_t at = 0; (is_first || after_gap) && at < builder->slots.count; at++) {
        Slot *slot = &builder->slots.items[at];
        if (slot->alive && slot->run == NO_INDEX)
            open_run(builder, slot);
        if (slot->alive && after_gap)
            tell_episodes(builder, slot, &tick);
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
    /* Censuses go on while no tick comes, and must come under the history's budget too. */
    return segment->censuses.count &&
           time_ns - segment->censuses.items[0]->tick.time_ns > 2 * SEGMENT_NS;
}

static void complete(Builder *builder, Segment *segment)
{
    for (size_t at = 0; at < builder->slots.count; at++) {
        Slot *slot = &builder->slots.items[at];
        close_run(slot, segment);
        for (int kind = 0; kind < EVENT_KIND_COUNT; kind++)
            if (segment->is_open || segment->is_last)
                episode_report(&slot->episodes[kind], &builder->clock, true, segment);
    }
    if (builder->clock.tick_count == 0 && segment->censuses.count)
        segment->start_ns = segment->end_ns = segment->censuses.items[0]->tick.time_ns;
    name_threads(builder, segment);
}

Segment *builder_seal(Builder *builder, bool is_last)
{
    Segment *sealed = builder->segment;
    sealed->is_last = is_last;
    complete(builder, sealed);
    segment_finish(sealed);
    forget_names(builder);

    Segment *next = builder->segment = segment_new();
    next->start_ns = next->end_ns = sealed->end_ns;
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
    if (copy->censuses.count || copy->events.count || (builder->clock.tick_count && has_counts))
        return copy;
    segment_release(copy);
    return NULL;
}
