/* From 3.14 a C task lists its waiters. Otherwise they are found through its callbacks, which are
 * how asyncio itself wakes them. */
#include "cpython/waiters.h"

#include "cpython/strings.h"

enum {
    WAITER_LIMIT = 1 << 18, /* in a set, or in a list of callbacks */
    CELL_LIMIT = 16,
    FUNCTION_NAME_LIMIT = 64,
    PARTIAL_ARGUMENTS = 8, /* after the function */
};

/* The callbacks that complete another future: in gather, shield, wait and wait_for. */
static const char *const COMPLETERS[] = {"_done_callback", "_inner_done_callback", "_on_completion",
                                         "_release_waiter"};

static bool is_completer(Waiters *waiters, Objects *objects, Address function)
{
    const Layout *layout = objects->layout;
    Address code = object_word(objects, function, layout->callable.code);
    const uint64_t *known = map_find(&waiters->completers, code);
    if (known)
        return *known;
    waiters->name.count = 0;
    if (!string_read(layout, &objects->memory, object_word(objects, code, layout->code.name),
                     FUNCTION_NAME_LIMIT, &waiters->name)) {
        objects->failed = true;
        return false;
    }
    const char *name = buffer_text(&waiters->name);
    const char *dot = strrchr(name, '.');
    bool found = false;
    for (size_t at = 0; at < COUNT_OF(COMPLETERS); at++)
        found = found || strcmp(dot ? dot + 1 : name, COMPLETERS[at]) == 0;
    *map_slot(&waiters->completers, code) = found;
    return found;
}

/* The place, in a closure, of the future that its function completes; or 0. */
static Address future_in_closure(Objects *objects, Address function)
{
    const Layout *layout = objects->layout;
    size_t count;
    Address cells = sequence_items(
        objects, object_word(objects, function, layout->callable.closure), CELL_LIMIT, &count);
    /* Cells are in the order of their names, and `outer` and `waiter` come late. */
    while (count--) {
        Address slot =
            object_word(objects, cells + count * sizeof(Address), 0) + (Address)layout->object.body;
        if (kind_is_future(object_kind(objects, object_word(objects, slot, 0))))
            return slot;
    }
    return 0;
}

static Address future_in_partial(Waiters *waiters, Objects *objects, Address partial)
{
    Offset body = objects->layout->object.body;
    Address function = object_word(objects, partial, body);
    if (object_kind(objects, function) != KIND_FUNCTION ||
        !is_completer(waiters, objects, function))
        return 0;
    size_t count;
    Address arguments =
        sequence_items(objects, object_word(objects, partial, body + PARTIAL_ARGUMENTS), 1, &count);
    return count ? arguments : 0;
}

static void follow_callback(Waiters *waiters, Objects *objects, Address callback,
                            Witnesses *witnesses)
{
    Kind kind = object_kind(objects, callback);
    Address slot = 0;
    if (kind == KIND_FUNCTION && is_completer(waiters, objects, callback)) {
        slot = future_in_closure(objects, callback);
    } else if (kind == KIND_PARTIAL) {
        slot = future_in_partial(waiters, objects, callback);
    } else if (kind == KIND_METHOD) { /* of a TaskGroup */
        Address self = witness_word(witnesses, objects,
                                    callback + (Address)objects->layout->callable.method_self);
        slot = attribute_slot(objects, self, "_parent_task");
    }
    Address found = witness_word(witnesses, objects, slot);
    if (found)
        vec_push(&waiters->leads, (Lead){.address = found, .is_task = kind == KIND_METHOD});
}

static void follow_callbacks(Waiters *waiters, Objects *objects, const Future *future,
                             Witnesses *witnesses)
{
    follow_callback(waiters, objects, future->first_callback, witnesses);
    size_t count;
    Address pairs = sequence_items(objects, future->callbacks, WAITER_LIMIT, &count);
    for (size_t at = 0; at < count && !objects->failed; at++) {
        size_t size;
        Address pair = object_word(objects, pairs + at * sizeof(Address), 0);
        Address items = sequence_items(objects, pair, 1, &size);
        if (size)
            follow_callback(waiters, objects, object_word(objects, items, 0), witnesses);
    }
}

static void add_awaited_by(Waiters *waiters, Objects *objects, const Future *task)
{
    waiters->members.count = 0;
    if (!task->awaited_by_is_set)
        vec_push(&waiters->members, task->awaited_by);
    else if (!set_read(objects, task->awaited_by, WAITER_LIMIT, &waiters->members))
        objects->failed = true;
    for (size_t at = 0; at < waiters->members.count; at++)
        vec_push(&waiters->leads, (Lead){.address = waiters->members.items[at], .is_task = true});
}

void waiters_find(Waiters *waiters, Objects *objects, const Future *task, Witnesses *witnesses)
{
    if (task->awaited_by) {
        add_awaited_by(waiters, objects, task);
        return;
    }
    size_t first = waiters->leads.count;
    follow_callbacks(waiters, objects, task, witnesses);
    /* gather(shield(task)) leads from future to future. */
    for (size_t at = first; at < waiters->leads.count && !objects->failed; at++) {
        Lead lead = waiters->leads.items[at];
        objects->failed = waiters->leads.count - first > WAITER_LIMIT;
        if (lead.is_task)
            continue;
        Future future;
        future_read(objects, lead.address, NULL, &future);
        if (future.is_pending && !future.coroutine)
            follow_callbacks(waiters, objects, &future, NULL);
    }
}

void waiters_done(Waiters *waiters)
{
    vec_done(&waiters->leads);
    map_done(&waiters->completers);
    vec_done(&waiters->members);
    vec_done(&waiters->name);
}
