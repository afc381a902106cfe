/* What a sleeping thread's or task's stack alone says of its wait: the library call that it is in,
 * and whether that is how a server or a pool waits for work. */
#pragma once

#include "model/symbols.h"

/* How to get from the call's `self` to what it waits for. */
typedef enum {
    SUBJECT_NONE,
    SUBJECT_SELF,
    SUBJECT_THREAD,
    SUBJECT_MODULE_LOCK,
    SUBJECT_FUTURES, /* the local `fs` */
    SUBJECT_PROCESS,
    SUBJECT_STREAM,         /* asyncio's reader or protocol */
    SUBJECT_SOCKET,         /* the local `sock` */
    SUBJECT_WRAPPED_SOCKET, /* gevent's or eventlet's */
    SUBJECT_DESCRIPTOR,     /* the local `fd`: a number or a socket */
} Subject;

typedef struct {
    WaitKind kind;    /* WAIT_UNKNOWN when the leaf is in no call that we know */
    const char *call; /* "" likewise */
    Subject subject;
    uint32_t call_frames;    /* Python frames from the leaf to that call's own, inclusive */
    uint32_t library_frames; /* likewise, up to the code that uses the library */
    bool awaits_work;        /* the caller is a loop that waits here for its next job */
    bool awaits_resource;    /* it is a pool of connections, whose queue holds no work */
    bool in_request, in_job; /* beneath it is a server's handler; a pool's worker */
    bool is_top_level;       /* the caller is the program's own body */
} WaitSite;

WaitSite wait_site_of(const Symbols *symbols, StackId stack);

/* Whether a wait at this site is for work. `is_served` is for a descriptor on which work arrives: a
 * connection that the process accepted, or its standard input; and for a wait for any child. */
bool wait_site_is_idle(const WaitSite *site, WaitKind kind, const char *call, bool is_served);

/* Whether the function is `name`, of any class, in a file whose path ends in `file`. */
bool function_is(const Symbols *symbols, FunctionId function, const char *file, const char *name);
