#include "cpython/waits/pools.h"

#include "cpython/futures.h"
#include "cpython/strings.h"
#include "cpython/variables.h"
#include "cpython/waits/locks.h"
#include "cpython/waits/sites.h"

enum { QUEUE_LIMIT = 8192, POOL_NAME_LIMIT = 64, CELL_LIMIT = 8 };

Pool pool_of_worker(const FrameReader *reader, const LiveFrames *frames)
{
    Objects *objects = reader->objects;
    for (size_t at = 0; at < frames->count; at++) {
        const LiveFrame *frame = &frames->items[at];
        if (!function_is(reader->symbols, frame->function, "concurrent/futures/thread.py",
                         "_worker"))
            continue;
        Address reference = frame_variable(objects, frame->address, "executor_reference");
        return (Pool){frame_variable(objects, frame->address, "work_queue"),
                      object_word(objects, reference, objects->layout->object.body)};
    }
    return (Pool){0};
}

uint64_t pool_size(Objects *objects, Pool pool)
{
    Address size = attribute_get(objects, pool.executor, "_max_workers");
    return object_kind(objects, size) == KIND_INT ? int_read(objects, size) : 0;
}

void pool_add_name(Buffer *out, Objects *objects, Pool pool)
{
    Address name = attribute_get(objects, pool.executor, "_thread_name_prefix");
    if (object_kind(objects, name) != KIND_STR ||
        !string_read(objects->layout, &objects->memory, name, POOL_NAME_LIMIT, out))
        buffer_add_text(out, "ThreadPoolExecutor");
}

void pool_queued_futures(Objects *objects, Pool pool, Addresses *futures)
{
    size_t first = futures->count;
    if (lock_type_of(objects, pool.queue) == LOCK_QUEUE)
        simple_queue_read(objects, pool.queue, QUEUE_LIMIT, futures);
    for (size_t at = first; at < futures->count; at++)
        futures->items[at] = attribute_get(objects, futures->items[at], "future");
}

bool pool_future_is_unfinished(Objects *objects, Address future)
{
    Address state = attribute_get(objects, future, "_state");
    return state && (string_equals(objects->layout, &objects->memory, state, "PENDING") ||
                     string_equals(objects->layout, &objects->memory, state, "RUNNING"));
}

/* Its first callback is a closure that cancels the pool's future. */
Address pool_future_behind(Objects *objects, Address future)
{
    const Layout *layout = objects->layout;
    if (!kind_is_future(object_kind(objects, future)))
        return 0;
    Future own;
    future_read(objects, future, NULL, &own);
    if (object_kind(objects, own.first_callback) != KIND_FUNCTION)
        return 0;
    size_t count;
    Address cells =
        sequence_items(objects, object_word(objects, own.first_callback, layout->callable.closure),
                       CELL_LIMIT, &count);
    for (size_t at = 0; at < count; at++) {
        Address cell = object_word(objects, cells + at * sizeof(Address), 0);
        Address value = object_word(objects, cell, layout->object.body);
        if (object_has_type(objects, value, "Future") &&
            attribute_get(objects, value, "_condition"))
            return value;
    }
    return 0;
}
