#include "model/segment.h"

#include <string.h>

Segment *segment_new(void)
{
    Segment *segment = alloc_zeroed(1, sizeof *segment);
    atomic_init(&segment->references, 1);
    buffer_pool_text(&segment->text, "");
    return segment;
}

TextOffset segment_add_text(Segment *segment, const char *clean_text)
{
    return *clean_text ? buffer_pool_text(&segment->text, clean_text) : 0;
}

void segment_add_tick(Segment *segment, int64_t time_ns, int64_t weight_ns)
{
    const Tick *last = segment->ticks.count ? vec_last(&segment->ticks) : NULL;
    int64_t earlier_ns = last ? last->earlier_ns + last->weight_ns : 0;
    vec_push(&segment->ticks, (Tick){time_ns, weight_ns, earlier_ns});
}

#define ARRAYS(X)                                                                                  \
    X(ticks) X(threads) X(runs) X(tasks) X(events) X(gauges) X(censuses) X(inventories) X(text)

void segment_finish(Segment *segment)
{
#define X(array) vec_trim(&segment->array);
    ARRAYS(X)
#undef X
}

static void shift_time(int64_t *time_ns, int64_t shift_ns)
{
    *time_ns = MAX(*time_ns + shift_ns, 0);
}

static void shift_census(Census *census, int64_t shift_ns)
{
    shift_time(&census->tick.time_ns, shift_ns);
    for (size_t at = 0; at < census->tasks.count; at++)
        census->tasks.items[at].first_seen_ns += shift_ns;
}

void segment_shift(Segment *segment, int64_t shift_ns)
{
    shift_time(&segment->start_ns, shift_ns);
    shift_time(&segment->end_ns, shift_ns);
    for (size_t at = 0; at < segment->ticks.count; at++)
        shift_time(&segment->ticks.items[at].time_ns, shift_ns);
    for (size_t at = 0; at < segment->events.count; at++)
        segment->events.items[at].start_ns += shift_ns;
    for (size_t at = 0; at < segment->gauges.count; at++)
        shift_time(&segment->gauges.items[at].time_ns, shift_ns);
    for (size_t at = 0; at < segment->inventories.count; at++)
        shift_time(&segment->inventories.items[at]->time_ns, shift_ns);
    for (size_t at = 0; at < segment->censuses.count; at++)
        shift_census(segment->censuses.items[at], shift_ns);
    if (segment->earlier_census)
        shift_census(segment->earlier_census, shift_ns);
}

Segment *segment_copy(const Segment *segment)
{
    Segment *copy = alloc_zeroed(1, sizeof *copy);
    size_t skipped = offsetof(Segment, start_ns); /* other threads change the count */
    memcpy((char *)copy + skipped, (const char *)segment + skipped, sizeof *copy - skipped);
    atomic_init(&copy->references, 1);
#define X(array) vec_copy(&copy->array, &segment->array);
    ARRAYS(X)
#undef X
    for (size_t at = 0; at < copy->censuses.count; at++)
        census_retain(copy->censuses.items[at]);
    census_retain(copy->earlier_census);
    for (size_t at = 0; at < copy->inventories.count; at++)
        inventory_retain(copy->inventories.items[at]);
    symbols_retain(copy->symbols);
    return copy;
}

Segment *segment_retain(Segment *segment)
{
    segment->references++;
    return segment;
}

void segment_release(Segment *segment)
{
    if (!segment || --segment->references)
        return;
    for (size_t at = 0; at < segment->censuses.count; at++)
        census_release(segment->censuses.items[at]);
    census_release(segment->earlier_census);
    for (size_t at = 0; at < segment->inventories.count; at++)
        inventory_release(segment->inventories.items[at]);
    symbols_free(segment->symbols);
#define X(array) vec_done(&segment->array);
    ARRAYS(X)
#undef X
    free(segment);
}

size_t segment_size_bytes(const Segment *segment)
{
    size_t size_bytes = sizeof *segment;
#define X(array) size_bytes += vec_size_bytes(&segment->array);
    ARRAYS(X)
#undef X
    for (size_t at = 0; at < segment->censuses.count; at++)
        size_bytes += census_size_bytes(segment->censuses.items[at]);
    for (size_t at = 0; at < segment->inventories.count; at++)
        size_bytes += inventory_size_bytes(segment->inventories.items[at]);
    return size_bytes;
}

uint32_t ticks_until(const Tick *ticks, size_t count, int64_t time_ns)
{
    return (uint32_t)BISECT(at, count, ticks[at].time_ns <= time_ns);
}

const GaugeReading *segment_gauge(const Segment *segment, GaugeKind gauge)
{
    for (size_t at = segment->gauges.count; at--;)
        if (segment->gauges.items[at].gauge == gauge)
            return &segment->gauges.items[at];
    return NULL;
}

Census *segment_latest_census(const Segment *segment)
{
    return segment->censuses.count ? *vec_last(&segment->censuses) : segment->earlier_census;
}
