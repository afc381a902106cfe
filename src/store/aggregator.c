#include "store/aggregator.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/worker.h"
#include "store/builder.h"

#define SHORTEST_SLEEP_NS NS_PER_MS
#define LONGEST_SLEEP_NS (250 * NS_PER_MS)
#define RING_SHARE_AIMED_AT 0.125 /* leaves room for a burst, and for waking late */

typedef struct {
    Feed *feed;
    Builder *builder;
    Counters counted; /* of the feed's own */
    int64_t added_ns;
} Input;

struct Aggregator {
    AggregatorOptions options;
    Worker worker;
    Epochs epochs;

    pthread_mutex_t lock; /* for all below. Whoever holds it is the rings' one consumer */
    VEC(Input) inputs;
    VEC(SegmentSink) sinks;
    History history;
    size_t full_bytes;  /* the size at which the table is replaced */
    Counters unowned;   /* these and the CPU time go to whichever segment is sealed next */
    int64_t charged_ns; /* the CPU time that segments hold already */
    bool has_charged;   /* in this drain. Reading that time takes a look at each of our threads */
    int64_t drained_ns, sleep_ns;
    Buffer record;
    Projection incoming; /* from a table that a feed has yet to give up */
    Migration replayed;
};

static int64_t run_time_ns(const Aggregator *aggregator)
{
    return clock_now_ns() - aggregator->options.origin_ns;
}

static int64_t own_cpu_ns(void)
{
    return clock_process_cpu_ns() / NS_PER_US * NS_PER_US;
}

static void keep(Aggregator *aggregator, Segment *segment)
{
    for (size_t at = 0; at < aggregator->sinks.count; at++) {
        const SegmentSink *sink = &aggregator->sinks.items[at];
        if (sink->on_sealed)
            sink->on_sealed(sink->context, segment);
    }
    history_add(&aggregator->history, segment);
}

static void tell_of_eviction(void *context, const Segment *segment)
{
    const Aggregator *aggregator = context;
    for (size_t at = 0; at < aggregator->sinks.count; at++) {
        const SegmentSink *sink = &aggregator->sinks.items[at];
        if (sink->on_evicted)
            sink->on_evicted(sink->context, segment);
    }
}

static void seal(Aggregator *aggregator, Input *input, bool is_last)
{
    Segment *segment = builder_seal(input->builder, is_last);
    if (segment->end_ns == 0 && segment->ticks.count == 0) /* it ended before its first tick */
        segment->start_ns = segment->end_ns = input->added_ns;
    segment->exit = is_last ? input->feed->exit : (ProcessExit){0};
    segment->own_cpu_ns = aggregator->has_charged ? 0 : own_cpu_ns() - aggregator->charged_ns;
    aggregator->has_charged = true;
    aggregator->charged_ns += segment->own_cpu_ns;
    counters_add(&segment->counters, &aggregator->unowned);
    aggregator->unowned = (Counters){0};
    keep(aggregator, segment);
}

/* Copying all that is in use keeps one table to a snapshot, so no reader need know of epochs. */
static void replace_full_symbols(Aggregator *aggregator)
{
    if (symbols_size_bytes(aggregator->history.symbols) < aggregator->full_bytes)
        return;
    size_t full_bytes = history_symbol_bytes(aggregator->options.history_bytes);
    Symbols *next = symbols_new_roomy(full_bytes);
    Migration migration = {0};
    for (size_t at = 0; at < aggregator->inputs.count; at++) {
        Input *input = &aggregator->inputs.items[at];
        if (builder_has_ticks(input->builder))
            seal(aggregator, input, false);
        builder_migrate(input->builder, &migration, next);
    }
    history_migrate(&aggregator->history, &migration, next);
    migration_done(&migration);
    /* What cannot be evicted may be more than the budget, and must not fill each table at once. */
    aggregator->full_bytes = MAX(full_bytes, symbols_size_bytes(next) / 2 * 3);
    epochs_begin(&aggregator->epochs, next);
    symbols_free(next);
    alloc_return_free_pages();
}

static void read_mail_and_counters(Input *input)
{
    Mail mail = feed_take_mail(input->feed);
    builder_add_mail(input->builder, &mail);
    mail_done(&mail);
    for (int counter = 0; counter < COUNTER_COUNT; counter++) {
        uint64_t total =
            atomic_load_explicit(&input->feed->counters[counter], memory_order_relaxed);
        builder_count(input->builder, (Counter)counter, total - input->counted.of[counter]);
        input->counted.of[counter] = total;
    }
}

/* Returns the share of the ring that was read. One ringful at most, so that it always ends. */
static double read_ring(Aggregator *aggregator, Input *input)
{
    Ring *ring = &input->feed->ring;
    Buffer *record = &aggregator->record;
    size_t read_bytes = 0;
    while (read_bytes < ring->size_bytes && ring_read(ring, record)) {
        read_bytes += record->count;
        const void *bytes = record->items;
        FeedRecordKind kind = *(const FeedRecordKind *)bytes;
        if (kind == FEED_CAPTURE) {
            const CaptureInfo *capture = &((const CaptureRecord *)bytes)->capture;
            if (builder_has_ticks(input->builder) &&
                builder_interval_ns(input->builder) != capture->interval_ns)
                seal(aggregator, input, false); /* a segment has one rate */
            builder_set_capture(input->builder, capture);
        } else if (kind == FEED_SYMBOLS) {
            builder_set_tick_symbols(input->builder, ((const SymbolsRecord *)bytes)->symbols);
        } else {
            if (builder_is_due(input->builder, ((const TickRecord *)bytes)->time_ns))
                seal(aggregator, input, false);
            builder_add_tick(input->builder, record);
        }
    }
    return (double)read_bytes / (double)ring->size_bytes;
}

static void close_input(Aggregator *aggregator, Input *input)
{
    read_mail_and_counters(input);
    seal(aggregator, input, true);
    builder_free(input->builder);
    feed_free(input->feed);
}

/* Sleeps as long as the fullest ring allows, but at most twice as long as the last time. */
static void adapt_sleep(Aggregator *aggregator, int64_t now_ns, double fullest)
{
    double sleep_ns = (double)MIN(2 * aggregator->sleep_ns, LONGEST_SLEEP_NS);
    double allowed_ns = (double)(now_ns - aggregator->drained_ns) * RING_SHARE_AIMED_AT;
    if (fullest * sleep_ns > allowed_ns)
        sleep_ns = allowed_ns / fullest;
    aggregator->sleep_ns = MAX((int64_t)sleep_ns, SHORTEST_SLEEP_NS);
    aggregator->drained_ns = now_ns;
}

static void drain(Aggregator *aggregator)
{
    int64_t now_ns = run_time_ns(aggregator);
    double fullest = 0;
    size_t kept = 0;
    aggregator->has_charged = false;
    for (size_t at = 0; at < aggregator->inputs.count; at++) {
        Input *input = &aggregator->inputs.items[at];
        bool closed = input->feed->closed; /* read first: nothing is written after it */
        read_mail_and_counters(input);
        double share = read_ring(aggregator, input);
        fullest = MAX(fullest, share);
        if (closed) {
            close_input(aggregator, input);
            continue;
        }
        if (builder_is_due(input->builder, now_ns))
            seal(aggregator, input, false);
        aggregator->inputs.items[kept++] = *input;
    }
    aggregator->inputs.count = kept;
    projection_done(&aggregator->incoming);
    replace_full_symbols(aggregator);
    adapt_sleep(aggregator, now_ns, fullest);
}

static void *aggregate(void *argument)
{
    Aggregator *aggregator = argument;
    int64_t wake_ns;
    do {
        pthread_mutex_lock(&aggregator->lock);
        drain(aggregator);
        /* Segments end on whole seconds. Waking then gets each into a recording at once. */
        int64_t second_ns = (aggregator->drained_ns / NS_PER_S + 1) * NS_PER_S;
        wake_ns = MIN(aggregator->drained_ns + aggregator->sleep_ns, second_ns);
        pthread_mutex_unlock(&aggregator->lock);
    } while (worker_sleep_until(&aggregator->worker, aggregator->options.origin_ns + wake_ns));
    return NULL;
}

Aggregator *aggregator_start(const AggregatorOptions *options, Error *error)
{
    Aggregator *aggregator = alloc_zeroed(1, sizeof *aggregator);
    aggregator->options = *options;
    aggregator->full_bytes = history_symbol_bytes(options->history_bytes);
    Symbols *symbols = symbols_new_roomy(aggregator->full_bytes);
    epochs_init(&aggregator->epochs, symbols);
    symbols_free(symbols);
    aggregator->history = (History){.symbols = aggregator->epochs.current,
                                    .budget_bytes = options->history_bytes,
                                    .on_evicted = tell_of_eviction,
                                    .context = aggregator};
    aggregator->charged_ns = own_cpu_ns();
    aggregator->drained_ns = run_time_ns(aggregator);
    aggregator->sleep_ns = LONGEST_SLEEP_NS;
    pthread_mutex_init(&aggregator->lock, NULL);
    if (worker_start(&aggregator->worker, "aggregator", aggregate, aggregator, error))
        return aggregator;
    aggregator_free(aggregator);
    return NULL;
}

void aggregator_add_sink(Aggregator *aggregator, SegmentSink sink)
{
    pthread_mutex_lock(&aggregator->lock);
    vec_push(&aggregator->sinks, sink);
    pthread_mutex_unlock(&aggregator->lock);
}

Epochs *aggregator_epochs(Aggregator *aggregator)
{
    return &aggregator->epochs;
}

void aggregator_add_feed(Aggregator *aggregator, Feed *feed)
{
    feed->heap_demand = aggregator->options.heap_demand;
    pthread_mutex_lock(&aggregator->lock);
    Builder *builder = builder_new(&feed->process, aggregator->history.symbols,
                                   aggregator->options.stall_ns, &aggregator->incoming);
    int64_t now_ns = run_time_ns(aggregator) / NS_PER_US * NS_PER_US;
    builder_set_namer(builder, aggregator->options.namer);
    vec_push(&aggregator->inputs, (Input){.feed = feed, .builder = builder, .added_ns = now_ns});
    /* Nothing is known yet of how fast this ring fills. */
    aggregator->sleep_ns = MIN(aggregator->sleep_ns, 8 * aggregator->options.run.interval_ns);
    pthread_mutex_unlock(&aggregator->lock);
    worker_wake(&aggregator->worker);
}

void aggregator_add_segment(Aggregator *aggregator, Segment *segment)
{
    pthread_mutex_lock(&aggregator->lock);
    keep(aggregator, migration_copy(&aggregator->replayed, segment, aggregator->history.symbols));
    segment_release(segment);
    replace_full_symbols(aggregator);
    pthread_mutex_unlock(&aggregator->lock);
}

void aggregator_count(Aggregator *aggregator, Counter counter)
{
    pthread_mutex_lock(&aggregator->lock);
    aggregator->unowned.of[counter]++;
    pthread_mutex_unlock(&aggregator->lock);
}

void aggregator_finish(Aggregator *aggregator)
{
    worker_stop(&aggregator->worker);
    pthread_mutex_lock(&aggregator->lock);
    drain(aggregator);
    migration_done(&aggregator->replayed);
    pthread_mutex_unlock(&aggregator->lock);
}

void aggregator_free(Aggregator *aggregator)
{
    if (!aggregator)
        return;
    worker_stop(&aggregator->worker);
    for (size_t at = 0; at < aggregator->inputs.count; at++) {
        builder_free(aggregator->inputs.items[at].builder);
        feed_free(aggregator->inputs.items[at].feed);
    }
    vec_done(&aggregator->inputs);
    vec_done(&aggregator->record);
    vec_done(&aggregator->sinks);
    migration_done(&aggregator->replayed);
    history_done(&aggregator->history);
    epochs_done(&aggregator->epochs);
    pthread_mutex_destroy(&aggregator->lock);
    free(aggregator);
}

Snapshot aggregator_snapshot(Aggregator *aggregator)
{
    Snapshot snapshot = {.run = aggregator->options.run};
    pthread_mutex_lock(&aggregator->lock);
    drain(aggregator);
    history_snapshot(&aggregator->history, &snapshot);
    counters_add(&snapshot.counters, &aggregator->unowned);
    int64_t uncharged_ns = own_cpu_ns() - aggregator->charged_ns;
    for (size_t at = 0; at < aggregator->inputs.count; at++) {
        Segment *open = builder_peek(aggregator->inputs.items[at].builder);
        if (!open)
            continue;
        open->own_cpu_ns = uncharged_ns;
        uncharged_ns = 0;
        snapshot_add(&snapshot, open);
    }
    pthread_mutex_unlock(&aggregator->lock);
    return snapshot;
}
