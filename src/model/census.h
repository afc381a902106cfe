/* Every task of one process at one moment. Immutable once finished, and shared by count. */
#pragma once

#include <stdatomic.h>

#include "base/buffer.h"
#include "model/sample.h"
#include "model/symbols.h"

#define NO_INDEX UINT32_MAX

enum { TASK_NAME_BYTES = 256, TASK_CALLER_LIMIT = 32, UNFIT_BYTES = 384 };

#define UNKNOWN_TASK_NAME "<unknown task>"

/* An eager task takes its first step on top of the task that made it, which is its caller. This is
 * where the caller's coroutines lie in the thread's stack, counted in Python frames. */
typedef struct {
    uint16_t gap; /* between them and the other task's own coroutine */
    uint16_t frames;
} CallerSpan;

typedef struct {
    TaskId id;
    CallerSpan span;
    char name[TASK_NAME_BYTES];
} TaskCaller;

typedef VEC(TaskCaller) TaskCallers; /* outermost first */

enum {
    TASK_RUNNING = 1 << 0,    /* it was on a thread: its stack here is its own coroutine alone */
    TASK_DEGRADED = 1 << 1,   /* some piece of it could not be read */
    TASK_DEADLOCKED = 1 << 2, /* set by census_finish(): it is on a cycle of awaits */
    TASK_HAS_CHILD = 1 << 3,  /* set by census_finish(): it is some task's `parent` */
};

typedef struct {
    TaskId id;
    TaskId spawner;        /* the live task that started it, where its runtime says; or 0 */
    int64_t first_seen_ns; /* by a census; the task may be older */
    uint32_t tid;          /* the thread of its loop; 0 when unknown */
    uint32_t name;         /* an offset into `names` */
    StackId stack;         /* its chain of coroutines, outermost first */
    uint32_t parent;       /* set by census_finish(): a waiter's index, or NO_INDEX. Never cyclic */
    WaitId wait;
    uint32_t waited_ms; /* how long it had been in `wait` at the census, at least */
    uint8_t flags;
    uint8_t runtime; /* a TaskRuntime */
} Task;

typedef struct {
    uint32_t waiter, awaited; /* indexes into `tasks` */
} Await;

typedef struct {
    atomic_int references;
    Tick tick;    /* when it was taken, and the time that it stands for */
    bool partial; /* there were more tasks than these */
    /* The releases that could not be read, and what follows from it; or "". */
    char unfit[UNFIT_BYTES];
    VEC(Task) tasks;
    VEC(Await) awaits;
    Buffer names;
    uint32_t *by_id;    /* indexes, ordered by the tasks' ids */
    uint32_t *cycle_of; /* by task: a number that those of one cycle share; NULL with no cycle */
} Census;

/* To build one, fill `tick`, `tasks`, `awaits` and `names` (buffer_pool_text()), then finish it. */
Census *census_new(void);
void census_finish(Census *census);

Census *census_copy(const Census *census); /* of a finished one */
Census *census_retain(Census *census);     /* both accept NULL */
void census_release(Census *census);

uint32_t census_find(const Census *census, TaskId id); /* an index, or NO_INDEX */
size_t census_size_bytes(const Census *census);

static inline const char *census_name(const Census *census, const Task *task)
{
    return census->names.items + task->name;
}

/* The name that like tasks or threads share: "consumer" for "consumer-17", "Task" for "Task-3",
 * "Thread (work)" for "Thread-4 (work)". Replaces the buffer's contents and returns them. */
const char *name_without_numbers(const char *name, Buffer *out);
