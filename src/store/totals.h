/* Folds evicted segments into a Lifetime of bounded size. A zeroed one is empty. */
#pragma once

#include "model/lifetime.h"
#include "model/projection.h"
#include "model/segment.h"

typedef struct MAP_KEY {
    ThreadId tid;
    ProcessKey process;
    StackId stack;
    States states;
    bool is_main, is_idle;
} TotalKey;

typedef struct {
    Lifetime *lifetime; /* owned, and copied before a change while it is shared; or NULL */
    SET(TotalKey) keys; /* numbered as its totals */
} Totals;

/* The segment's ids are in `symbols`, as those of the totals are. At most `limit` totals stay. */
void totals_add(Totals *totals, const Segment *segment, Symbols *symbols, size_t limit);

/* Moves to the projection's table. Once that holds `limit_bytes`, the lighter lose their stacks. */
void totals_migrate(Totals *totals, Projection *projection, size_t limit_bytes);
void totals_done(Totals *totals);
