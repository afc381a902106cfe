#include "analysis/episodes/levels.h"

#include "analysis/window.h"

/* Not those that a thread chooses, such as a sleep or a join. */
static const bool CAN_PILE_UP[WAIT_KIND_COUNT] = {
    [WAIT_LOCK] = true,   [WAIT_CONDITION] = true, [WAIT_SEMAPHORE] = true, [WAIT_QUEUE] = true,
    [WAIT_FUTURE] = true, [WAIT_IMPORT] = true,    [WAIT_FILE_LOCK] = true, [WAIT_POLL] = true,
    [WAIT_FILE] = true,   [WAIT_PIPE] = true,      [WAIT_SOCKET] = true,
};

static bool is_held_up(const Samples *samples, const Symbols *symbols)
{
    if (!samples->wait)
        return false;
    const Wait *wait = symbols_wait(symbols, samples->wait);
    return CAN_PILE_UP[wait->kind] && !(wait->flags & WAIT_IDLE);
}

bool levels_involve(EpisodeKind kind, const Samples *samples, const Segment *segment)
{
    States states = samples->states & segment->capture.known_states;
    switch (kind) {
    case EPISODE_GIL_FREEZE:
        return states & STATE_HOLDS_GIL;
    case EPISODE_PILE_UP:
        return is_held_up(samples, segment->symbols);
    case EPISODE_CPU_WAIT:
        return states & STATE_WAITS_CPU && !(states & STATE_WANTS_GIL);
    case EPISODE_CPU_BURST:
        /* The GIL's holder wants a CPU, whether or not it is given one. */
        return states & busy_state(&segment->capture) ||
               (states & STATE_WAITS_CPU && states & STATE_HOLDS_GIL);
    default:
        return true;
    }
}

static void note_gil_wait(Levels *levels, GilWaits *waits, const Samples *samples, size_t first,
                          int64_t tick_before_ns)
{
    GilWait *wait = map_slot(waits, samples->thread->tid);
    if (!wait->until_ns || wait->until_ns != tick_before_ns)
        wait->since_ns = samples->ticks->time_ns;
    wait->until_ns = samples->ticks[samples->count - 1].time_ns;
    for (TickLevels *at = &levels->items[first]; at < &levels->items[first + samples->count]; at++)
        at->gil_wanted_since_ns = MIN(at->gil_wanted_since_ns, wait->since_ns);
}

/* Keeps just the waits that go on into the next segment. */
static void drop_ended_waits(GilWaits *waits, int64_t last_tick_ns)
{
    for (size_t at = waits->count; at--;)
        if (waits->items[at].value.until_ns != last_tick_ns)
            map_remove(waits, waits->items[at].key);
}

void levels_read(Levels *levels, GilWaits *waits, Lens *lens, const Segment *segment)
{
    size_t count = segment->ticks.count;
    vec_reserve(levels, count + 1);
    levels->count = count;
    if (!count)
        return;
    for (size_t at = 0; at <= count; at++)
        levels->items[at] = (TickLevels){.gil_wanted_since_ns = INT64_MAX};
    int64_t last_tick_ns = waits->count ? waits->items[0].value.until_ns : 0;
    bool has_gil = !segment->process.free_threaded;

    /* First just the changes, at each end of a run. */
    lens_enter(lens, segment);
    for (Samples samples; lens_next(lens, &samples);) {
        size_t first = (size_t)(samples.ticks - segment->ticks.items);
        size_t end = first + samples.count;
        bool wants = has_gil && samples.states & segment->capture.known_states & STATE_WANTS_GIL;
        for (EpisodeKind kind = 0; kind < EPISODE_TASK_JUMP; kind++) {
            bool counts =
                kind == EPISODE_GIL_FREEZE ? wants : levels_involve(kind, &samples, segment);
            levels->items[first].of[kind] += counts;
            levels->items[end].of[kind] -= counts;
        }
        if (wants)
            note_gil_wait(levels, waits, &samples, first,
                          first ? samples.ticks[-1].time_ns : last_tick_ns);
        else if (has_gil && levels_involve(EPISODE_GIL_FREEZE, &samples, segment))
            for (size_t at = first; at < end; at++)
                levels->items[at].gil_holder = samples.thread->tid;
    }
    for (size_t at = 1; at < count; at++)
        for (EpisodeKind kind = 0; kind < EPISODE_TASK_JUMP; kind++)
            levels->items[at].of[kind] += levels->items[at - 1].of[kind];
    drop_ended_waits(waits, vec_last(&segment->ticks)->time_ns);
}
