#include "analysis/strip.h"

#include "analysis/stack_tree.h"

enum { MOST_EVEN_CELLS = 4 }; /* a segment that covers more is read tick by tick */

static void count_slice(void *self, const Slice *slice, int sign)
{
    Strip *strip = self;
    if (sign < 0) {
        map_remove(&strip->busy_ns, slice->segment);
        return;
    }
    States busy = busy_state(&slice->segment->capture);
    int64_t busy_ns = 0;
    for (Samples samples; lens_next(strip->window.lens, &samples);)
        busy_ns += samples.states & busy ? samples.weight_ns : 0;
    *map_slot(&strip->busy_ns, slice->segment) = busy_ns;
}

static double cell_length_ns(const Strip *strip)
{
    return (double)MAX(strip->end_ns - strip->start_ns, 1) / (double)strip->cells.count;
}

size_t strip_cell_at(const Strip *strip, int64_t time_ns)
{
    if (strip->cells.count == 0 || time_ns <= strip->start_ns)
        return 0;
    double cell = (double)(time_ns - strip->start_ns) / cell_length_ns(strip);
    return (size_t)MIN(cell, (double)(strip->cells.count - 1));
}

/* Spreads busy time evenly over a stretch of the strip. */
static void spread(Strip *strip, int64_t from_ns, int64_t to_ns, int64_t busy_ns)
{
    double cell_ns = cell_length_ns(strip);
    double cores = (double)busy_ns / (double)MAX(to_ns - from_ns, 1);
    double from = (double)(from_ns - strip->start_ns) / cell_ns;
    double to = (double)(to_ns - strip->start_ns) / cell_ns;
    size_t last = strip_cell_at(strip, to_ns);
    for (size_t at = strip_cell_at(strip, from_ns); at <= last; at++) {
        double overlap = MIN(to, (double)at + 1) - MAX(from, (double)at);
        strip->cells.items[at].sampled = true;
        strip->cells.items[at].busy += cores * MAX(overlap, 0);
    }
}

static void place_slice(Strip *strip, const Slice *slice)
{
    const Segment *segment = slice->segment;
    if (segment->ticks.count == 0)
        return;
    int64_t start_ns = segment->ticks.items[0].time_ns - segment->ticks.items[0].weight_ns;
    if ((double)(segment->end_ns - start_ns) <= MOST_EVEN_CELLS * cell_length_ns(strip)) {
        spread(strip, start_ns, segment->end_ns, *map_slot(&strip->busy_ns, segment));
        return;
    }
    spread(strip, start_ns, segment->end_ns, 0);
    States busy = busy_state(&segment->capture);
    slice_enter(slice, strip->window.lens);
    for (Samples samples; lens_next(strip->window.lens, &samples);)
        if (samples.states & busy)
            spread(strip, samples.ticks->time_ns - samples.ticks->weight_ns,
                   samples.ticks[samples.count - 1].time_ns, samples.weight_ns);
}

static void mark_events(Strip *strip, const Segment *segment)
{
    for (size_t at = 0; at < segment->events.count; at++) {
        const Event *event = &segment->events.items[at];
        if (!event_is_shown(segment, event, &strip->window.options))
            continue;
        size_t last = strip_cell_at(strip, event->start_ns + event->length_ns);
        for (size_t cell = strip_cell_at(strip, event->start_ns); cell <= last; cell++) {
            strip->cells.items[cell].stall |= event->kind == EVENT_STALL;
            strip->cells.items[cell].gc_pause |= event->kind == EVENT_GC_PAUSE;
        }
    }
}

void strip_divide(Strip *strip, size_t cell_count)
{
    strip->cells.count = 0;
    vec_extend(&strip->cells, cell_count);
    for (size_t at = 0; cell_count && at < strip->window.slices.count; at++) {
        place_slice(strip, &strip->window.slices.items[at]);
        mark_events(strip, strip->window.slices.items[at].segment);
    }
    double most = 1;
    for (size_t at = 0; at < cell_count; at++)
        most = MAX(most, strip->cells.items[at].busy);
    for (size_t at = 0; at < cell_count; at++)
        strip->cells.items[at].busy /= most;
}

static void finish(void *self)
{
    Strip *strip = self;
    strip->start_ns = strip->window.snapshot->start_ns;
    strip->end_ns = strip->window.snapshot->end_ns;
    strip->cells.count = 0;
}

static void clear(void *self)
{
    Strip *strip = self;
    vec_done(&strip->cells);
    map_done(&strip->busy_ns);
}

const StatisticType STRIP_STATISTIC = {
    .size_bytes = sizeof(Strip),
    .narrow = options_for_threads,
    .whole_history = true,
    .skips_ends = true,
    .count = count_slice,
    .finish = finish,
    .clear = clear,
};
