#include "tui/stages.h"

static bool overlaps(const Segment *segment, const LensOptions *window)
{
    return segment->end_ns > window->from_ns &&
           (!window->to_ns || segment->start_ns < window->to_ns) &&
           process_is_chosen(segment_process(segment), window->process);
}

bool stages_is_far(const Snapshot *snapshot, const LensOptions *counted, const LensOptions *wanted)
{
    size_t runs = 0;
    for (size_t at = 0; at < snapshot->segments.count; at++) {
        const Segment *segment = snapshot->segments.items[at];
        if (overlaps(segment, counted) != overlaps(segment, wanted))
            runs += segment->runs.count;
    }
    return runs > STAGE_RUNS;
}

int64_t stages_next_from_ns(const Snapshot *snapshot, int64_t counted_from_ns,
                            const LensOptions *wanted)
{
    if (counted_from_ns <= wanted->from_ns)
        return wanted->from_ns;
    size_t runs = 0;
    int64_t from_ns = counted_from_ns;
    for (size_t at = snapshot->segments.count; at-- > 0;) {
        const Segment *segment = snapshot->segments.items[at];
        if (!overlaps(segment, wanted) || segment->start_ns >= counted_from_ns)
            continue;
        if (runs && runs + segment->runs.count > STAGE_RUNS)
            return MAX(from_ns, wanted->from_ns);
        runs += segment->runs.count;
        from_ns = MIN(from_ns, segment->start_ns);
    }
    return wanted->from_ns;
}
