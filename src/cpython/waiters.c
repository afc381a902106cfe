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

typedef struct {
    Waiters *waiters;
    Objects *objects;
    Witnesses *witnesses;
} Search;

static Address follow(const Search *search, Address base, Offset offset)
{
    return witness_word(search->witnesses, search->objects, base + (Address)offset);
}

static bool is_completer(Waiters *waiters, Objects *objects, Address function)
{
    if (object_kind(objects, function) != KIND_FUNCTION)
        return false;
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

static void follow_closure(const Search *search, Address function)
{
    Objects *objects = search->objects;
    const Layout *layout = objects->layout;
    if (!is_completer(search->waiters, objects, function))
        return;
    size_t count;
    Address closure = follow(search, function, layout->callable.closure);
    Address cells = sequence_items(objects, closure, CELL_LIMIT, &count);
    /* Cells are in the order of their names, and `outer` and `waiter` come late. */
    while (count--) {
        Address slot = cells + count * sizeof(Address);
        Address value = object_word(objects, object_word(objects, slot, 0), layout->object.body);
        if (kind_is_future(object_kind(objects, value))) {
            Address future = follow(search, follow(search, slot, 0), layout->object.body);
            vec_push(&search->waiters->futures, future);
            return;
        }
    }
}

static void follow_partial(const Search *search, Address partial)
{
    Objects *objects = search->objects;
    Offset body = objects->layout->object.body;
    if (!is_completer(search->waiters, objects, object_word(objects, partial, body)))
        return;
    size_t count;
    Address arguments =
        sequence_items(objects, follow(search, partial, body + PARTIAL_ARGUMENTS), 1, &count);
    if (count)
        vec_push(&search->waiters->futures, follow(search, arguments, 0));
}

/* Whether the object is a pending task that waits for `future`, or with 0 for anything. Only what
 * identifies it is witnessed, since it may be busy with other things. */
static bool read_waiter(Waiters *waiters, Objects *objects, Address address, Address future)
{
    if (!kind_is_future(object_kind(objects, address)))
        return false;
    Future task;
    future_read(objects, address, NULL, &task);
    if (!task.is_pending || !task.coroutine || (future && task.waits_for != future))
        return false;
    Witnesses *witnesses = &waiters->last_witnesses;
    witnesses->of.count = 0;
    if (future)
        witness_field(witnesses, task.slots.waits_for, &future, 0, sizeof future);
    witness_field(witnesses, task.slots.coroutine, &task.coroutine, 0, sizeof(Address));
    witness_field(witnesses, task.slots.name, &task.name, 0, sizeof(Address));
    task_read_name(objects, &task, witnesses, &waiters->name);
    waiters->last = (Waiter){objects->failed ? 0 : address, task_id(&task, &waiters->name)};
    waiters->last_future = future;
    return !objects->failed;
}

static void add_waiter(const Search *search, Address address, Address future)
{
    Waiters *waiters = search->waiters;
    bool is_last = address && address == waiters->last.address && future == waiters->last_future;
    if (!is_last && !read_waiter(waiters, search->objects, address, future))
        return;
    vec_push(&waiters->found, waiters->last);
    for (size_t at = 0; at < waiters->last_witnesses.of.count; at++)
        vec_push(&search->witnesses->of, waiters->last_witnesses.of.items[at]);
}

/* A method of a task wakes it. One of a TaskGroup wakes the group's parent. */
static void follow_method(const Search *search, Address self, Address future)
{
    if (kind_is_future(object_kind(search->objects, self))) {
        add_waiter(search, self, future);
        return;
    }
    Address slot = attribute_slot(search->objects, self, "_parent_task");
    if (slot)
        add_waiter(search, follow(search, slot, 0), 0);
}

static void follow_callback(const Search *search, Address callback, Address future)
{
    const Layout *layout = search->objects->layout;
    Kind kind = object_kind(search->objects, callback);
    if (kind == KIND_FUNCTION)
        follow_closure(search, callback);
    else if (kind == KIND_PARTIAL)
        follow_partial(search, callback);
    else if (kind == KIND_METHOD)
        follow_method(search, follow(search, callback, layout->callable.method_self), future);
    else if (kind == KIND_BUILTIN || kind == KIND_WAKEUP)
        add_waiter(
            search,
            object_word(search->objects, callback,
                        kind == KIND_WAKEUP ? layout->object.body : layout->callable.builtin_self),
            future);
}

static void follow_callbacks(const Search *search, const Future *future)
{
    Objects *objects = search->objects;
    follow_callback(search, future->first_callback, future->address);
    size_t count;
    Address pairs = sequence_items(objects, future->callbacks, WAITER_LIMIT, &count);
    for (size_t at = 0; at < count && !objects->failed; at++) {
        size_t size;
        Address pair = follow(search, pairs + at * sizeof(Address), 0);
        Address items = sequence_items(objects, pair, 1, &size);
        if (size)
            follow_callback(search, follow(search, items, 0), future->address);
    }
}

static void add_awaited_by(const Search *search, const Future *task)
{
    Addresses *members = &search->waiters->members;
    members->count = 0;
    if (!task->awaited_by_is_set)
        vec_push(members, task->awaited_by);
    else if (!set_read(search->objects, task->awaited_by, WAITER_LIMIT, members))
        search->objects->failed = true;
    for (size_t at = 0; at < members->count; at++)
        add_waiter(search, members->items[at], 0);
}

void waiters_find(Waiters *waiters, Objects *objects, const Future *task, Witnesses *witnesses)
{
    Search search = {waiters, objects, witnesses};
    if (task->awaited_by) {
        add_awaited_by(&search, task);
        return;
    }
    waiters->futures.count = 0;
    follow_callbacks(&search, task);
    /* gather(shield(task)) leads from future to future. */
    for (size_t at = 0; at < waiters->futures.count && !objects->failed; at++) {
        Future future;
        future_read(objects, waiters->futures.items[at], witnesses, &future);
        if (future.is_pending && !future.coroutine)
            follow_callbacks(&search, &future);
        objects->failed = objects->failed || waiters->futures.count > WAITER_LIMIT;
    }
}

void waiters_forget(Waiters *waiters)
{
    map_clear(&waiters->completers);
    waiters->last.address = 0;
}

void waiters_done(Waiters *waiters)
{
    witnesses_done(&waiters->last_witnesses);
    vec_done(&waiters->found);
    map_done(&waiters->completers);
    vec_done(&waiters->futures);
    vec_done(&waiters->members);
    vec_done(&waiters->name);
}
