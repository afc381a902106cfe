#include "analysis/events.h"

#include "base/map.h"
#include "model/origin.h"

static int compare_newest(const void *left, const void *right)
{
    const EventRow *first = left;
    const EventRow *second = right;
    int order = COMPARE(second->event->start_ns, first->event->start_ns);
    return order ? order : COMPARE(first->key, second->key);
}

static void finish(void *self)
{
    const Window *window = self;
    __auto_type rows = &((EventLog *)self)->rows;
    rows->count = 0;
    MAP(uint64_t, FrameId) blames = {0}; /* a fault tends to repeat */
    for (size_t index = 0; index < window->slices.count; index++) {
        const Segment *segment = window->slices.items[index].segment;
        for (size_t at = 0; at < segment->events.count; at++) {
            const Event *event = &segment->events.items[at];
            if (!event_is_shown(segment, event, &window->asked))
                continue;
            const Thread *thread = event_thread(segment, event);
            uint32_t skipped = event->task ? event->task_depth : 0;
            FrameId *blamed = map_slot(&blames, pair_key(event->stack, skipped));
            if (!*blamed)
                *blamed = origin_blame_above(window->symbols, event->stack, skipped);
            uint64_t key = hash_word(hash_word(event->tid, event->kind), (uint64_t)event->start_ns);
            vec_push(rows,
                     (EventRow){.key = key,
                                .event = event,
                                .process = &segment->process,
                                .thread_name = segment_text(segment, thread ? thread->name : 0),
                                .task_name = segment_text(segment, event->task_name),
                                .blamed = *blamed});
        }
    }
    map_done(&blames);
    vec_sort(rows, compare_newest);
}

static void clear(void *self)
{
    vec_done(&((EventLog *)self)->rows);
}

const StatisticType EVENTS_STATISTIC = {
    .size_bytes = sizeof(EventLog),
    .narrow = options_for_threads,
    .whole_history = true,
    .skips_ends = true,
    .finish = finish,
    .clear = clear,
};
