/* The channel from the threads that read one process to the aggregator.
 *
 * The sampler writes one ring record a tick and never waits. The surveyor, which reads thread
 * names and takes censuses, uses a locked mailbox. */
#pragma once

#include <pthread.h>

#include "base/ring.h"
#include "model/census.h"
#include "model/counters.h"

enum { THREAD_LIMIT = 16384, TASK_NAME_BYTES = 256 };

typedef enum { FEED_TICK, FEED_CAPTURE } FeedRecordKind;

/* A ring record: this, then `change_count` ThreadChanges. A thread that is not mentioned is
 * sampled again as it was. After a dropped record, the next one makes up for its changes. */
typedef struct {
    FeedRecordKind kind;
    uint32_t change_count;
    int64_t time_ns, weight_ns;
} TickRecord;

/* Followed by `task_name_bytes` bytes: a terminated name, padded to a multiple of 8. */
typedef struct {
    uint32_t slot; /* a small number, the thread's own until it ends */
    bool ended;    /* the slot is free: no sample at this tick, and nothing below is set */
    bool is_main;
    States states;
    ThreadId tid;
    uint32_t interpreter;
    StackId stack;
    Flaws flaws; /* to be counted at every sample that repeats this stack */
    TaskId task;
    uint64_t step; /* under STATE_LOOP_BUSY: a different value proves that the loop has turned */
    uint16_t task_depth;
    uint16_t task_name_bytes;
} ThreadChange;

/* A ring record, before the first tick and whenever it changes. */
typedef struct {
    FeedRecordKind kind;
    CaptureInfo capture;
} CaptureRecord;

typedef struct {
    ThreadId tid;
    char *name; /* owned */
} ThreadName;

typedef struct {
    VEC(ThreadName) names;  /* new or changed */
    VEC(Census *) censuses; /* owned references, finished */
} Mail;

typedef struct {
    ProcessInfo process; /* constant */
    Ring ring;
    /* Totals that only the readers know. The aggregator itself counts ticks, samples and flaws. */
    _Atomic uint64_t counters[COUNTER_COUNT];
    atomic_uint surveys; /* completed passes of the surveyor, whether or not they found anything */
    atomic_bool closed; /* the last thing that the readers write: the aggregator may then free it */
    pthread_mutex_t lock;
    Mail mail;
} Feed;

Feed *feed_new(const ProcessInfo *process, size_t ring_bytes);
void feed_free(Feed *feed);

static inline void feed_count(Feed *feed, Counter counter, uint64_t amount)
{
    atomic_fetch_add_explicit(&feed->counters[counter], amount, memory_order_relaxed);
}

void feed_post_name(Feed *feed, ThreadId tid, const char *clean_name);
void feed_post_census(Feed *feed, Census *census); /* takes the caller's reference */

/* All that was posted since the last call. Release it with mail_done(). */
Mail feed_take_mail(Feed *feed);
void mail_done(Mail *mail);
