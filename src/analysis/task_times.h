/* The time that each loop, each task and each kind of like tasks ran for in a window: the part of
 * the task tree that comes from the ticks. The mode applies to tasks and kinds, and not to
 * loops. See window.h for its use. */
#pragma once

#include "analysis/likeness.h"
#include "analysis/window.h"

typedef struct {
    int32_t pid;
    ThreadId tid;
    int64_t loop_ns, busy_ns, callback_ns;
} LoopTimes;

typedef struct {
    uint64_t key;
    int32_t pid;
    ThreadId tid;
    FunctionId coroutine;
    uint32_t name; /* without its numbers: an offset into `names` */
    StackId stack; /* where one of them ran lately */
    uint32_t task_depth;
    int64_t running_ns, task_count;
} KindTimes;

typedef struct {
    VEC(LoopTimes) loops; /* these two also have items with no time */
    VEC(KindTimes) kinds;
    Buffer names;
    Likeness likeness;
    Window window;

    Lens *lens;
    Map loop_of, kind_of; /* an index, plus 1 */
    Map tasks;
} TaskTimes;

void task_times_update(TaskTimes *times, const Snapshot *snapshot, const LensOptions *options);
void task_times_done(TaskTimes *times);

/* 0 for a task that was not seen running. Otherwise `*kind` is set, to an index into `kinds`. */
int64_t task_times_running_ns(const TaskTimes *times, int32_t pid, TaskId task, uint32_t *kind);
