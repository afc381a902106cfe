#include "cpython/waits/locks.h"

#include "cpython/waits/with_blocks.h"

enum { PARKING_MINOR = 13, OWNER_OFFSET = 8 /* after the lock itself */ };

static const struct {
    const char *name;
    LockType type;
} TYPES[] = {
    {"_thread.lock", LOCK_PLAIN},
    {"_thread.RLock", LOCK_REENTRANT},
    {"_queue.SimpleQueue", LOCK_QUEUE},
    {"_multiprocessing.SemLock", LOCK_SEMAPHORE},
};

/* Classes in Python, each known by a name and an attribute. */
static const struct {
    const char *name, *attribute;
} TASK_LOCKS[] = {
    {"Lock", "_locked"},         /* asyncio */
    {"Lock", "_owner_task"},     /* anyio */
    {"Lock", "_internal_lock"},  /* anyio, made outside a loop */
    {"Lock", "_Lock__original"}, /* anyio on trio */
    {"Lock", "counter"},         /* eventlet */
    {"_LockImpl", "_owner"},     /* trio */
    {"LockType", "counter"},     /* gevent, where it is not compiled */
    {"RLock", "_block"},         /* gevent */
    {"_RLock", "_block"},        /* threading, as gevent and eventlet patch it */
};

static bool is_lock_of_tasks(Objects *objects, Address object)
{
    Type type = object_type(objects, object);
    if (type.library_class == CLASS_GEVENT_SEMAPHORE)
        return object_has_type(objects, object, "LockType");
    bool has_name = false;
    for (size_t at = 0; at < COUNT_OF(TASK_LOCKS) && type.flags & FLAG_HEAP_TYPE; at++) {
        if (!at || strcmp(TASK_LOCKS[at].name, TASK_LOCKS[at - 1].name) != 0)
            has_name = object_has_type(objects, object, TASK_LOCKS[at].name);
        if (has_name && attribute_slot(objects, object, TASK_LOCKS[at].attribute))
            return true;
    }
    return false;
}

LockType lock_type_of(Objects *objects, Address object)
{
    if (object_kind(objects, object) != KIND_OTHER)
        return LOCK_NONE;
    for (size_t at = 0; at < COUNT_OF(TYPES); at++)
        if (object_has_type(objects, object, TYPES[at].name))
            return TYPES[at].type;
    return is_lock_of_tasks(objects, object) ? LOCK_OF_TASKS : LOCK_NONE;
}

/* Through 3.12 each of them begins with a pointer to a semaphore, which begins with its futex. From
 * 3.13 the futex is the waiter's own, and follows the address of the byte on which it is parked.
 * That byte begins the object, or the object points to it. */
bool lock_has_futex(Objects *objects, Address object, const BlockingCall *call)
{
    const Layout *layout = objects->layout;
    objects->failed = false;
    Address body = object + (Address)layout->object.body;
    Address first = object_word(objects, body, 0);
    bool is_parked = layout->minor >= PARKING_MINOR && call->before_futex &&
                     (body == call->before_futex || first == call->before_futex);
    return (first == call->address || is_parked) && lock_type_of(objects, object) != LOCK_NONE;
}

Address lock_key_of(const Layout *layout, const BlockingCall *call)
{
    return layout->minor >= PARKING_MINOR ? call->before_futex : call->address;
}

Address lock_of_futex(Objects *objects, const LiveFrame *leaf, const BlockingCall *call)
{
    Addresses candidates = {0};
    value_stack_list(objects, leaf, &candidates);
    if (objects->layout->minor >= PARKING_MINOR)
        vec_push(&candidates, call->before_futex - (Address)objects->layout->object.body);
    Address found = 0;
    for (size_t at = 0; at < candidates.count && !found; at++)
        if (lock_has_futex(objects, candidates.items[at], call))
            found = candidates.items[at];
    vec_done(&candidates);
    objects->failed = false;
    return found;
}

uint64_t lock_owner(Objects *objects, Address lock)
{
    return object_word(objects, lock, objects->layout->object.body + OWNER_OFFSET);
}

void simple_queue_read(Objects *objects, Address queue, size_t limit, Addresses *items)
{
    uint64_t words[6];
    object_copy(objects, queue + (Address)objects->layout->object.body, words, sizeof words);
    /* From 3.13: a flag, then a ring's write and read positions, items, capacity and count. */
    uint64_t first = words[2];
    Address slots = words[3];
    size_t capacity = words[4];
    uint64_t count = words[5];
    if (objects->layout->minor < PARKING_MINOR) { /* a lock, a flag, a list and a position in it */
        first = words[3];
        slots = sequence_items(objects, words[2], SIZE_MAX, &capacity);
        count = capacity - first;
    }
    for (uint64_t at = 0; at < count && count <= capacity && !objects->failed; at++) {
        if (count > limit && at == limit / 2)
            at = count - limit / 2;
        vec_push(items, object_word(objects, slots + (first + at) % capacity * sizeof(Address), 0));
    }
}
