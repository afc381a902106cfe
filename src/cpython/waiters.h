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
} Waiters;

/* Appends to `found`, perhaps with repeats. Clear `completers` for each census. */
void waiters_find(Waiters *waiters, Objects *objects, const Future *task, Witnesses *witnesses);
void waiters_done(Waiters *waiters);
