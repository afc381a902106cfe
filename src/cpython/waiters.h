/* Who waits for a task. */
#pragma once

#include "cpython/futures.h"

/* By the time that the census reaches its address, another task may be there: hence the id. */
typedef struct {
    Address address;
    TaskId id;
} Waiter;

typedef struct {
    VEC(Waiter) found;
    Map completers;    /* a code object to whether it is one of asyncio's callbacks */
    Addresses futures; /* that stand for the task, as gather's does */
    Addresses members;
    Buffer name;
    /* Siblings lie together, so the last waiter that was read is kept with its witnesses. */
    Waiter last;
    Address last_future;
    Witnesses last_witnesses;
} Waiters;

/* Appends to `found`, perhaps with repeats. */
void waiters_find(Waiters *waiters, Objects *objects, const Future *task, Witnesses *witnesses);

/* Call it before each census, and before reading a task again. */
void waiters_forget(Waiters *waiters);
void waiters_done(Waiters *waiters);
