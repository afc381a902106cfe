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
    episodes_done(&snapshot->episodes);
    lifetime_release(snapshot->lifetime);
    snapshot->lifetime = NULL;
    symbols_free(snapshot->symbols);
    snapshot->symbols = NULL;
}

const Inventory *snapshot_inventory(const Snapshot *snapshot, const ProcessInfo *process,
                                    InventoryKind kind)
{
    for (size_t index = snapshot->segments.count; index--;) {
        const Segment *segment = snapshot->segments.items[index];
        for (size_t at = segment->inventories.count; at--;)
            if (segment->inventories.items[at]->kind == kind &&
                process_is_same(&segment->process, process))
                return segment->inventories.items[at];
    }
    return NULL;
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
    symbols_free(source->symbols);
    free(self);
}

Source *snapshot_source(const Snapshot *snapshot)
{
    SnapshotSource *self = alloc_zeroed(1, sizeof *self);
    self->source.run = snapshot->run;
    self->source.symbols = symbols_retain(snapshot->symbols);
    self->source.next = next_segment;
    self->source.rewind = rewind_segments;
    self->source.free = free_segments;
    vec_copy(&self->segments, &snapshot->segments);
    for (size_t at = 0; at < self->segments.count; at++)
        segment_retain(self->segments.items[at]);
    return &self->source;
}
