#include "cpython/runtimes/loops.h"

#include "cpython/futures.h"

/* The words of the .AsyncioDebug section. */
enum {
    DEBUG_TASK_NODE = 6,
    DEBUG_INTERPRETER_TASKS = 8,
    DEBUG_RUNNING_LOOP = 10,
    DEBUG_RUNNING_TASK = 11,
    DEBUG_THREAD_TASKS = 12,
    DEBUG_WORDS = 13,
    LARGEST_DEBUG_OFFSET = 1 << 24,
};

enum {
    UVLOOP_UV_LOOP = 8, /* after the object's header, and Cython's table of methods */
    UV_LOOP_TIME = 504 + sizeof(pthread_mutex_t), /* the same in every libuv 1.x */
};

/* Without the section, as when the file is gone, the built-in offsets stay. Nothing that they lead
 * to is believed unchecked. */
static void apply_published(AsyncioHints *asyncio, Survey *survey)
{
    Address section = process_find_section(survey->process, "_asyncio", ".AsyncioDebug");
    if (!section)
        section = process_find_section(survey->process, NULL, ".AsyncioDebug");
    uint64_t words[DEBUG_WORDS];
    if (!section || !memory_read(survey->direct, section, words, sizeof words))
        return;
    for (size_t at = 0; at < DEBUG_WORDS; at++)
        if (!words[at] || words[at] >= LARGEST_DEBUG_OFFSET)
            return;
    asyncio->task_node = (Offset)words[DEBUG_TASK_NODE];
    asyncio->layout.interpreter.tasks = (Offset)words[DEBUG_INTERPRETER_TASKS];
    asyncio->layout.thread.running_loop = (Offset)words[DEBUG_RUNNING_LOOP];
    asyncio->layout.thread.running_task = (Offset)words[DEBUG_RUNNING_TASK];
    asyncio->layout.thread.tasks = (Offset)words[DEBUG_THREAD_TASKS];
}

void loops_done(Loops *loops)
{
    map_done(&loops->tids);
}

static Address running_loop_slot(const Layout *layout, Objects *objects, Address thread_state)
{
    if (layout->thread.running_loop != ABSENT)
        return thread_state + (Address)layout->thread.running_loop;
    Address dict = object_word(objects, thread_state, layout->thread.dict);
    Address slot = dict_slot(objects, dict, "__asyncio_running_event_loop__");
    Address holder = slot ? object_word(objects, slot, 0) : 0;
    return object_kind(objects, holder) == KIND_LOOP_HOLDER ? holder + (Address)layout->object.body
                                                            : slot;
}

/* uvloop's libuv loop points back at it, and notes the time at each turn. */
static Address find_clock(Objects *objects, Address loop)
{
    Address uv_loop = object_word(objects, loop, objects->layout->object.body + UVLOOP_UV_LOOP);
    return uv_loop && object_word(objects, uv_loop, 0) == loop ? uv_loop + UV_LOOP_TIME : 0;
}

static void find_loops(Loops *loops, TaskReader *reader)
{
    AsyncioHints *asyncio = &reader->hints->asyncio;
    Objects *objects = reader->objects;
    size_t count = 0;
    map_clear(&loops->tids);
    for (size_t at = 0; at < reader->threads.count; at++) {
        const ThreadEntry *thread = &reader->threads.items[at];
        objects->failed = false;
        Address slot = running_loop_slot(&asyncio->layout, objects, thread->address);
        Address loop = slot ? object_word(objects, slot, 0) : 0;
        if (object_kind(objects, loop) != KIND_OTHER || objects->failed)
            continue;
        *map_slot(&loops->tids, loop) = (uint32_t)survey_tid(reader->survey, thread);
        if (count == HINTED_THREADS)
            continue;
        LoopHint *hint = &asyncio->loops[count++];
        hint->thread_state = thread->address;
        hint->clock = find_clock(objects, loop);
        asyncio->loop_count = MAX(asyncio->loop_count, count);
        hint_set(reader->hints, &hint->slot, slot);
        hint_set(reader->hints, &hint->loop, loop);
    }
    asyncio->loop_count = count;
}

void loops_update(Loops *loops, TaskReader *reader)
{
    AsyncioHints *asyncio = &reader->hints->asyncio;
    Survey *survey = reader->survey;
    if (!asyncio->is_found) {
        asyncio->layout = survey->runtime->layout;
        asyncio->task_node = task_node_offset(&asyncio->layout);
        if (asyncio->layout.thread.tasks != ABSENT)
            apply_published(asyncio, survey);
        asyncio->is_found = true;
    }
    size_t count = 0;
    for (size_t at = survey->modules.of.count; at-- && count < HINTED_INTERPRETERS;) {
        const Modules *modules = &survey->modules.of.items[at];
        if (!modules->current_tasks)
            continue;
        InterpreterHint *hint = &asyncio->interpreters[count++];
        hint->interpreter = modules->interpreter.address;
        hint->eager_tasks = modules->eager_tasks;
        asyncio->interpreter_count = MAX(asyncio->interpreter_count, count);
        hint_set(reader->hints, &hint->current_tasks, modules->current_tasks);
    }
    asyncio->interpreter_count = count;
    find_loops(loops, reader);
}

/* Without the C accelerator no thread state knows its loop, but asyncio's own loops know their
 * thread. */
static uint32_t ask_loop(TaskReader *reader, Address loop)
{
    Objects *objects = reader->objects;
    objects->failed = false;
    Address ident = attribute_get(objects, loop, "_thread_id");
    uint64_t pthread_id = object_kind(objects, ident) == KIND_INT ? int_read(objects, ident) : 0;
    for (size_t at = 0; pthread_id && at < reader->threads.count; at++)
        if (reader->threads.items[at].pthread_id == pthread_id)
            return (uint32_t)survey_tid(reader->survey, &reader->threads.items[at]);
    return 0;
}

uint32_t loops_tid(Loops *loops, TaskReader *reader, Address loop)
{
    const uint32_t *known = map_find(&loops->tids, loop);
    return known ? *known : (*map_slot(&loops->tids, loop) = ask_loop(reader, loop));
}
