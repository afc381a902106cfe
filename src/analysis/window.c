#include "analysis/window.h"

#include "base/clock.h"
#include "base/map.h"

#define GAUGE_LAG_NS (300 * NS_PER_MS) /* between readings, while a process runs */

bool slice_of(Segment *segment, const LensOptions *options, Slice *slice)
{
    int64_t from_ns = options->from_ns;
    int64_t to_ns = options->to_ns;
    if (!process_is_chosen(segment_process(segment), options->process) ||
        (from_ns && segment->end_ns <= from_ns) || (to_ns && segment->start_ns > to_ns))
        return false;
    /* A whole segment is the same slice under every window. */
    *slice = (Slice){.segment = segment,
                     .from_ns = from_ns < segment->start_ns ? 0 : from_ns,
                     .to_ns = to_ns >= segment->end_ns ? 0 : to_ns};
    return true;
}

int64_t slice_start_ns(const Slice *slice)
{
    return slice->from_ns ? slice->from_ns : slice->segment->start_ns;
}

int64_t slice_end_ns(const Slice *slice)
{
    return slice->to_ns ? slice->to_ns : slice->segment->end_ns;
}

uint32_t slice_ticks(const Slice *slice, const Tick **first)
{
    const Tick *ticks = slice->segment->ticks.items;
    uint32_t count = (uint32_t)slice->segment->ticks.count;
    uint32_t begin = slice->from_ns ? ticks_until(ticks, count, slice->from_ns) : 0;
    uint32_t end = slice->to_ns ? ticks_until(ticks, count, slice->to_ns) : count;
    *first = begin < end ? &ticks[begin] : NULL;
    return begin < end ? end - begin : 0;
}

bool slice_enter(const Slice *slice, Lens *lens)
{
    lens_set_window(lens, slice->from_ns, slice->to_ns);
    return lens_enter(lens, slice->segment);
}

bool tick_enter(const Segment *segment, uint32_t tick, Lens *lens)
{
    int64_t time_ns = segment->ticks.items[tick].time_ns;
    lens_set_window(lens, tick ? segment->ticks.items[tick - 1].time_ns : 0, time_ns);
    return lens_enter(lens, segment);
}

States busy_state(const CaptureInfo *capture)
{
    return capture->known_states & STATE_ON_CPU ? STATE_ON_CPU : STATE_HOLDS_GIL;
}

static void cut_to_history(const Snapshot *snapshot, const LensOptions *options, int64_t *start_ns,
                           int64_t *end_ns)
{
    *start_ns = MAX(options->from_ns, snapshot->start_ns);
    *end_ns = options->to_ns ? MIN(options->to_ns, snapshot->end_ns) : snapshot->end_ns;
    *end_ns = MAX(*end_ns, *start_ns);
}

bool window_is_far(const Window *window, const Snapshot *snapshot, const LensOptions *options)
{
    int64_t start_ns;
    int64_t end_ns;
    cut_to_history(snapshot, options, &start_ns, &end_ns);
    int64_t kept_ns = MIN(end_ns, window->end_ns) - MAX(start_ns, window->start_ns);
    return 2 * kept_ns < window->end_ns - window->start_ns;
}

/* Snapshots keep their order, so a slice that was counted lies at or after `from`. */
static size_t find_counted(const Window *old, size_t from, const Slice *slice)
{
    Slice then;
    if (!slice_of(slice->segment, &old->options, &then) || then.from_ns != slice->from_ns ||
        then.to_ns != slice->to_ns)
        return old->slices.count;
    while (from < old->slices.count && old->slices.items[from].segment != slice->segment)
        from++;
    return from;
}

static const Census *census_until(const Segment *segment, int64_t end_ns)
{
    for (size_t at = segment->censuses.count; at--;)
        if (segment->censuses.items[at]->tick.time_ns <= end_ns)
            return segment->censuses.items[at];
    return segment->earlier_census;
}

static int compare_pids(const void *left, const void *right)
{
    const Segment *first = ((const ProcessEnd *)left)->newest;
    const Segment *second = ((const ProcessEnd *)right)->newest;
    int order = COMPARE(first->process.pid, second->process.pid);
    return order ? order : COMPARE(first->end_ns, second->end_ns);
}

void window_find_ends(Window *window)
{
    int64_t census_end_ns = window->end_ns >= window->snapshot->end_ns ? INT64_MAX : window->end_ns;
    SET(ProcessKey) met = {0};
    bool any_alive = false;
    int64_t latest_ns = 0;
    window->ends.count = 0;
    for (size_t at = window->slices.count; at--;) {
        const Slice *slice = &window->slices.items[at];
        const Segment *segment = slice->segment;
        uint32_t number = map_number(&met, process_key(&segment->process));
        vec_extend(&window->ends, met.count);
        ProcessEnd *end = &window->ends.items[number];
        if (!end->newest) {
            *end = (ProcessEnd){.newest = segment,
                                .census = census_until(segment, census_end_ns),
                                .alive = !segment->is_last || slice->to_ns};
            any_alive |= end->alive;
            latest_ns = MAX(latest_ns, segment->end_ns);
        }
        end->start_ns = slice_start_ns(slice);
        if (segment->gauges.count)
            end->first_gauged = segment;
        const Tick *first = NULL;
        uint32_t count = end->ticked ? 0 : slice_ticks(slice, &first);
        if (count) {
            end->ticked = segment;
            end->last_tick = (uint32_t)(first - segment->ticks.items) + count - 1;
        }
    }
    for (size_t at = 0; at < window->ends.count; at++) {
        ProcessEnd *end = &window->ends.items[at];
        end->present = any_alive ? end->alive : latest_ns - end->newest->end_ns < NS_PER_S / 2;
    }
    map_done(&met);
    vec_sort(&window->ends, compare_pids);
}

static void release_slices(Window *window)
{
    for (size_t at = 0; at < window->slices.count; at++)
        segment_release(window->slices.items[at].segment);
    vec_done(&window->slices);
}

void window_move(Window *window, const Snapshot *snapshot, const LensOptions *options,
                 SliceCounter *count, void *self)
{
    Window old = *window;
    window->slices = (Window){0}.slices;
    window->options = *options;
    window->snapshot = snapshot;
    window->symbols = snapshot->symbols;
    cut_to_history(snapshot, options, &window->start_ns, &window->end_ns);
    size_t next_old = 0;
    for (size_t at = 0; at < snapshot->segments.count; at++) {
        Slice slice;
        if (!slice_of(snapshot->segments.items[at], options, &slice))
            continue;
        vec_push(&window->slices, slice);
        size_t found = find_counted(&old, next_old, &slice);
        if (found < old.slices.count) {
            old.slices.items[found].segment = NULL; /* its reference moves on */
            next_old = found + 1;
            continue;
        }
        segment_retain(slice.segment);
        if (count && slice_enter(&slice, window->lens))
            count(self, &slice, 1);
    }
    for (size_t at = 0; count && at < old.slices.count; at++)
        if (old.slices.items[at].segment && slice_enter(&old.slices.items[at], window->lens))
            count(self, &old.slices.items[at], -1);
    release_slices(&old);
}

void window_done(Window *window)
{
    release_slices(window);
    vec_done(&window->ends);
    lens_free(window->lens);
    lifetime_release(window->lifetime);
    *window = (Window){0};
}

void window_count_part(const Window *window, int64_t from_ns, int64_t to_ns, SliceCounter *count,
                       void *self)
{
    LensOptions part = {.from_ns = from_ns, .to_ns = to_ns};
    for (size_t at = 0; at < window->slices.count; at++) {
        Slice slice;
        if (slice_of(window->slices.items[at].segment, &part, &slice) &&
            slice_enter(&slice, window->lens))
            count(self, &slice, 1);
    }
}

/* Moves `*at`, which starts past the snapshot's last segment, back to the process's next. */
static const Segment *earlier_segment(const Window *window, const ProcessEnd *end, size_t *at)
{
    while (*at) {
        const Segment *segment = window->snapshot->segments.items[--*at];
        if (process_is_same(&segment->process, &end->newest->process))
            return segment;
    }
    return NULL;
}

Segments window_recent_segments(const Window *window, const ProcessEnd *end, int64_t span_ns)
{
    int64_t end_ns = end->ticked->ticks.items[end->last_tick].time_ns;
    Segments segments = {0};
    size_t at = window->snapshot->segments.count;
    for (const Segment *segment;
         (segment = earlier_segment(window, end, &at)) && segment->end_ns >= end_ns - span_ns;)
        if (segment->ticks.count && segment->ticks.items->time_ns <= end_ns)
            vec_push(&segments, segment);
    return segments;
}

Censuses window_recent_censuses(const Window *window, const ProcessEnd *end, int64_t span_ns,
                                size_t fewest)
{
    int64_t end_ns = end->census->tick.time_ns;
    Censuses censuses = {0};
    size_t index = window->snapshot->segments.count;
    for (const Segment *segment; (segment = earlier_segment(window, end, &index));)
        for (size_t at = segment->censuses.count; at--;) {
            const Census *census = segment->censuses.items[at];
            if (census->tick.time_ns <= end_ns)
                vec_push(&censuses, census);
            if (census->tick.time_ns <= end_ns - span_ns && censuses.count >= fewest)
                return censuses;
        }
    return censuses;
}

/* The last reading that is no later than a time; failing that, the first. */
static const GaugeReading *reading_at(const Segment *segment, GaugeKind gauge, int64_t time_ns)
{
    const GaugeReading *found = NULL;
    for (size_t at = 0; segment && at < segment->gauges.count; at++) {
        const GaugeReading *reading = &segment->gauges.items[at];
        if (reading->gauge == gauge && (!found || reading->time_ns <= time_ns))
            found = reading;
    }
    return found;
}

double window_gauge_rate(const Window *window, const ProcessEnd *end, GaugeKind gauge)
{
    int64_t end_ns = MIN(window->end_ns, end->newest->end_ns);
    int64_t span_ns = end_ns - end->start_ns;
    const GaugeReading *first = reading_at(end->first_gauged, gauge, end->start_ns);
    const GaugeReading *last = reading_at(end->newest, gauge, end_ns);
    if (!first || !last || last->time_ns <= first->time_ns || last->value < first->value ||
        span_ns < 2 * GAUGE_LAG_NS)
        return -1;
    /* Readings lie further apart only while the process is idle, and then the total stands still.
     */
    int64_t between_ns = last->time_ns - first->time_ns;
    between_ns = MIN(MAX(between_ns, span_ns - 2 * GAUGE_LAG_NS), span_ns + GAUGE_LAG_NS);
    return (double)(last->value - first->value) / (double)between_ns;
}
