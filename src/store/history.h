/* The sealed segments, under a byte budget, and what is left of those that were evicted. It takes
 * no lock. A zeroed History is empty; set its first members before use. */
#pragma once

#include "model/source.h"
#include "store/migration.h"
#include "store/totals.h"

enum {
    HISTORY_FREE_SYMBOL_BYTES = 4 << 20, /* symbols beyond this count against the budget */
    /* Lifetime totals: one for each kilobyte of the budget, within these. */
    FEWEST_LIFETIME_TOTALS = 1 << 12,
    MOST_LIFETIME_TOTALS = 1 << 16,
};

typedef void SegmentHandler(void *context, const Segment *segment);

typedef struct {
    Symbols *symbols; /* borrowed: the table of every id here */
    size_t budget_bytes;
    SegmentHandler *on_evicted; /* optional */
    void *context;

    VEC(Segment *) segments; /* the owned references are those from `oldest` on */
    size_t oldest;
    size_t size_bytes;
    Counters counters;
    Totals totals;
} History;

/* Takes the reference. The newest segment is kept whatever its size. */
void history_add(History *history, Segment *segment);

/* How large the table of a history with that budget may grow. */
size_t history_symbol_bytes(size_t budget_bytes);

/* Moves to a new table, and leaves most of it free: the older segments are evicted if need be. */
void history_migrate(History *history, Migration *migration, Symbols *to);
void history_done(History *history);

/* Fills all of a zeroed snapshot but its `run`. */
void history_snapshot(const History *history, Snapshot *snapshot);

/* Takes the reference, and widens the snapshot's times and counters to cover the segment. */
void snapshot_add(Snapshot *snapshot, Segment *segment);
