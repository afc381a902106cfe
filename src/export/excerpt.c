#include "export/excerpt.h"

#include "analysis/stack_tree.h"
#include "analysis/statistic.h"
#include "base/clock.h"

static void keep_events(Segment *excerpt, const LensOptions *window)
{
    size_t kept = 0;
    for (size_t at = 0; at < excerpt->events.count; at++)
        if (event_is_shown(excerpt, &excerpt->events.items[at], window))
            excerpt->events.items[kept++] = excerpt->events.items[at];
    excerpt->events.count = kept;
}

static void keep_censuses(Segment *excerpt, const LensOptions *window)
{
    size_t kept = 0;
    for (size_t at = 0; at < excerpt->censuses.count; at++) {
        Census *census = excerpt->censuses.items[at];
        if (window->from_ns && census->tick.time_ns <= window->from_ns) {
            census_release(excerpt->earlier_census);
            excerpt->earlier_census = census;
        } else if (window->to_ns && census->tick.time_ns > window->to_ns) {
            census_release(census);
        } else {
            excerpt->censuses.items[kept++] = census;
        }
    }
    excerpt->censuses.count = kept;
}

/* Keeps the slice's ticks, and the samples that a lens yields at them. */
static void keep_samples(Segment *excerpt, const Slice *slice, const LensOptions *window)
{
    const Tick *ticks = NULL;
    uint32_t count = slice ? slice_ticks(slice, &ticks) : 0;
    excerpt->ticks.count = excerpt->runs.count = 0;
    for (uint32_t at = 0; at < count; at++)
        segment_add_tick(excerpt, ticks[at].time_ns, ticks[at].weight_ns);
    uint64_t *counts = excerpt->counters.of;
    counts[COUNTER_TICKS] = count;
    counts[COUNTER_SAMPLES] = counts[COUNTER_DEGRADED_SAMPLES] = 0;
    if (!count)
        return;
    Lens *lens = lens_new(slice->segment->symbols, window);
    slice_enter(slice, lens);
    for (Samples samples; lens_next(lens, &samples);) {
        Run run = *samples.run;
        run.first_tick = (uint32_t)(samples.ticks - ticks);
        run.tick_count = samples.count;
        if (run.wait)
            run.waited_ms = (uint32_t)MIN(
                (samples.ticks->time_ns - samples.wait_since_ns) / NS_PER_MS, UINT32_MAX);
        vec_push(&excerpt->runs, run);
        counts[COUNTER_SAMPLES] += run.tick_count;
        counts[COUNTER_DEGRADED_SAMPLES] += run.states & STATE_DEGRADED ? run.tick_count : 0;
    }
    lens_free(lens);
}

static void keep_times(Segment *excerpt, const LensOptions *window)
{
    int64_t whole_ns = excerpt->end_ns - excerpt->start_ns;
    if (window->to_ns && window->to_ns < excerpt->end_ns) {
        excerpt->end_ns = MAX(excerpt->start_ns, window->to_ns / NS_PER_US * NS_PER_US);
        excerpt->is_last = false;
    }
    excerpt->start_ns =
        MIN(MAX(excerpt->start_ns, window->from_ns / NS_PER_US * NS_PER_US), excerpt->end_ns);
    double part = share_of(excerpt->end_ns - excerpt->start_ns, whole_ns);
    excerpt->own_cpu_ns = (int64_t)(part * (double)excerpt->own_cpu_ns);
}

static bool has_shown_event(const Segment *segment, const LensOptions *window)
{
    for (size_t at = 0; at < segment->events.count; at++)
        if (event_is_shown(segment, &segment->events.items[at], window))
            return true;
    return false;
}

/* An event is kept where it ended, which may be after the window. This carries just that. */
static void shrink_to_events(Segment *excerpt, const LensOptions *window)
{
    excerpt->start_ns = excerpt->end_ns = window->to_ns / NS_PER_US * NS_PER_US;
    excerpt->counters = (Counters){0};
    excerpt->own_cpu_ns = 0;
}

Segment *excerpt_of(Segment *segment, const LensOptions *options)
{
    LensOptions window = options_for_threads(options);
    window.main_thread = false;
    Slice slice;
    bool meets = slice_of(segment, &window, &slice);
    if (meets && !slice.from_ns && !slice.to_ns && !window.tid)
        return segment_retain(segment);
    bool is_later = window.to_ns && segment->start_ns > window.to_ns;
    if (!meets && !(is_later && has_shown_event(segment, &window)))
        return NULL;

    Segment *excerpt = segment_copy(segment);
    keep_samples(excerpt, meets ? &slice : NULL, &window);
    keep_events(excerpt, &window);
    keep_censuses(excerpt, &window);
    keep_times(excerpt, &window);
    if (is_later)
        shrink_to_events(excerpt, &window);
    return excerpt;
}
