/* asyncio's part in a census. */
#include "cpython/runtimes/greenlet.h"
#include "cpython/runtimes/loops.h"
#include "cpython/runtimes/renames.h"
#include "cpython/runtimes/task_list.h"
#include "cpython/runtimes/waiters.h"

enum {
    CALLER_FRAME_LIMIT = 64,
    RENAMER_CENSUSES = 8, /* a census misses the inner coroutines of a task that runs */
};

typedef struct {
    Loops loops;
    Waiters waiters;
    GreenletJoiner joiner;
    Renames renames;
    unsigned renamer_censuses; /* for which some task is still taken to rename others */
    Future task;
} AsyncioCensus;

static bool is_imported(const Modules *modules)
{
    return modules->current_tasks;
}

static bool list(void *state, TaskReader *reader, size_t limit, Addresses *tasks)
{
    AsyncioCensus *asyncio = state;
    task_ids_expire(&reader->hints->asyncio.ids);
    asyncio->renamer_censuses -= asyncio->renamer_censuses > 0;
    renames_begin_census(&asyncio->renames);
    loops_update(&asyncio->loops, reader);
    return task_list_read(reader, limit, tasks);
}

static bool identify(void *state, TaskReader *reader, Address address)
{
    Future *task = &((AsyncioCensus *)state)->task;
    Objects *objects = reader->objects;
    future_read(objects, address, reader->witnesses, task);
    if (!task->is_pending || !task->coroutine || objects->failed)
        return false;
    reader->coroutine = task->coroutine;
    reader->name_is_cut = task_read_name(objects, task, reader->witnesses, &reader->name);
    reader->id = task_id(objects, &reader->hints->asyncio.ids, task, &reader->name, true);
    return true;
}

static uint32_t thread_of(void *state, TaskReader *reader)
{
    AsyncioCensus *asyncio = state;
    return loops_tid(&asyncio->loops, reader, asyncio->task.loop);
}

static void read_chain(void *state, TaskReader *reader)
{
    chain_read(reader->objects, reader->codes, reader->coroutine, reader->witnesses,
               &reader->chain);
    greenlet_join_chain(&((AsyncioCensus *)state)->joiner, reader);
}

/* An eager task's first step runs on top of the task that made it, with no loop between them. */
static void find_callers(TaskReader *reader)
{
    Objects *objects = reader->objects;
    const Layout *layout = objects->layout;
    FrameId coroutines[CALLER_FRAME_LIMIT];
    size_t count = 0;
    Address own = reader->chain.frames.items[0].address;
    Address link = own + (Address)layout->frame.previous;
    Address address = object_word(objects, link, 0);
    for (int depth = 0; address && depth < CALLER_FRAME_LIMIT; depth++) {
        char copy[LAYOUT_COPY_BYTES];
        LiveFrame frame = {0};
        if (!object_copy(objects, address, copy, frame_header_bytes(layout)))
            break;
        RawFrame raw = frame_decode(layout, address, copy);
        if (raw.owner != OWNER_ENTRY &&
            (!code_cache_resolve(reader->codes, &objects->memory, &raw, &frame) ||
             frame_role_runs_loop(frame.role)))
            break;
        if (frame.generator) {
            if (!count)
                witness_word(reader->witnesses, objects, link);
            witness_field(reader->witnesses, address, copy, layout->frame.instruction,
                          sizeof(int32_t));
            coroutines[count++] = frame.frame;
            StackId stack = 0;
            for (size_t at = count; at--;)
                stack = symbols_intern_stack(reader->symbols, stack, coroutines[at]);
            vec_push(&reader->links, (TaskLink){LINK_CALLER, stack, frame.generator, 0});
        }
        address = raw.previous;
    }
    objects->failed = false; /* the frames of a task that runs do not hold still */
}

static void expect_renames(AsyncioCensus *asyncio, TaskReader *reader)
{
    const LiveFrames *frames = &reader->chain.frames;
    for (size_t at = 0; at < frames->count && !reader->objects->failed; at++) {
        Renaming renaming = renaming_of(&asyncio->renames, reader->objects, &frames->items[at]);
        if (renaming == RENAMES_ITSELF)
            task_ids_expect_renames(&reader->hints->asyncio.ids, asyncio->task.address);
        else if (renaming == RENAMES_OTHERS)
            asyncio->renamer_censuses = RENAMER_CENSUSES;
    }
}

static void find_links(void *state, TaskReader *reader)
{
    AsyncioCensus *asyncio = state;
    if (reader->chain.is_running && reader->chain.frames.count && !reader->objects->failed)
        find_callers(reader);
    expect_renames(asyncio, reader);
    waiters_find(&asyncio->waiters, reader, &asyncio->task);
}

static void forget(void *state)
{
    waiters_forget(&((AsyncioCensus *)state)->waiters);
}

static void finish(void *state, TaskReader *reader)
{
    reader->hints->asyncio.ids.has_renamer = ((AsyncioCensus *)state)->renamer_censuses > 0;
}

static void release(void *state)
{
    AsyncioCensus *asyncio = state;
    loops_done(&asyncio->loops);
    renames_done(&asyncio->renames);
    waiters_done(&asyncio->waiters);
    greenlet_joiner_done(&asyncio->joiner);
}

const TaskCensusOps ASYNCIO_CENSUS = {
    .kind = TASKS_ASYNCIO,
    .state_bytes = sizeof(AsyncioCensus),
    .is_imported = is_imported,
    .list = list,
    .identify = identify,
    .thread_of = thread_of,
    .read_chain = read_chain,
    .find_links = find_links,
    .forget = forget,
    .finish = finish,
    .done = release,
};
