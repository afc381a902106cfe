/* Where segments come from: a snapshot of the history, a recording, or one after the other. */
#pragma once

#include "base/error.h"
#include "model/episodes.h"
#include "model/lifetime.h"
#include "model/segment.h"

typedef struct Source Source;
struct Source {
    RunInfo run;
    Symbols
        *symbols; /* borrowed, for lens_new(). Each segment names its own table, which may differ */
    /* The next segment, which the caller releases; NULL at the end. Each process's come in time
     * order, and all of them roughly so. */
    Segment *(*next)(Source *source);
    void (*rewind)(Source *source); /* for another pass */
    void (*free)(Source *source);
    atomic_uint progress_permille; /* of this pass; any thread may read it */
    Error damage;                  /* what could not be read, in words; "" when all was whole */
};

/* The history at one moment. It stays valid, and unchanged, while sampling goes on. */
typedef struct {
    RunInfo run;
    Symbols *symbols; /* owned: the one table of all its ids. A later snapshot may have another */
    VEC(Segment *) segments; /* owned references, in a Source's order; open ones come last */
    int64_t start_ns, end_ns;
    Counters counters;  /* since the run began, evicted segments included */
    Lifetime *lifetime; /* owned: the totals of evicted segments; NULL when there are none */
    Episodes episodes;  /* owned: of the whole run */
} Snapshot;

void snapshot_done(Snapshot *snapshot);

/* Where the whole run starts, evicted segments included. A recording of a window starts late. */
static inline int64_t snapshot_run_start_ns(const Snapshot *snapshot)
{
    return snapshot->lifetime ? MIN(snapshot->lifetime->start_ns, snapshot->start_ns)
                              : snapshot->start_ns;
}

/* A process's newest inventory of a kind, or NULL. */
const Inventory *snapshot_inventory(const Snapshot *snapshot, const ProcessInfo *process,
                                    InventoryKind kind);

/* A source with its own references to the snapshot's segments. */
Source *snapshot_source(const Snapshot *snapshot);
