#include "analysis/growth.h"

#include "analysis/origin.h"
#include "analysis/thresholds.h"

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

static size_t counts_of(TaskGrowth *growth, Likeness *likeness, int32_t pid, const Census *census)
{
    for (size_t at = 0; at < growth->known.count; at++)
        if (growth->known.items[at].pid == pid &&
            growth->known.items[at].time_ns == census->tick.time_ns)
            return at;
    CensusCounts counted = {.pid = pid, .time_ns = census->tick.time_ns};
    for (size_t at = 0; at < census->tasks.count; at++) {
        const Task *task = &census->tasks.items[at];
        ++*map_slot(&counted.counts, likeness_of_task(likeness, census, task));
        ++*map_slot(&counted.counts, likeness_coroutine(likeness, task->stack, 0));
    }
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

typedef VEC(const Census *) Censuses;

/* Newest first. A great many tasks are counted seldom, so the span stretches to hold enough. */
static Censuses recent_censuses(const Snapshot *snapshot, int32_t pid, int64_t end_ns)
{
    Censuses censuses = {0};
    for (size_t index = snapshot->segments.count; index--;) {
        const Segment *segment = snapshot->segments.items[index];
        for (size_t at = segment->process.pid == pid ? segment->censuses.count : 0; at--;) {
            const Census *census = segment->censuses.items[at];
            if (census->tick.time_ns < end_ns - THRESHOLDS.growth_span_ns &&
                censuses.count >= THRESHOLDS.fewest_growth_censuses)
                return censuses;
            if (census->tick.time_ns <= end_ns)
                vec_push(&censuses, census);
        }
    }
    return censuses;
}

void task_growth_look(TaskGrowth *growth, Likeness *likeness, const Snapshot *snapshot,
                      const ProcessEnd *process)
{
    int32_t pid = process->newest->process.pid;
    int64_t end_ns = process->census->tick.time_ns;
    Censuses censuses = recent_censuses(snapshot, pid, end_ns);
    int64_t span_ns = censuses.count ? end_ns - (*vec_last(&censuses))->tick.time_ns : 0;
    forget_distant(growth, end_ns, MAX(span_ns, THRESHOLDS.growth_span_ns));
    growth->point_count = 0;
    if (censuses.count >= THRESHOLDS.fewest_growth_censuses &&
        span_ns >= THRESHOLDS.shortest_growth_ns) {
        size_t at = censuses.count - 1;
        for (int point = 0; point < GROWTH_POINTS; point++) {
            int64_t time_ns = end_ns - span_ns + span_ns * point / (GROWTH_POINTS - 1);
            while (at && censuses.items[at - 1]->tick.time_ns <= time_ns)
                at--;
            growth->points[growth->point_count++] =
                counts_of(growth, likeness, pid, censuses.items[at]);
        }
    }
    vec_done(&censuses);
}

bool task_growth_of(const TaskGrowth *growth, uint64_t key, Growth *found)
{
    uint32_t counts[GROWTH_POINTS] = {0};
    size_t count = growth->point_count;
    for (size_t point = 0; point < count; point++) {
        const uint64_t *known = map_find(&growth->known.items[growth->points[point]].counts, key);
        counts[point] = known ? (uint32_t)*known : 0;
    }
    if (count == 0 || !only_grows(counts, THRESHOLDS.task_growth))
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

typedef VEC(const Segment *) Segments;

/* The process's segments that are within the span before a time, newest first. */
static Segments recent_segments(const Snapshot *snapshot, int32_t pid, int64_t end_ns)
{
    Segments segments = {0};
    for (size_t at = snapshot->segments.count; at--;) {
        const Segment *segment = snapshot->segments.items[at];
        if (segment->process.pid != pid)
            continue;
        if (segment->end_ns < end_ns - THRESHOLDS.growth_span_ns)
            break;
        vec_push(&segments, segment);
    }
    return segments;
}

typedef struct {
    const Segment *segment; /* NULL when there is no tick that early */
    uint32_t tick;
} Moment;

static Moment moment_at(const Segments *segments, int64_t time_ns)
{
    for (size_t at = 0; at < segments->count; at++) {
        const Segment *segment = segments->items[at];
        uint32_t count = ticks_until(segment->ticks.items, segment->ticks.count, time_ns);
        if (count)
            return (Moment){segment, count - 1};
    }
    return (Moment){0};
}

static uint32_t count_threads(Moment moment)
{
    uint32_t count = 0;
    for (size_t at = 0; moment.segment && at < moment.segment->runs.count; at++)
        count += run_covers(&moment.segment->runs.items[at], moment.tick);
    return count;
}

/* Adds `sign` for each thread to the gain of its place, and notes the greatest. */
static void count_places(const Symbols *symbols, Moment moment, int sign, Map *gains,
                         ThreadGrowth *found)
{
    int64_t greatest = 0;
    for (size_t at = 0; moment.segment && at < moment.segment->runs.count; at++) {
        const Run *run = &moment.segment->runs.items[at];
        if (!run_covers(run, moment.tick))
            continue;
        FrameId place = origin_blame(symbols, run->stack);
        uint64_t *gain = map_slot(gains, place);
        *gain += (uint64_t)sign;
        if ((int64_t)*gain <= greatest)
            continue;
        greatest = (int64_t)*gain;
        const Thread *thread = &moment.segment->threads.items[run->thread];
        if (thread->name || place != found->place)
            found->name = segment_text(moment.segment, thread->name);
        found->place = place;
        found->tid = thread->tid;
    }
}

bool thread_growth_of(const Snapshot *snapshot, const ProcessEnd *process, ThreadGrowth *found)
{
    if (!process->ticked)
        return false;
    int64_t end_ns = process->ticked->ticks.items[process->last_tick].time_ns;
    Segments segments = recent_segments(snapshot, process->newest->process.pid, end_ns);
    int64_t start_ns = end_ns;
    for (size_t at = 0; at < segments.count; at++)
        if (segments.items[at]->ticks.count)
            start_ns = MIN(start_ns, segments.items[at]->ticks.items[0].time_ns);
    uint32_t counts[GROWTH_POINTS];
    for (int point = 0; point < GROWTH_POINTS; point++)
        counts[point] = count_threads(
            moment_at(&segments, start_ns + (end_ns - start_ns) * point / (GROWTH_POINTS - 1)));
    bool grows = end_ns - start_ns >= THRESHOLDS.shortest_growth_ns &&
                 only_grows(counts, THRESHOLDS.thread_growth);
    if (grows) {
        *found = (ThreadGrowth){.growth = {counts[0], counts[GROWTH_POINTS - 1], end_ns - start_ns},
                                .name = ""};
        Map gains = {0};
        count_places(snapshot->symbols, moment_at(&segments, start_ns), -1, &gains, found);
        count_places(snapshot->symbols, moment_at(&segments, end_ns), 1, &gains, found);
        map_done(&gains);
    }
    vec_done(&segments);
    return grows;
}
