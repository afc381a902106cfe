#include "cpython/running.h"

#include "base/alloc.h"
#include "cpython/runtimes/greenlet.h"

enum { READS_BEFORE_FORGETTING = 4096 };

/* The first that claims a thread decides. */
static const TaskTickOps *const RUNTIMES[] = {&TRIO_TICK, &GREENLET_TICK, &ASYNCIO_TICK};

struct RunningReader {
    Objects objects;
    Memory *direct;
    unsigned reads;
    Buffer name;
    FrameChain callers;
    void *states[COUNT_OF(RUNTIMES)];
};

RunningReader *running_reader_new(const Runtime *runtime, Memory *direct)
{
    RunningReader *reader = alloc_zeroed(1, sizeof *reader);
    reader->direct = direct;
    objects_init(&reader->objects, &runtime->layout, NULL);
    for (size_t at = 0; at < COUNT_OF(RUNTIMES); at++)
        reader->states[at] = alloc_zeroed(1, RUNTIMES[at]->state_bytes);
    return reader;
}

void running_reader_free(RunningReader *reader)
{
    if (!reader)
        return;
    for (size_t at = 0; at < COUNT_OF(RUNTIMES); at++) {
        if (RUNTIMES[at]->done)
            RUNTIMES[at]->done(reader->states[at]);
        free(reader->states[at]);
    }
    objects_done(&reader->objects);
    vec_done(&reader->name);
    vec_done(&reader->callers);
    free(reader);
}

bool running_add_callers(RunningReader *reader, Memory *memory, TaskHints *hints,
                         Address thread_state, FrameChain *chain)
{
    reader->objects.source = memory;
    return !hints || greenlet_add_callers(&reader->objects, &hints->greenlet, thread_state,
                                          &reader->callers, chain);
}

void running_read(RunningReader *reader, Memory *memory, TaskHints *hints, Address thread_state,
                  const LiveFrames *frames, Running *running)
{
    ThreadFrames thread = {.objects = &reader->objects,
                           .direct = reader->direct,
                           .hints = hints,
                           .thread_state = thread_state,
                           .frames = frames->items,
                           .count = frames->count,
                           .name = &reader->name};
    for (size_t at = 0; at < frames->count; at++) {
        thread.after[frames->items[at].role] = at + 1;
        if (frame_is_coroutine(&frames->items[at]))
            thread.after_coroutine = at + 1;
    }
    running->states = 0;
    running->step = running->task = running->depth = running->callers.count = 0;
    running->name[0] = '\0';
    running->needs_survey = false;
    reader->objects.source = memory;
    if (++reader->reads % READS_BEFORE_FORGETTING == 0)
        objects_forget(&reader->objects);
    for (size_t at = 0; at < COUNT_OF(RUNTIMES); at++) {
        reader->objects.failed = false;
        if (RUNTIMES[at]->read(reader->states[at], &thread, running)) {
            running->runtime = RUNTIMES[at]->kind;
            break;
        }
    }
    if (!(running->states & STATE_LOOP_BUSY))
        running->step = 0;
    running->needs_survey |= running->states & STATE_LOOP_BUSY || (running->states && !hints);
}
