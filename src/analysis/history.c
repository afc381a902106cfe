#include "analysis/history.h"

#define LIFETIME_STATES (STATE_HOLDS_GIL | STATE_ON_CPU | STATE_GC | STATE_EXCEPTION)

static void add_total(History *history, LifetimeTotal total)
{
    uint64_t thread = hash_word(total.tid, pair_key((uint32_t)total.pid, total.is_main));
    uint64_t *known =
        map_slot(&history->total_of, hash_word(thread, pair_key(total.stack, total.states)));
    Lifetime *lifetime = history->lifetime;
    if (*known) {
        lifetime->totals.items[*known - 1].count += total.count;
        lifetime->totals.items[*known - 1].weight_ns += total.weight_ns;
    } else {
        vec_push(&lifetime->totals, total);
        *known = lifetime->totals.count;
    }
}

static int compare_heaviest(const void *left, const void *right)
{
    return COMPARE(((const LifetimeTotal *)right)->weight_ns,
                   ((const LifetimeTotal *)left)->weight_ns);
}

static size_t lifetime_limit(const History *history)
{
    return MIN(MAX(history->budget_bytes >> 10, FEWEST_LIFETIME_TOTALS), MOST_LIFETIME_TOTALS);
}

/* Frees a quarter of the totals by merging the lighter half. No time is lost, only detail. */
static void merge_lightest(History *history)
{
    Lifetime *old = history->lifetime;
    history->lifetime = lifetime_copy(NULL);
    history->lifetime->start_ns = old->start_ns;
    map_clear(&history->total_of);
    vec_sort(&old->totals, compare_heaviest);
    FrameId marker = symbols_intern_marker(history->symbols, FRAME_OMITTED, "<rare older stacks>");
    StackId rare = symbols_intern_stack(history->symbols, 0, marker);
    for (size_t at = 0; at < old->totals.count; at++) {
        LifetimeTotal total = old->totals.items[at];
        if (at >= lifetime_limit(history) / 2) {
            total.pid = 0;
            total.tid = 0;
        }
        if (history->lifetime->totals.count >= lifetime_limit(history) / 4 * 3)
            total.stack = rare;
        add_total(history, total);
    }
    lifetime_release(old);
}

static void fold_into_lifetime(History *history, const Segment *segment)
{
    if (!history->lifetime || history->lifetime->references > 1) {
        Lifetime *shared = history->lifetime;
        history->lifetime = lifetime_copy(shared);
        if (!shared)
            history->lifetime->start_ns = segment->start_ns;
        lifetime_release(shared);
    }
    for (size_t at = 0; at < segment->runs.count; at++) {
        const Run *run = &segment->runs.items[at];
        const Thread *thread = &segment->threads.items[run->thread];
        if (history->lifetime->totals.count >= lifetime_limit(history))
            merge_lightest(history);
        const Tick *ticks = &segment->ticks.items[run->first_tick];
        add_total(history, (LifetimeTotal){.tid = thread->tid,
                                           .pid = segment->process.pid,
                                           .stack = run->stack,
                                           .states = run->states & LIFETIME_STATES,
                                           .is_main = thread->is_main,
                                           .count = run->tick_count,
                                           .weight_ns = ticks_weight_ns(ticks, run->tick_count)});
    }
}

static bool is_over_budget(const History *history)
{
    size_t symbol_bytes = MAX(symbols_size_bytes(history->symbols), HISTORY_FREE_SYMBOL_BYTES);
    return history->size_bytes + symbol_bytes - HISTORY_FREE_SYMBOL_BYTES > history->budget_bytes;
}

static void evict_oldest(History *history)
{
    Segment *segment = history->segments.items[history->oldest++];
    history->size_bytes -= segment_size_bytes(segment);
    fold_into_lifetime(history, segment);
    if (history->on_evicted)
        history->on_evicted(history->context, segment);
    segment_release(segment);
    if (history->oldest > history->segments.count / 2) {
        history->segments.count -= history->oldest;
        for (size_t at = 0; at < history->segments.count; at++)
            history->segments.items[at] = history->segments.items[history->oldest + at];
        history->oldest = 0;
    }
}

void history_add(History *history, Segment *segment)
{
    vec_push(&history->segments, segment);
    history->size_bytes += segment_size_bytes(segment);
    counters_add(&history->counters, &segment->counters);
    while (history->segments.count - history->oldest > 1 && is_over_budget(history))
        evict_oldest(history);
}

void history_done(History *history)
{
    for (size_t at = history->oldest; at < history->segments.count; at++)
        segment_release(history->segments.items[at]);
    vec_done(&history->segments);
    lifetime_release(history->lifetime);
    map_done(&history->total_of);
}

static void cover(Snapshot *snapshot, Segment *segment)
{
    if (snapshot->segments.count == 0 || segment->start_ns < snapshot->start_ns)
        snapshot->start_ns = segment->start_ns;
    snapshot->end_ns = MAX(snapshot->end_ns, segment->end_ns);
    vec_push(&snapshot->segments, segment);
}

void history_snapshot(const History *history, Snapshot *snapshot)
{
    snapshot->symbols = history->symbols;
    snapshot->counters = history->counters;
    snapshot->lifetime = lifetime_retain(history->lifetime);
    for (size_t at = history->oldest; at < history->segments.count; at++)
        cover(snapshot, segment_retain(history->segments.items[at]));
}

void snapshot_add(Snapshot *snapshot, Segment *segment)
{
    counters_add(&snapshot->counters, &segment->counters);
    cover(snapshot, segment);
}
