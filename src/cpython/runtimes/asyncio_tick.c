/* Which of asyncio's tasks a thread runs, and whether its loop turns. */
#include "cpython/frame_reads.h"
#include "cpython/futures.h"
#include "cpython/runtimes/eager_callers.h"

enum {
    RECENT_TASKS = 1024,
    CURRENT_TASK_LIMIT = 256, /* loops that are in a task at one moment */
    CALLER_LIMIT = 4096,
};

#define NO_DEPTH SIZE_MAX

/* A loop that is written in C has no frame. The frame that called it is the deepest one that has
 * been on the stack every time that it was seen running. */
typedef struct {
    Address loop;
    size_t depth;
    Address address; /* of that frame */
    int32_t unit;
} LoopCaller;

typedef struct {
    MAP(Address, LoopCaller) callers; /* by thread state */
    LocalPlace end_time;
    uint64_t ticks;
    DictEntries current;
    EagerCallers eager;
    uint64_t last_sighting; /* a hash of the last task that was taken, its code and its name */
    struct {
        Address coroutine, task;
    } recent[RECENT_TASKS];
} AsyncioTick;

/* A task that is new to us is read after its stack. By then another may have both its address and
 * its coroutine's. */
static bool is_successor(AsyncioTick *tick, const ThreadFrames *thread, const Future *task,
                         size_t depth)
{
    const LiveFrame *frame = depth < thread->count ? &thread->frames[depth] : NULL;
    uint64_t sighting = hash_bytes(hash_word(task->address, frame ? frame->code : 0),
                                   thread->name->items, thread->name->count);
    if (frame && sighting != tick->last_sighting && thread_frame_is_replaced(thread, frame))
        return true;
    tick->last_sighting = sighting;
    return false;
}

static bool take_task(AsyncioTick *tick, const ThreadFrames *thread, const Future *task,
                      size_t depth, Running *running)
{
    Objects *objects = thread->objects;
    task_read_name(objects, task, NULL, thread->name);
    if (is_successor(tick, thread, task, depth))
        return false;
    TaskId id = task_id(objects, &thread->hints->asyncio.ids, task, thread->name, false);
    if (!objects->failed)
        running_set_task(running, thread, id, depth);
    return !objects->failed;
}

/* Takes the task as the running one if its coroutine is on this stack. One that has no Python
 * coroutine is noted in `frameless`, if it belongs to `loop`. */
static bool tie(AsyncioTick *tick, const ThreadFrames *thread, Address address, Address loop,
                Future *frameless, Running *running)
{
    Objects *objects = thread->objects;
    Future task;
    objects->failed = false;
    future_read(objects, address, NULL, &task);
    if (objects->failed || !task.coroutine)
        return false;
    Address coroutine = task.coroutine;
    if (thread_frames_find(thread, coroutine) == thread->count) {
        coroutine = awaitable_generator(objects, coroutine);
        if (!coroutine && !objects->failed && task.loop == loop)
            *frameless = task;
    }
    size_t depth = thread_frames_find(thread, coroutine);
    if (depth == thread->count || !take_task(tick, thread, &task, depth, running))
        return false;
    size_t slot = hash_word(0, coroutine) % RECENT_TASKS;
    tick->recent[slot].coroutine = coroutine;
    tick->recent[slot].task = address;
    return true;
}

static const InterpreterHint *interpreter_of(const ThreadFrames *thread)
{
    static const InterpreterHint NONE;
    const AsyncioHints *hints = &thread->hints->asyncio;
    size_t count = hints->interpreter_count;
    if (count == 1)
        return &hints->interpreters[0];
    Address interpreter =
        object_word(thread->objects, thread->thread_state, hints->layout.thread.interpreter);
    for (size_t at = 0; at < count; at++)
        if (hints->interpreters[at].interpreter == interpreter)
            return &hints->interpreters[at];
    return &NONE;
}

static bool tie_current(AsyncioTick *tick, const ThreadFrames *thread, Address loop,
                        Future *frameless, Running *running)
{
    Objects *objects = thread->objects;
    const AsyncioHints *hints = &thread->hints->asyncio;
    if (hints->layout.thread.running_task != ABSENT) {
        Address task =
            object_word(objects, thread->thread_state, hints->layout.thread.running_task);
        if (task && tie(tick, thread, task, loop, frameless, running))
            return true;
    }
    dict_read(objects, interpreter_of(thread)->current_tasks, &tick->current);
    for (size_t at = 0; at < MIN(tick->current.count, CURRENT_TASK_LIMIT); at++)
        if (tie(tick, thread, tick->current.items[at].value, loop, frameless, running))
            return true;
    return false;
}

/* A thread that is read on the move may be in another task by now. */
static bool tie_recent(AsyncioTick *tick, const ThreadFrames *thread, size_t beneath,
                       Running *running)
{
    Future frameless;
    for (size_t at = thread->after_coroutine; at-- > beneath;) {
        Address coroutine = thread->frames[at].generator;
        size_t slot = hash_word(0, coroutine) % RECENT_TASKS;
        if (coroutine && tick->recent[slot].coroutine == coroutine &&
            tie(tick, thread, tick->recent[slot].task, 0, &frameless, running))
            return true;
    }
    return false;
}

/* The handles of one turn all exist at once, so they differ in address. From turn to turn an
 * address recurs, but the time at which the turn began does not. */
static uint64_t read_step(AsyncioTick *tick, const ThreadFrames *thread)
{
    Objects *objects = thread->objects;
    const Layout *layout = objects->layout;
    const LiveFrame *callback = &thread->frames[thread->after[ROLE_CALLBACK] - 1];
    objects->failed = false;
    uint64_t step = object_word(objects, callback->address, layout->frame.locals);
    if (!thread->after[ROLE_TURN])
        return step;
    const LiveFrame *turn = &thread->frames[thread->after[ROLE_TURN] - 1];
    Address end_time = local_read(&tick->end_time, objects, turn, "end_time");
    return end_time ? hash_word(step, object_word(objects, end_time, layout->object.body)) : step;
}

/* A stack that was read on the move may lack its newest frames. */
static bool is_whole_stack(const ThreadFrames *thread)
{
    thread->objects->failed = false;
    Address newest = thread_newest_frame(thread->objects, thread->thread_state);
    return !thread->objects->failed && thread->count &&
           newest == thread->frames[thread->count - 1].address;
}

static bool caller_stands(const LoopCaller *caller, Address loop, const ThreadFrames *thread)
{
    if (caller->loop != loop || caller->depth > thread->count)
        return caller->loop == loop;
    const LiveFrame *frame = caller->depth ? &thread->frames[caller->depth - 1] : NULL;
    return !frame || (frame->address == caller->address && frame->unit == caller->unit);
}

/* The number of frames beneath the loop, as far as it is known: never too few. */
static size_t count_beneath_loop(AsyncioTick *tick, const ThreadFrames *thread, Address loop,
                                 const Running *running)
{
    size_t depth = thread->after[ROLE_RUNNER];
    if (depth) {
        while (depth < thread->count && !thread->frames[depth].generator &&
               thread->frames[depth].role == ROLE_OVERRIDE)
            depth++;
        return depth;
    }
    if (tick->callers.count == CALLER_LIMIT)
        map_clear(&tick->callers);
    LoopCaller *caller = map_slot(&tick->callers, thread->thread_state);
    depth = caller_stands(caller, loop, thread) ? caller->depth : NO_DEPTH;
    if (running->task && running->depth < depth)
        depth = running->depth;
    else if (thread->count < depth && is_whole_stack(thread))
        depth = thread->count;
    if (depth <= thread->count) {
        LiveFrame frame = depth ? thread->frames[depth - 1] : (LiveFrame){0};
        *caller = (LoopCaller){loop, depth, frame.address, frame.unit};
    }
    return depth;
}

static const LoopHint *find_hint(const ThreadFrames *thread)
{
    for (size_t at = 0, count = thread->hints ? thread->hints->asyncio.loop_count : 0; at < count;
         at++)
        if (thread->hints->asyncio.loops[at].thread_state == thread->thread_state)
            return &thread->hints->asyncio.loops[at];
    return NULL;
}

/* For a loop without frames, such as uvloop. One whose turns cannot be seen is taken to turn at
 * every tick, so that it is never accused of a stall. Returns the frames beneath it. */
static size_t read_c_loop(AsyncioTick *tick, const LoopHint *hint, const ThreadFrames *thread,
                          Running *running)
{
    Objects *objects = thread->objects;
    Address loop = hint ? hint->loop : 0;
    running->step = ++tick->ticks;
    if (!loop || object_word(objects, hint->slot, 0) != loop) {
        running->states = running->task ? STATE_IN_LOOP | STATE_LOOP_BUSY : 0;
        running->needs_survey = true;
        return NO_DEPTH;
    }
    size_t beneath = count_beneath_loop(tick, thread, loop, running);
    running->states = STATE_IN_LOOP | (beneath < thread->count ? STATE_LOOP_BUSY : 0);
    Address clock = hint->clock;
    if (beneath < thread->count && clock) {
        const LiveFrame *first = &thread->frames[beneath];
        running->step = hash_word(object_word(objects, clock, 0), first->generator + first->code);
    }
    return beneath;
}

static bool read_thread(void *state, const ThreadFrames *thread, Running *running)
{
    AsyncioTick *tick = state;
    size_t after_loop = MAX(thread->after[ROLE_LOOP], thread->after[ROLE_TURN]);
    size_t beneath = thread->after[ROLE_CALLBACK];
    bool has_frames = after_loop || beneath;
    const LoopHint *hint = find_hint(thread);
    if (!has_frames && !hint && !thread->after_coroutine && !thread->after[ROLE_RUNNER])
        return false;

    bool is_found = thread->hints && thread->hints->asyncio.is_found;
    bool may_be_in_task =
        has_frames ? beneath > after_loop
                   : thread->after_coroutine || thread->count > thread->after[ROLE_RUNNER];
    Future frameless = {0};
    if (is_found && may_be_in_task &&
        !tie_current(tick, thread, hint ? hint->loop : 0, &frameless, running))
        tie_recent(tick, thread, after_loop, running);
    if (is_found && running->task && eager_callers_may_exist(thread, running))
        eager_callers_read(&tick->eager, thread, interpreter_of(thread)->eager_tasks, running);

    if (!has_frames) {
        beneath = read_c_loop(tick, hint, thread, running);
    } else if (may_be_in_task) {
        running->states = STATE_IN_LOOP | STATE_LOOP_BUSY;
        running->step = read_step(tick, thread);
    } else {
        running->states = STATE_IN_LOOP;
    }
    thread->objects->failed = false;
    if (!running->task && frameless.address && running->states & STATE_LOOP_BUSY)
        take_task(tick, thread, &frameless, beneath, running);
    running->needs_survey |= !is_found;
    return true;
}

static void release(void *state)
{
    AsyncioTick *tick = state;
    map_done(&tick->callers);
    vec_done(&tick->current);
    eager_callers_done(&tick->eager);
}

const TaskTickOps ASYNCIO_TICK = {TASKS_ASYNCIO, sizeof(AsyncioTick), read_thread, release};
