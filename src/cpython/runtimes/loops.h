/* Where asyncio lives in the target, and which thread runs which event loop. */
#pragma once

#include "cpython/runtimes/task_runtime.h"

/* A zeroed one is ready. */
typedef struct {
    MAP(Address, uint32_t) tids; /* by loop */
} Loops;

/* Once asyncio has been imported. Brings the reader's hints up to date. */
void loops_update(Loops *loops, TaskReader *reader);
void loops_done(Loops *loops);

/* The thread that runs the loop; 0 when none does. */
uint32_t loops_tid(Loops *loops, TaskReader *reader, Address loop);
