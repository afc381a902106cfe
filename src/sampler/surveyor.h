/* The slow reader of one process: thread names, and the census of tasks. It has a thread of its
 * own, stays off the target's CPU, and keeps within a CPU budget, so it never delays a tick. */
#pragma once

#include "cpython/running.h"
#include "model/feed.h"

typedef struct Surveyor Surveyor;

/* Borrows its arguments until surveyor_stop(). `origin_ns` is the run's start on the clock. */
Surveyor *surveyor_start(const Process *process, const Runtime *runtime, Symbols *symbols,
                         Feed *feed, int64_t origin_ns, Error *error);
void surveyor_stop(Surveyor *surveyor); /* and frees it; accepts NULL */

/* For the sampler. None of these takes a lock. */
const Asyncio *surveyor_asyncio(const Surveyor *surveyor); /* NULL until found; holds until stop */
void surveyor_notice_thread(Surveyor *surveyor);           /* a new one needs its name */
void surveyor_notice_asyncio(Surveyor *surveyor);          /* after Running.needs_survey */
void surveyor_avoid_cpu(Surveyor *surveyor, int cpu);      /* where the target runs; -1: unknown */
