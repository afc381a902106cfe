/* Who waits for a task. */
#pragma once

#include "cpython/futures.h"

typedef struct {
    MAP(Address, uint8_t) callbacks; /* what each code object does, as a callback */
    Addresses futures;               /* that stand for the task, as gather's does */
    Addresses members;
    Buffer name;
    MAP(Address, Address) group_states; /* anyio's, by task; read when one is first needed */
    /* Siblings lie together, so the last waiter that was read is kept with its witnesses. */
    TaskLink last;
    Address last_future;
    Witnesses last_witnesses;
} Waiters;

/* Appends to the reader's links, perhaps with repeats. */
void waiters_find(Waiters *waiters, TaskReader *reader, const Future *task);

/* Call it before each census, and before reading a task again. */
void waiters_forget(Waiters *waiters);
void waiters_done(Waiters *waiters);
