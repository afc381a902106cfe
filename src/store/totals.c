#include "store/totals.h"

#define KEPT_STATES (STATE_HOLDS_GIL | STATE_ON_CPU | STATE_WAITS_CPU | STATE_GC | STATE_EXCEPTION)

static void add_total(Totals *totals, LifetimeTotal total)
{
    TotalKey key = {total.tid,    total.process, total.stack,
                    total.states, total.is_main, total.is_idle};
    Lifetime *lifetime = totals->lifetime;
    size_t index = map_number(&totals->keys, key);
    if (index == lifetime->totals.count) {
        vec_push(&lifetime->totals, total);
    } else {
        lifetime->totals.items[index].count += total.count;
        lifetime->totals.items[index].weight_ns += total.weight_ns;
    }
}

static int compare_heaviest(const void *left, const void *right)
{
    return COMPARE(((const LifetimeTotal *)right)->weight_ns,
                   ((const LifetimeTotal *)left)->weight_ns);
}

/* Empties the totals, and returns what they held, heaviest first. */
static Lifetime *take_sorted(Totals *totals)
{
    Lifetime *old = lifetime_copy(totals->lifetime);
    vec_sort(&old->totals, compare_heaviest);
    lifetime_release(totals->lifetime);
    totals->lifetime = lifetime_copy(NULL);
    totals->lifetime->start_ns = old->start_ns;
    map_clear(&totals->keys);
    return old;
}

static StackId rare_stack(Symbols *symbols)
{
    FrameId marker = symbols_intern_marker(symbols, FRAME_OMITTED, "<rare older stacks>");
    return symbols_intern_stack(symbols, 0, marker);
}

/* Frees a quarter of the totals by merging the lighter half. No time is lost, only detail. */
static void merge_lightest(Totals *totals, Symbols *symbols, size_t limit)
{
    Lifetime *old = take_sorted(totals);
    StackId rare = rare_stack(symbols);
    for (size_t at = 0; at < old->totals.count; at++) {
        LifetimeTotal total = old->totals.items[at];
        if (at >= limit / 2) {
            total.process = (ProcessKey){0};
            total.tid = 0;
        }
        if (totals->lifetime->totals.count >= limit / 4 * 3)
            total.stack = rare;
        add_total(totals, total);
    }
    lifetime_release(old);
}

void totals_add(Totals *totals, const Segment *segment, Symbols *symbols, size_t limit)
{
    if (!totals->lifetime || totals->lifetime->references > 1) {
        Lifetime *shared = totals->lifetime;
        totals->lifetime = lifetime_copy(shared);
        if (!shared)
            totals->lifetime->start_ns = segment->start_ns;
        lifetime_release(shared);
    }
    for (size_t at = 0; at < segment->runs.count; at++) {
        const Run *run = &segment->runs.items[at];
        const Thread *thread = &segment->threads.items[run->thread];
        if (totals->lifetime->totals.count >= limit)
            merge_lightest(totals, symbols, limit);
        const Tick *ticks = &segment->ticks.items[run->first_tick];
        add_total(totals, (LifetimeTotal){
                              .tid = thread->tid,
                              .process = segment_process(segment),
                              .stack = run->stack,
                              .states = run->states & KEPT_STATES,
                              .is_main = thread->is_main,
                              .is_idle = symbols_wait(symbols, run->wait)->flags & WAIT_IDLE,
                              .count = run->tick_count,
                              .weight_ns = ticks_weight_ns(ticks, run->tick_count),
                          });
    }
}

void totals_migrate(Totals *totals, Projection *projection, size_t limit_bytes)
{
    if (!totals->lifetime)
        return;
    Lifetime *old = take_sorted(totals);
    for (size_t at = 0; at < old->totals.count; at++) {
        LifetimeTotal total = old->totals.items[at];
        total.stack = !total.stack || symbols_size_bytes(projection->to) < limit_bytes
                          ? projection_stack(projection, total.stack)
                          : rare_stack(projection->to);
        add_total(totals, total);
    }
    lifetime_release(old);
}

void totals_done(Totals *totals)
{
    lifetime_release(totals->lifetime);
    map_done(&totals->keys);
}
