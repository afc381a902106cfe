/* What a thread's event loop is doing at a tick. */
#pragma once

#include "cpython/code.h"
#include "cpython/runtime.h"
#include "model/feed.h"

/* Where asyncio lives in the target. The surveyor finds it; the sampler reads it with no lock. */
typedef struct Asyncio Asyncio;

/* Changes when more is known, so that running_read() may say more of a thread that has not moved.
 * Accepts NULL. */
unsigned asyncio_generation(const Asyncio *asyncio);

typedef struct {
    States states; /* STATE_IN_LOOP and STATE_LOOP_BUSY */
    uint64_t step; /* as in ThreadChange */
    TaskId task;   /* 0 when none runs, or it could not be tied to this stack */
    size_t depth;  /* the index, in `frames`, of the task's own coroutine */
    char name[TASK_NAME_BYTES];
    bool needs_survey; /* the stack shows asyncio at work, so its tasks may be changing */
} Running;

typedef struct RunningReader RunningReader;

RunningReader *running_reader_new(const Runtime *runtime, const Symbols *symbols);
void running_reader_free(RunningReader *reader);

/* `frames` are the thread's visible Python frames, root first, and `asyncio` may be NULL. This
 * runs at every tick while the thread is held: `memory` fetches in one batch whatever was read at
 * recent ticks, so reading the same few small ranges is cheap and anything else is not. A stack
 * with no event loop costs no read. */
void running_read(RunningReader *reader, Memory *memory, const Asyncio *asyncio,
                  Address thread_state, const LiveFrame *frames, size_t frame_count,
                  Running *running);
