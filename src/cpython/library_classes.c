#include "cpython/library_classes.h"

#include <fnmatch.h>

#include "base/vec.h"

static const struct {
    const char *pattern;
    LibraryClass library_class;
} CLASSES[] = {
    {"collections.deque", CLASS_DEQUE},
    {"weakref", CLASS_WEAK_REFERENCE},
    {"weakref.ReferenceType", CLASS_WEAK_REFERENCE},
    {"_asyncio.FutureIter", CLASS_FUTURE_ITERATOR},
    {"_cython_*.*coroutine", CLASS_CYTHON_COROUTINE},
    {"_cython_*.*generator", CLASS_CYTHON_COROUTINE},
    {"_cython_*.coroutine_wrapper", CLASS_CYTHON_WRAPPER},
    {"_cython_*.async_generator_a*", CLASS_CYTHON_WRAPPER},
    {"gevent.*.Semaphore", CLASS_GEVENT_SEMAPHORE},
    {"gevent.*.Event", CLASS_GEVENT_EVENT},
    {"gevent.*.AsyncResult", CLASS_GEVENT_RESULT},
    {"gevent.*Queue", CLASS_GEVENT_QUEUE},
    {"gevent.*.Channel", CLASS_GEVENT_QUEUE},
    {"gevent.*.Waiter", CLASS_GEVENT_WAITER},
    {"gevent.*._WaitIterator", CLASS_GEVENT_WAITER},
    {"gevent.*.ItemWaiter", CLASS_GEVENT_ITEM_WAITER},
    {"greenlet.greenlet", CLASS_GREENLET},
    {"gevent.*.Greenlet", CLASS_GEVENT_GREENLET},
    {"_AsyncIoGreenlet", CLASS_AWAITING_GREENLET},
};

LibraryClass library_class_named(const char *name)
{
    for (size_t at = 0; at < COUNT_OF(CLASSES); at++)
        if (*name == *CLASSES[at].pattern && fnmatch(CLASSES[at].pattern, name, 0) == 0)
            return CLASSES[at].library_class;
    return CLASS_OTHER;
}
