#include "store/history.h"

size_t history_symbol_bytes(size_t budget_bytes)
{
    return MIN(MAX(budget_bytes / 2, HISTORY_FREE_SYMBOL_BYTES), SYMBOLS_LARGEST_BYTES / 2);
}

static size_t lifetime_limit(const History *history)
{
    return MIN(MAX(history->budget_bytes >> 10, FEWEST_LIFETIME_TOTALS), MOST_LIFETIME_TOTALS);
}

static bool is_over_budget(const History *history)
{
    size_t symbol_bytes = MAX(symbols_size_bytes(history->symbols), HISTORY_FREE_SYMBOL_BYTES);
    symbol_bytes = MIN(symbol_bytes - HISTORY_FREE_SYMBOL_BYTES, history->budget_bytes / 2);
    return history->size_bytes + symbol_bytes > history->budget_bytes;
}

static void evict_oldest(History *history)
{
    Segment *segment = history->segments.items[history->oldest++];
    history->size_bytes -= segment_size_bytes(segment);
    totals_add(&history->totals, segment, history->symbols, lifetime_limit(history));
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

void history_migrate(History *history, Migration *migration, Symbols *to)
{
    size_t limit_bytes = history_symbol_bytes(history->budget_bytes);
    size_t used_bytes = symbols_size_bytes(to);
    size_t kept = 0;
    for (size_t at = history->segments.count; at > history->oldest; kept++) {
        if (kept && symbols_size_bytes(to) - used_bytes > limit_bytes / 8 * 3)
            break;
        Segment *old = history->segments.items[--at];
        history->segments.items[at] = migration_copy(migration, old, to);
        segment_release(old);
    }
    while (history->segments.count - history->oldest > kept)
        evict_oldest(history);
    projection_aim(&migration->projection, history->symbols, to);
    totals_migrate(&history->totals, &migration->projection,
                   symbols_size_bytes(to) + limit_bytes / 8);
    history->symbols = to;
}

void history_done(History *history)
{
    for (size_t at = history->oldest; at < history->segments.count; at++)
        segment_release(history->segments.items[at]);
    vec_done(&history->segments);
    totals_done(&history->totals);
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
    snapshot->symbols = symbols_retain(history->symbols);
    snapshot->counters = history->counters;
    snapshot->lifetime = lifetime_retain(history->totals.lifetime);
    for (size_t at = history->oldest; at < history->segments.count; at++)
        cover(snapshot, segment_retain(history->segments.items[at]));
}

void snapshot_add(Snapshot *snapshot, Segment *segment)
{
    counters_add(&snapshot->counters, &segment->counters);
    cover(snapshot, segment);
}
