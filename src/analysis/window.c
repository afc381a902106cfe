#include "analysis/window.h"

#include "base/clock.h"
#include "base/map.h"

bool slice_of(Segment *segment, const LensOptions *options, Slice *slice)
{
    int64_t from_ns = options->from_ns;
    int64_t to_ns = options->to_ns;
    if ((options->pid && options->pid != segment->process.pid) ||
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

States busy_state(const CaptureInfo *capture)
{
    return capture->known_states & STATE_ON_CPU ? STATE_ON_CPU : STATE_HOLDS_GIL;
}

LensOptions options_for_threads(const LensOptions *options)
{
    return (LensOptions){.main_thread = options->main_thread,
                         .pid = options->pid,
                         .tid = options->tid,
                         .from_ns = options->from_ns,
                         .to_ns = options->to_ns};
}

bool window_looks_elsewhere(const Window *window, const Snapshot *snapshot,
                            const LensOptions *options)
{
    const LensOptions *old = &window->options;
    return window->symbols != snapshot->symbols || old->mode != options->mode ||
           old->async != options->async || old->hide_gc != options->hide_gc ||
           old->main_thread != options->main_thread || old->pid != options->pid ||
           old->tid != options->tid || old->fold_tasks != options->fold_tasks ||
           old->own_symbols != options->own_symbols;
}

static void cut_to_history(const Snapshot *snapshot, const LensOptions *options, int64_t *start_ns,
                           int64_t *end_ns)
{
    *start_ns = MAX(options->from_ns, snapshot->start_ns);
    *end_ns = options->to_ns ? MIN(options->to_ns, snapshot->end_ns) : snapshot->end_ns;
    *end_ns = MAX(*end_ns, *start_ns);
}

bool window_is_stale(const Window *window, const Snapshot *snapshot, const LensOptions *options)
{
    int64_t start_ns;
    int64_t end_ns;
    cut_to_history(snapshot, options, &start_ns, &end_ns);
    int64_t kept_ns = MIN(end_ns, window->end_ns) - MAX(start_ns, window->start_ns);
    return window_looks_elsewhere(window, snapshot, options) ||
           2 * kept_ns < window->end_ns - window->start_ns;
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

void window_move(Window *window, const Snapshot *snapshot, const LensOptions *options,
                 SliceCounter *count, void *context)
{
    Window old = *window;
    *window = (Window){.options = *options, .symbols = snapshot->symbols};
    cut_to_history(snapshot, options, &window->start_ns, &window->end_ns);
    window->at_end = window->end_ns >= snapshot->end_ns;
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
        } else {
            segment_retain(slice.segment);
            count(context, &slice, 1);
        }
    }
    for (size_t at = 0; at < old.slices.count; at++)
        if (old.slices.items[at].segment)
            count(context, &old.slices.items[at], -1);
    window_done(&old);
}

void window_done(Window *window)
{
    for (size_t at = 0; at < window->slices.count; at++)
        segment_release(window->slices.items[at].segment);
    vec_done(&window->slices);
    *window = (Window){0};
}

static const Census *census_at_end(const Window *window, const Segment *segment)
{
    for (size_t at = segment->censuses.count; at--;)
        if (window->at_end || segment->censuses.items[at]->tick.time_ns <= window->end_ns)
            return segment->censuses.items[at];
    return segment->earlier_census;
}

static int compare_pids(const void *left, const void *right)
{
    return COMPARE(((const ProcessEnd *)left)->newest->process.pid,
                   ((const ProcessEnd *)right)->newest->process.pid);
}

ProcessEnds window_ends(const Window *window)
{
    ProcessEnds ends = {0};
    Map index_of = {0};
    bool any_alive = false;
    int64_t latest_ns = 0;
    for (size_t at = window->slices.count; at--;) {
        const Slice *slice = &window->slices.items[at];
        const Segment *segment = slice->segment;
        uint64_t *known = map_slot(&index_of, (uint64_t)segment->process.pid);
        if (!*known || !ends.items) {
            bool alive = !segment->is_last || slice->to_ns;
            vec_push(&ends, (ProcessEnd){.newest = segment,
                                         .census = census_at_end(window, segment),
                                         .alive = alive});
            *known = ends.count;
            any_alive |= alive;
            latest_ns = MAX(latest_ns, segment->end_ns);
        }
        ProcessEnd *end = &ends.items[*known - 1];
        const Tick *first = NULL;
        uint32_t count = end->ticked ? 0 : slice_ticks(slice, &first);
        if (count) {
            end->ticked = segment;
            end->last_tick = (uint32_t)(first - segment->ticks.items) + count - 1;
        }
    }
    for (size_t at = 0; at < ends.count; at++) {
        ProcessEnd *end = &ends.items[at];
        end->present = any_alive ? end->alive : latest_ns - end->newest->end_ns < NS_PER_S / 2;
    }
    map_done(&index_of);
    vec_sort(&ends, compare_pids);
    return ends;
}
