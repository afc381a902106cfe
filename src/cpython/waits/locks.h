/* The objects on which a thread can sleep in C, and the locks of tasks and greenlets. */
#pragma once

#include "cpython/live_frames.h"
#include "target/blocking_call.h"

typedef enum {
    LOCK_NONE,
    LOCK_QUEUE,     /* a SimpleQueue */
    LOCK_SEMAPHORE, /* multiprocessing's, which other processes share */
    LOCK_PLAIN,     /* this and the rest have one holder */
    LOCK_REENTRANT,
    LOCK_OF_TASKS,
} LockType;

LockType lock_type_of(Objects *objects, Address object);

/* Whether the object is the one on which a thread sleeps in this futex call. */
bool lock_has_futex(Objects *objects, Address object, const BlockingCall *call);

/* That object, for a thread whose newest frame this is; 0 when it is none of these. */
Address lock_of_futex(Objects *objects, const LiveFrame *leaf, const BlockingCall *call);

/* What tells a lock from others in the call alone. */
Address lock_key_of(const Layout *layout, const BlockingCall *call);

/* The threading.get_ident() of a LOCK_REENTRANT's owner, or 0. */
uint64_t lock_owner(Objects *objects, Address lock);

/* Appends the items of a SimpleQueue: past `limit`, half as many from each end. */
void simple_queue_read(Objects *objects, Address queue, size_t limit, Addresses *items);
