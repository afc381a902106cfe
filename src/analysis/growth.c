#include "analysis/growth.h"

#include "base/clock.h"
#include "model/origin.h"

#define SPAN_NS (30 * NS_PER_S) /* how far back to look, at most and at least */
enum { FEWEST_CENSUSES = 5, LEAST_TASK_GAIN = 20, LEAST_THREAD_GAIN = 10 };

/* It never falls, and it rises in each third, so a pool that fills up and stays full is no leak. */
static bool only_grows(const uint32_t *counts, uint32_t least_gain)
{
    const size_t count = GROWTH_POINTS;
    for (size_t at = 1; at < count; at++)
        if (counts[at] < counts[at - 1])
            return false;
    for (size_t third = 0; third < 3; third++)
        if (counts[third * (count - 1) / 3] == counts[(third + 1) * (count - 1) / 3])
            return false;
    return counts[count - 1] - counts[0] >= least_gain;
}

static size_t counts_of(TaskGrowth *growth, ProcessKey process, const Census *census,
                        GroupOfTask *group_of, void *context)
{
    for (size_t at = 0; at < growth->known.count; at++)
        if (process_keys_equal(growth->known.items[at].process, process) &&
            growth->known.items[at].time_ns == census->tick.time_ns)
            return at;
    CensusCounts counted = {.process = process, .time_ns = census->tick.time_ns};
    for (size_t at = 0; at < census->tasks.count; at++)
        ++*map_slot(&counted.counts, group_of(context, process, census, &census->tasks.items[at]));
    vec_push(&growth->known, counted);
    return growth->known.count - 1;
}

static void forget_distant(TaskGrowth *growth, int64_t end_ns, int64_t span_ns)
{
    size_t kept = 0;
    for (size_t at = 0; at < growth->known.count; at++) {
        CensusCounts *known = &growth->known.items[at];
        if (llabs(known->time_ns - end_ns) > 2 * span_ns)
            map_done(&known->counts);
        else
            growth->known.items[kept++] = *known;
    }
    growth->known.count = kept;
}

const GroupCounts *task_growth_look(TaskGrowth *growth, const Window *window,
                                    const ProcessEnd *process, GroupOfTask *group_of, void *context)
{
    growth->point_count = 0;
    if (process->census->tasks.count < LEAST_TASK_GAIN)
        return NULL;
    ProcessKey key = segment_process(process->newest);
    int64_t end_ns = process->census->tick.time_ns;
    /* A great many tasks are counted seldom, so the span may stretch. */
    Censuses censuses = window_recent_censuses(window, process, SPAN_NS, FEWEST_CENSUSES);
    int64_t span_ns = censuses.count ? end_ns - (*vec_last(&censuses))->tick.time_ns : 0;
    forget_distant(growth, end_ns, MAX(span_ns, SPAN_NS));
    if (censuses.count >= FEWEST_CENSUSES && span_ns >= SHORTEST_GROWTH_NS) {
        size_t at = censuses.count - 1;
        for (int point = 0; point < GROWTH_POINTS; point++) {
            int64_t time_ns = end_ns - span_ns + span_ns * point / (GROWTH_POINTS - 1);
            while (at && censuses.items[at - 1]->tick.time_ns <= time_ns)
                at--;
            growth->points[growth->point_count++] =
                counts_of(growth, key, censuses.items[at], group_of, context);
        }
    }
    vec_done(&censuses);
    return growth->point_count ? &growth->known.items[growth->points[GROWTH_POINTS - 1]].counts
                               : NULL;
}

bool task_growth_of(const TaskGrowth *growth, uint32_t group, Growth *found)
{
    uint32_t counts[GROWTH_POINTS] = {0};
    size_t count = growth->point_count;
    for (size_t point = 0; point < count; point++) {
        const uint32_t *known = map_find(&growth->known.items[growth->points[point]].counts, group);
        counts[point] = known ? *known : 0;
    }
    if (count == 0 || !only_grows(counts, LEAST_TASK_GAIN))
        return false;
    const CensusCounts *known = growth->known.items;
    *found = (Growth){counts[0], counts[count - 1],
                      known[growth->points[count - 1]].time_ns - known[growth->points[0]].time_ns};
    return true;
}

void task_growth_done(TaskGrowth *growth)
{
    for (size_t at = 0; at < growth->known.count; at++)
        map_done(&growth->known.items[at].counts);
    vec_done(&growth->known);
    growth->point_count = 0;
}

/* Enters the last tick that is no later than a time. */
static bool enter_time(Lens *lens, const Segments *segments, int64_t time_ns)
{
    for (size_t at = 0; at < segments->count; at++) {
        const Segment *segment = segments->items[at];
        uint32_t count = ticks_until(segment->ticks.items, segment->ticks.count, time_ns);
        if (count)
            return tick_enter(segment, count - 1, lens);
    }
    return false;
}

static uint32_t count_threads(Lens *lens, const Segments *segments, int64_t time_ns)
{
    uint32_t count = 0;
    if (enter_time(lens, segments, time_ns))
        for (Samples samples; lens_next(lens, &samples);)
            count++;
    return count;
}

typedef MAP(FrameId, int64_t) Gains;

/* Adds `sign` for each thread that the lens yields to the gain of its place; notes the greatest. */
static void count_places(Lens *lens, int sign, Gains *gains, ThreadGrowth *found)
{
    int64_t greatest = 0;
    for (Samples samples; lens_next(lens, &samples);) {
        FrameId place = origin_blame(lens_symbols(lens), samples.stack);
        int64_t gain = *map_slot(gains, place) += sign;
        if (gain <= greatest)
            continue;
        greatest = gain;
        if (*samples.thread_name || place != found->place)
            found->name = samples.thread_name;
        found->place = place;
        found->tid = samples.thread->tid;
    }
}

bool thread_growth_of(const Window *window, const ProcessEnd *process, ThreadGrowth *found)
{
    *found = (ThreadGrowth){.name = ""};
    if (!process->ticked || process->ticked->threads.count < LEAST_THREAD_GAIN)
        return false;
    int64_t end_ns = process->ticked->ticks.items[process->last_tick].time_ns;
    Segments segments = window_recent_segments(window, process, SPAN_NS);
    int64_t start_ns = segments.count ? (*vec_last(&segments))->ticks.items->time_ns : end_ns;
    Lens *lens = window->lens;
    uint32_t counts[GROWTH_POINTS];
    for (int point = 0; point < GROWTH_POINTS; point++)
        counts[point] = count_threads(lens, &segments,
                                      start_ns + (end_ns - start_ns) * point / (GROWTH_POINTS - 1));
    found->growth = (Growth){counts[0], counts[GROWTH_POINTS - 1], end_ns - start_ns};
    bool grows = end_ns - start_ns >= SHORTEST_GROWTH_NS && only_grows(counts, LEAST_THREAD_GAIN);
    if (grows) {
        Gains gains = {0};
        if (enter_time(lens, &segments, start_ns))
            count_places(lens, -1, &gains, found);
        if (enter_time(lens, &segments, end_ns))
            count_places(lens, 1, &gains, found);
        map_done(&gains);
    }
    vec_done(&segments);
    return grows;
}
