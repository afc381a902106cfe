/* Who waits for a task, other than by awaiting it directly. */
#pragma once

#include "cpython/futures.h"

typedef struct {
    Address address;
    /* That task is a waiter. Otherwise it is a future that stands for this one, as gather's does,
     * and the waiters are the tasks that await it. */
    bool is_task;
} Lead;

typedef struct {
    VEC(Lead) leads;
    Map completers; /* a code object to whether it is one of asyncio's callbacks */
    Addresses members;
    Buffer name;
} Waiters;

/* Appends to `leads`. Clear `completers` for each census. */
void waiters_find(Waiters *waiters, Objects *objects, const Future *task, Witnesses *witnesses);
void waiters_done(Waiters *waiters);
