#include "model/source.h"

typedef struct {
    Source source;
    VEC(Segment *) segments;
    size_t position;
} SnapshotSource;

void snapshot_done(Snapshot *snapshot)
{
    for (size_t at = 0; at < snapshot->segments.count; at++)
        segment_release(snapshot->segments.items[at]);
    vec_done(&snapshot->segments);
    lifetime_release(snapshot->lifetime);
    snapshot->lifetime = NULL;
}

static Segment *next_segment(Source *source)
{
    SnapshotSource *self = (SnapshotSource *)source;
    if (self->position == self->segments.count)
        return NULL;
    source->progress_permille = (unsigned)(1000 * self->position / self->segments.count);
    return segment_retain(self->segments.items[self->position++]);
}

static void rewind_segments(Source *source)
{
    ((SnapshotSource *)source)->position = 0;
}

static void free_segments(Source *source)
{
    SnapshotSource *self = (SnapshotSource *)source;
    for (size_t at = 0; at < self->segments.count; at++)
        segment_release(self->segments.items[at]);
    vec_done(&self->segments);
    free(self);
}

Source *snapshot_source(const Snapshot *snapshot)
{
    SnapshotSource *self = alloc_zeroed(1, sizeof *self);
    self->source.run = snapshot->run;
    self->source.symbols = snapshot->symbols;
    self->source.next = next_segment;
    self->source.rewind = rewind_segments;
    self->source.free = free_segments;
    vec_copy(&self->segments, &snapshot->segments);
    for (size_t at = 0; at < self->segments.count; at++)
        segment_retain(self->segments.items[at]);
    return &self->source;
}
