/* The classes of libraries whose instances we read, known by name. */
#pragma once

typedef enum {
    CLASS_OTHER,
    CLASS_DEQUE,
    CLASS_WEAK_REFERENCE,
    CLASS_FUTURE_ITERATOR, /* what awaits a future of asyncio's */
    CLASS_CYTHON_COROUTINE,
    CLASS_CYTHON_WRAPPER, /* an awaitable whose first field is the coroutine that it drives */
    CLASS_GEVENT_SEMAPHORE,
    CLASS_GEVENT_EVENT,
    CLASS_GEVENT_RESULT,
    CLASS_GEVENT_QUEUE,
    CLASS_GEVENT_WAITER,      /* it holds a greenlet that is to be woken */
    CLASS_GEVENT_ITEM_WAITER, /* likewise, with an item for a full queue */
    /* The rest are greenlets. */
    CLASS_GREENLET,
    CLASS_GEVENT_GREENLET,
    CLASS_AWAITING_GREENLET, /* it runs inside a task, which awaits on its behalf */
} LibraryClass;

/* From tp_name. */
LibraryClass library_class_named(const char *name);
