/* trio: each run's tasks, with a nursery's children under the task that opened it. */
#include "cpython/frame_reads.h"
#include "cpython/runtimes/task_runtime.h"
#include "cpython/variables.h"

enum {
    LOCAL_OBJECT_WORDS = 6, /* one of a threading.local's first fields has each thread's dict */
    RUNNER_LIMIT = 1024,
    SET_TRIES = 4,
    THREAD_SEARCHES = 8, /* a run that is a guest of another loop is on no thread's stack */
};

/* Tasks are numbered, so an id is never reused. */
static TaskId id_of(Objects *objects, Witnesses *witnesses, Address task)
{
    Address number = witness_word(witnesses, objects, attribute_slot(objects, task, "_counter"));
    objects->failed |= object_kind(objects, number) != KIND_INT;
    return hash_word(task, int_read(objects, number)) | 1;
}

/* Returns whether it was cut. */
static bool read_name(Objects *objects, Witnesses *witnesses, Address task, Buffer *name)
{
    Address string = witness_word(witnesses, objects, attribute_slot(objects, task, "name"));
    objects->failed |= object_kind(objects, string) != KIND_STR;
    return task_name_read(objects, string, name);
}

typedef struct {
    uint32_t tid;
    unsigned searches;
    bool is_listed, is_checked;
} Run;

typedef struct {
    MAP(Address, Run) runs; /* by their Runner */
    DictEntries entries;
    FrameChain frames;
    Address task;
} TrioCensus;

static bool is_imported(const Modules *modules)
{
    return modules->trio;
}

static uint32_t find_thread(TrioCensus *trio, TaskReader *reader, Address runner)
{
    Objects *objects = reader->objects;
    for (size_t at = 0; at < reader->threads.count; at++) {
        const ThreadEntry *thread = &reader->threads.items[at];
        objects->failed = false;
        frames_read(objects, NULL, thread_newest_frame(objects, thread->address), NULL,
                    &trio->frames);
        for (size_t depth = 0; depth < trio->frames.count; depth++) {
            LiveFrame frame;
            if (code_cache_resolve(reader->codes, &objects->memory, &trio->frames.items[depth],
                                   &frame) &&
                frame.role == ROLE_TRIO_LOOP &&
                frame_variable(objects, frame.address, "runner") == runner)
                return (uint32_t)survey_tid(reader->survey, thread);
        }
    }
    return 0;
}

static void find_runs(TrioCensus *trio, Objects *objects, Address context)
{
    for (Offset word = 0; word < LOCAL_OBJECT_WORDS; word++) {
        Address dicts = object_word(objects, context, objects->layout->object.body + word * 8);
        if (object_kind(objects, dicts) != KIND_DICT)
            continue;
        objects->failed = false;
        dict_read_first(objects, dicts, THREAD_LIMIT, &trio->entries);
        for (size_t at = 0; at < trio->entries.count && trio->runs.count < RUNNER_LIMIT; at++) {
            Address dict = trio->entries.items[at].value;
            objects->failed = false;
            Address runner =
                object_kind(objects, dict) == KIND_DICT ? dict_get(objects, dict, "runner") : 0;
            if (runner && !objects->failed)
                map_slot(&trio->runs, runner)->is_listed = true;
        }
    }
}

/* The first task lasts as long as its run, so it can stand for all. */
static bool is_as_assumed(Objects *objects, Address runner)
{
    static const char *const MEMBERS[] = {"coro", "name", "_counter", "_runner", "_parent_nursery"};
    Address slot = attribute_slot(objects, runner, "init_task");
    Address set = attribute_get(objects, runner, "tasks");
    objects->failed |= slot && !object_word(objects, slot, 0); /* the run has just been freed */
    if (!slot || object_kind(objects, set) != KIND_SET)
        return false;
    Address task = object_word(objects, slot, 0);
    for (size_t at = 0; at < COUNT_OF(MEMBERS) && object_kind(objects, task) != KIND_NONE; at++)
        if (!attribute_slot(objects, task, MEMBERS[at]))
            return false;
    return true;
}

static bool add_tasks(TaskReader *reader, Address runner, size_t limit, Addresses *tasks)
{
    Objects *objects = reader->objects;
    size_t first = tasks->count;
    objects->failed = false;
    Address set = attribute_get(objects, runner, "tasks");
    if (object_kind(objects, set) != KIND_SET)
        return false;
    for (int tries = 0; tries < SET_TRIES; tries++) {
        tasks->count = first;
        if (set_read(objects, set, limit - MIN(limit, first), tasks))
            return true;
    }
    return false;
}

static bool list(void *state, TaskReader *reader, size_t limit, Addresses *tasks)
{
    TrioCensus *trio = state;
    Survey *survey = reader->survey;
    for (size_t at = 0; at < survey->modules.of.count; at++)
        if (survey->modules.of.items[at].trio_context)
            find_runs(trio, reader->objects, survey->modules.of.items[at].trio_context);
    bool is_whole = true;
    reader->objects->source = survey->direct;
    for (size_t at = trio->runs.count; at--;) {
        Address runner = trio->runs.items[at].key;
        Run *run = &trio->runs.items[at].value;
        if (!run->is_listed) {
            map_remove(&trio->runs, runner);
            continue;
        }
        run->is_listed = false;
        reader->objects->failed = false;
        run->is_checked =
            run->is_checked || (is_as_assumed(reader->objects, runner) && !reader->objects->failed);
        if (!run->is_checked && !reader->objects->failed)
            reader->unfit |= LIBRARY(TRIO);
        if (!run->tid && run->searches++ < THREAD_SEARCHES)
            run->tid = find_thread(trio, reader, runner);
        is_whole &= add_tasks(reader, runner, limit, tasks);
    }
    if (reader->unfit & LIBRARY(TRIO)) {
        tasks->count = 0;
        is_whole = true;
    }
    /* A block from before a task was listed may show the finished task that had its address. */
    if (tasks->count)
        block_cache_clear(&survey->cache);
    reader->objects->source = &survey->cache.memory;
    return is_whole;
}

static bool identify(void *state, TaskReader *reader, Address task)
{
    Objects *objects = reader->objects;
    ((TrioCensus *)state)->task = task;
    reader->coroutine =
        witness_word(reader->witnesses, objects, attribute_slot(objects, task, "coro"));
    if (!reader->coroutine || objects->failed)
        return false;
    reader->id = id_of(objects, reader->witnesses, task);
    reader->name_is_cut = read_name(objects, reader->witnesses, task, &reader->name);
    return true;
}

static uint32_t thread_of(void *state, TaskReader *reader)
{
    TrioCensus *trio = state;
    const Run *run = map_find(&trio->runs, attribute_get(reader->objects, trio->task, "_runner"));
    return run ? run->tid : 0;
}

static void read_chain(void *state, TaskReader *reader)
{
    (void)state;
    chain_read(reader->objects, reader->codes, reader->coroutine, reader->witnesses,
               &reader->chain);
}

static void find_links(void *state, TaskReader *reader)
{
    Objects *objects = reader->objects;
    Address slot = attribute_slot(objects, ((TrioCensus *)state)->task, "_parent_nursery");
    Address nursery = witness_word(reader->witnesses, objects, slot);
    if (object_kind(objects, nursery) == KIND_NONE)
        return;
    Address parent = attribute_get(objects, nursery, "_parent_task");
    vec_push(&reader->links, (TaskLink){LINK_WAITER, 0, parent, id_of(objects, NULL, parent)});
}

static void release(void *state)
{
    TrioCensus *trio = state;
    map_done(&trio->runs);
    vec_done(&trio->entries);
    vec_done(&trio->frames);
}

const TaskCensusOps TRIO_CENSUS = {
    .kind = TASKS_TRIO,
    .state_bytes = sizeof(TrioCensus),
    .is_imported = is_imported,
    .list = list,
    .identify = identify,
    .thread_of = thread_of,
    .read_chain = read_chain,
    .find_links = find_links,
    .done = release,
};

/* The loop's own variable names the task, and each step is run in the task's context. */
static bool read_thread(void *state, const ThreadFrames *thread, Running *running)
{
    Objects *objects = thread->objects;
    size_t beneath = thread->after[ROLE_TRIO_TURN];
    bool is_in_step = beneath && thread->after_coroutine > beneath;
    /* As a guest, it is its host that waits. */
    if ((!is_in_step && !thread->after[ROLE_TRIO_LOOP]) ||
        thread->after[ROLE_TURN] > MAX(beneath, thread->after[ROLE_TRIO_LOOP]))
        return false;
    running->states = STATE_IN_LOOP | (is_in_step ? STATE_LOOP_BUSY : 0);
    if (!is_in_step)
        return true;
    running->step = thread_frames_switches(thread);
    Address task = local_read(state, objects, &thread->frames[beneath - 1], "task");
    size_t depth = thread_frames_find(thread, attribute_get(objects, task, "coro"));
    if (depth == thread->count)
        return true;
    TaskId id = id_of(objects, NULL, task);
    read_name(objects, NULL, task, thread->name);
    if (!objects->failed)
        running_set_task(running, thread, id, depth);
    return true;
}

const TaskTickOps TRIO_TICK = {TASKS_TRIO, sizeof(LocalPlace), read_thread, NULL};
