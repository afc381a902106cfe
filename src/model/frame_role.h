/* The functions of the standard library and of task runtimes that mean something to us. */
#pragma once

#include <stdbool.h>

typedef enum {
    ROLE_NONE,
    ROLE_FINALIZER,   /* a __del__ method */
    ROLE_POOL_WORKER, /* as the leaf, it waits for work inside an `except` of its own */
    ROLE_RUNNER,      /* asyncio.run(), which calls a loop that may be written in C */
    ROLE_OVERRIDE,    /* of a method of such a loop, if it comes next */
    ROLE_LOOP,        /* asyncio's loop, */
    ROLE_TURN,        /* one turn of it, */
    ROLE_CALLBACK,    /* and one callback or step of a task */
    ROLE_MAKES_TASK,  /* a coroutine that comes next is an eager task's own */
    ROLE_GROUP_CHILD, /* the coroutine of a task in a group, before anyio 3 */
    ROLE_TRIO_LOOP,   /* trio.run() */
    ROLE_TRIO_TURN,   /* which steps tasks */
    ROLE_HUB,         /* the root of the greenlet that runs gevent's or eventlet's loop */
    ROLE_HUB_POLL,    /* other code of a hub's own */
    ROLE_GREEN_ROOT, /* a library's root of a greenlet, whose first three variables say what it runs
                      */
    ROLE_GREEN_WAIT, /* as the leaf, its frames say all that a greenlet waits for */
    ROLE_GREEN_JOIN, /* it waits for `self`, another greenlet */
    ROLE_GREENLET_SPAWN, /* a coroutine that runs a greenlet and awaits on its behalf */
    ROLE_COUNT
} FrameRole;

/* `name` may be qualified. */
FrameRole frame_role(const char *file, const char *name);

/* Whether what lies beneath such a frame only started an event loop. */
bool frame_role_runs_loop(FrameRole role);
