/* The aggregation thread: it drains the feeds into segments, finds stalls and GC pauses, keeps the
 * history within its budget, and replaces a symbol table that is full. Any thread may call these.
 */
#pragma once

#include "store/feed.h"
#include "store/history.h"

typedef struct {
    RunInfo run;
    int64_t origin_ns;       /* the run's start on the clock */
    size_t history_bytes;    /* for segments, and for symbols beyond their first few megabytes */
    int64_t stall_ns;        /* a loop held for longer is an event */
    HeapDemand *heap_demand; /* borrowed, for the feeds */
    StackNamer namer;        /* for native frames; it is called as a sink is, but may read files */
} AggregatorOptions;

/* Is told of each segment. Either handler may be NULL. They are called in order and one at a time,
 * on the aggregation thread or within one of the calls below, and must not wait for a disk or call
 * the aggregator. Segments differ in their tables, so keep no id from one to the next. */
typedef struct {
    SegmentHandler *on_sealed, *on_evicted;
    void *context;
} SegmentSink;

typedef struct Aggregator Aggregator;

Aggregator *aggregator_start(const AggregatorOptions *options, Error *error);
void aggregator_add_sink(Aggregator *aggregator, SegmentSink sink);
Epochs *aggregator_epochs(Aggregator *aggregator);            /* for feed_new() */
void aggregator_add_feed(Aggregator *aggregator, Feed *feed); /* frees it once it is closed */
void aggregator_add_segment(Aggregator *aggregator, Segment *segment); /* for a replay; takes it */
void aggregator_count(Aggregator *aggregator, Counter counter);        /* what belongs to no feed */

/* Seals what is left and ends the thread. Every feed must be closed. Snapshots still work. */
void aggregator_finish(Aggregator *aggregator);
void aggregator_free(Aggregator *aggregator);

/* The history, with all that the feeds held at the call. Release it with snapshot_done(). */
Snapshot aggregator_snapshot(Aggregator *aggregator);
