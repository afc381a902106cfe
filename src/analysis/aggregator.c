#include "analysis/aggregator.h"

#include <string.h>

#include "analysis/builder.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/worker.h"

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

    pthread_mutex_t lock; /* for all below. Whoever holds it is the rings' one consumer */
    VEC(Input) inputs;
    History history;
    Counters unowned;   /* these and the CPU time go to whichever segment is sealed next */
    int64_t charged_ns; /* the CPU time that segments hold already */
    int64_t drained_ns, sleep_ns;
    Buffer record;
    StackTree scratch;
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
    if (aggregator->options.on_sealed)
        aggregator->options.on_sealed(aggregator->options.context, segment);
    history_add(&aggregator->history, segment);
}

static void seal(Aggregator *aggregator, Input *input, bool is_last)
{
    Segment *segment = builder_seal(input->builder, is_last);
    if (segment->end_ns == 0 && segment->ticks.count == 0) /* it ended before its first tick */
        segment->start_ns = segment->end_ns = input->added_ns;
    segment->own_cpu_ns = own_cpu_ns() - aggregator->charged_ns;
    aggregator->charged_ns += segment->own_cpu_ns;
    counters_add(&segment->counters, &aggregator->unowned);
    aggregator->unowned = (Counters){0};
    keep(aggregator, segment);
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
        TickRecord tick;
        memcpy(&tick, record->items, sizeof tick);
        if (tick.kind == FEED_CAPTURE) {
            CaptureRecord capture;
            memcpy(&capture, record->items, sizeof capture);
            builder_set_capture(input->builder, &capture.capture);
            continue;
        }
        if (builder_is_due(input->builder, tick.time_ns))
            seal(aggregator, input, false);
        builder_add_tick(input->builder, record);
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

Aggregator *aggregator_start(Symbols *symbols, const AggregatorOptions *options, Error *error)
{
    Aggregator *aggregator = alloc_zeroed(1, sizeof *aggregator);
    aggregator->options = *options;
    aggregator->history = (History){.symbols = symbols,
                                    .budget_bytes = options->history_bytes,
                                    .on_evicted = options->on_evicted,
                                    .context = options->context};
    aggregator->charged_ns = own_cpu_ns();
    aggregator->drained_ns = run_time_ns(aggregator);
    aggregator->sleep_ns = LONGEST_SLEEP_NS;
    pthread_mutex_init(&aggregator->lock, NULL);
    if (worker_start(&aggregator->worker, "aggregator", aggregate, aggregator, error))
        return aggregator;
    aggregator_free(aggregator);
    return NULL;
}

void aggregator_add_feed(Aggregator *aggregator, Feed *feed)
{
    pthread_mutex_lock(&aggregator->lock);
    Builder *builder = builder_new(&feed->process, aggregator->history.symbols,
                                   aggregator->options.stall_ns, &aggregator->scratch);
    int64_t now_ns = run_time_ns(aggregator) / NS_PER_US * NS_PER_US;
    vec_push(&aggregator->inputs, (Input){.feed = feed, .builder = builder, .added_ns = now_ns});
    /* Nothing is known yet of how fast this ring fills. */
    aggregator->sleep_ns = MIN(aggregator->sleep_ns, 8 * aggregator->options.run.interval_ns);
    pthread_mutex_unlock(&aggregator->lock);
    worker_wake(&aggregator->worker);
}

void aggregator_add_segment(Aggregator *aggregator, Segment *segment)
{
    pthread_mutex_lock(&aggregator->lock);
    keep(aggregator, segment);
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
    stack_tree_done(&aggregator->scratch);
    history_done(&aggregator->history);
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
