#include "cpython/loops.h"

#include "base/alloc.h"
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
    LIST_TRIES = 3,
};

/* Without the section, as when the file is gone, the built-in offsets stay. Nothing that they lead
 * to is believed unchecked. */
static void apply_published(Asyncio *asyncio, Survey *survey)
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

Loops *loops_new(Survey *survey)
{
    Loops *loops = alloc_zeroed(1, sizeof *loops);
    loops->asyncio.layout = survey->runtime->layout;
    if (loops->asyncio.layout.thread.tasks != ABSENT) {
        loops->asyncio.task_node = task_node_offset(&loops->asyncio.layout);
        apply_published(&loops->asyncio, survey);
    }
    return loops;
}

void loops_free(Loops *loops)
{
    if (!loops)
        return;
    vec_done(&loops->threads);
    vec_done(&loops->scratch);
    map_done(&loops->tids);
    free(loops);
}

unsigned asyncio_generation(const Asyncio *asyncio)
{
    return asyncio ? asyncio->generation : 0;
}

static void add_threads(Loops *loops, Survey *survey, InterpreterEntry interpreter)
{
    const Layout *layout = &loops->asyncio.layout;
    bool is_whole = false;
    for (int tries = 0; tries < LIST_TRIES && !is_whole; tries++)
        is_whole = memory_read_word(survey->direct,
                                    interpreter.address + (Address)layout->interpreter.threads,
                                    &interpreter.first_thread) &&
                   interpreter_read_threads(layout, survey->direct, &interpreter, &loops->scratch);
    loops->all_threads = loops->all_threads && is_whole;
    for (size_t at = 0; at < loops->scratch.count; at++)
        vec_push(&loops->threads, loops->scratch.items[at]);
    loops->scratch.count = 0;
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

static uint64_t find_loops(Loops *loops, Survey *survey)
{
    Asyncio *asyncio = &loops->asyncio;
    Objects *objects = &survey->objects;
    uint64_t signature = 0;
    size_t count = 0;
    map_clear(&loops->tids);
    for (size_t at = 0; at < loops->threads.count; at++) {
        const ThreadEntry *thread = &loops->threads.items[at];
        objects->failed = false;
        Address slot = running_loop_slot(&asyncio->layout, objects, thread->address);
        Address loop = slot ? object_word(objects, slot, 0) : 0;
        if (object_kind(objects, loop) != KIND_OTHER || objects->failed)
            continue;
        *map_slot(&loops->tids, loop) = (uint64_t)survey_tid(survey, thread);
        if (count == PUBLISHED_LOOPS)
            continue;
        LoopHint *hint = &asyncio->loops[count++];
        hint->thread_state = thread->address;
        hint->loop = loop;
        hint->slot = slot;
        hint->clock = find_clock(objects, loop);
        signature = hash_word(hash_word(signature, slot), loop);
    }
    asyncio->loop_count = count;
    return signature;
}

void loops_update(Loops *loops, Survey *survey)
{
    Asyncio *asyncio = &loops->asyncio;
    uint64_t signature = 1;
    size_t count = 0;
    loops->threads.count = 0;
    loops->all_threads = true;
    for (size_t at = survey->modules.of.count; at--;) {
        const Modules *modules = &survey->modules.of.items[at];
        if (!modules->current_tasks)
            continue;
        add_threads(loops, survey, modules->interpreter);
        if (count == PUBLISHED_INTERPRETERS)
            continue;
        asyncio->interpreters[count].interpreter = modules->interpreter.address;
        asyncio->interpreters[count++].current_tasks = modules->current_tasks;
        signature = hash_word(signature, modules->current_tasks);
    }
    asyncio->interpreter_count = count;
    signature = hash_word(signature, find_loops(loops, survey));
    asyncio->generation += signature != loops->signature;
    loops->signature = signature;
}

/* Without the C accelerator no thread state knows its loop, but asyncio's own loops know their
 * thread. */
static uint32_t ask_loop(Loops *loops, Survey *survey, Address loop)
{
    Objects *objects = &survey->objects;
    objects->failed = false;
    Address ident = attribute_get(objects, loop, "_thread_id");
    uint64_t pthread_id = object_kind(objects, ident) == KIND_INT ? int_read(objects, ident) : 0;
    for (size_t at = 0; pthread_id && at < loops->threads.count; at++)
        if (loops->threads.items[at].pthread_id == pthread_id)
            return (uint32_t)survey_tid(survey, &loops->threads.items[at]);
    return 0;
}

uint32_t loops_tid(Loops *loops, Survey *survey, Address loop)
{
    const uint64_t *known = map_find(&loops->tids, loop);
    if (known)
        return (uint32_t)*known;
    uint32_t tid = ask_loop(loops, survey, loop);
    *map_slot(&loops->tids, loop) = tid;
    return tid;
}
