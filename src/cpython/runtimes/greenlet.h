/* A greenlet that runs inside a task, as SQLAlchemy's do, is shown as a part of that task. */
#pragma once

#include "cpython/runtimes/greenlet_object.h"
#include "cpython/runtimes/task_runtime.h"

/* A zeroed one is ready. */
typedef struct {
    LocalPlace greenlet;
    FrameSource source;
    FrameChain frames;
} GreenletJoiner;

/* Puts the frames of each such greenlet into the reader's chain, after the coroutine that runs it.
 */
void greenlet_join_chain(GreenletJoiner *joiner, TaskReader *reader);
void greenlet_joiner_done(GreenletJoiner *joiner);

/* If one is the thread's current greenlet, puts its parent's frames beneath `chain`. False when
 * they could not be read. `callers` is scratch. */
bool greenlet_add_callers(Objects *objects, const GreenletHints *hints, Address thread_state,
                          FrameChain *callers, FrameChain *chain);
