/* The pools of concurrent.futures, as their workers' frames show them. */
#pragma once

#include "cpython/live_frames.h"

typedef struct {
    Address queue; /* which stands for the pool; 0 for a thread that is no worker */
    Address executor;
} Pool;

Pool pool_of_worker(const FrameReader *reader, const LiveFrames *frames);
uint64_t pool_size(Objects *objects, Pool pool); /* the most workers it may have; 0 if unknown */
void pool_add_name(Buffer *out, Objects *objects, Pool pool);

/* Appends the futures of the jobs that wait in its queue: of a long one, those near its ends. */
void pool_queued_futures(Objects *objects, Pool pool, Addresses *futures);

/* Whether a future of concurrent.futures has yet to finish. */
bool pool_future_is_unfinished(Objects *objects, Address future);

/* The pool's future that an asyncio future stands for, as run_in_executor() returns one; or 0. */
Address pool_future_behind(Objects *objects, Address future);
