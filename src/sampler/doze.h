/* Waking costs more than reading an idle process, so among many the idle ones doze: one thread
 * takes all their ticks at one wake. */
#pragma once

#include "base/worker.h"
#include "sampler/ticker.h"

/* One bit for each of the last ticks at which Python was running, the newest lowest. */
typedef uint64_t BusyTicks;
#define ALWAYS_BUSY UINT64_MAX

static inline BusyTicks busy_ticks_add(BusyTicks ticks, bool was_busy)
{
    return ticks << 1 | was_busy;
}

bool doze_may_begin(BusyTicks ticks, unsigned process_count, Capture asked);
bool doze_must_end(BusyTicks ticks, Capture asked);

typedef struct Dozer Dozer;

typedef struct {
    int64_t time_ns, interval_ns;
    uint64_t missed;
} DozeRound;

typedef struct {
    SamplerSettings *settings; /* borrowed */
    pthread_mutex_t lock;      /* held through each round of ticks */
    VEC(Dozer *) dozers;
    /* The last few. A parked process has its ticks written together, while it is in the cache. */
    VEC(DozeRound) rounds;
    Worker worker;
} DozePool;

void doze_pool_init(DozePool *pool, SamplerSettings *settings);
void doze_pool_done(DozePool *pool);

/* Lends the ticker to the pool's thread. It returns, on the thread of `caller`, when the process is
 * busy again or sampling is to end. */
void doze(DozePool *pool, Ticker *ticker, BusyTicks ticks, Worker *caller);
