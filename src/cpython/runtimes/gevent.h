/* What a greenlet of gevent or eventlet waits for, where its frames do not say; and its spawner.
 *
 * gevent's semaphores, queues, events and joins are compiled, and have no frames. What is being
 * called is on the newest frame's value stack, among stale pointers. The proof is the way back: the
 * object lists the greenlet among those to wake. */
#pragma once

#include "cpython/frame_reads.h"
#include "cpython/runtimes/task_runtime.h"

enum { GEVENT_FIELD_LIMIT = 32 };

typedef struct MAP_KEY {
    Address object, greenlet;
} WakeKey;

/* A zeroed one is ready. */
typedef struct {
    SET(Address) objects;     /* whose lists have been read */
    MAP(WakeKey, bool) wakes; /* whether it waits to put an item */
    /* Of the object's earlier waiters, which share most. */
    Address seen_fields[GEVENT_FIELD_LIMIT];
    Addresses items;
    LocalPlace joined;
    Offset spawner; /* in a Greenlet; 0 until one has shown it */
} GeventLinks;

/* For the greenlet whose chain the reader holds, and whose frames were read from `source`. */
void gevent_find_links(GeventLinks *links, TaskReader *reader, Address greenlet,
                       const FrameSource *source);
void gevent_links_forget(GeventLinks *links);
void gevent_links_done(GeventLinks *links);
