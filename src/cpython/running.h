/* What a thread's event loop is doing at a tick, whichever runtime it is. */
#pragma once

#include "cpython/runtimes/task_runtime.h"

typedef struct RunningReader RunningReader;

/* Borrows its arguments. `direct` must read the target itself, through no cache. */
RunningReader *running_reader_new(const Runtime *runtime, Memory *direct);
void running_reader_free(RunningReader *reader);

/* Both run at every tick, and accept NULL `hints`. `memory` fetches in one batch whatever was read
 * at recent ticks, so reading the same few small ranges is cheap and anything else is not. A thread
 * with no event loop costs no read. */

/* A greenlet's chain lacks its callers. Where it runs on behalf of a task, this puts them beneath
 * it. False when they could not be read. */
bool running_add_callers(RunningReader *reader, Memory *memory, TaskHints *hints,
                         Address thread_state, FrameChain *chain);

/* `frames` are the thread's visible Python frames, root first. */
void running_read(RunningReader *reader, Memory *memory, TaskHints *hints, Address thread_state,
                  const LiveFrames *frames, Running *running);
