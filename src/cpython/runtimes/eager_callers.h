/* The tasks beneath an eager task's first step, at a tick.
 *
 * Their coroutines are on the thread's stack, but a coroutine does not point to its task. So tasks
 * are gathered from where such a one may be, and each counts if its coroutine is on the stack. */
#pragma once

#include "cpython/runtimes/task_runtime.h"

enum { RECENT_OWNERS = 64 };

/* A zeroed one is ready. */
typedef struct {
    Addresses candidates;
    Addresses owners; /* by the position of a frame: the task whose own coroutine it is, or 0 */
    struct {
        Address coroutine, task;
    } searched[RECENT_OWNERS]; /* what the search of all known tasks gave */
} EagerCallers;

/* Whether there are coroutines between the loop and the running task. It reads nothing. */
bool eager_callers_may_exist(const ThreadFrames *thread, const Running *running);

/* Fills `running->callers`. `eager_tasks` is asyncio's set of that name. */
void eager_callers_read(EagerCallers *eager, const ThreadFrames *thread, Address eager_tasks,
                        Running *running);
void eager_callers_done(EagerCallers *eager);
