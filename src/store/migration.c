#include "store/migration.h"

enum { MOST_PROCESSES = 1024 };

static void forget_segments(Migration *migration)
{
    for (size_t at = 0; at < migration->latest.count; at++) {
        segment_release(migration->latest.items[at].value.from);
        segment_release(migration->latest.items[at].value.to);
    }
    map_done(&migration->latest);
}

/* Replaces the reference. */
static void move_census(Migration *migration, const MigratedSegment *neighbour, Census **census)
{
    Census *old = *census;
    if (!old)
        return;
    if (neighbour->from && old == neighbour->from->earlier_census)
        *census = census_retain(neighbour->to->earlier_census);
    else if (neighbour->from && old == segment_latest_census(neighbour->from))
        *census = census_retain(segment_latest_census(neighbour->to));
    else
        *census = projection_census(&migration->projection, old);
    census_release(old);
}

static void move_ids(Projection *projection, Segment *segment)
{
    for (size_t at = 0; at < segment->runs.count; at++) {
        Run *run = &segment->runs.items[at];
        run->stack = projection_stack(projection, run->stack);
        run->wait = projection_wait(projection, run->wait);
    }
    for (size_t at = 0; at < segment->events.count; at++)
        segment->events.items[at].stack =
            projection_stack(projection, segment->events.items[at].stack);
}

Segment *migration_copy(Migration *migration, Segment *segment, Symbols *to)
{
    if (to != migration->projection.to || migration->latest.count >= MOST_PROCESSES)
        forget_segments(migration);
    projection_aim(&migration->projection, segment->symbols, to);
    MigratedSegment *neighbour = map_slot(&migration->latest, segment_process(segment));
    Segment *copy = segment_copy(segment);
    symbols_free(copy->symbols);
    copy->symbols = symbols_retain(to);
    move_ids(&migration->projection, copy);
    move_census(migration, neighbour, &copy->earlier_census);
    for (size_t at = 0; at < copy->censuses.count; at++)
        move_census(migration, neighbour, &copy->censuses.items[at]);

    segment_release(neighbour->from);
    segment_release(neighbour->to);
    *neighbour = segment_latest_census(segment)
                     ? (MigratedSegment){segment_retain(segment), segment_retain(copy)}
                     : (MigratedSegment){0};
    return copy;
}

void migration_done(Migration *migration)
{
    forget_segments(migration);
    projection_done(&migration->projection);
}
