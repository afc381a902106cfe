/* asyncio's futures and tasks, whether written in C or in Python. */
#pragma once

#include "cpython/runtimes/task_runtime.h"

/* Members that it lacks are 0, or in Python's own classes None. */
typedef struct {
    Address address;
    bool is_pending;
    Address loop;
    Address first_callback;
    Address callbacks; /* a list of (callback, context) */
    Address awaited_by;
    bool awaited_by_is_set;
    /* A task's. */
    Address coroutine, name;
    Address waits_for; /* a future */
    struct {
        Address coroutine, name, waits_for;
    } slots; /* where those are */
} Future;

static inline bool kind_is_future(Kind kind)
{
    return kind == KIND_TASK || kind == KIND_FUTURE || kind == KIND_PYTHON_FUTURE;
}

/* `witnesses` may be NULL, here and below. */
void future_read(Objects *objects, Address address, Witnesses *witnesses, Future *future);

/* Replaces the buffer's contents with the name, which with its terminator fits TASK_NAME_BYTES.
 * Returns whether it had to be cut. */
bool task_read_name(Objects *objects, const Future *task, Witnesses *witnesses, Buffer *name);

/* As task_ids_get(). */
TaskId task_id(Objects *objects, TaskIds *ids, const Future *task, Buffer *name, bool may_wait);

/* From 3.14: the offset, in a C task, of its node in a thread's list of tasks. */
Offset task_node_offset(const Layout *layout);
