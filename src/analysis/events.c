#include "analysis/events.h"

#include "analysis/origin.h"
#include "base/map.h"

static const Thread *thread_of(const Segment *segment, const Event *event)
{
    for (size_t at = 0; at < segment->threads.count; at++)
        if (segment->threads.items[at].tid == event->tid)
            return &segment->threads.items[at];
    return NULL;
}

bool event_is_shown(const Segment *segment, const Event *event, const LensOptions *options)
{
    const Thread *thread = options->main_thread ? thread_of(segment, event) : NULL;
    return (!options->pid || options->pid == segment->process.pid) &&
           (!options->tid || options->tid == event->tid) && (!thread || thread->is_main) &&
           (!options->from_ns || event->start_ns + event->length_ns > options->from_ns) &&
           (!options->to_ns || event->start_ns <= options->to_ns);
}

static int compare_newest(const void *left, const void *right)
{
    const EventRow *first = left;
    const EventRow *second = right;
    int order = COMPARE(second->event->start_ns, first->event->start_ns);
    return order ? order : COMPARE(first->key, second->key);
}

void events_collect(EventRows *rows, const Snapshot *snapshot, const LensOptions *options)
{
    rows->count = 0;
    Map blames = {0}; /* a fault tends to repeat */
    for (size_t index = 0; index < snapshot->segments.count; index++) {
        const Segment *segment = snapshot->segments.items[index];
        for (size_t at = 0; at < segment->events.count; at++) {
            const Event *event = &segment->events.items[at];
            if (!event_is_shown(segment, event, options))
                continue;
            const Thread *thread = thread_of(segment, event);
            uint32_t floor = event->task ? event->task_depth : 0;
            uint64_t *blamed = map_slot(&blames, pair_key(event->stack, floor));
            if (!*blamed)
                *blamed = origin_blame_above(snapshot->symbols, event->stack, floor);
            uint64_t key = hash_word(hash_word(event->tid, event->kind), (uint64_t)event->start_ns);
            vec_push(rows,
                     (EventRow){.key = key,
                                .event = event,
                                .process = &segment->process,
                                .thread_name = segment_text(segment, thread ? thread->name : 0),
                                .task_name = segment_text(segment, event->task_name),
                                .blamed = (FrameId)*blamed});
        }
    }
    map_done(&blames);
    vec_sort(rows, compare_newest);
}
