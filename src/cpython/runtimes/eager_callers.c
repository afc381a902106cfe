#include "cpython/runtimes/eager_callers.h"

#include <stdio.h>

#include "cpython/futures.h"

enum {
    FIRST_EAGER_MINOR = 12,
    GC_NEXT = -16, /* from an object, in a build with a GIL */
    GC_HEADER_BYTES = 16,
    GC_NEIGHBOURS = 4,
};

/* The position of the first coroutine above the loop, or the running task's own. */
static size_t find_first_coroutine(const ThreadFrames *thread, const Running *running)
{
    size_t at = MAX(thread->after[ROLE_CALLBACK], thread->after[ROLE_RUNNER]);
    while (at < running->depth && !frame_is_coroutine(&thread->frames[at]))
        at++;
    return at;
}

bool eager_callers_may_exist(const ThreadFrames *thread, const Running *running)
{
    return thread->objects->layout->minor >= FIRST_EAGER_MINOR &&
           find_first_coroutine(thread, running) < running->depth;
}

/* What the loop called is a method of the task, or a wrapper whose first field is the task. */
static void add_called_task(EagerCallers *eager, const ThreadFrames *thread)
{
    Objects *objects = thread->objects;
    const Layout *layout = objects->layout;
    const LiveFrame *run = &thread->frames[thread->after[ROLE_CALLBACK] - 1];
    Address handle = untagged(object_word(objects, run->address, layout->frame.locals));
    Address callback = attribute_get(objects, handle, "_callback");
    Kind kind = object_kind(objects, callback);
    Offset self = kind == KIND_METHOD    ? layout->callable.method_self
                  : kind == KIND_BUILTIN ? layout->callable.builtin_self
                                         : layout->object.body;
    vec_push(&eager->candidates, object_word(objects, callback, self));
}

/* From 3.14 eager tasks are in no set, but they are among the newest of their thread's list. */
static void add_newest_tasks(EagerCallers *eager, const ThreadFrames *thread)
{
    const AsyncioHints *hints = &thread->hints->asyncio;
    Address head = thread->thread_state + (Address)hints->layout.thread.tasks;
    Address node = object_word(thread->objects, head, sizeof(Address));
    for (size_t count = 0; node && node != head && count < TASK_CALLER_LIMIT; count++) {
        vec_push(&eager->candidates, node - (Address)hints->task_node);
        node = object_word(thread->objects, node, sizeof(Address));
    }
}

/* Until a collection moves them, objects are listed in the order in which they were made. */
static void add_made_after(EagerCallers *eager, Objects *objects, Address object)
{
    for (int count = 0; count < GC_NEIGHBOURS && !objects->failed; count++) {
        object = (object_word(objects, object, GC_NEXT) & ~(Address)3) + GC_HEADER_BYTES;
        vec_push(&eager->candidates, object);
    }
}

static void add_known_owner(EagerCallers *eager, const ThreadFrames *thread, Address coroutine)
{
    size_t slot = hash_word(0, coroutine) % RECENT_OWNERS;
    if (eager->searched[slot].coroutine != coroutine) {
        eager->searched[slot].coroutine = coroutine;
        eager->searched[slot].task = task_ids_find_owner(&thread->hints->asyncio.ids, coroutine);
    }
    vec_push(&eager->candidates, eager->searched[slot].task);
}

/* Then a task that claims it is a later one, whose coroutine has taken the address. */
static bool is_awaited(const ThreadFrames *thread, size_t at)
{
    return at && frame_is_coroutine(&thread->frames[at - 1]) &&
           thread->frames[at - 1].instruction == INSTRUCTION_ITERATE;
}

static void try_candidates(EagerCallers *eager, const ThreadFrames *thread)
{
    Objects *objects = thread->objects;
    for (size_t at = 0; at < eager->candidates.count; at++) {
        Address address = eager->candidates.items[at];
        objects->failed = false;
        if (!kind_is_future(object_kind(objects, address)))
            continue;
        Future task;
        future_read(objects, address, NULL, &task);
        size_t depth = thread_frames_find(thread, task.coroutine);
        if (depth == thread->count && task.coroutine)
            depth = thread_frames_find(thread, awaitable_generator(objects, task.coroutine));
        if (depth < eager->owners.count && !objects->failed && !is_awaited(thread, depth))
            eager->owners.items[depth] = address;
    }
    eager->candidates.count = 0;
    objects->failed = false;
}

static void find_owners(EagerCallers *eager, const ThreadFrames *thread, Address eager_tasks,
                        size_t first)
{
    Objects *objects = thread->objects;
    Address outermost = thread->frames[first].generator;
    objects->failed = false;
    if (thread->after[ROLE_CALLBACK])
        add_called_task(eager, thread);
    if (eager_tasks)
        set_read_first(objects, eager_tasks, TASK_CALLER_LIMIT, &eager->candidates);
    if (thread->hints->asyncio.layout.thread.tasks != ABSENT)
        add_newest_tasks(eager, thread);
    try_candidates(eager, thread);
    /* A loop that is written in C does not say whom it called. */
    if (!eager->owners.items[first] && !objects->layout->free_threaded) {
        add_made_after(eager, objects, outermost);
        try_candidates(eager, thread);
    }
    if (!eager->owners.items[first]) {
        add_known_owner(eager, thread, outermost);
        try_candidates(eager, thread);
    }
}

/* The tasks are read after the stack, so one may have ended. Its coroutine was still called, where
 * any other is awaited. */
static bool begins_task(const EagerCallers *eager, const ThreadFrames *thread, size_t at)
{
    const LiveFrame *caller = &thread->frames[at - 1];
    return eager->owners.items[at] ||
           (frame_is_coroutine(&thread->frames[at]) &&
            (caller->role == ROLE_MAKES_TASK ||
             (caller->code_flags & CODE_COROUTINE && caller->instruction == INSTRUCTION_CALL)));
}

/* The task may have ended since the stack was read, and another have its address or its
 * coroutine's. So the frame must be there both before and after the name is read. */
static void identify(const ThreadFrames *thread, const LiveFrame *frame, Address address,
                     TaskCaller *caller)
{
    Objects *objects = thread->objects;
    Future task;
    objects->failed = thread_frame_code_now(thread, frame) != frame->code;
    future_read(objects, address, NULL, &task);
    task_read_name(objects, &task, NULL, thread->name);
    objects->failed = objects->failed ||
                      (task.coroutine != frame->generator &&
                       awaitable_generator(objects, task.coroutine) != frame->generator) ||
                      thread_frame_code_now(thread, frame) != frame->code;
    caller->id = task_id(objects, &thread->hints->asyncio.ids, &task, thread->name, false);
    if (objects->failed)
        caller->id = hash_word(frame->generator, frame->code) | 1;
    snprintf(caller->name, sizeof caller->name, "%s",
             objects->failed ? UNKNOWN_TASK_NAME : buffer_text(thread->name));
}

void eager_callers_read(EagerCallers *eager, const ThreadFrames *thread, Address eager_tasks,
                        Running *running)
{
    size_t first = find_first_coroutine(thread, running);
    eager->owners.count = 0;
    vec_extend(&eager->owners, running->depth);
    find_owners(eager, thread, eager_tasks, first);
    for (size_t at = first, next; at < running->depth; at = next) {
        size_t end = at + 1;
        bool is_last = running->callers.count + 1 == TASK_CALLER_LIMIT;
        for (next = end; next < running->depth && (is_last || !begins_task(eager, thread, next));
             next++)
            end = frame_is_coroutine(&thread->frames[next]) ? next + 1 : end;
        /* With no frame of the loop, this may be a coroutine that runs the loop. */
        if (at == first && !eager->owners.items[at] && !thread->after[ROLE_CALLBACK] &&
            !thread->after[ROLE_RUNNER])
            continue;
        TaskCaller caller = {
            .span = {.gap = (uint16_t)(next - end), .frames = (uint16_t)(end - at)}};
        identify(thread, &thread->frames[at], eager->owners.items[at], &caller);
        vec_push(&running->callers, caller);
    }
}

void eager_callers_done(EagerCallers *eager)
{
    vec_done(&eager->candidates);
    vec_done(&eager->owners);
}
