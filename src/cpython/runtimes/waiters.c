/* From 3.14 a C task lists its waiters. Otherwise they are found through its callbacks, which are
 * how asyncio itself wakes them. */
#include "cpython/runtimes/waiters.h"

#include "cpython/strings.h"
#include "cpython/variables.h"

enum {
    WAITER_LIMIT = 1 << 18, /* in a set, or in a list of callbacks */
    CELL_LIMIT = 16,
    FUNCTION_NAME_LIMIT = 64,
    PARTIAL_ARGUMENTS = 8, /* after the function */
};

typedef enum {
    CALLBACK_OTHER,
    CALLBACK_COMPLETES,    /* another future: in gather, shield, wait and wait_for */
    CALLBACK_LEAVES_GROUP, /* anyio's */
} CallbackKind;

static const struct {
    const char *name;
    CallbackKind kind;
} CALLBACKS[] = {
    {"_done_callback", CALLBACK_COMPLETES}, {"_inner_done_callback", CALLBACK_COMPLETES},
    {"_on_completion", CALLBACK_COMPLETES}, {"_release_waiter", CALLBACK_COMPLETES},
    {"task_done", CALLBACK_LEAVES_GROUP},
};

typedef struct {
    Waiters *waiters;
    TaskReader *reader;
    Objects *objects;
    Witnesses *witnesses;
} Search;

static Address follow(const Search *search, Address base, Offset offset)
{
    return witness_word(search->witnesses, search->objects, base + (Address)offset);
}

static CallbackKind callback_kind(Waiters *waiters, Objects *objects, Address function)
{
    if (object_kind(objects, function) != KIND_FUNCTION)
        return CALLBACK_OTHER;
    const Layout *layout = objects->layout;
    Address code = object_word(objects, function, layout->callable.code);
    const uint8_t *known = map_find(&waiters->callbacks, code);
    if (known)
        return *known;
    waiters->name.count = 0;
    if (!string_read(layout, &objects->memory, object_word(objects, code, layout->code.name),
                     FUNCTION_NAME_LIMIT, &waiters->name)) {
        objects->failed = true;
        return CALLBACK_OTHER;
    }
    const char *name = buffer_text(&waiters->name);
    const char *dot = strrchr(name, '.');
    CallbackKind kind = CALLBACK_OTHER;
    for (size_t at = 0; at < COUNT_OF(CALLBACKS); at++)
        kind = strcmp(dot ? dot + 1 : name, CALLBACKS[at].name) == 0 ? CALLBACKS[at].kind : kind;
    *map_slot(&waiters->callbacks, code) = (uint8_t)kind;
    return kind;
}

static void follow_partial(const Search *search, Address partial)
{
    Objects *objects = search->objects;
    Offset body = objects->layout->object.body;
    if (callback_kind(search->waiters, objects, object_word(objects, partial, body)) !=
        CALLBACK_COMPLETES)
        return;
    size_t count;
    Address arguments =
        sequence_items(objects, follow(search, partial, body + PARTIAL_ARGUMENTS), 1, &count);
    if (count)
        vec_push(&search->waiters->futures, follow(search, arguments, 0));
}

/* Whether the object is a pending task that waits for `future`, or with 0 for anything. Only what
 * identifies it is witnessed, since it may be busy with other things. */
static bool read_waiter(const Search *search, Address address, Address future)
{
    Waiters *waiters = search->waiters;
    Objects *objects = search->objects;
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
    TaskId id = task_id(objects, &search->reader->hints->asyncio.ids, &task, &waiters->name, true);
    waiters->last = (TaskLink){LINK_WAITER, 0, objects->failed ? 0 : address, id};
    waiters->last_future = future;
    return !objects->failed;
}

static void add_waiter(const Search *search, Address address, Address future)
{
    Waiters *waiters = search->waiters;
    bool is_last = address && address == waiters->last.address && future == waiters->last_future;
    if (!is_last && !read_waiter(search, address, future))
        return;
    vec_push(&search->reader->links, waiters->last);
    for (size_t at = 0; at < waiters->last_witnesses.of.count; at++)
        vec_push(&search->witnesses->of, waiters->last_witnesses.of.items[at]);
}

/* as_completed() puts each task in a queue. Returns whether the object is one. */
static bool follow_queue(const Search *search, Address queue)
{
    Objects *objects = search->objects;
    Address getters = attribute_get(objects, queue, "_getters");
    if (!getters || object_type(objects, getters).library_class != CLASS_DEQUE)
        return false;
    deque_read(objects, getters, CELL_LIMIT, &search->waiters->futures);
    return true;
}

/* Returns whether the object is a task group of anyio's. */
static bool follow_group(const Search *search, Address group)
{
    Objects *objects = search->objects;
    Address host =
        attribute_slot(objects, attribute_get(objects, group, "cancel_scope"), "_host_task");
    if (host)
        add_waiter(search, follow(search, host, 0), 0);
    return host;
}

static void follow_closure(const Search *search, Address function)
{
    Objects *objects = search->objects;
    const Layout *layout = objects->layout;
    CallbackKind callback = callback_kind(search->waiters, objects, function);
    if (callback == CALLBACK_OTHER)
        return;
    size_t count;
    Address closure = follow(search, function, layout->callable.closure);
    Address cells = sequence_items(objects, closure, CELL_LIMIT, &count);
    /* Cells are in the order of their names, and `outer` and `waiter` come late. */
    while (count--) {
        Address slot = cells + count * sizeof(Address);
        Address value = object_word(objects, object_word(objects, slot, 0), layout->object.body);
        Kind kind = object_kind(objects, value);
        if (callback == CALLBACK_COMPLETES && kind_is_future(kind)) {
            Address future = follow(search, follow(search, slot, 0), layout->object.body);
            vec_push(&search->waiters->futures, future);
            return;
        }
        if (kind == KIND_OTHER && (callback == CALLBACK_COMPLETES ? follow_queue(search, value)
                                                                  : follow_group(search, value)))
            return;
    }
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
    else if (attribute_slot(search->objects, self, "_todo_left"))
        follow_queue(search, attribute_get(search->objects, self, "_done"));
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

/* Before anyio 3 a group's child has no callback, but a table has the id() of its parent. */
static void follow_group_state(const Search *search, const LiveFrame *frame, Address task)
{
    Waiters *waiters = search->waiters;
    Objects *objects = search->objects;
    if (!waiters->group_states.count) {
        DictEntries entries = {0};
        Address states = dict_get(objects, frame_globals(objects, frame->address), "_task_states");
        Address dict = attribute_get(objects, states, "data");
        if (object_kind(objects, dict) == KIND_DICT)
            dict_read(objects, dict, &entries);
        for (size_t at = 0; at < entries.count; at++)
            *map_slot(&waiters->group_states,
                      object_word(objects, entries.items[at].key, objects->layout->object.body)) =
                entries.items[at].value;
        vec_done(&entries);
    }
    const Address *state = map_find(&waiters->group_states, task);
    Address slot = state ? attribute_slot(objects, *state, "parent_id") : 0;
    Address parent = witness_word(search->witnesses, objects, slot);
    if (object_kind(objects, parent) == KIND_INT)
        add_waiter(search, int_read(objects, parent), 0);
}

void waiters_find(Waiters *waiters, TaskReader *reader, const Future *task)
{
    Objects *objects = reader->objects;
    Witnesses *witnesses = reader->witnesses;
    Search search = {waiters, reader, objects, witnesses};
    if (reader->chain.frames.count && reader->chain.frames.items[0].role == ROLE_GROUP_CHILD)
        follow_group_state(&search, reader->chain.frames.items, task->address);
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
    map_clear(&waiters->callbacks);
    map_clear(&waiters->group_states);
    waiters->last.address = 0;
}

void waiters_done(Waiters *waiters)
{
    witnesses_done(&waiters->last_witnesses);
    map_done(&waiters->callbacks);
    map_done(&waiters->group_states);
    vec_done(&waiters->futures);
    vec_done(&waiters->members);
    vec_done(&waiters->name);
}
