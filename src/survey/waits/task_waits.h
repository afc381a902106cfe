/* Gives the tasks of a census their waits.
 *
 * The kind comes from a task's stack, for nothing. Its object takes a reading, which is kept while
 * the task stands still, and which is left out when those have used up their share of CPU time. */
#pragma once

#include "cpython/tasks.h"
#include "survey/waits/namer.h"
#include "target/thread_probe.h"

typedef struct {
    WaitSite site;
    bool is_served; /* as for the last task there that was read */
    WaitId plain;   /* the wait of one that is not read; 0 until it is needed */
} TaskSite;

typedef struct {
    uint64_t signature;
    WaitId wait;
    Address pool_future; /* that it waits for, or 0 */
    uint32_t pass;       /* the last that met it */
    bool is_read, holds_nothing;
} TaskReading;

typedef struct {
    uint64_t turns;
    int64_t since_ns;
} LoopSleep;

/* A zeroed one is ready. */
typedef struct {
    WaitNamer namer;
    MAP(StackId, TaskSite) sites;
    MAP(TaskId, TaskReading) known;
    size_t next_known; /* tasks mostly come in the order in which they were added */
    uint32_t passes;
    MAP(pid_t, LoopSleep) loops;
    ThreadFiles files;
    Holdings holdings; /* by task */
    LiveFrames frames;
    int64_t spent_until_ns; /* readings take time from the future, up to a limit */
    uint32_t next;          /* where they last had to stop */
} TaskWaits;

/* Call it straight after tasks_take_census(). `symbols` is the census's table. */
void task_waits_add(TaskWaits *waits, Survey *survey, Tasks *tasks, Census *census,
                    Symbols *symbols);
void task_waits_done(TaskWaits *waits);
