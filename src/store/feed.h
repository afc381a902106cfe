/* The channel from the threads that read one process to the aggregator.
 *
 * The sampler writes one ring record a tick and never waits. The surveyor, which reads thread
 * names and takes censuses, uses a locked mailbox. */
#pragma once

#include <pthread.h>

#include "base/ring.h"
#include "model/census.h"
#include "model/counters.h"
#include "model/gauges.h"
#include "model/inventory.h"
#include "model/process_exit.h"
#include "store/epochs.h"
#include "store/heap_demand.h"

typedef enum { FEED_TICK, FEED_CAPTURE, FEED_SYMBOLS } FeedRecordKind;

/* A ring record: this, then `change_count` ThreadChanges. A thread that is not mentioned is
 * sampled again as it was. After a dropped record, the next one makes up for its changes. */
typedef struct {
    FeedRecordKind kind;
    uint32_t change_count;
    int64_t time_ns, weight_ns;
} TickRecord;

/* What a sleeper's stack and system call alone say of its wait. It stands until there is more. */
typedef struct {
    const char *call; /* a literal */
    uint16_t kind, flags;
} WaitOutline;

/* Followed by `task_name_bytes` bytes: a terminated name, padded to a multiple of 8. Then come
 * `caller_count` TaskCallers. */
typedef struct {
    uint32_t slot; /* a small number, the thread's own until it ends */
    bool ended;    /* the slot is free: no sample at this tick, and nothing below is set */
    bool is_main;
    bool has_unnamed_frames; /* its stack must pass through the run's StackNamer */
    States states;
    ThreadId tid;
    uint32_t interpreter;
    StackId stack;
    Flaws flaws; /* to be counted at every sample that repeats this stack */
    TaskId task;
    uint64_t step;  /* under STATE_LOOP_BUSY: a different value proves that the loop has turned */
    uint64_t sleep; /* the serial of its sleep, which a WaitAnswer explains; 0 while it is awake */
    WaitOutline outline; /* of that sleep */
    uint16_t task_depth;
    uint16_t task_name_bytes;
    uint8_t task_runtime; /* a TaskRuntime */
    uint8_t caller_count;
} ThreadChange;

/* Whether both are the same sample of one thread. `step` and the task's name are not compared. */
static inline bool change_is_same_sample(const ThreadChange *left, const ThreadChange *right)
{
    return left->stack == right->stack && left->states == right->states &&
           left->flaws == right->flaws && left->task == right->task &&
           left->task_depth == right->task_depth && left->caller_count == right->caller_count &&
           left->tid == right->tid && left->is_main == right->is_main &&
           left->sleep == right->sleep;
}

/* Rewrites a stack within its table, and a count of its frames from the root to match. */
typedef struct {
    StackId (*name)(void *context, Symbols *symbols, StackId stack, uint16_t *depth);
    void *context;
} StackNamer;

/* A ring record, before the first tick and whenever it changes. */
typedef struct {
    FeedRecordKind kind;
    CaptureInfo capture;
} CaptureRecord;

/* A ring record: the ids of the ticks that follow are in this table. */
typedef struct {
    FeedRecordKind kind;
    Symbols *symbols; /* an owned reference */
} SymbolsRecord;

typedef struct {
    Census *census;   /* an owned reference, finished */
    Symbols *symbols; /* likewise: the table of its ids */
} PostedCensus;

/* What a sleep was for, at its ticks after `from_ns` and until its next answer. */
typedef struct {
    uint64_t serial;
    int64_t from_ns;
    int64_t since_ns, proved_ns; /* the thread did not run from the one to the other */
    WaitId wait;
} WaitAnswer;

typedef VEC(WaitAnswer) WaitAnswers;

typedef struct {
    WaitAnswers answers;
    Symbols *symbols; /* an owned reference: the table of their ids */
} PostedWaits;

typedef struct {
    ThreadId tid;
    char *name; /* owned */
} ThreadName;

typedef struct {
    VEC(ThreadName) names; /* new or changed */
    VEC(PostedCensus) censuses;
    VEC(PostedWaits) waits;
    VEC(GaugeReading) gauges;
    VEC(Inventory *) inventories; /* owned references */
} Mail;

typedef struct {
    ProcessInfo process;               /* constant */
    Epochs *epochs;                    /* borrowed */
    _Atomic(HeapDemand *) heap_demand; /* set by aggregator_add_feed() */
    Ring ring;
    /* Totals that only the readers know. The aggregator itself counts ticks, samples and flaws. */
    _Atomic uint64_t counters[COUNTER_COUNT];
    atomic_uint surveys; /* completed passes of the surveyor, whether or not they found anything */
    atomic_bool has_first_waits; /* the first sleeps are answered, or a tick found none */
    ProcessExit exit;            /* set before `closed` */
    atomic_bool closed; /* the last thing that the readers write: the aggregator may then free it */
    pthread_mutex_t lock;
    Mail mail;
} Feed;

Feed *feed_new(const ProcessInfo *process, Epochs *epochs, size_t ring_bytes);
void feed_free(Feed *feed);

static inline void feed_count(Feed *feed, Counter counter, uint64_t amount)
{
    atomic_fetch_add_explicit(&feed->counters[counter], amount, memory_order_relaxed);
}

/* Swaps the caller's reference, which may be NULL, for the current table if that is another. After
 * true, drop every id that was kept. Being late is harmless, but for the old table's memory. */
bool feed_renew_symbols(Feed *feed, Symbols **symbols);

/* The same for the sampler, before a tick: it also tells the ring. After true, send each thread. */
bool feed_renew_ring_symbols(Feed *feed, Symbols **symbols);

void feed_post_name(Feed *feed, ThreadId tid, const char *clean_name);
void feed_post_census(Feed *feed, Census *census, Symbols *symbols); /* takes the census */
void feed_post_waits(Feed *feed, const WaitAnswers *answers, Symbols *symbols);
void feed_post_gauge(Feed *feed, GaugeKind gauge, int64_t time_ns, int64_t value);
void feed_post_inventory(Feed *feed, Inventory *inventory); /* takes it */

HeapWish feed_heap_wish(const Feed *feed); /* of this process, once it has a `heap_demand` */

/* All that was posted since the last call. Release it with mail_done(). */
Mail feed_take_mail(Feed *feed);
void mail_done(Mail *mail);
